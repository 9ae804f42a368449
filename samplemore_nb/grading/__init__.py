"""Find the answer in a reply, compare it, and run code in a sandbox."""

from collections.abc import Callable, Mapping
from typing import Any

from samplemore_nb.errors import InputError
from samplemore_nb.grading.extract import extract_number
from samplemore_nb.grading.grader import Grade, Grader

__all__ = ["GRADERS", "Grade", "Grader", "grade", "make_grader"]

GRADERS = ("numeric", "math", "choice", "exact", "regex", "code")


def make_grader(grader: str | Grader | Callable[[str, str], bool], params: Mapping[str, Any] | None = None) -> Grader:
    if isinstance(grader, Grader):
        return grader
    if callable(grader):
        return Grader(grader.__name__, check=grader)
    if grader not in GRADERS:
        raise InputError(f"Unknown grader {grader!r}. Choose from {', '.join(GRADERS)}.")
    if grader == "numeric":
        return Grader("numeric", 'End with "Answer: <number>".', extract_number)
    return Grader(grader)


def grade(text: str, gold: str, grader: str | Grader = "numeric", truncated: bool = False, **params: Any) -> Grade:
    made = make_grader(grader, params)
    answer = made.extract(text, truncated)
    return Grade(answer is not None and made.check(answer, gold), answer)
