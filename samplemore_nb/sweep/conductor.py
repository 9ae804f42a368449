"""A sweep from start to end: declare it, do what is missing model by model, top up the draws."""

import asyncio
import math
from typing import Any

from samplemore_nb.models import Model, connect
from samplemore_nb.store import Store
from samplemore_nb.sweep.manifest import declare
from samplemore_nb.sweep.notes import notes_on
from samplemore_nb.sweep.plan import Job, Plan, Setup
from samplemore_nb.sweep.progress import Counts, Reporter
from samplemore_nb.sweep.purse import Cost, LimitReached
from samplemore_nb.sweep.topup import top_ups
from samplemore_nb.sweep.worker import Work, finished_runs, work_through


async def identify(plan: Plan) -> list[Setup]:
    """Ask each server which weights it serves. A model that is missing ends the sweep here, before any is paid."""

    async def revision(model: Model) -> str:
        async with connect(model, concurrency=1, max_tokens=plan.settings.largest_budget) as client:
            return client.revision

    return [plan.setup(model, await revision(model)) for model in plan.models]


class Conductor:
    def __init__(self, plan: Plan, setups: list[Setup], cluster: Any, echo: bool) -> None:
        earlier = plan.earlier_results()
        notes = list(notes_on(plan, setups, earlier))
        self.sweep_id = declare(plan, setups, earlier)
        self._plan, self._setups, self._cluster = plan, setups, cluster
        self._store = Store([plan.folder], self.sweep_id)
        [(runs, charged)] = self._store.rows("select count(*), sum(completion_tokens) from runs where status = 'ok'")
        [(paid, dollars)] = self._store.rows("select sum(completion_tokens), sum(dollars) from calls")
        counts = Counts(runs=runs, charged_tokens=charged or 0, paid_tokens=paid or 0, dollars=dollars or 0)
        self._reporter = Reporter(plan, counts, echo)
        for note in notes:
            self._reporter.say(note)

    async def run(self) -> None:
        reporter = self._reporter
        reporting = asyncio.create_task(reporter.keep_reporting())
        try:
            for setup in self._setups:
                await self._run_model(setup)
        except LimitReached as limit:
            reporter.end("stopped", f"Stopped at {limit}", f"Raise {limit} and run the sweep again to go on.")
        except asyncio.CancelledError:
            reporter.end("stopped", "Stopped", "Run the same sweep again to resume.")
            raise
        except Exception as error:
            reporter.end("failed", "Failed", str(error))
            raise
        else:
            reporter.end("finished", "Finished", "Run it again to retry the errors." if reporter.counts.causes else "")
        finally:
            reporting.cancel()

    async def _run_model(self, setup: Setup) -> None:
        plan, settings, counts = self._plan, self._plan.settings, self._reporter.counts
        concurrency = settings.concurrency or setup.model.default_concurrency
        limit = Cost(settings.max_tokens or math.inf, settings.max_cost or math.inf)
        async with connect(setup.model, concurrency=concurrency, max_tokens=settings.largest_budget) as client:

            async def do(stage: str, jobs: list[Job], store: Store) -> None:
                self._reporter.begin(stage, len(jobs))
                allowance = limit.minus(counts.paid)
                work = Work(plan.folder, self.sweep_id, setup, concurrency, allowance, settings.check_cap)
                if self._cluster is None:
                    await work_through(jobs, work, store, client, counts)
                else:
                    from samplemore_nb.sweep.cluster import work_on_cluster

                    await work_on_cluster(jobs, work, self._cluster, counts)

            store = self._store if setup is self._setups[0] else Store([plan.folder], self.sweep_id)
            if jobs := plan.jobs(setup, finished_runs(store)):
                await do(setup.model.display_name, jobs, store)
            if settings.tops_up:
                for jobs, store in top_ups(plan, setup, self.sweep_id):
                    await do("Drawing for the voting curve", jobs, store)
