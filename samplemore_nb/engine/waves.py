"""A sweep from start to end: plan a wave, run it, look at what it gave, and plan the next."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from samplemore_nb.engine import worst_case
from samplemore_nb.engine.calls import completion_of
from samplemore_nb.engine.limits import LIMITS, Cost, LimitReached, paid_in, total
from samplemore_nb.engine.manifest import finish_earlier, with_look
from samplemore_nb.engine.plan import Job, Plan, still_to_do
from samplemore_nb.engine.progress import Counts, Reporter
from samplemore_nb.engine.records import Setup, TaskRecord
from samplemore_nb.engine.resume import Resumed, resume
from samplemore_nb.engine.topup import TopUp
from samplemore_nb.engine.workers import Work, Workers, local_workers, take_turns
from samplemore_nb.errors import ServerUnusable
from samplemore_nb.models import connect
from samplemore_nb.models.probe import check_probe, probe_request
from samplemore_nb.store import Store, hold_folder, write_manifest
from samplemore_nb.store.sql import literal

if TYPE_CHECKING:
    from samplemore_nb.engine.until import Planner

FIRST_WAVE_TASKS = 16  # where models take turns; each wave then doubles the study
COST_ERRORS = 2  # standard errors of caution in what a task will cost, taking its spread to be as large as its mean


async def run_sweep(plan: Plan, echo: bool) -> Store:
    """Do what the folder lacks of the plan, and return the sweep's grid."""
    plan = replace(plan, setups=[await _identified(setup, echo) for setup in plan.setups])
    with hold_folder(plan.settings.folder):
        resumed = await resume(plan)
        planner = None
        if plan.settings.until:
            from samplemore_nb.engine.until import Planner  # it needs pandas and SciPy, which load slowly

            planner = Planner(resumed.plan, resumed.manifest)
            resumed = replace(resumed, manifest=resumed.manifest | {"looks": planner.history})
        resumed.declare()
        return await _Sweep(resumed, echo).run(planner)


async def _identified(setup: Setup, echo: bool) -> Setup:
    """Ask the server which weights it serves. A model that is missing ends the sweep here, before any is paid."""
    notice = f"Getting {setup.model.display_name} ready. Its first use downloads it, which can take minutes."
    is_slow = echo and setup.model.provider == "local"
    timer = asyncio.get_running_loop().call_later(2, lambda: is_slow and print(notice, flush=True))
    try:
        async with connect(setup.model, 1, setup.largest_budget) as client:
            return replace(setup, revision=client.revision, parameters=client.parameters)
    finally:
        timer.cancel()


class _Sweep:
    def __init__(self, resumed: Resumed, echo: bool) -> None:
        self._plan, self._manifest = resumed.plan, resumed.manifest
        self._folder = self._plan.settings.folder
        self._store = self._open() if resumed.earlier else None
        self._store_is_current = self._store is not None
        self._jobs = _by_task(still_to_do(self._plan.jobs(), self._store))
        self._top_up = TopUp(self._plan)
        self._paid_before, self._tasks_started, self._limit_in_sight = paid_in(self._store), 0, ""
        [(charged,)] = self._store.rows("select sum(completion_tokens) from runs") if self._store else [(0,)]
        to_do = sum(len(job.runs) for jobs in self._jobs.values() for job in jobs)
        self._counts = Counts(
            self._plan.run_count - to_do, charged or 0, int(self._paid_before.tokens), self._paid_before.dollars
        )
        self._reporter = Reporter(self._plan, self._counts, echo)
        for note in resumed.notes:
            self._reporter.say(note)

    async def run(self, planner: "Planner | None") -> Store:
        reporter = self._reporter
        reporting = asyncio.create_task(reporter.keep_reporting())
        try:
            async with self._connect_workers() as self._workers:
                await (self._run_until(planner) if planner else self._run_all())
        except LimitReached as limit:
            reporter.end("stopped", f"Stopped at {limit}", f"Raise {limit} and run the sweep again to go on.")
        except asyncio.CancelledError:
            reporter.end("stopped", "Stopped", "Run the same sweep again to resume.")
            raise
        except Exception as error:
            reporter.end("failed", "Failed", str(error))
            raise
        else:
            self._mark_finished()
            retry = " Run it again to retry the errors." if self._counts.causes else ""
            reporter.end("finished", "Finished", (reporter.ending + retry).strip())
        finally:
            reporting.cancel()
        return await self._look()

    async def _run_all(self) -> None:
        tasks = self._plan.tasks
        done = await self._run_waves(tasks, "Running")
        if history := self._manifest["looks"]:
            looks = with_look(history, tasks[:done], self._plan.settings.seeds)
            self._record(looks=looks if looks is history else looks | {"closed": []})  # new tasks get a new verdict
        if done < len(tasks):
            self._end_at_limit()

    async def _run_until(self, planner: "Planner") -> None:
        """Run the tasks of the next look, with the configurations that an open question needs, and look at them."""
        self._reporter.looks = planner.looks
        finished = {task.key for task in self._plan.tasks} - self._jobs.keys()
        while tasks := planner.next_tasks(finished):
            self._record(looks=planner.history)
            self._jobs = _by_task(still_to_do(planner.jobs(tasks), await self._look()))
            self._top_up = planner.top_up()
            done = await self._run_waves(tasks, f"Running up to task {len(tasks):,}")
            for line in await asyncio.to_thread(planner.look, await self._look(), done):
                self._reporter.say(line)
            self._reporter.looks = planner.looks
            self._record(looks=planner.history)
            if done < len(tasks) and not planner.ending:
                self._end_at_limit()
        self._reporter.ending = planner.ending

    async def _run_waves(self, tasks: Sequence[TaskRecord], stage: str) -> int:
        """Each wave is the next of these tasks, for all models. Returns how many the spending limit allowed."""
        done, limited = 0, self._plan.spending_limit != Cost()
        while done < len(tasks) and (end := self._wave_end(tasks, done)) > done:
            jobs = [job for task in tasks[done:end] for job in self._jobs.get(task.key, ())]
            self._begin(stage, [job for task in tasks[done:] for job in self._jobs.get(task.key, ())])
            await self._start([self._top_up.to_depth_so_far(job) for job in jobs])
            self._tasks_started += len({job.task.key for job in jobs})
            done = end
            if done == len(tasks) or limited:
                await self._complete(tasks[:done])
        return done

    def _begin(self, stage: str, jobs: Sequence[Job]) -> None:
        """Where models take turns, a task finishes once in each turn, and the time left must count them all."""
        turn_of = {setup.key: number for number, turn in enumerate(take_turns(self._plan.setups)) for setup in turn}
        self._reporter.begin(stage, len({(job.task.key, turn_of[job.setup.key]) for job in jobs}))

    def _end_at_limit(self) -> None:
        self._mark_finished(ended_by=self._limit_in_sight)
        raise LimitReached(self._limit_in_sight)

    def _wave_end(self, tasks: Sequence[TaskRecord], done: int) -> int:
        """Under a spending limit, a wave is only as large as the money left will very likely pay for in full."""
        most = max(FIRST_WAVE_TASKS, done) if len(take_turns(self._plan.setups)) > 1 else len(tasks)
        left = self._plan.spending_limit.minus(self._counts.paid)
        open_places = [place for place in range(done, len(tasks)) if tasks[place].key in self._jobs]
        if left != Cost() and open_places:
            if self._tasks_started:
                spent = self._counts.paid.minus(self._paid_before)
                task = spent.times((1 + COST_ERRORS / math.sqrt(self._tasks_started)) / self._tasks_started)
                least = spent.times(1 / self._tasks_started)
            else:
                jobs = self._jobs[tasks[open_places[0]].key]
                task = total(worst_case.of_runs(job) for job in jobs).times(COST_ERRORS)
                least = Cost(0, 0)
            fits, self._limit_in_sight = min(
                (room / cost if cost else math.inf, name) for room, cost, name in zip(left, task, LIMITS, strict=True)
            )
            most = int(min(most, max(fits, min(left.minus(least)) >= 0)))
        return open_places[most] if most < len(open_places) else len(tasks) if most else done

    async def _complete(self, tasks: Sequence[TaskRecord]) -> None:
        """Wait for the runs of these tasks, and draw what their voting curve needs."""
        top_up = self._top_up
        # Keep the slots full while the last runs end. That depends on timing, which a look's result must not.
        if top_up.goes_beyond_runs and not self._plan.settings.until and (busy := set(self._workers.busy)):
            await self._start(top_up.jobs(await self._look(), tasks, busy, whole=False))
        await self._finish()
        while jobs := top_up.jobs(await self._look(), tasks):
            self._begin("Drawing for the voting curve", jobs)
            await self._start(jobs)
            await self._finish()

    async def _start(self, jobs: Sequence[Job]) -> None:
        if jobs:
            self._store_is_current = False
            await self._workers.start(jobs, self._store)

    async def _finish(self) -> None:
        self._store_is_current &= not self._workers.busy
        await self._workers.finish()

    async def _look(self) -> Store:
        if self._store is None or not self._store_is_current:
            self._store_is_current = not self._workers.busy
            self._store = await asyncio.to_thread(self._open)
        return self._store

    def _mark_finished(self, ended_by: str | None = None) -> None:
        """The tasks that were run are then a fair sample, even if they are not all."""
        self._record(state="finished", ended_by=ended_by)
        if self._plan.settings.until:
            finish_earlier(self._folder, self._manifest)
        self._store_is_current &= ended_by is None and not self._manifest["looks"]

    def _record(self, **fields: object) -> None:
        self._manifest = self._manifest | fields
        write_manifest(self._folder, self._manifest)

    def _open(self) -> Store:
        return Store([self._folder], self._manifest)

    def _connect_workers(self) -> AbstractAsyncContextManager[Workers]:
        settings, setups = self._plan.settings, self._plan.setups
        concurrency = {setup.key: self._plan.concurrency(setup) for setup in setups}
        allowance = self._plan.spending_limit.minus(self._counts.paid)
        unprobed = [s.model_key for s in setups if settings.check_cap and not _passed_probe(s, self._store)]
        work = Work(self._folder, self._manifest, setups, concurrency, allowance, unprobed)
        if settings.cluster is None:
            return local_workers(work, self._counts)
        from samplemore_nb.engine.cluster import dask_workers

        return dask_workers(work, self._counts, settings.cluster)


def _by_task(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    found: dict[str, list[Job]] = {}
    for job in jobs:
        found.setdefault(job.task.key, []).append(job)
    return found


def _passed_probe(setup: Setup, store: Store | None) -> bool:
    query = f"from stored_calls where label = 'probe' and model_key = {literal(setup.model_key)}"
    for row in store.records(query) if store else ():
        with suppress(ServerUnusable):
            check_probe(setup.model, probe_request(setup.model, setup.temperature), completion_of(row))
            return True
    return False
