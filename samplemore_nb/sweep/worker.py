"""Work through jobs against one model, here or on a cluster's worker."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from samplemore_nb.models import Client, Completion, ToolCall
from samplemore_nb.store import Store, Writer
from samplemore_nb.store.files import literal
from samplemore_nb.store.snapshot import select_records
from samplemore_nb.strategies.transcript import Call
from samplemore_nb.sweep.job import TaskRunner
from samplemore_nb.sweep.loop import all_or_none
from samplemore_nb.sweep.plan import Job, Setup
from samplemore_nb.sweep.progress import Counts
from samplemore_nb.sweep.purse import Cost
from samplemore_nb.sweep.sender import PROBE_TOLERANCE, Sender


@dataclass(frozen=True)
class Work:
    """All that a worker needs besides its jobs."""

    folder: Path
    sweep_id: str
    setup: Setup
    concurrency: int
    allowance: Cost
    check_cap: bool


async def work_through(jobs: Sequence[Job], work: Work, store: Store, client: Client, counts: Counts) -> None:
    setup = work.setup
    stamp = {"sweep_id": work.sweep_id, "model": setup.model.display_name}
    cap_holds = store.rows(
        f"from calls where label = 'probe' and model_key = {literal(setup.model_key)} "
        f"and completion_tokens <= {PROBE_TOLERANCE} limit 1"
    )
    spellings = dict(
        store.rows(
            "select task_key, list_distinct(flatten(list([draw.answer for draw in draws]))) from stored_draws "
            f"where setup_key = {literal(setup.key)} group by all"
        )
    )
    with Writer(work.folder) as writer:

        def record(table: str, row: Mapping[str, Any]) -> None:
            writer.append(table, {**stamp, **row})
            counts.add(table, row, setup.model)

        sender = Sender(setup, client, record, work.allowance, work.check_cap and not cap_holds)
        queue = _with_stored_calls(jobs, store, setup)

        async def take_jobs() -> None:
            for job, stored in queue:
                await TaskRunner(sender, job.task, stored).do(job, spellings.get(job.task.key, ()))
                counts.finish_job(job.task.prompt_key)

        # An open task nearly always has a call waiting, so a few more tasks than slots keep the server busy.
        async with sender:
            await all_or_none(take_jobs() for _ in range(work.concurrency + work.concurrency // 2 + 1))


def _with_stored_calls(jobs: Sequence[Job], store: Store, setup: Setup) -> Iterator[tuple[Job, list[tuple[str, Call]]]]:
    """One ordered pass over the store, so that only the open tasks' calls are in memory."""
    order = [{"prompt_key": job.task.prompt_key, "place": place} for place, job in enumerate(jobs)]
    rows = store.stream(f"""
        select place, request_key, call_id, cap, {", ".join(field.name for field in fields(Completion))}
        from ({select_records(order, {"prompt_key": "VARCHAR", "place": "INTEGER"})})
        left join (from stored_calls where model_key = {literal(setup.model_key)}) using (prompt_key)
        order by place, finished_at, call_id""")
    for place, calls in itertools.groupby(rows, key=lambda row: row[0]):
        yield jobs[place], [(key, _call(*columns)) for _, key, *columns in calls if key]


def _call(id: str, cap: int | None, *completion: Any) -> Call:
    *columns, tool_calls = completion
    columns.append([ToolCall(**tool_call) for tool_call in tool_calls])
    return Call(id, cap, Completion(*columns))


def finished_runs(store: Store) -> set[str]:
    return {key for (key,) in store.rows("select run_key from stored_runs where status = 'ok'")}
