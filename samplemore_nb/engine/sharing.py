"""Pay once: all runs of one task get their calls here, and a request is sent only if no earlier one serves."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from samplemore_nb.engine.records import Setup, TaskRecord
from samplemore_nb.engine.sender import Sender
from samplemore_nb.errors import CallFailed
from samplemore_nb.models.chat import Request
from samplemore_nb.store.names import digest
from samplemore_nb.strategies.ledger import Prompt
from samplemore_nb.strategies.question import Question
from samplemore_nb.strategies.scoring import LOGPROBS, Scorer
from samplemore_nb.strategies.transcript import Call, Reply, Score

StoredCall = tuple[str, str, Call]  # its model key, its request key, and the call


class NotStored(Exception):
    """A run that is being derived from stored calls needs a call or a score that was never made."""


class TaskCalls:
    """The calls of one task, stored or under way, by request. It also remembers what the grader made of them.

    `senders` holds the way to each setup's model, by the setup's key. Without one, only stored calls are used.
    """

    def __init__(self, task: TaskRecord, stored: Iterable[StoredCall], senders: Mapping[str, Sender]) -> None:
        self.grader, self.senders = task.grader, senders
        self.about = {"task_id": task.task.id, "prompt_key": task.prompt_key}
        self._calls: dict[tuple[str, str], list[tuple[float, asyncio.Future[Call]]]] = {}
        self._answers: dict[tuple[str, bool], str | None] = {}
        self._verdicts: dict[tuple[Any, str, str], asyncio.Future[bool]] = {}
        self._scoring: dict[tuple[str, str], asyncio.Future[Score]] = {}
        self.new_scores: list[dict[str, Any]] = []  # rows that are not stored yet
        for model_key, request_key, call in stored:  # earliest first
            done = asyncio.get_running_loop().create_future()
            done.set_result(call)
            self._calls.setdefault((model_key, request_key), []).append((call.cap or math.inf, done))

    def find(self, setup: Setup, key: str, least_cap: int | None) -> "asyncio.Future[Call] | None":
        """Chosen by its request alone. Keeping short replies and redrawing long ones would favour short answers."""
        calls = self._calls.get((setup.model_key, key), ())
        return next((call for cap, call in calls if cap >= (least_cap or math.inf)), None)

    def send(self, setup: Setup, key: str, request: Request, **about: object) -> "asyncio.Future[Call]":
        if sender := self.senders.get(setup.key):
            call: asyncio.Future[Call] = sender.send(setup, request, {**self.about, **about, "request_key": key})
            self._calls.setdefault((setup.model_key, key), []).append((request.cap or math.inf, call))
        else:
            call = asyncio.get_running_loop().create_future()
            call.set_exception(NotStored())
            call.exception()  # a draw fetched ahead may have no run waiting for it
        return call

    async def finish(self) -> None:
        """Wait for draws that were fetched ahead: they are paid for, so they are stored."""
        for _, call in [entry for entries in self._calls.values() for entry in entries]:
            with contextlib.suppress(CallFailed):
                await call

    async def score(self, setup: Setup, question: Question, call: Call, reply: Reply, scorer: Scorer | str) -> Score:
        """A user's scorer sees each reply once, however many runs read it."""
        name = str(scorer)
        if name in LOGPROBS:
            return Score(getattr(call.completion, name))
        if name in call.scores:
            return call.scores[name]
        sender = self.senders.get(setup.key)
        if sender is None or isinstance(scorer, str):
            raise NotStored
        if not isinstance(sender, Sender):  # a dry run, whose replies may be borrowed
            return Score(None)
        if (call.id, name) not in self._scoring:
            self._scoring[call.id, name] = asyncio.ensure_future(scorer.score(question, reply))
        score = await self._scoring[call.id, name]
        if name not in call.scores:
            call.scores[name] = score
            row = {"call_id": call.id, "scorer": name, "score": score.value, "seconds": score.seconds}
            self.new_scores.append(self.about | row)
        return score

    def extract(self, text: str, truncated: bool) -> str | None:
        if (text, truncated) not in self._answers:
            self._answers[text, truncated] = self.grader.extract(text, truncated)
        return self._answers[text, truncated]

    async def same(self, a: str, b: str) -> bool:
        return await self.compare(self.grader.same, a, b)

    async def compare(self, how: Callable[[str, str], bool], a: str, b: str) -> bool:
        """The grader's `same` or `check`; one that may block runs once, off the event loop."""
        if not self.grader.blocking:
            return how(a, b)
        if (how, a, b) not in self._verdicts:
            self._verdicts[how, a, b] = asyncio.ensure_future(asyncio.to_thread(how, a, b))
        return await self._verdicts[how, a, b]


@dataclass
class RunSource:
    """One run's way to its task's calls."""

    calls: TaskCalls
    setup: Setup
    question: Question
    replicate: int
    least_cap: int | None  # min(this run's budget, max_call_tokens)
    shared: bool
    owner: object = None  # set when the run may not use another's calls
    _last: tuple[Prompt, str] | None = None

    def fetch(self, prompt: Prompt, position: int, label: str, own_cap: int | None = None) -> Awaitable[Call]:
        place = self._place(prompt, position)
        key = place if self.shared and not own_cap else digest(place, own_cap, self.owner)
        if found := self.calls.find(self.setup, key, own_cap or self.least_cap):
            if sender := self.calls.senders.get(self.setup.key):
                sender.unread.discard((self.setup.model_key, key))
            return found
        cap = own_cap or (self.setup.cap if self.shared else None)
        seed = int(digest(place), 16) % (2**31 - 1)
        request = Request(prompt.messages, cap, seed, self.setup.temperature, prompt.stop, prompt.tools)
        return self.calls.send(self.setup, key, request, seed=self.replicate, label=label, position=position)

    def fetch_ahead(self, prompt: Prompt, position: int, count: Callable[[], int]) -> None:
        """Only while the server has idle slots and the run must wait anyway, so that replaying a run costs nothing."""
        sender = self.calls.senders.get(self.setup.key)
        if not sender or sender.idle_slots <= 0:
            return
        found = self.calls.find(self.setup, self._place(prompt, position), self.least_cap)
        if not (found and found.done()):
            for ahead in range(position, position + count()):
                if sender.idle_slots <= 0:
                    break
                if not self.calls.find(self.setup, key := self._place(prompt, ahead), self.least_cap):
                    self.fetch(prompt, ahead, "sample")
                    sender.unread.add((self.setup.model_key, key))

    def extract(self, text: str, truncated: bool) -> str | None:
        return self.calls.extract(text, truncated)

    async def same(self, a: str, b: str) -> bool:
        return await self.calls.same(a, b)

    async def score(self, call: Call, reply: Reply, scorer: Scorer | str) -> Score:
        return await self.calls.score(self.setup, self.question, call, reply, scorer)

    def _place(self, prompt: Prompt, position: int) -> str:
        if self._last is None or self._last[0] != prompt:
            self._last = prompt, digest(self.calls.about, self.replicate, prompt.messages, prompt.stop, prompt.tools)
        return f"{self._last[1]}-{position}"
