"""The script behind the `math` grader. It reads a JSON list a line, and prints a verdict for each.

[gold, answer] asks whether they are equal; [formula] only evaluates it, to see whether that ends.
"""

import faulthandler
import json
import logging
import signal
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify

MEMORY_BYTES = 2 << 30


@lru_cache(maxsize=4096)
def read(latex: str) -> Any:
    return parse(
        rf"$\boxed{{{latex}}}$", [LatexExtractionConfig()], extraction_mode="first_match", parsing_timeout=None
    )


@lru_cache(maxsize=4096)
def value(latex: str) -> Any:
    """The formula, or an equation's right side, as a finite number; or None."""
    with suppress(Exception):
        formula = read(latex)[0]
        evaluated = (formula.rhs if isinstance(formula, sympy.Eq) else formula).doit()
        if not formula.has(sympy.UnevaluatedExpr):  # that is a percent sign, which either side may leave out
            number = evaluated.evalf(30)
            return number if isinstance(number, sympy.Expr) and number.is_number and number.is_finite else None
    return None


def equal(gold: str, answer: str) -> bool:
    """Values come first: math-verify rounds, so that to it all tiny numbers are equal, and it is slow to say no."""
    left, right = value(gold), value(answer)
    differ = left is not None and right is not None and abs(left - right) > 1e-12 * abs(left) > 0
    if differ and not may_be_scaled(read(gold)[0], read(answer)[0]):
        return False
    return bool(verify(read(gold), read(answer), allow_set_relation_comp=True, timeout_seconds=None))


def may_be_scaled(one: Any, other: Any) -> bool:
    """2x + 4y = 6 is x + 2y = 3, although their right sides differ."""
    return isinstance(one, sympy.Eq) and isinstance(other, sympy.Eq) and one.lhs != other.lhs


def die_after(seconds: float) -> None:
    """Both timers work while SymPy is inside one long call into C. Windows has no CPU timer."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(10 * seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # a lower limit already holds
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    equal("(x+1)^2", r"\frac{x}{2}")  # lazy imports must not count against the first comparison
    for line in sys.stdin:
        formulas = json.loads(line)
        die_after(float(sys.argv[1]))
        verdict = equal(*formulas) if len(formulas) == 2 else value(*formulas) is not None
        die_after(0)
        print(verdict, flush=True)


if __name__ == "__main__":
    main()
