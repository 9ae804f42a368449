"""Keys made from content, so that an edit never reuses a stale row."""

import dataclasses
import dis
import functools
import hashlib
import itertools
import json
import pickle
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = (str(_PACKAGE), sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))


def digest(*data: object) -> str:
    return hashlib.blake2b(json.dumps(data).encode(), digest_size=10).hexdigest()


@functools.cache
def method_version() -> str:
    """Changes with the code that turns calls into runs, so that a fix there derives the runs again."""
    patterns = ("strategies/*.py", "grading/*.py", "tasks/*tools*.py", "tasks/calculator.py", "sweep/job.py")
    paths = [path for pattern in patterns for path in sorted(_PACKAGE.glob(pattern))]
    return digest([path.read_text(encoding="utf-8") for path in paths])


class Fingerprints:
    """Digests of any value. A user's function counts with the helpers and constants that it refers to.

    Each object is read once, so a table that every task's tool refers to costs no more than for one task.
    """

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}

    def __call__(self, *values: Any) -> str:
        return digest(*map(self._of, values))

    def _of(self, value: Any) -> Any:
        if isinstance(value, str | int | float | None):
            return value
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"  # holding the value keeps its id from being used again
            self._known[id(value)] = value, self(*self._parts(value))
        return [self._known[id(value)][1]]

    def _parts(self, value: Any) -> Iterable[Any]:
        match value:
            case Mapping():
                return itertools.chain.from_iterable(value.items())
            case list() | tuple():
                return value
            case set() | frozenset():
                return sorted(map(self, value))
            case types.CodeType():
                return value.co_code.hex(), value.co_consts, value.co_names
            case types.FunctionType():
                state = value.__defaults__, value.__kwdefaults__, value.__closure__
                if is_library(value.__module__):
                    return value.__qualname__, state
                return value.__code__, [value.__globals__.get(name) for name in _globals(value.__code__)], state
            case types.CellType():
                return [] if value == types.CellType() else [value.cell_contents]
            case types.MethodType():
                return value.__func__, value.__self__
            case functools.partial():
                return value.func, value.args, value.keywords
            case types.ModuleType():
                return [value.__name__ if is_library(value.__name__) else _public(value)]
            case type():
                return [value.__qualname__] if is_library(value.__module__) else (_public(value), value.__bases__)
            case _ if hasattr(value, "__wrapped__"):
                return [value.__wrapped__]
            case _ if dataclasses.is_dataclass(value) or not is_library(type(value).__module__):
                return type(value), getattr(value, "__dict__", None)
        try:
            return [hashlib.blake2b(pickle.dumps(value)).hexdigest()]
        except Exception:  # a connection or a lock has no content to hash
            return [type(value).__qualname__]


def _public(namespace: Any) -> dict[str, Any]:
    return {name: item for name, item in vars(namespace).items() if not name.startswith("__") or name == "__call__"}


def _globals(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _globals(constant)


def is_library(module: str) -> bool:
    if module == "__main__":
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return str(module).partition(".")[0] in sys.stdlib_module_names or file.startswith(_LIBRARIES)
