"""What a sweep is expected to cost, and what it can cost at worst, worked out without any call."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from samplemore_nb.engine import worst_case
from samplemore_nb.engine.limits import LIMITS, Cost, paid_in, total
from samplemore_nb.engine.plan import Job, Plan, still_to_do
from samplemore_nb.engine.rehearsal import Estimate, rehearse
from samplemore_nb.engine.resume import resume
from samplemore_nb.strategies.preview import preview

DISAGREEMENT = 0.2  # the share of tasks on which two strategies are taken to differ
POWER_FACTOR = 2.8  # standard errors in a gap that a test at 5% finds four times in five


class Range(NamedTuple):
    expected: float
    low: float
    high: float


@dataclass(frozen=True)
class Bill:
    """Tokens are completion tokens, and all figures are of what is still to pay.

    `math.inf` means that nothing bounds a figure. None means that a price, or the length of the replies, is unknown.
    """

    runs: int
    runs_to_do: int
    charged_tokens: float
    worst_case_tokens: float
    worst_case_dollars: float | None
    notes: tuple[str, ...]
    self_hosted: bool = False
    preview: str = ""  # the first task as the model will get it
    tokens: Range | None = None
    dollars: Range | None = None
    limit: str = ""  # the name of the spending limit that is expected to end the sweep
    tasks_within_limit: int | None = None  # those that are finished already included

    @property
    def detectable(self) -> float | None:
        """The smallest gap in accuracy that the tasks within the limit would find four times in five."""
        return POWER_FACTOR * math.sqrt(DISAGREEMENT / self.tasks_within_limit) if self.tasks_within_limit else None

    def __str__(self) -> str:
        lines = [f"{self.runs:,} runs, of which {self.runs_to_do:,} are still to do."]
        if self.limit and not self.worst_case_tokens:
            lines.append(f"The folder's calls have used up {self.limit}.")
        elif not self.worst_case_tokens:
            lines[0] += " Stored calls serve them all, so nothing is paid." if self.runs_to_do else ""
        else:
            lines[0] += "" if self.runs_to_do else " The voting curve still needs draws."
            lines += [self._expected(), self._at_worst(), *self._within_limit()]
        return "\n".join([*lines, *self.notes, *["", self.preview] * bool(self.preview)])

    __repr__ = __str__

    def _expected(self) -> str:
        if self.tokens is None:
            return (
                "There is no expected cost, because the folder holds no replies of this model to tasks of this kind. "
                "A first sweep with limit=10 gives one, and its calls are reused."
            )
        text = "It is expected to pay for {:,.0f} tokens ({:,.0f} to {:,.0f})".format(*self.tokens)
        return text + (", or {} ({} to {}).".format(*map(_money, self.dollars)) if self.dollars else ".")

    def _at_worst(self) -> str:
        if self.worst_case_tokens == math.inf:
            return "Nothing bounds the tokens: set `budgets` or `max_call_tokens` to get a worst case."
        text = f"At worst it pays for {self.worst_case_tokens:,.0f} tokens"
        if self.worst_case_dollars is not None:
            text += f", or {_money(math.ceil(100 * self.worst_case_dollars) / 100)}"
        text += ". That allows for replies of any length, so the real bill is usually far lower."
        if self.worst_case_dollars is None and not self.self_hosted:
            text += " The cost is unknown: set the model's input_price and output_price."
        return text

    def _within_limit(self) -> list[str]:
        if not self.limit:
            return []
        if not self.detectable:
            return [f"{self.limit} is not expected to pay for a single task."]
        return [
            f"{self.limit} ends the sweep after about {self.tasks_within_limit:,} tasks, the same for every model. "
            f"They can show a gap of about {min(100, 100 * self.detectable):.0f} points between two strategies that "
            "disagree on a fifth of the tasks."
        ]


def _money(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.1 or not dollars else f"${dollars:.2g}" if dollars >= 1e-4 else "$0.0001"


async def make_bill(plan: Plan) -> Bill:
    resumed = await resume(plan, ask_servers=False)
    plan, grid, folder = resumed.plan, resumed.grid(), resumed.earlier
    to_do = still_to_do(plan.jobs(), grid)
    open_runs = {(job.setup.key, job.task.key): job.runs for job in to_do}
    worst, estimates, notes = [], [], resumed.notes
    if plan.settings.until:
        from samplemore_nb.engine.until import Planner  # it needs pandas and SciPy, which load slowly

        notes = [Planner(plan, resumed.manifest).note_for_bill(), *notes]
    for setup, phase in itertools.product(plan.setups, {task.phase for task in plan.tasks}):
        jobs = [Job(setup, t, open_runs.get((setup.key, t.key), ())) for t in plan.tasks if t.phase == phase]
        estimate = await rehearse(plan, jobs, grid, folder) if grid and folder else Estimate(jobs, True, None)
        estimates.append(estimate.cost)
        worst += [worst_case.of_runs(job) for job in estimate.paying]
        worst += [worst_case.of_top_up(job, plan) for job in jobs if estimate.may_top_up]
        if estimate.paying or estimate.may_top_up:
            worst.append(worst_case.of_setup(max(jobs, key=lambda job: len(job.task.task.prompt)), plan))

    room = Cost(*(max(0, amount) for amount in plan.spending_limit.minus(paid_in(folder))))
    at_worst = Cost(*map(min, total(worst), room))
    bill = Bill(
        runs=plan.run_count,
        runs_to_do=sum(len(job.runs) for job in to_do),
        charged_tokens=sum(worst_case.most_charged(job.setup, run) for job in to_do for run in job.runs),
        worst_case_tokens=at_worst.tokens,
        worst_case_dollars=at_worst.dollars if plan.priced and at_worst.tokens < math.inf else None,
        notes=tuple(notes),
        self_hosted=all(setup.model.provider in ("local", "ollama") for setup in plan.setups),
        preview=preview([each.task for each in plan.tasks], plan.setups[0].prompts),
        limit=next((name for name, left in zip(LIMITS, room, strict=True) if not left and worst), ""),
    )
    if None in estimates:
        return bill
    expected, low, high = map(total, zip(*filter(None, estimates), strict=True))
    share, limit = min(
        (left / cost if cost else 1, name) for left, cost, name in zip(room, expected, LIMITS, strict=True)
    )
    if share < 1:
        open_tasks = len({job.task.key for job in to_do})
        bill = replace(bill, limit=limit, tasks_within_limit=len(plan.tasks) - open_tasks + int(open_tasks * share))
        expected, low, high = (cost.times(share) for cost in (expected, low, high))
    tokens, dollars = (
        Range(*(min(amount, most) for amount in amounts))
        for most, *amounts in zip(at_worst, expected, low, high, strict=True)
    )
    return replace(bill, tokens=tokens, dollars=dollars if plan.priced else None)
