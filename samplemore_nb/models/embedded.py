"""Serve a `local/` model inside this process, with llama.cpp's batching server on loopback."""

import asyncio
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from samplemore_nb.errors import ServerUnusable
from samplemore_nb.models.address import Address
from samplemore_nb.models.chat import Completion, Message, Request
from samplemore_nb.models.faults import Fault
from samplemore_nb.models.model import Model
from samplemore_nb.models.openai_api import OpenAIApi
from samplemore_nb.models.weights import Weights

CONTEXT_BYTES = 6 * 2**30  # memory for all slots' contexts; calls beyond the slots that fit wait their turn
SNAPSHOT_BYTES = 3 * 2**30  # temporary files that hold text already read


class EmbeddedApi:
    """The server decodes one call in each of its slots, and a slot remembers only the prompt that it read itself.

    Draws side by side would each read their prompt anew, which on a CPU costs about as much as the reply. So the first
    to come reads it and saves a snapshot, and the other slots load that. Each reply is saved too, for a call that
    continues its conversation.
    """

    def __init__(self, model: Model, weights: Weights, concurrency: int, max_tokens: int | None) -> None:
        self.model, self.weights = model, weights
        self.context = model.context_for(max_tokens, weights.trained_context)
        self.slots = max(1, min(concurrency, CONTEXT_BYTES // (self.context * weights.cache_bytes_per_token)))
        self.address = Address("", key=secrets.token_hex(16))  # keeps other users and web pages out
        self.server: Any = None
        self.starting: asyncio.Task[None] | None = None
        self.turn = asyncio.Semaphore(self.slots)
        self.free = list(range(self.slots))
        self.snapshots: dict[str, Path] = {}  # least recently used first
        self.reading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.folder = TemporaryDirectory(prefix="samplemore-prompts-", ignore_cleanup_errors=True)

    async def start(self) -> None:
        self.starting = self.starting or asyncio.create_task(self._start())
        await asyncio.shield(self.starting)

    async def _start(self) -> None:
        await asyncio.to_thread(self._load)
        self.address = replace(self.address, url=f"{self.server.listening_address}/v1")
        self.api = OpenAIApi(self.model, self.address)
        await self.api.start()

    def _load(self) -> None:
        import xllamacpp

        params = xllamacpp.CommonParams()
        params.model.path = self.weights.path
        params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [self.address.key]
        params.n_parallel, params.n_ctx = self.slots, self.slots * self.context
        # One cache for all slots decodes them in one batch, whichever of them are busy.
        params.kv_unified, params.kv_unified_per_slot, params.cache_idle_slots = True, self.context, False
        params.n_batch = params.n_ubatch = 128  # Ctrl-C waits for the batch in hand
        params.slot_save_path, params.cache_ram_mib = self.folder.name + os.sep, 0
        params.offline, params.ui, params.ctx_shift, params.verbosity = True, False, False, 0
        if self.model.threads:
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = self.model.threads
        try:
            self.server = xllamacpp.Server(params)
        except RuntimeError as error:
            raise ServerUnusable(
                f"llama.cpp cannot load {self.weights.path} ({error}). "
                "Upgrade xllamacpp for a new architecture, or lower concurrency or context if memory is short."
            ) from None

    async def chat(self, request: Request) -> Completion:
        if request.tools:
            await self._check_tools(request)
        first_turn = next((i for i, message in enumerate(request.messages) if message["role"] == "user"), 0)
        opening = replace(request, messages=request.messages[: first_turn + 1], cap=1)
        async with self.turn:
            slot, started = self.free.pop(), time.monotonic()
            try:
                with suppress(Fault):  # snapshots are only a saving: the call itself meets any real fault
                    await self._recall(slot, request, opening)
                completion = await self.api.chat(request, id_slot=slot)
                if completion.finish == "stop":
                    with suppress(Fault):
                        said = {"role": "assistant", "content": completion.text}
                        await self._save(slot, _name([*request.messages, said], request))
                return replace(completion, seconds=time.monotonic() - started)
            finally:
                self.free.append(slot)

    async def _check_tools(self, request: Request) -> None:
        """llama.cpp drops tools without a word when the chat template has no place for them."""
        body = self.api.body(replace(request, messages=[{"role": "user", "content": "."}]))
        url = f"{self.server.listening_address}/apply-template"
        if await self.api.post(url, body) == await self.api.post(url, body | {"tools": []}):
            raise Fault("rejected", "this model's chat template does not support native tool calls")

    async def _recall(self, slot: int, request: Request, opening: Request) -> None:
        """Load the conversation that this request continues, or else its opening prompt, which is read only once."""
        name = _name(request.messages[:-1], request)
        if name not in self.snapshots:
            name = _name(opening.messages, request)
            async with self.reading[name]:
                if name not in self.snapshots:
                    await self.api.chat(opening, id_slot=slot)
                    await self._save(slot, name)
                    return
        self.snapshots[name] = self.snapshots.pop(name)
        await self.api.post(f"{self.server.listening_address}/slots/{slot}?action=restore", {"filename": name})

    async def _save(self, slot: int, name: str) -> None:
        await self.api.post(f"{self.server.listening_address}/slots/{slot}?action=save", {"filename": name})
        self.snapshots[name] = Path(self.folder.name, name)
        self._drop_old_snapshots()

    def _drop_old_snapshots(self) -> None:
        with suppress(OSError):
            while len(self.snapshots) > 16 * self.slots or (
                sum(path.stat().st_size for path in self.snapshots.values()) > SNAPSHOT_BYTES
            ):
                oldest = next(iter(self.snapshots))
                self.reading.pop(oldest, None)
                self.snapshots.pop(oldest).unlink()

    async def close(self) -> None:
        if self.starting:
            with suppress(ServerUnusable):
                await self.starting
                await self.api.close()
        self.server = None  # dropping the last reference stops its threads and frees the weights
        self.folder.cleanup()


def _name(messages: Sequence[Message], request: Request) -> str:
    """The server compares a snapshot with the prompt token by token, so a wrong one costs time and nothing else."""
    return str(hash(repr((list(messages), request.tools))))
