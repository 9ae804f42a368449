"""Pay once: all runs of one task get their calls here, and a request is sent only if no earlier one serves."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from samplemore_nb.errors import CallFailed
from samplemore_nb.grading import Grader
from samplemore_nb.models.chat import Request
from samplemore_nb.strategies.ledger import Prompt
from samplemore_nb.strategies.transcript import Call
from samplemore_nb.sweep.identity import digest
from samplemore_nb.sweep.sender import Sender


class TaskCalls:
    """The calls of one task, stored or under way, by request. It also remembers what the grader made of them."""

    def __init__(
        self, sender: Sender, task_id: str, prompt_key: str, grader: Grader, stored: Iterable[tuple[str, Call]] = ()
    ) -> None:
        self.sender = sender
        self.grader = grader
        self.about = {"task_id": task_id, "prompt_key": prompt_key}
        self._calls: dict[str, list[tuple[float, asyncio.Future[Call]]]] = {}
        self._answers: dict[tuple[str, bool], str | None] = {}
        self._verdicts: dict[tuple[Any, str, str], asyncio.Future[bool]] = {}
        for key, call in stored:  # earliest first
            done = asyncio.get_running_loop().create_future()
            done.set_result(call)
            self._calls.setdefault(key, []).append((call.cap or math.inf, done))

    def find(self, key: str, least_cap: int | None) -> "asyncio.Future[Call] | None":
        """Chosen by its request alone. Keeping short replies and redrawing long ones would favour short answers."""
        return next((call for cap, call in self._calls.get(key, ()) if cap >= (least_cap or math.inf)), None)

    def send(self, key: str, request: Request, **about: object) -> "asyncio.Future[Call]":
        call = self.sender.send(request, {**self.about, **about, "request_key": key})
        self._calls.setdefault(key, []).append((request.cap or math.inf, call))
        return call

    async def finish(self) -> None:
        """Wait for draws that were fetched ahead: they are paid for, so they are stored."""
        for _, call in [entry for entries in self._calls.values() for entry in entries]:
            try:
                await call
            except CallFailed:
                continue

    def extract(self, text: str, truncated: bool) -> str | None:
        if (text, truncated) not in self._answers:
            self._answers[text, truncated] = self.grader.extract(text, truncated)
        return self._answers[text, truncated]

    async def compare(self, how: Callable[[str, str], bool], a: str, b: str) -> bool:
        """The grader's `same` or `check`; one that may block runs once, off the event loop."""
        if not self.grader.blocking:
            return bool(how(a, b))
        if (how, a, b) not in self._verdicts:
            self._verdicts[how, a, b] = asyncio.ensure_future(asyncio.to_thread(how, a, b))
        return bool(await self._verdicts[how, a, b])


@dataclass
class RunSource:
    """One run's way to its task's calls."""

    calls: TaskCalls
    replicate: int
    least_cap: int | None  # min(this run's budget, max_call_tokens)
    shared: bool
    owner: object = None  # set when the run may not use another's calls
    _last: tuple[Prompt, str] | None = None

    def fetch(self, prompt: Prompt, position: int, label: str, own_cap: int | None = None) -> Awaitable[Call]:
        settings = self.calls.sender.setup.settings
        place = self._place(prompt, position)
        key = place if self.shared and not own_cap else digest(place, own_cap, self.owner)
        cap = own_cap or (settings.cap if self.shared else None)
        if found := self.calls.find(key, own_cap or self.least_cap):
            return found
        seed = int(digest(place), 16) % (2**31 - 1)
        request = Request(prompt.messages, cap, seed, settings.temperature, prompt.stop, prompt.tools)
        return self.calls.send(key, request, seed=self.replicate, label=label, position=position)

    def fetch_ahead(self, prompt: Prompt, position: int, count: Callable[[], int]) -> None:
        """Only while the server has idle slots and the run must wait anyway, so that replaying a run costs nothing."""
        sender = self.calls.sender
        found = self.calls.find(self._place(prompt, position), self.least_cap)
        if sender.idle_slots > 0 and not (found and found.done()):
            for ahead in range(position, position + count()):
                if sender.idle_slots <= 0:
                    break
                self.fetch(prompt, ahead, "sample")

    def extract(self, text: str, truncated: bool) -> str | None:
        return self.calls.extract(text, truncated)

    async def same(self, a: str, b: str) -> bool:
        return await self.calls.compare(self.calls.grader.same, a, b)

    def _place(self, prompt: Prompt, position: int) -> str:
        if self._last is None or self._last[0] is not prompt:
            self._last = prompt, digest(self.calls.about, self.replicate, prompt.messages, prompt.stop, prompt.tools)
        return f"{self._last[1]}-{position}"
