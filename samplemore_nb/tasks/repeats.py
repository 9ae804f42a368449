"""Repeated ids, which are refused, and repeated questions, which share a group so that they count as one."""

import warnings
from collections import defaultdict
from dataclasses import replace

from samplemore_nb.errors import InputError
from samplemore_nb.tasks.records import Placed
from samplemore_nb.tasks.task import is_automatic, short_hash


def settle_repeats(placed: list[Placed]) -> list[Placed]:
    copies: dict[str, list[int]] = defaultdict(list)
    for i, (_, task) in enumerate(placed):
        seen_by_model = [task.messages or (), task.tools or (), *map(task.metadata.get, ("tool_kind", "files", "data"))]
        copies[" ".join(task.prompt.split()) + (repr(seen_by_model) if any(seen_by_model[:3]) else "")].append(i)
    placed = list(placed)
    joined: dict[str, str] = {}  # groups that hold copies of one question become one group

    def root(group: str) -> str:
        while group in joined:
            group = joined[group]
        return group

    for question, rows in copies.items():
        if len(rows) > 1:
            _check_golds([placed[i] for i in rows])
            groups = {root(group) for i in rows if (group := placed[i][1].group)} or {f"repeat-{short_hash(question)}"}
            shared, first_id = min(groups), placed[rows[0]][1].id
            joined |= dict.fromkeys(groups - {shared}, shared)
            for copy, i in enumerate(rows, 1):
                where, task = placed[i]
                numbered = copy > 1 and task.id == first_id and is_automatic(task.id)
                placed[i] = where, replace(task, id=f"{task.id}-{copy}" if numbered else task.id, group=shared)
    places: dict[str, str] = {}
    for where, task in placed:
        if task.id in places:
            raise InputError(
                f"{where}: the id {task.id!r} repeats {places[task.id]}. Remove one, give each its own id, "
                'or pass columns={"id": None}.'
            )
        places[task.id] = where
    return [(where, replace(task, group=root(task.group)) if task.group in joined else task) for where, task in placed]


def _check_golds(copies: list[Placed]) -> None:
    """One question with two golds is a slip, or a sign that a part of the question is in a column that is not sent."""
    first_place, first = copies[0]
    for where, task in copies[1:]:
        if task.answer != first.answer:
            problem = (
                f"{where}: the prompt repeats {first_place} with another answer. If a column tells them apart, "
                'name it in columns={"passage": ...}. Otherwise correct or remove one'
            )
            if task.id == first.id:
                raise InputError(f"{problem}, or give each its own id.")
            warnings.warn(f"{problem}. They count as one task.", stacklevel=2)
            return
