"""Fresh tasks from a seed. Each category has several templates a level, and takes them in turn."""

from __future__ import annotations

import itertools
import random
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from samplemore_nb.checks import OneOrMore, as_list, must_be, validated, whole
from samplemore_nb.errors import InputError
from samplemore_nb.tasks.generators import calculations, logic, lookups, programs, word_problems
from samplemore_nb.tasks.generators.template import Templates
from samplemore_nb.tasks.task import Task

CATEGORIES: dict[str, Templates] = {
    "math": word_problems.TEMPLATES,
    "logic": logic.TEMPLATES,
    "code": programs.TEMPLATES,
    "file_tools": lookups.FILE_TEMPLATES,
    "json_tools": lookups.JSON_TEMPLATES,
    "calc_tools": calculations.TEMPLATES,
}
TaskCount = Annotated[int, *whole(1, 100_000)]
Seed = Annotated[int, must_be("a whole number")]
Level = Annotated[int, *whole(1, 5)]
Levels = Level | Annotated[list[Level], *OneOrMore]
_MAX_REPEATS = 50  # in a row, before a template counts as used up


@validated
def generate_tasks(category: str, count: TaskCount, *, difficulty: Levels | None = None, seed: Seed = 0) -> list[Task]:
    """`count` distinct tasks, spread evenly over the levels in `difficulty` (1 to 5; all by default).

    The same arguments give the same tasks, and a larger count starts with those of a smaller one.
    """
    if category not in CATEGORIES:
        raise InputError(f"Cannot generate {category!r} tasks. Choose from {', '.join(CATEGORIES)}.")
    streams = [_stream(category, level, seed) for level in sorted(set(as_list(difficulty or range(1, 6))))]
    return [next(stream) for stream in itertools.islice(itertools.cycle(streams), count)]


def _stream(category: str, level: int, seed: int) -> Iterator[Task]:
    """One level's tasks. Levels have their own generators, so an id always means the same task."""
    rng = random.Random(f"{category}/{level}/{seed}")
    templates = CATEGORIES[category][level]
    turn = deque(rng.sample(list(templates), len(templates)))
    seen: set[str] = set()
    while turn:
        name = turn.popleft()
        drafts = (templates[name](rng) for _ in range(_MAX_REPEATS))
        if task := next((draft for draft in drafts if draft.prompt not in seen), None):
            turn.append(name)
            seen.add(task.prompt)
            metadata = {"difficulty": level, "template": name, **task.metadata}
            yield replace(task, id=f"{category}-d{level}-s{seed}-{len(seen):03}", category=category, metadata=metadata)
    raise InputError(f"Level {level} of {category} has only about {len(seen):,} distinct tasks. Ask for fewer.")
