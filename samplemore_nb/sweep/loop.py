"""Run the async core from ordinary code. It gets a thread of its own, since a notebook's already has a loop."""

import asyncio
import contextvars
import gc
import sys
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from samplemore_nb.errors import SamplemoreError

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

Result = TypeVar("Result")
_POLL_SECONDS = 0.1
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Stopped(Exception):
    """The caller asked for the work to end."""


def run_to_end(work: Coroutine[Any, Any, Result], should_stop: Callable[[], bool] = bool) -> Result:
    """Ctrl-C, or `should_stop` turning true, cancels the work and lets it clean up."""
    interrupted = threading.Event()

    async def watched() -> Result:
        task = asyncio.create_task(work)
        while not (task.done() or interrupted.is_set() or should_stop()):
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
            raise Stopped
        return task.result()

    with ThreadPoolExecutor(1, "samplemore") as thread:
        future = thread.submit(contextvars.copy_context().run, _run_loop, watched())
        try:
            while not future.done():  # an endless wait could not be interrupted on Windows
                wait([future], timeout=_POLL_SECONDS)
        except BaseException:
            interrupted.set()
            raise
    if isinstance(error := future.exception(), SamplemoreError):
        raise error.with_traceback(None)  # its message says it all, and the frames would bury that
    return future.result()


def _run_loop(work: Coroutine[Any, Any, Result]) -> Result:
    """Each call makes many short-lived objects, and collecting after every 700 takes a tenth of a sweep's CPU."""
    young, *older = gc.get_threshold()
    if raised := 0 < young < _OBJECTS_BETWEEN_COLLECTIONS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *older)
    try:
        return run(work)
    finally:
        if raised:
            gc.set_threshold(young, *older)


async def all_or_none(coroutines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """Side by side; the first failure cancels the rest and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
    else:
        return [task.result() for task in tasks]
    raise first
