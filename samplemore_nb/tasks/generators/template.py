"""What the generators share."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from samplemore_nb.tasks.task import Task

Template = Callable[[random.Random], Task]
Templates = Mapping[int, Mapping[str, Template]]  # by level, then by name

WOMEN = ("Anna", "Clara", "Elena", "Grace", "Iris", "Lena", "Maya", "Nina", "Priya", "Rosa", "Sara", "Zoe")
MEN = ("Ben", "David", "Felix", "Hugo", "Jack", "Ken", "Leo", "Omar", "Paul", "Ravi", "Tom", "Victor")
NAMES = WOMEN + MEN


def draft(prompt: str, answer: object, grader: str = "numeric", **metadata: Any) -> Task:
    """A task that has no id or category yet."""
    return Task("", prompt, str(answer), grader, metadata=metadata)


def listed(items: Sequence[object]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last
