"""The Grader record: how one kind of answer is asked for, found, compared and checked."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from samplemore_nb.errors import InputError, SamplemoreError
from samplemore_nb.grading.phrase import extract_phrase


class GraderFailed(SamplemoreError, RuntimeError):
    """A grader could not reach a verdict, for a reason outside the model. The answer is neither right nor wrong."""


def require_gold(gold: str) -> None:
    if not gold.strip():
        raise InputError("The gold answer is empty. Fill it in, or remove the task.")


@dataclass(frozen=True)
class Grader:
    """One kind of answer. It holds no gold, so a strategy may use it to vote.

    Give only the fields that you need: `Grader("prefix", check=lambda answer, gold: answer.startswith(gold))`.
    """

    name: str = "custom"
    instruction: str = 'End with "Answer: <answer>".'
    extract: Callable[[str, bool], str | None] = extract_phrase  # (reply, truncated); None is "no answer"
    same: Callable[[str, str], bool] = operator.eq  # whether two extracted answers are one candidate in a vote
    check: Callable[[str, str], bool] = operator.eq  # (answer, gold)
    validate: Callable[[str], None] = require_gold  # raises InputError if this gold cannot be used here
    blocking: bool = False  # `same` and `check` may wait on a process, so call them from a worker thread


@dataclass(frozen=True)
class Grade:
    """The verdict on one reply. `answer` is None when the reply states none."""

    correct: bool
    answer: str | None
