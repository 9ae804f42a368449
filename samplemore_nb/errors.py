"""Errors whose message is meant for the user: it names the cause and what to do."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Checked = TypeVar("Checked", bound=BaseModel)


class SamplemoreError(Exception):
    """Base of every error that the command line prints as one line."""


class InputError(SamplemoreError, ValueError):
    """An argument or a file cannot be used. Raised before any model call."""


class CallFailed(SamplemoreError):
    """One request failed after its retries. Its run gets status `error`, and the sweep goes on."""


class ServerUnusable(SamplemoreError, RuntimeError):
    """No request can succeed (server down, model missing, key refused, quota spent). The sweep ends, resumable."""


class StoreError(SamplemoreError, OSError):
    """A results folder cannot be read or written."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name.lower(), list(known), 1))


def checked(schema: type[Checked], values: Mapping[str, Any], owner: str) -> Checked:
    """Validate `values`, and put the first problem into one line."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        known = list(schema.model_fields)
        guess = did_you_mean(name, known)
        raise InputError(f"{owner} has no parameter {name!r}.{guess} It takes: {', '.join(known) or 'none'}.")
    if problem["type"] == "missing":
        raise InputError(f"{owner} needs {name!r}.")
    where = f"{name}={problem['input']!r}: " if name else ""
    raise InputError(f"{owner}: {where}{problem['msg'].removeprefix('Value error, ').rstrip('.')}.")
