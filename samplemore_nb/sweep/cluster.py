"""Spread jobs over Dask workers. Each runs the same code as a local sweep, and journals into the shared folder."""

import asyncio
import contextlib
import time
import uuid
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from samplemore_nb.errors import InputError, ServerUnusable, StoreError
from samplemore_nb.models import connect
from samplemore_nb.store import Store, has_results
from samplemore_nb.sweep.loop import run_to_end
from samplemore_nb.sweep.plan import Job
from samplemore_nb.sweep.progress import Counts
from samplemore_nb.sweep.purse import Cost, LimitReached
from samplemore_nb.sweep.worker import Work, finished_runs, work_through

SHARDS_PER_WORKER = 4  # so that a slow or lost worker holds up little
MAX_SHARD_JOBS = 2000
ABANDONED_AFTER_SECONDS = 60


async def work_on_cluster(jobs: Sequence[Job], work: Work, cluster: Any, counts: Counts) -> None:
    """`concurrency` and the spending limits are split between the workers. Dask reruns a lost worker's shard."""
    with contextlib.ExitStack() as stack:
        client = await asyncio.to_thread(_client, cluster, stack)
        lease = work.folder / f".lease-{uuid.uuid4().hex}"
        stack.callback(lease.unlink, missing_ok=True)
        waiting = deque(jobs)
        running: dict[Any, Cost] = {}  # each shard's future, and its part of the allowance
        free, exhausted = work.allowance, ""
        while running or (waiting and not exhausted):
            lease.touch()
            workers = min(len(await asyncio.to_thread(client.nthreads)), work.concurrency)
            while waiting and len(running) < workers and not exhausted:
                size = min(MAX_SHARD_JOBS, max(len(jobs) // (workers * SHARDS_PER_WORKER), work.concurrency // workers))
                size = min(size, -(-len(jobs) // workers))
                shard = [waiting.popleft() for _ in range(min(size, len(waiting)))]
                part = Cost(*(amount / (workers - len(running)) for amount in free))
                share = replace(work, concurrency=work.concurrency // workers, allowance=part)
                running[client.submit(_work_on_shard, shard, share, lease, time.time(), pure=False)] = part
                free = free.minus(part)
            await asyncio.sleep(0.1)
            for future in [future for future in running if future.done()]:
                done, limit = await asyncio.to_thread(future.result)
                counts.absorb(done)
                free = free.minus(done.paid.minus(running.pop(future)))  # what it left unspent comes back
                exhausted = exhausted or limit
        if exhausted:
            raise LimitReached(exhausted)


def _client(cluster: Any, stack: contextlib.ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('`cluster` needs Dask: in the samplemore checkout, run `pip install ".[cluster]"`.') from None
    try:
        return cluster if isinstance(cluster, Client) else stack.enter_context(Client(cluster, set_as_default=False))
    except OSError as error:
        raise ServerUnusable(f"No Dask scheduler answers at {cluster}. Start one with `dask scheduler`.") from error


def _work_on_shard(jobs: list[Job], work: Work, lease: Path, submitted: float) -> tuple[Counts, str]:
    """Returns what the shard did, counting an earlier try on a lost worker, and the limit that stopped it, if any."""
    if not has_results(work.folder):
        raise StoreError(f"A worker cannot see {work.folder}. Choose an `out` on a file system that all workers share.")
    store = Store([work.folder], work.sweep_id)
    finished = finished_runs(store)
    counts = Counts(runs=sum(run.key in finished for job in jobs for run in job.runs))
    [(counts.paid_tokens, counts.dollars)] = store.rows(
        "select coalesce(sum(completion_tokens), 0), coalesce(sum(dollars), 0) from calls "
        "where finished_at > ? and model_key = ? and prompt_key in (select unnest(?))",
        [submitted, work.setup.model_key, [job.task.prompt_key for job in jobs]],
    )
    work = replace(work, allowance=work.allowance.minus(counts.paid))
    left = [job._replace(runs=[run for run in job.runs if run.key not in finished]) for job in jobs]

    async def do() -> None:
        budget = work.setup.settings.largest_budget
        async with connect(work.setup.model, concurrency=work.concurrency, max_tokens=budget) as client:
            await work_through(left, work, store, client, counts)

    try:
        run_to_end(do(), should_stop=lambda: _has_lapsed(lease))
    except LimitReached as limit:
        return counts, str(limit)
    return counts, ""


def _has_lapsed(lease: Path) -> bool:
    """Workers stop spending when the sweep that sent them the work has stopped or died."""
    try:
        return time.time() - lease.stat().st_mtime > ABANDONED_AFTER_SECONDS
    except FileNotFoundError:
        return True
