"""The one way out to a model: so many calls at a time, within the spending limits, each stored before it is used."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any, Self

from samplemore_nb.errors import CallFailed, ServerUnusable
from samplemore_nb.models import Client, Request
from samplemore_nb.strategies.ledger import user
from samplemore_nb.strategies.transcript import Call
from samplemore_nb.sweep.plan import Setup
from samplemore_nb.sweep.purse import Cost, Purse

Record = Callable[[str, Mapping[str, Any]], None]  # (table, row)
PROBE_CAP = 16
PROBE_TOLERANCE = 2 * PROBE_CAP  # a few tokens over is an overshoot to record, not a cap ignored


class Sender:
    def __init__(self, setup: Setup, client: Client, record: Record, allowance: Cost, check_cap: bool) -> None:
        self.setup = setup
        self.record = record
        self._under_way: set[asyncio.Task[Call]] = set()
        self._client = client
        self._slots = asyncio.Semaphore(client.concurrency)
        self._purse = Purse(allowance)
        self._check_cap = check_cap
        self._probe: asyncio.Task[None] | None = None

    def send(self, request: Request, about: Mapping[str, Any]) -> "asyncio.Task[Call]":
        """`about` holds the columns that place the call: its keys, task, replicate, label and position."""
        call = asyncio.create_task(self._send_in_turn(request, about))
        self._under_way.add(call)
        call.add_done_callback(self._forget)
        return call

    @property
    def idle_slots(self) -> int:
        """Below 0 when calls are queued."""
        return self._client.concurrency - len(self._under_way)

    def _forget(self, call: "asyncio.Task[Call]") -> None:
        self._under_way.discard(call)
        if not call.cancelled():
            call.exception()  # a draw fetched ahead may fail with no run waiting for it

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for call in self._under_way:
            call.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)

    async def _send_in_turn(self, request: Request, about: Mapping[str, Any]) -> Call:
        if self._check_cap and request.cap:
            self._probe = self._probe or asyncio.create_task(self._check_that_cap_holds())
            await self._probe
        async with self._slots:
            return await self._send(request, about)

    async def _check_that_cap_holds(self) -> None:
        request = Request([user("Count from 1 to 60.")], PROBE_CAP, 0, self.setup.settings.temperature)
        with contextlib.suppress(CallFailed):  # the real calls will tell what is wrong
            call = await self._send(request, {"label": "probe", "task_id": "", "prompt_key": ""})
            if (written := call.completion.completion_tokens) > PROBE_TOLERANCE:
                raise ServerUnusable(
                    f"{self.setup.model.display_name} ignores the token cap: asked for at most {PROBE_CAP} tokens, it "
                    f"wrote {written}. Use a server that honours it, or pass check_cap=False to pay for overshoots."
                )

    async def _send(self, request: Request, about: Mapping[str, Any]) -> Call:
        model = self.setup.model
        worst = actual = Cost.at_worst(model, request) if self._purse.limited else Cost(0, 0)
        await self._purse.reserve(worst)
        try:
            completion = await self._client.chat(request, about["prompt_key"])
            actual = Cost.of(model, completion.prompt_tokens, completion.completion_tokens)
            call = Call(secrets.token_hex(10), request.cap, completion)
            self.record("calls", {**about, **_row(call, request), "model_key": self.setup.model_key})
        except CallFailed:
            actual = Cost(0, 0)
            raise
        finally:
            self._purse.settle(worst, actual)
        return call


def _row(call: Call, request: Request) -> dict[str, Any]:
    return {
        **vars(call.completion),
        "tool_calls": [vars(tool_call) for tool_call in call.completion.tool_calls],
        "call_id": call.id,
        "cap": call.cap,
        "request_seed": request.seed,
        "messages": [{"role": message["role"], "content": message["content"]} for message in request.messages],
        "finished_at": time.time(),
    }
