"""Check arguments against their annotations, and say what is wrong in one line."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, ParamSpec, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator, validate_call

from samplemore_nb.errors import InputError

Checked = TypeVar("Checked", bound=BaseModel)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# YAML reads `revision: 2` as a number. Schemas are built on first use, so that importing stays quick.
CONFIG = ConfigDict(
    extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True, defer_build=True
)
_MAY_HOLD_A_KEY = ("api_key", "base_url", "name", "extra")


def must_be(what: str) -> WrapValidator:
    """Says `what` in place of pydantic's own words. It refuses True and False too, which would pass as numbers."""

    def check(value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(str(value) if isinstance(value, bool) else value)
        except ValidationError:
            raise ValueError(f"must be {what}") from None

    return WrapValidator(check)


def whole(least: int, most: int | None = None, note: str = "") -> tuple[Any, ...]:
    """Annotations for a whole number in a range."""
    span = f"from {least} to {most:,}" if most else f"of {least} or more"
    return Field(ge=least, le=most), must_be(f"a whole number {span}{note}")


def as_list(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping | BaseModel)
    return list(value) if several else [value]


Count = Annotated[int, *whole(1)]
OneOrMore = BeforeValidator(as_list), Field(min_length=1)


def without_thousands(count: str) -> str:
    """In a count, 1,234 and 1 234 can only be thousands. 1.234 could be a mean, so it stays as it is."""
    return re.sub(r"(?<=\d)[,'’\s](?=\d{3}(?!\d))", "", count)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name.lower(), list(known), 1))


def checked(schema: type[Checked], values: Mapping[str, Any], owner: str) -> Checked:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = _explain(error, owner, list(schema.model_fields))
    raise problem


def validated(function: Callable[Arguments, Result], owner: str = "") -> Callable[Arguments, Result]:
    """`function`, with its arguments checked and converted."""
    names = list(inspect.signature(function).parameters)

    @validate_call(config=CONFIG)
    @functools.wraps(function)
    def convert(*args: Any, **kwargs: Any) -> Any:
        return args, kwargs

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            args, kwargs = convert(*args, **kwargs)
        except ValidationError as error:
            problem = _explain(error, owner or function.__name__, names)
        else:
            return function(*args, **kwargs)
        raise problem  # outside the handler, since pydantic's error may quote a key

    return call


def _explain(error: ValidationError, owner: str, names: list[str]) -> InputError:
    problem = min(error.errors(), key=lambda each: each["type"].startswith("missing"))  # it may only be misspelt
    name = next(iter(problem["loc"]), "")
    name = names[name] if isinstance(name, int) and name < len(names) else str(name)
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known = ", ".join(each for each in names if each != "self") or "none"
        return InputError(f"{owner} has no parameter {name!r}.{did_you_mean(name, names)} It takes: {known}.")
    if problem["type"].startswith("missing"):
        return InputError(f"{owner} needs {name!r}.")
    given = name if name in ("", *_MAY_HOLD_A_KEY) else f"{name}={problem['input']!r:.80}"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "must").rstrip(".")
    return InputError(f"{owner}: {given}{' ' if reason.startswith('must') else ': ' * bool(given)}{reason}.")
