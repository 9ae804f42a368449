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


def evaluate(latex: str) -> bool:
    with suppress(Exception):
        read(latex)[0].doit()
    return True


def equal(gold: str, answer: str) -> bool:
    expected, given = read(gold), read(answer)
    return bool(verify(expected, given, allow_set_relation_comp=True, timeout_seconds=None)) and not differ_in_value(
        expected[0], given[0]
    )


def differ_in_value(*sides: Any) -> bool:
    """math-verify rounds, so that to it all tiny numbers are equal."""
    values = [side.rhs if isinstance(side, sympy.Eq) else side for side in sides]
    if any(not isinstance(value, sympy.Expr) or value.has(sympy.UnevaluatedExpr) for value in values):
        return False  # the unevaluated part is a percent sign, which either side may leave out
    with suppress(Exception):  # symbols and infinities have no size to compare
        left, right = (value.doit().evalf(30) for value in values)
        return bool(abs(left - right) > 1e-12 * abs(left) > 0)
    return False


def die_after(seconds: float) -> None:
    """Both timers work while SymPy is inside one long call into C. Windows has no CPU timer."""
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(
            10 * seconds, exit=True
        ) if seconds else faulthandler.cancel_dump_traceback_later()
    else:
        signal.setitimer(signal.ITIMER_PROF, seconds)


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
        verdict = equal(*formulas) if len(formulas) == 2 else evaluate(*formulas)
        die_after(0)
        print(verdict, flush=True)


if __name__ == "__main__":
    main()
