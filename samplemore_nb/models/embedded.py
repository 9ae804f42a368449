"""Serve a `local/` model inside this process, with llama.cpp's batching server on loopback."""

import asyncio
import os
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from samplemore_nb.errors import ServerUnusable
from samplemore_nb.models.address import Address
from samplemore_nb.models.chat import Completion, Request
from samplemore_nb.models.faults import Fault
from samplemore_nb.models.model import Model
from samplemore_nb.models.openai_api import OpenAIApi
from samplemore_nb.models.weights import Weights

CONTEXT_BYTES = 6 * 2**30  # memory for all slots' contexts; calls beyond the slots that fit wait their turn
SNAPSHOT_BYTES = 2**30  # temporary files that hold prompts already read


class EmbeddedApi:
    """The server decodes one call in each of its slots, and a slot remembers only the prompt that it read itself.

    Draws side by side would each read their prompt anew, which on a CPU costs about as much as the reply. So the first
    to come reads it and saves a snapshot, and the other slots load that.
    """

    def __init__(self, model: Model, weights: Weights, concurrency: int, max_tokens: int | None) -> None:
        self.model, self.weights = model, weights
        self.context = model.context_for(max_tokens, weights.trained_context)
        self.slots = max(1, min(concurrency, CONTEXT_BYTES // (self.context * weights.cache_bytes_per_token)))
        self.address = Address("", key=secrets.token_hex(16))  # keeps other users and web pages out
        self.server: Any = None
        self.starting: asyncio.Task[None] | None = None
        self.turn = asyncio.Semaphore(self.slots)
        self.free = dict.fromkeys(range(self.slots), "")  # idle slot: the prompt that it remembers
        self.snapshots: dict[str, Path] = {}  # oldest first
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
        prompt = str(hash(repr((opening.messages, opening.tools))))
        async with self.turn:
            slot = min(self.free, key=lambda slot: (self.free[slot] != prompt, slot))
            remembered, started = self.free.pop(slot), time.monotonic()
            try:
                if remembered != prompt:
                    with suppress(Fault):  # only a saving: the call itself meets any real fault
                        await self._read_once(slot, prompt, opening)
                return replace(await self.api.chat(request, id_slot=slot), seconds=time.monotonic() - started)
            finally:
                self.free[slot] = prompt

    async def _check_tools(self, request: Request) -> None:
        """llama.cpp drops tools without a word when the chat template has no place for them."""
        body = self.api.body(replace(request, messages=[{"role": "user", "content": "."}]))
        url = f"{self.server.listening_address}/apply-template"
        if await self.api.post(url, body) == await self.api.post(url, body | {"tools": []}):
            raise Fault("rejected", "this model's chat template does not support native tool calls")

    async def _read_once(self, slot: int, prompt: str, opening: Request) -> None:
        action = f"{self.server.listening_address}/slots/{slot}?action="
        async with self.reading[prompt]:
            if prompt not in self.snapshots:
                await self.api.chat(opening, id_slot=slot)
                await self.api.post(action + "save", {"filename": prompt})
                self.snapshots[prompt] = Path(self.folder.name, prompt)
                self._drop_old_snapshots()
                return
        await self.api.post(action + "restore", {"filename": prompt})

    def _drop_old_snapshots(self) -> None:
        with suppress(OSError):
            while len(self.snapshots) > 4 * self.slots or (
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
