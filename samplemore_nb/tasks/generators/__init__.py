"""Fresh tasks from a seed. Each category has several templates a level, and takes them in turn."""

import itertools
import random
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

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
LEVELS = (1, 2, 3, 4, 5)
MAX_COUNT = 100_000
_MAX_REPEATS = 50  # in a row, before a template counts as used up


def generate_tasks(
    category: str, count: int, *, difficulty: int | Sequence[int] | None = None, seed: int = 0
) -> list[Task]:
    """`count` distinct tasks, spread evenly over the levels in `difficulty` (1 to 5; all by default).

    The same arguments give the same tasks, and a larger count starts with those of a smaller one.
    """
    if not isinstance(category, str) or category not in CATEGORIES:
        raise InputError(f"Cannot generate {category!r} tasks. Choose from {', '.join(CATEGORIES)}.")
    if type(count) is not int or not 1 <= count <= MAX_COUNT:
        raise InputError(f"count must be a whole number from 1 to {MAX_COUNT:,}, not {count!r}.")
    if type(seed) is not int:
        raise InputError(f"seed must be a whole number, not {seed!r}.")
    levels = LEVELS if difficulty is None else difficulty if isinstance(difficulty, Sequence) else [difficulty]
    if not levels or any(type(level) is not int or level not in LEVELS for level in levels):
        raise InputError(f"difficulty must be a level from 1 to 5, or a list of them, not {difficulty!r}.")
    streams = [_stream(category, level, seed) for level in sorted(set(levels))]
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
