"""Arithmetic on a model's text: parsed, exact where it can be, and bounded."""

import ast
import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

MAX_LENGTH = 1000
MAX_DIGITS = 300
_TOO_LARGE = f"numbers are limited to {MAX_DIGITS} digits"
_SPELLINGS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "$": None, "\n": " "})


def _power(base: Fraction, exponent: Fraction) -> Fraction | float:
    if abs(exponent) * math.log10(max(abs(base.numerator), base.denominator)) > MAX_DIGITS:
        raise ValueError(_TOO_LARGE)
    if base < 0 and exponent.denominator != 1:
        raise ValueError("a negative number has no real fractional power")
    return base**exponent


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school; Python's `round` sends them to the even neighbour."""
    scale = Fraction(_power(Fraction(10), Fraction(int(places))))
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": math.sqrt,
    "abs": abs,
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
}
_USAGE = f"write only numbers, + - * / // % ^, brackets and {', '.join(_FUNCTIONS)}, as in (12 + 7) * 3"


def _evaluate(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = Fraction(Decimal(repr(number)))
        case ast.BinOp(op=ast.Mod(), right=ast.UnaryOp()):  # "80 * 15% + 3" would parse as a remainder
            raise ValueError("% is the remainder; write 15 percent as 0.15")
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            value = Fraction(_OPERATORS[type(op)](_evaluate(left), _evaluate(right)))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(operand))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            value = Fraction(_FUNCTIONS[name](*map(_evaluate, arguments)))
        case ast.Tuple():
            raise ValueError("give one expression, with no commas inside its numbers")
        case _:
            raise ValueError(_USAGE)
    if math.log10(max(abs(value.numerator), value.denominator)) > MAX_DIGITS:
        raise ValueError(_TOO_LARGE)
    return value


def calculator(expression: str) -> str:
    """Work out an arithmetic expression, such as (12 + 7) * 3."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"an expression is limited to {MAX_LENGTH} characters")
    try:
        value = _evaluate(ast.parse(expression.translate(_SPELLINGS).strip(" \t\r="), mode="eval").body)
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except OverflowError:
        raise ValueError(_TOO_LARGE) from None
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(_USAGE) from None
    if value.denominator == 1:
        return str(value)
    context = Context(prec=len(str(abs(int(value)))) + 10)
    return f"{context.divide(value.numerator, value.denominator).normalize(context):f}"
