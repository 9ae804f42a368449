"""Estimate what jobs will cost by running them with no model: a missing call borrows a stored reply of its kind."""

import asyncio
import contextlib
import itertools
import math
import random
import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from samplemore_nb.engine.calls import read_calls
from samplemore_nb.engine.limits import Cost, total
from samplemore_nb.engine.plan import Job, Plan
from samplemore_nb.engine.records import Setup
from samplemore_nb.engine.runs import Row, TaskRunner
from samplemore_nb.engine.sharing import NotStored, StoredCall, TaskCalls
from samplemore_nb.engine.topup import MAX_DEPTH, TopUp, held_draws
from samplemore_nb.models import Completion, Request
from samplemore_nb.models.cost import with_cost
from samplemore_nb.store import Store
from samplemore_nb.store.sql import among, literal
from samplemore_nb.strategies.transcript import Call

MAX_LENDERS = 40
REHEARSED_TASKS = 40  # of those that have no stored call; all others are rehearsed
GUESS_FACTOR = 2  # widens the range where some replies are of a kind, or a length, that the folder does not hold
CHARACTERS_PER_TOKEN = 4
_REPLY_TAIL = 2000  # characters; the answer is at the end


class Estimate(NamedTuple):
    paying: Sequence[Job]  # the jobs whose runs need a call
    may_top_up: bool
    cost: tuple[Cost, Cost, Cost] | None  # expected, low and high; None where no reply tells the lengths


async def rehearse(plan: Plan, jobs: Sequence[Job], grid: Store, folder: Store) -> Estimate:
    """`jobs` are those of one setup and phase, finished ones too. `grid` shows the sweep, and `folder` everything."""
    setup, phase, seeds = jobs[0].setup, jobs[0].task.phase, plan.settings.seeds
    by_task = {job.task.prompt_key: job for job in jobs if job.runs}
    lenders = _read_lenders(folder, setup, phase) if by_task else []
    next_lender = itertools.cycle(lenders or [None])
    held = held_draws(grid, setup, seeds)
    draws_held = {job.task.key: held.get(job.task.key, 0) for job in jobs if job.task.key in held and not job.runs}
    paying: list[Job] = []
    fresh: list[Job] = []
    outcomes: list[_Outcome] = []
    async for batch in read_calls(folder, list(by_task), [setup.model_key]):
        for key, stored in batch.items():
            fresh += [by_task[key]] * (not stored.calls)
            if stored.calls or len(fresh) <= REHEARSED_TASKS:
                outcome = await _Rehearsal(by_task[key], stored.calls, next(next_lender)).run(plan)
                paying += [by_task[key]] * (outcome.needs_calls and bool(stored.calls))
                outcomes.append(outcome)
    paying += fresh
    if paying and not lenders:
        return Estimate(paying, True, None)

    # Each rehearsed task without stored calls stands for its share of all such tasks.
    weights = [len(fresh) / min(len(fresh), REHEARSED_TASKS) if each.is_fresh else 1 for each in outcomes]
    costs = [each.paid for each in outcomes]
    expected = total(map(Cost.times, costs, weights))
    one_more_each, missing = Cost(0, 0), 0.0
    if plan.tops_up(setup) and plan.settings.needs_voting_curve:
        runs = [row for each in outcomes for row in each.runs]
        draws = [row for each in outcomes for row in each.draws if row["status"] == "ok"]
        known = max(1, min([*draws_held.values(), *(each.depth for each in outcomes)], default=1))
        depth = max(1, TopUp(plan).needed(grid, setup, phase, known, runs, draws, len(jobs) if fresh else None).safe)
        missing = sum(max(0, depth - count) for count in draws_held.values())
        missing += sum(weight * max(0, depth - each.depth) for each, weight in zip(outcomes, weights, strict=True))
        draw = _mean_draw(grid, setup, phase, [row for row in draws if row["position"] < known], known).times(seeds)
        expected = total([expected, draw.times(missing)])
        one_more_each = draw.times(len(jobs) * bool(paying and missing))  # the depth itself is an estimate
    factor = _error_factor(outcomes, len(paying) or len(jobs), len(lenders) or len(jobs))
    low, high = expected.times(1 / factor), total([expected.times(factor), one_more_each])
    return Estimate(paying, bool(paying or missing), (expected, low, high))


def _mean_draw(grid: Store, setup: Setup, phase: str, rehearsed: Sequence[Row], depth: int) -> Cost:
    [(count, tokens, dollars)] = grid.rows(f"""
        select count(*), coalesce(sum(completion_tokens), 0), coalesce(sum(dollars), 0) from draw_rows
        where setup = {literal(setup.key)} and phase = {literal(phase)} and status = 'ok' and position < {depth}""")
    costs = [Cost(tokens, dollars), *(Cost(row["completion_tokens"], row["dollars"] or 0) for row in rehearsed)]
    return total(costs).times(1 / max(1, count + len(rehearsed)))


def _error_factor(outcomes: Sequence["_Outcome"], tasks: int, lenders: int) -> float:
    """A 95% interval for the total of so many tasks, from how much the stored tasks' costs differ."""
    by_lender = defaultdict(list)
    for each in outcomes:
        if each.needs_calls:
            by_lender[id(each.lender)].append(each.paid.tokens)
    means = [statistics.fmean(costs) for costs in by_lender.values()]
    spread = statistics.stdev(means) / statistics.fmean(means) if len(means) > 2 and any(means) else 1
    degrees = max(2, lenders - 1)
    students_t = 1.96 + 2.4 / degrees + 4.6 / degrees**2  # within 2% of the true quantile, and needs no SciPy
    factor = math.exp(students_t * spread * math.sqrt(1 / lenders + 1 / tasks))
    return factor * (GUESS_FACTOR if any(each.guessed for each in outcomes) else 1)


@dataclass
class Lender:
    """A stored task's replies, by the kind of call. A task is borrowed whole, since long replies come together."""

    question_characters: int
    replies: defaultdict[str, list[Completion]] = field(default_factory=lambda: defaultdict(list))


def _read_lenders(store: Store, setup: Setup, phase: str) -> list[Lender]:
    """Those of this very setup or, failing that, of the same model at another temperature."""
    entries = [each for each in store.catalog.setups if each["settings"] == setup.model.settings()]
    for model_keys in ([setup.model_key], [each["model_key"] for each in entries]):
        calls = f"from unique_calls where request_key is not null and model_key in {among(model_keys)}"
        rows = store.rows(f"""
            with tasks as (
                select prompt_key, any_value(len(prompt)) as characters from stored_tasks
                where phase = {literal(phase)} and prompt_key in (select prompt_key {calls})
                group by prompt_key order by prompt_key limit {MAX_LENDERS}
            )
            select prompt_key, characters, label, right(text, {_REPLY_TAIL}), finish, completion_tokens, prompt_tokens,
                coalesce(cached_tokens, 0), dollars, logprob_mean
            from ({calls}) join tasks using (prompt_key) order by prompt_key, seed, position, call_id""")
        lenders: dict[str, Lender] = {}
        for key, characters, label, text, finish, tokens, prompt_tokens, cached, dollars, logprob in rows:
            reply = Completion(text, "", finish, tokens, prompt_tokens, cached_tokens=cached, dollars=dollars)
            reply = replace(reply, logprob_mean=logprob)
            lenders.setdefault(key, Lender(characters)).replies[_kind(label)].append(reply)
        if lenders:
            return list(lenders.values())
    return []


def _kind(label: str) -> str:
    return re.sub(r",? solver \d+", "", label)


class _Outcome(NamedTuple):
    lender: Lender | None
    is_fresh: bool  # the task has no stored call
    needs_calls: bool
    guessed: bool  # it needed a kind or length of reply of which none is stored
    paid: Cost
    depth: int  # the draws that each replicate then holds
    runs: list[Row]
    draws: list[Row]


class _Rehearsal:
    """One job, run without a model. It stands in for the sender, and adds up what it would have paid."""

    idle_slots = 0  # so that nothing is fetched ahead

    def __init__(self, job: Job, stored: Sequence[StoredCall], lender: Lender | None) -> None:
        self.job, self.lender = job, lender
        self.paid, self._is_fresh, self._lending = Cost(0, 0), not stored, True
        self.needs_calls = self.guessed = False
        self.unread: set[object] = set()
        task = replace(
            job.task, task=replace(job.task.task, answer=None)
        )  # a verdict would cost time and change nothing
        self._runner = TaskRunner(job.setup, task, TaskCalls(task, stored, {job.setup.key: self}))  # type: ignore[dict-item]
        self._random = random.Random(job.task.prompt_key)
        self._unlent: defaultdict[str, list[Completion]] = defaultdict(list)

    async def run(self, plan: Plan) -> _Outcome:
        runs, draws, seeds = [], [], range(plan.settings.seeds)
        with contextlib.suppress(NotStored):
            runs = [await self._runner.run(run) for run in self.job.runs]
            for position in range(MAX_DEPTH) if plan.tops_up(self.job.setup) else ():
                self._lending = position == 0  # later ones are only counted, for as long as they are there
                draws += [row for seed in seeds for row in await self._runner.draws([(seed, position)])]
        costs = ("task_key", "strategy_key", "budget", "position", "status", "completion_tokens", "dollars")
        runs, draws = ([{name: row.get(name) for name in costs} for row in rows] for rows in (runs, draws))
        about = self.lender, self._is_fresh, self.needs_calls, self.guessed
        return _Outcome(*about, self.paid, len(draws) // len(seeds), runs, draws)

    def send(self, setup: Setup, request: Request, about: Mapping[str, Any]) -> "asyncio.Future[Call]":
        self.needs_calls |= self._lending
        if self.lender is None or not self._lending:
            raise NotStored
        reply = self._borrow(self.lender, _kind(about["label"]), request)
        if request.cap and reply.completion_tokens > request.cap:
            reply = replace(reply, finish="length", completion_tokens=request.cap)
        reply = with_cost(setup.model, request, replace(reply, dollars=None) if setup.model.priced else reply)
        self.paid = total([self.paid, Cost.of(reply)])
        call = asyncio.get_running_loop().create_future()
        call.set_result(Call("", request.cap, reply))
        return call

    def _borrow(self, lender: Lender, kind: str, request: Request) -> Completion:
        if seen := lender.replies.get(kind):
            self._unlent[kind] = self._unlent[kind] or self._random.sample(seen, len(seen))
            reply = self._unlent[kind].pop()
            longer_by = (len(self.job.task.task.prompt) - lender.question_characters) // CHARACTERS_PER_TOKEN
            self.guessed |= reply.finish == "length" and reply.completion_tokens < (request.cap or 10**9)
            return replace(reply, prompt_tokens=max(1, reply.prompt_tokens + longer_by))
        self.guessed = True
        reply = self._random.choice(max(lender.replies.values(), key=len))
        quoted = sum(len(message["content"] or "") for message in request.messages) // CHARACTERS_PER_TOKEN
        return replace(reply, prompt_tokens=quoted)
