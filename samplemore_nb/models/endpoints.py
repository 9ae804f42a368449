"""A model's replicas: which one gets a call, and how long it may take to answer."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from samplemore_nb.models.address import Address
from samplemore_nb.models.chat import Completion, Request
from samplemore_nb.models.faults import FATAL, MALFORMED, Fault

REST_SECONDS = 30  # a failing endpoint is passed over for this long, then tried again
STRIKES = 3


class Api(Protocol):
    address: Address

    async def start(self) -> None:
        """Get ready, off the clock. Called before each attempt, and does nothing after the first."""

    async def chat(self, request: Request) -> Completion:
        """One attempt. Raises Fault, or whatever reading a malformed body raises."""

    async def close(self) -> None: ...


@dataclass(eq=False)
class Endpoint:
    api: Api
    in_flight: int = 0
    tasks: int = 0
    replies: int = 0
    strikes: int = 0  # failures since its last reply
    rests_until: float = 0.0
    fault: Fault | None = None  # the last of them

    async def send(self, request: Request, seconds: float, queue: int) -> Completion:
        self.in_flight += 1
        try:
            await self.api.start()
            reply = await self._within(request, seconds, queue)
        except Fault as fault:
            if fault.kind in ("rejected", "overflow", "cap"):  # the server works
                self.fault = None
            else:
                self.strikes += 1
                self.fault = fault
                if self.strikes >= STRIKES or fault.kind in ("down", "timeout", *FATAL):
                    self.rests_until = time.monotonic() + REST_SECONDS
            raise
        finally:
            self.in_flight -= 1
        self.replies += 1
        self.strikes, self.rests_until, self.fault = 0, 0.0, None
        return reply

    async def _within(self, request: Request, seconds: float, queue: int) -> Completion:
        deadline = asyncio.timeout(None)
        alarm = _Alarm(self, deadline, seconds, queue)
        try:
            async with deadline:
                return await self.api.chat(request)
        except TimeoutError:
            raise Fault("timeout", f"no reply in {seconds:g} s") from None
        except MALFORMED as error:
            raise Fault(
                "server_error", f"the reply was not a chat completion: {type(error).__name__} {error}"
            ) from None
        finally:
            alarm.cancel()


class _Alarm:
    """Time queued is not time-out: the clock restarts while the up to `queue` requests ahead are being answered."""

    def __init__(self, endpoint: Endpoint, deadline: asyncio.Timeout, seconds: float, queue: int) -> None:
        self._endpoint, self._deadline, self._seconds = endpoint, deadline, seconds
        self._end_of_queue = endpoint.replies + queue
        self._restart()

    def cancel(self) -> None:
        """This also ends the cycle through the timer, which would keep the call's task and its reply in memory."""
        self._timer.cancel()

    def _restart(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._seconds, self._check, self._endpoint.replies)

    def _check(self, last_seen: int) -> None:
        if last_seen < min(self._endpoint.replies, self._end_of_queue):
            self._restart()
        else:
            self._deadline.reschedule(asyncio.get_running_loop().time())


class Balancer:
    """Gives a new task to the idlest endpoint and keeps it there, for that endpoint's prompt cache."""

    def __init__(self, apis: Sequence[Api]) -> None:
        self.endpoints = [Endpoint(api) for api in apis]
        self.homes: dict[str, Endpoint] = {}

    def pick(self, affinity: str) -> Endpoint:
        if len(self.endpoints) == 1:
            return self.endpoints[0]
        now = time.monotonic()
        home = self.homes.get(affinity)
        if home is None or home.rests_until > now:
            home = min(self.endpoints, key=lambda e: (max(e.rests_until, now), e.in_flight, e.tasks))
            home.tasks += 1
            if affinity:
                self.homes[affinity] = home
        return home

    def all_failed_with(self, *kinds: str) -> bool:
        return all(endpoint.fault and endpoint.fault.kind in kinds for endpoint in self.endpoints)
