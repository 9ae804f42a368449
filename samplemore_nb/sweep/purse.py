"""Hold a sweep under `max_tokens` and `max_cost`, counting each call in flight at the most that it could cost."""

import asyncio
import math
from typing import NamedTuple

from samplemore_nb.models import Model
from samplemore_nb.models.chat import Request

_TEMPLATE_TOKENS = 64  # what a chat template may add to each message


class LimitReached(Exception):
    """The next call could pass a spending limit."""


class Cost(NamedTuple):
    tokens: float = math.inf
    dollars: float = math.inf

    @classmethod
    def of(cls, model: Model, prompt_tokens: float, completion_tokens: float) -> "Cost":
        dollars = prompt_tokens * (model.input_price or 0) + completion_tokens * (model.output_price or 0)
        return cls(completion_tokens, dollars / 1e6)

    @classmethod
    def at_worst(cls, model: Model, request: Request) -> "Cost":
        """No tokenizer makes more tokens than bytes."""
        parts = [*request.messages, *request.tools]
        return cls.of(model, sum(len(str(part).encode()) + _TEMPLATE_TOKENS for part in parts), request.cap or 0)

    def minus(self, other: "Cost") -> "Cost":
        """What is unlimited stays so."""
        return Cost(*(a if a == math.inf else a - b for a, b in zip(self, other, strict=True)))


class Purse:
    def __init__(self, allowance: Cost) -> None:
        self.limited = allowance != Cost()
        self._free = allowance
        self._in_flight = 0
        self._exhausted = ""
        self._settled = asyncio.Event()

    async def reserve(self, worst: Cost) -> None:
        """Wait while calls in flight may yet leave room. Raises only when none is, so that no paid call is lost."""
        while self._exhausted or min(self._free.minus(worst)) < 0:
            if not self._in_flight:
                self._exhausted = self._exhausted or ("max_tokens" if self._free.tokens < worst.tokens else "max_cost")
                raise LimitReached(self._exhausted)
            self._settled.clear()
            await self._settled.wait()
        self._in_flight += 1
        self._free = self._free.minus(worst)

    def settle(self, worst: Cost, actual: Cost) -> None:
        self._in_flight -= 1
        self._free = self._free.minus(actual.minus(worst))
        self._settled.set()
