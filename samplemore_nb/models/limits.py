"""Limits that keep a client within its machine: the size of a response, and the number of open connections."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from samplemore_nb.errors import InputError
from samplemore_nb.models.faults import Fault
from samplemore_nb.models.model import Model

CONNECT_SECONDS = 10
RESPONSE_MIB, RESPONSE_WITH_LOGPROBS_MIB = 16, 64  # each is room for more than 250,000 tokens
UNCOMPRESSED = {"Accept-Encoding": "identity"}  # so that the bytes counted are the bytes held
OTHER_OPEN_FILES = 64


def response_limit(model: Model, stream_type: type[Any]) -> Callable[[Any], Awaitable[None]]:
    """A response hook for httpx or httpx2, given that library's AsyncByteStream."""
    most = RESPONSE_WITH_LOGPROBS_MIB if model.logprobs else RESPONSE_MIB

    class LimitedStream(stream_type):  # type: ignore[misc]
        def __init__(self, stream: Any) -> None:
            self.stream = stream

        async def __aiter__(self) -> AsyncIterator[bytes]:
            size = 0
            async for chunk in self.stream:
                if (size := size + len(chunk)) > most * 2**20:
                    raise Fault("server_error", f"the response is longer than the limit of {most} MiB")
                yield chunk

        async def aclose(self) -> None:
            await self.stream.aclose()
            del self.stream  # httpx's refers back to the response, and that cycle would keep the body in memory

    async def hook(response: Any) -> None:
        response.stream = LimitedStream(response.stream)

    return hook


def allow_connections(concurrency: int) -> None:
    """Each call in flight holds a file descriptor. Raise this process's limit on those, as far as it may."""
    if sys.platform == "win32":
        return
    import resource

    needed = concurrency + OTHER_OPEN_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or needed <= soft:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except (ValueError, OSError):
        raise InputError(
            f"concurrency={concurrency:,} needs about {needed:,} open files, which is above this system's limit "
            f"(ulimit -n is {soft:,}). Lower concurrency, or raise the limit."
        ) from None
