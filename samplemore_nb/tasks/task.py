"""The task record."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from samplemore_nb.grading import Grader
    from samplemore_nb.tasks.tools import Tool


@dataclass(frozen=True)
class Task:
    """One question and how to grade it.

    `prompt` is the question alone: a sweep adds how to reason and how to state the answer. Everything secret
    (the gold, a pattern, hidden tests) is in `answer`; `grader_params` and the tools' data hold nothing secret.
    A task with no gold has None there. Tasks that share a passage or a source share a `group`, which statistics
    resample as one. `messages` are the system and few-shot messages that are sent before the question.
    """

    id: str
    prompt: str
    answer: str | None = None
    grader: str | Grader = "numeric"
    category: str = "general"
    grader_params: Mapping[str, Any] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    tools: Sequence[Tool] = ()
    group: str | None = None
    messages: Sequence[Mapping[str, str]] = ()


def short_hash(text: str) -> str:
    """The same in every process, unlike `hash`."""
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:12]


def automatic_id(prompt: str, messages: Sequence[Mapping[str, str]] = ()) -> str:
    """The id of a task that came without one. Unlike a row number, it survives inserted rows."""
    earlier = "".join(f"{message['role']}: {message['content']}\n" for message in messages)
    return f"auto-{short_hash(earlier + prompt)}"


def is_automatic(task_id: str) -> bool:
    return task_id.startswith("auto-")
