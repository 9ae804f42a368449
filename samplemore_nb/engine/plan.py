"""The grid of a sweep: its setups, strategies and tasks, checked before anything is paid for."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from samplemore_nb.engine.limits import Cost
from samplemore_nb.engine.records import Setup, TaskRecord, strategy_entry
from samplemore_nb.engine.sender import cannot_continue
from samplemore_nb.engine.settings import Settings
from samplemore_nb.errors import InputError
from samplemore_nb.models import Model
from samplemore_nb.store import Store
from samplemore_nb.store.names import digest
from samplemore_nb.strategies.catalogue import Strategy, make_strategies
from samplemore_nb.strategies.prompts import with_replacements
from samplemore_nb.strategies.scoring import LOGPROBS, Scorer
from samplemore_nb.tasks import Task, load_tasks, select_tasks

MAX_RUNS = 10_000_000
# The list is NULL where all runs are finished, so that resuming a large sweep fetches little.
_FINISHED_RUNS = """
select setup, asked.task_key,
    if(count(*) < (select sum(seeds) // count(distinct setup) from sweep_grids),
        list(row(grid.strategy_key, budget, seed)), null)
from unique_runs
join (select distinct slot, strategy_key from sweep_grids) grid using (slot)
join (select question, task_key from sweep_tasks join task_keys using (task_key)) asked using (question)
where graded_as_now and status = 'ok' and not diverged group by 1, 2
"""


class Run(NamedTuple):
    strategy_key: str
    strategy: Strategy
    budget: int | None
    seed: int


class Job(NamedTuple):
    """The work of one setup on one task. A task's jobs run in one place, so that they can share calls."""

    setup: Setup
    task: TaskRecord
    runs: Sequence[Run]
    depths: Mapping[int, int] = {}  # for each replicate, how many draws the voting curve needs
    scorers: Sequence[Scorer] = ()  # the user's, which are to score every draw


@dataclass(frozen=True)
class Plan:
    settings: Settings
    setups: list[Setup]
    strategies: list[Strategy]
    strategy_entries: list[dict[str, Any]]  # in the same order
    tasks: list[TaskRecord]  # in the seeded order in which they are run
    other_tasks: list[Task]  # those of the source that `limit` and `categories` leave out

    @cached_property
    def budgets(self) -> list[int | None]:
        return list(dict.fromkeys(self.settings.budgets))

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        """For each phase, the runs of one setup on one task. A strategy that cannot call tools skips tool tasks."""
        return {
            phase: [
                Run(entry["strategy_key"], strategy, budget, seed)
                for seed in range(self.settings.seeds)
                for strategy, entry in zip(self.strategies, self.strategy_entries, strict=True)
                if phase == "reasoning" or strategy.traits.uses_tools
                for budget in self.budgets
            ]
            for phase in ("reasoning", "agent")
        }

    @cached_property
    def run_count(self) -> int:
        pairs = sum(s.traits.uses_tools or task.phase == "reasoning" for task in self.tasks for s in self.strategies)
        return len(self.setups) * pairs * len(self.budgets) * self.settings.seeds

    @property
    def priced(self) -> bool:
        return all(setup.model.priced for setup in self.setups)

    @property
    def spending_limit(self) -> Cost:
        return Cost(self.settings.max_tokens or math.inf, self.settings.max_cost or math.inf)

    def concurrency(self, setup: Setup) -> int:
        return self.settings.concurrency or setup.model.default_concurrency

    def tops_up(self, setup: Setup) -> bool:
        if self.settings.top_up is None:
            return setup.shares_draws
        return self.settings.top_up and setup.model.shares_across_budgets

    @cached_property
    def scorers(self) -> list[Scorer]:
        return list({str(s.scorer): s.scorer for s in self.strategies if isinstance(s.scorer, Scorer)}.values())

    def job(self, setup: Setup, task: TaskRecord, runs: Sequence[Run], depths: Mapping[int, int]) -> Job:
        return Job(setup, task, runs, depths, self.scorers if task.phase == "reasoning" else ())

    def jobs(self) -> list[Job]:
        """The whole grid, task by task."""
        return [self.job(setup, task, self.runs[task.phase], {}) for task in self.tasks for setup in self.setups]


def still_to_do(jobs: Sequence[Job], store: Store | None) -> list[Job]:
    """These jobs without the runs that `store`, which shows their sweep's grid, holds already."""
    rows = store.rows(_FINISHED_RUNS) if store else []
    finished = {(setup, task): runs for setup, task, runs in rows}
    left = []
    for job in jobs:
        if (done := finished.get((job.setup.key, job.task.key), ())) is None:
            job = job._replace(runs=())
        elif done := set(done):
            job = job._replace(runs=[run for run in job.runs if (run.strategy_key, run.budget, run.seed) not in done])
        if job.runs or job.depths:
            left.append(job)
    return left


def make_plan(settings: Settings) -> Plan:
    setups, strategies = make_setups(settings), make_checked_strategies(settings)
    if settings.max_cost and (unpriced := [setup.model for setup in setups if not setup.model.priced]):
        raise InputError(f"max_cost needs prices: give {unpriced[0].display_name} an input_price and an output_price.")

    source = load_tasks(settings.tasks, settings.columns, settings.grader)
    chosen = select_tasks(source, settings.limit or len(source), settings.categories)
    key, chosen_ids = source_key(settings), {task.id for task in chosen}
    tasks = [TaskRecord.of(task, key) for task in chosen]
    if all(task.phase == "agent" for task in tasks) and (idle := [s for s in strategies if not s.traits.uses_tools]):
        raise InputError(f"{idle[0].label} cannot call tools, and every task needs them. Use an agent, such as react.")

    others = [task for task in source if task.id not in chosen_ids]
    plan = Plan(settings, setups, strategies, list(map(strategy_entry, strategies)), tasks, others)
    if plan.run_count > MAX_RUNS:
        raise InputError(f"That is {plan.run_count:,} runs, and one sweep holds at most {MAX_RUNS:,}. Split it.")
    return plan


def source_key(settings: Settings) -> str | None:
    """Two files may number their tasks alike. The path itself is not stored."""
    source = settings.tasks
    return digest(str(Path(source).expanduser().resolve())) if isinstance(source, str | os.PathLike) else None


def make_setups(settings: Settings) -> list[Setup]:
    """A setup for each model and temperature. A model's own temperature wins."""
    setups, strategies = [], make_strategies(settings.strategies)
    for model in map(Model.of, settings.models):
        model = replace(model, logprobs=True) if need_logprobs(strategies) else model
        prompts = {**settings.prompts, **model.prompts}
        with_replacements(prompts)
        temperatures = settings.temperature if model.temperature is None else [model.temperature]
        if len(temperatures) > 1 and not model.sends_temperature:
            raise InputError(f"{model.display_name} takes no temperature, so give it a sweep with only one.")
        if any(cap and cap < model.least_cap for cap in (*settings.budgets, settings.max_call_tokens)):
            raise InputError(
                f"{model.display_name} needs room to think: make every budget, and max_call_tokens, "
                f"{model.least_cap:,} or more."
            )
        if not model.can_continue and (continuing := [s.label for s in strategies if s.traits.continues_replies]):
            raise InputError(cannot_continue(model, continuing[0]))
        if settings.allocation == "sliced" and model.least_cap > 1:
            raise InputError(
                f"{model.display_name} has a thinking budget that slices would not hold. Leave out allocation."
            )
        shares_draws = settings.share and settings.allocation == "natural" and model.shares_across_budgets
        rules = settings.allocation, settings.share, shares_draws, settings.max_call_tokens, settings.largest_budget
        setups += [Setup(model, temperature, prompts, *rules) for temperature in dict.fromkeys(temperatures)]
    _refuse_repeats("models", ((s.model.display_name, s.model.settings(), s.temperature, s.prompts) for s in setups))
    return setups


def need_logprobs(strategies: Iterable[Strategy]) -> bool:
    return any(strategy.scorer in LOGPROBS for strategy in strategies)


def make_checked_strategies(settings: Settings) -> list[Strategy]:
    strategies = make_strategies(settings.strategies)
    _refuse_repeats("strategies", ((strategy.label,) for strategy in strategies))
    functions: dict[str, Any] = {}
    for strategy in strategies:
        if (
            isinstance(scorer := strategy.scorer, Scorer)
            and functions.setdefault(scorer.name, scorer.function) != scorer.function
        ):
            raise InputError(f"Two scorers would both be stored as {scorer}. Pass the same one twice, or rename one.")
        if None in settings.budgets and strategy.most_calls is None and not strategy.own:
            instead = "its `n`" if strategy.scorer else "use fixed_N"
            raise InputError(f"{strategy.label} goes on until its budget ends. Give a budget, or {instead}.")
        if isinstance(strategy.scorer, str) and strategy.scorer not in LOGPROBS:
            raise InputError(f"{strategy.label} needs your function {strategy.scorer} itself as its `scorer`.")
    return strategies


def _refuse_repeats(kind: str, things: Iterable[Sequence[Any]]) -> None:
    """Each thing is its name, then whatever else tells it apart."""
    for (name, _), count in Counter((thing[0], digest(thing)) for thing in things).items():
        if count > 1:
            raise InputError(f"{name!r} is listed twice in {kind}. Remove one, or give each its own `label`.")
