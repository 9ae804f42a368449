"""Calculator tasks. Each later step uses the digits of the result before it, so that result has to be read first."""

import random
from collections.abc import Callable
from functools import partial

from samplemore_nb.tasks.generators.template import Templates, draft
from samplemore_nb.tasks.task import Task

_OPENINGS: dict[str, tuple[str, Callable[[int, int, int], int]]] = {
    "product": ("{0} * {1}", lambda a, b, c: a * b),
    "product_plus": ("{0} * {1} + {2}", lambda a, b, c: a * b + c),
    "product_minus": ("{0} * {1} - {2}", lambda a, b, c: a * b - c),
    "sum_times": ("({0} + {2}) * {1}", lambda a, b, c: (a + c) * b),
    "square_plus": ("{0} * {0} + {2}", lambda a, b, c: a * a + c),
}
# From easiest to hardest; each takes the digits of the last result and a fresh number.
_STEPS: dict[str, Callable[[str, int], int]] = {
    "multiply the first two digits of the result, read as one number, by {}": lambda r, n: int(r[:2]) * n,
    "multiply the first three digits of the result, read as one number, by {}": lambda r, n: int(r[:3]) * n,
    "multiply the result by its own first digit and add {}": lambda r, n: int(r) * int(r[0]) + n,
    "multiply the result by its own largest digit and add {}": lambda r, n: int(r) * int(max(r)) + n,
    "multiply the result by the sum of its digits and add {}": lambda r, n: int(r) * sum(map(int, r)) + n,
    "write the digits of the result in reverse order and multiply that by {}": lambda r, n: int(r[::-1]) * n,
    "sort the digits of the result from largest to smallest and multiply that by {}": (
        lambda r, n: int("".join(sorted(r, reverse=True))) * n
    ),
}
# Digits in each number, steps after the first, and which of _STEPS they come from.
_LEVELS = {
    1: (3, 1, slice(0, 2)),
    2: (4, 1, slice(2, 5)),
    3: (4, 2, slice(0, 5)),
    4: (5, 3, slice(2, 7)),
    5: (7, 4, slice(3, 7)),
}


def _calculation(rng: random.Random, level: int, opening: str) -> Task:
    digits, later_steps, steps = _LEVELS[level]
    a, b, c, *factors = (rng.randrange(10 ** (digits - 1) + 11, 10**digits) for _ in range(3 + later_steps))
    expression, compute = _OPENINGS[opening]
    prompt, result = f"Use the calculator to work out {expression.format(a, b, c)}.", compute(a, b, c)
    for step, factor in zip(rng.sample(list(_STEPS)[steps], later_steps), factors, strict=True):
        prompt += f" Then {step.format(factor)}."
        result = _STEPS[step](str(result), factor)
    return draft(f"{prompt} What is the final result?", result, tool_kind="calc")


TEMPLATES: Templates = {
    level: {name: partial(_calculation, level=level, opening=name) for name in _OPENINGS} for level in _LEVELS
}
