"""From whatever names some tasks to a checked list of them."""

from collections.abc import Mapping, Sequence
from typing import Any

from samplemore_nb.errors import InputError
from samplemore_nb.tasks.generators import generate_tasks
from samplemore_nb.tasks.task import Task, digest


def load_tasks(source: Any, *, limit: int | None = None, categories: str | Sequence[str] | None = None) -> list[Task]:
    if isinstance(source, Mapping):
        spec = dict(source)
        tasks = generate_tasks(spec.pop("generate"), spec.pop("count"), **spec)
    else:
        tasks = [task if isinstance(task, Task) else Task(**task) for task in source]
    return select_tasks(tasks, limit, categories)


def select_tasks(
    tasks: Sequence[Task], limit: int | None = None, categories: str | Sequence[str] | None = None
) -> list[Task]:
    """The tasks in `categories`, then a fixed pseudo-random `limit` of them, which a larger limit extends."""
    if categories is not None:
        wanted = {categories} if isinstance(categories, str) else set(categories)
        present = {task.category for task in tasks}
        if not wanted or wanted - present:
            missing = ", ".join(sorted(map(repr, wanted - present))) or "an empty list"
            raise InputError(f"categories: no task is in {missing}. These tasks have {', '.join(sorted(present))}.")
        tasks = [task for task in tasks if task.category in wanted]
    if limit is None:
        return list(tasks)
    if type(limit) is not int or limit < 1:
        raise InputError(f"limit must be a whole number of at least 1, or None for every task, not {limit!r}.")
    return sorted(tasks, key=lambda task: digest(task.id))[:limit]
