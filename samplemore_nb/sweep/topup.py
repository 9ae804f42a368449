"""Draw enough for the voting curve to reach the dearest strategy's mean cost.

Every task is topped up to the same depth. Using as many draws as a task happens to hold would favour short replies.
"""

import math
from collections.abc import Iterator

from samplemore_nb.store import Store
from samplemore_nb.store.files import literal
from samplemore_nb.sweep.plan import Job, Plan, Setup

STANDARD_ERRORS = 3  # the curve is rebuilt in each resample of tasks, and must reach the cost in nearly all
MAX_MARGIN = 1.5
MAX_DEPTH = 1000


def top_ups(plan: Plan, setup: Setup, sweep_id: str) -> Iterator[tuple[list[Job], Store]]:
    """Rounds of jobs; do each before taking the next. The depth follows from the runs, so a resume finds the same."""
    seeds, store = plan.settings.seeds, Store([plan.folder], sweep_id)
    cost = "dollars" if setup.model.priced else "completion_tokens"
    for phase in sorted({task.phase for task in plan.tasks}):
        scope = f"model = {literal(setup.model.display_name)} and phase = {literal(phase)}"
        finished = {
            task_id for (task_id,) in store.rows(f"select distinct task_id from runs where {scope} and status = 'ok'")
        }
        tasks = [task for task in plan.tasks if task.task.id in finished]
        [(depth,)] = store.rows(f"""
            select greatest(1, max(least)) from (select min(samples) as least from runs where {scope} and status = 'ok'
            group by strategy, budget)""")
        while tasks:
            held = _depths(store, scope, plan.settings.cap)
            jobs = [
                Job(task, [], short)
                for task in tasks
                if (short := {seed: depth for seed in range(seeds) if held.get((task.task.id, seed), 0) < depth})
            ]
            if jobs:
                yield jobs, store
                store = Store([plan.folder], sweep_id)
            needs = [_draws_needed(store, scope, depth, each) for each in {"completion_tokens", cost}]
            expected, safe = (min(MAX_DEPTH, math.ceil(max(need) / seeds - 1e-9)) for need in zip(*needs, strict=True))
            if safe <= depth:
                break
            depth = expected if expected > depth else safe


def _depths(store: Store, scope: str, cap: int | None) -> dict[tuple[str, int], int]:
    whole = f"(cap is null or cap >= {cap})" if cap else "cap is null"
    rows = store.rows(f"select task_id, seed, count(*) from draws where {scope} and {whole} group by all")
    return {(task_id, seed): count for task_id, seed, count in rows}


def _draws_needed(store: Store, scope: str, depth: int, cost: str) -> tuple[float, float]:
    """The dearest strategy's mean cost in draws, without and with a margin for the error of that ratio."""
    [(ratio, with_margin)] = store.rows(f"""
        with draw as (select task_id, avg({cost}) as x from draws where {scope} and position < {depth} group by all),
        run as (
            select strategy, budget, task_id, avg({cost}) as y from runs where {scope} and status = 'ok' group by all
        ),
        arm as (
            select avg(y) / avg(x) as ratio,
                sqrt(greatest(0, var_samp(y) - 2 * ratio * covar_samp(x, y) + ratio ^ 2 * var_samp(x)) / count(*))
                    / avg(x) as error
            from run join draw using (task_id) group by strategy, budget having avg(x) > 0
        )
        select max(ratio), max(least({MAX_MARGIN} * ratio, ratio + {STANDARD_ERRORS} * round(error, 4))) from arm""")
    return ratio or 0, with_margin or 0
