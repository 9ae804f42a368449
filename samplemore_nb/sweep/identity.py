"""Keys made from content, so that an edit never reuses a stale row."""

import dataclasses
import functools
import hashlib
import json
import pickle
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = (str(_PACKAGE), sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
_encode = json.JSONEncoder(default=lambda value: _describe(value, set())).encode


def digest(*parts: object) -> str:
    """Of data, and of code: a user's function counts with the helpers and constants that it refers to."""
    return hashlib.blake2b(_encode(parts).encode(), digest_size=10).hexdigest()


@functools.cache
def method_version() -> str:
    """Changes with the code that turns calls into runs, so that a fix there derives the runs again."""
    patterns = ("strategies/*.py", "grading/*.py", "tasks/*tools*.py", "tasks/calculator.py", "sweep/job.py")
    paths = [path for pattern in patterns for path in sorted(_PACKAGE.glob(pattern))]
    return digest([path.read_text(encoding="utf-8") for path in paths])


def _describe(value: Any, seen: set[int]) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if id(value) in seen:
        return "itself"
    seen = seen | {id(value)}

    def each(*values: Any) -> list[Any]:
        return [_describe(item, seen) for item in values]

    match value:
        case Mapping():
            return [each(key, item) for key, item in value.items()]
        case list() | tuple():
            return each(*value)
        case set() | frozenset():
            return sorted(map(repr, each(*value)))
        case types.CodeType():
            return [value.co_code.hex(), each(value.co_consts, value.co_names)]
        case types.FunctionType():
            state = each(
                value.__defaults__, value.__kwdefaults__, [cell.cell_contents for cell in value.__closure__ or ()]
            )
            if _is_library(value.__module__):
                return [value.__qualname__, state]
            used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
            return [each(value.__code__, used), state]
        case types.MethodType():
            return each(value.__func__, value.__self__)
        case functools.partial():
            return each(value.func, value.args, value.keywords)
        case types.ModuleType():
            return value.__name__ if _is_library(value.__name__) else each(_public(value))
        case type():
            return value.__qualname__ if _is_library(value.__module__) else each(_public(value), value.__bases__)
        case _ if hasattr(value, "__wrapped__"):
            return each(value.__wrapped__)
        case _ if dataclasses.is_dataclass(value) or not _is_library(type(value).__module__):
            return each(type(value), getattr(value, "__dict__", None))
    try:
        return hashlib.blake2b(pickle.dumps(value)).hexdigest()
    except Exception:  # a connection or a lock has no content to hash
        return type(value).__qualname__


def _public(namespace: Any) -> dict[str, Any]:
    return {name: item for name, item in vars(namespace).items() if not name.startswith("__") or name == "__call__"}


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _is_library(module: str) -> bool:
    if module == "__main__":
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return str(module).partition(".")[0] in sys.stdlib_module_names or file.startswith(_LIBRARIES)
