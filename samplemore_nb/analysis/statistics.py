"""Intervals and tests whose unit is the task, or its group. `docs/statistics.md` gives the reasons for each choice."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from scipy import special

from samplemore_nb.analysis.wording import count, delta_text
from samplemore_nb.checks import must_be, validated
from samplemore_nb.errors import InputError

Floats = NDArray[np.float64]
Margin = Annotated[float, Field(gt=0, lt=1), must_be("a fraction between 0 and 1: write 0.02 for two points")]
Runs = Annotated[pd.DataFrame, must_be("a DataFrame, such as results.runs")]

ALPHA = 0.05
POWER = 0.8
MARGIN = 0.02
RESAMPLES = 4000
# With more untied tasks than this, resampled means are drawn from their normal limit, which keeps time linear.
NORMAL_LIMIT = 600
FARTHEST_TAIL = 2.6  # in standard deviations; too few resamples lie further out


@dataclass(frozen=True)
class Delta:
    """A difference in accuracy, as fractions, with its interval (95% unless `alpha` says otherwise) and p-value.

    `left_out` tasks were not finished by both sides. Had they all gone one way, the delta would be `worst` or `best`.
    In a study that looked at its results on the way, the interval and `p` allow for that.
    """

    delta: float
    low: float
    high: float
    p: float
    se: float
    tasks: int
    test: str
    left_out: int = 0
    margin: float = MARGIN
    variance: float = 1.0  # of the tasks' differences
    alpha: float = ALPHA
    look: int | None = None  # the number of the look that it is from
    look_share: float = 1.0  # that look's level, over `alpha`
    next_share: float = 1.0  # the same for a later look, which is stricter once the source's tasks are used up

    def reversed(self) -> Delta:
        return replace(self, delta=-self.delta, low=-self.high, high=-self.low)

    def __repr__(self) -> str:
        left_out = f" ({self.left_out:,} left out)" if self.left_out else ""
        return f"{delta_text(self)} on {count(self.tasks, 'task')}{left_out}, p = {self.p:.2g}: {self.verdict}"

    @property
    def worst(self) -> float:
        return (self.delta * self.tasks - self.left_out) / (self.tasks + self.left_out)

    @property
    def best(self) -> float:
        return (self.delta * self.tasks + self.left_out) / (self.tasks + self.left_out)

    @property
    def detectable(self) -> float:
        """The smallest true difference that this many tasks would detect four times in five."""
        return min(1.0, power_factor(self.alpha * self.look_share) * self.se)

    @property
    def is_within_margin(self) -> bool:
        return -self.margin <= self.low and self.high <= self.margin

    @property
    def verdict(self) -> str:
        """One of "better", "worse", "equivalent" and "not resolved", for this comparison taken alone."""
        return self.verdict_at(self.p)

    def verdict_at(self, p: float) -> str:
        """The verdict, given the p-value after correction for a family of comparisons."""
        if p < self.alpha and (self.low > 0 or self.high < 0):
            return "better" if self.delta > 0 else "worse"
        return "equivalent" if self.is_within_margin else "not resolved"

    def more_tasks(self, family: int = 1) -> int:
        """Further tasks that would show a difference or equivalence, whichever comes first, if this delta is true."""
        return self.tasks_until(self.settling_se(family))

    def settling_se(self, family: int = 1) -> float:
        """The standard error at which a verdict would come four times in five, if this delta is true."""
        level = self.alpha * self.next_share
        return max(
            abs(self.delta) / power_factor(level / family), (self.margin - abs(self.delta)) / power_factor(level)
        )

    def tasks_until(self, se: float) -> int:
        """Further tasks that would bring the standard error down to `se`."""
        # se² = spread/n + guard/n²: the part that guards against unseen disagreements fades faster than the rest.
        spread = min(self.variance, self.tasks * self.se**2)
        guard = self.tasks * (self.tasks * self.se**2 - spread)
        needed = (spread + math.sqrt(spread**2 + 4 * guard * se**2)) / (2 * se**2)
        more = max(1, math.ceil(needed - self.tasks))
        step = int(10 ** max(0, len(str(more)) - 2))  # two significant digits are all that this guess deserves
        return math.ceil(more / step) * step


def power_factor(alpha: float) -> float:
    """How many standard errors a true gap must measure for a two-sided test to find it four times in five."""
    return float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER))


def shared_groups(names: pd.Series[Any]) -> pd.Series[Any] | None:
    """A number for each task's group, or None if no two tasks share one. A task without a name is alone."""
    numbers = pd.factorize(names)[0]
    groups = pd.Series(np.where(numbers < 0, -1 - np.arange(len(names)), numbers), names.index)
    return None if groups.is_unique else groups


def group_sums(columns: Floats, groups: Any) -> Floats:
    """A row per group, from a row per task. With `groups=None`, every task is a group of its own."""
    return columns if groups is None else pd.DataFrame(columns).groupby(np.asarray(groups)).sum().to_numpy()


def wilson_interval(
    mean: ArrayLike, variance: ArrayLike, tasks: ArrayLike, alpha: float = ALPHA
) -> tuple[Floats, Floats]:
    """Wilson's interval at the effective number of tasks, from the mean and variance (ddof=0) of task scores.

    Scores of 0 and 1 give the plain Wilson interval. Replicates count only as far as they shrink the variance.
    """
    p, spread, n = (np.asarray(each, dtype=float) for each in (mean, variance, tasks))
    # The half task on both sides keeps the size finite when all tasks score alike.
    size = n * (n * p * (1 - p) + 0.5) / (n * spread + 0.5)
    pull = special.ndtri(1 - alpha / 2) ** 2 / size
    centre = (p + pull / 2) / (1 + pull)
    half = np.sqrt(pull * (p * (1 - p) + pull / 4)) / (1 + pull)
    return np.clip(centre - half, 0, p), np.clip(centre + half, p, 1)


def accuracy_intervals(scores: pd.DataFrame, groups: Any = None, alpha: float = ALPHA) -> pd.DataFrame:
    """A row of `accuracy`, `low`, `high` and `tasks` for each column of task scores. NaN is a task with no score."""
    values = scores.to_numpy(float)
    sums, sizes = group_sums(np.nan_to_num(values), groups), group_sums(1.0 - np.isnan(values), groups)
    tasks = sizes.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.clip(sums.sum(axis=0) / tasks, 0, 1)  # a control variate can take a small study past either end
        units = _effective_groups(sizes)
        variance = ((sums - mean * sizes) ** 2).sum(axis=0) / tasks**2 * units
        low, high = wilson_interval(mean, variance, units, alpha)
    return pd.DataFrame({"accuracy": mean, "low": low, "high": high, "tasks": tasks.astype(int)}, scores.columns)


def _effective_groups(sizes: Floats) -> Any:
    """Kish's formula: groups of uneven size count for less than their number."""
    return sizes.sum(axis=0) ** 2 / (sizes**2).sum(axis=0)


def resample_means(columns: Floats, groups: Any = None) -> Floats:
    """Column means under the Bayesian bootstrap of groups: one row per resample, whatever the order of the tasks."""
    rows = group_sums(np.column_stack([columns, np.ones(len(columns))]), groups)
    rows = rows[np.lexsort(rows.T)]
    tied = ~rows[:, :-1].any(axis=1) & (rows[:, -1] == 1)
    random = np.random.default_rng(2)
    if (~tied).sum() > NORMAL_LIMIT:
        mean = rows[:, :-1].sum(axis=0) / len(columns)
        spread = np.linalg.qr((rows[:, :-1] - mean * rows[:, -1:]) / len(columns), mode="r")
        return np.asarray(mean + random.standard_normal((RESAMPLES, len(spread))) @ spread)
    totals = (rows[~tied].T @ _weights()[: (~tied).sum()]).T
    return np.asarray(totals[:, :-1] / (totals[:, -1:] + random.standard_gamma(tied.sum(), (RESAMPLES, 1))))


@cache
def _weights() -> Floats:
    """Drawing these would be most of a comparison's work, so all comparisons share them."""
    return np.random.default_rng(0).standard_exponential((NORMAL_LIMIT, RESAMPLES))


def delta_of(
    differences: ArrayLike, groups: Any = None, alpha: float = ALPHA, resampled: Floats | None = None
) -> Delta:
    """Summarise one paired difference per task. Pass `resampled` when the delta is more than their mean."""
    values = np.asarray(differences, dtype=float)
    rows = group_sums(np.column_stack([values, np.ones(len(values))]), groups)
    sums, sizes = rows[np.lexsort(rows.T)].T  # so that even rounding does not depend on the order of the tasks
    tasks, units = len(values), float(_effective_groups(sizes))
    delta = float(np.clip(sums.sum() / tasks, -1, 1))
    if units < 2:
        return Delta(delta, -1.0, 1.0, 1.0, 1.0, tasks, "none", alpha=alpha)
    exact = resampled is None and np.ptp(sizes) == 0 and bool(np.isin(sums / sizes, (-1, 0, 1)).all())
    if resampled is None:
        resampled = resample_means(values[:, None], groups)[:, 0]

    # A bootstrap cannot draw a disagreement that it never saw. So each side wins one phantom task, whose weight
    # fades as real disagreements accumulate: n ties give about ±3/n, the rule of three, rather than [0, 0].
    phantom = 2 / (2 + np.abs(sums / sizes).sum())
    real, won, lost = np.random.default_rng(1).standard_gamma([units, phantom, phantom], size=(len(resampled), 3)).T
    resampled = (real * resampled + won - lost) / (real + won + lost)

    # Percentiles are too narrow for few tasks; these are widened to match Student's t.
    reach = -special.stdtrit(units - 1, alpha / 2) * math.sqrt(units / (units - 1))
    seen = min(reach, FARTHEST_TAIL)
    ends = np.quantile(resampled, special.ndtr([-seen, seen]))
    low, high = np.clip(delta + (ends - delta) * reach / seen, -1, 1)

    se = float(resampled.std()) * math.sqrt((units + 1) / (units - 1))
    p = _mcnemar(sums) if exact else float(2 * special.stdtr(units - 1, -abs(delta) / se))
    variance = float(((sums - delta * sizes) ** 2).sum() / tasks * units * (units + 1) / (units - 1) ** 2)
    test = "exact McNemar" if exact else "bootstrap t"
    low, high = min(float(low), delta), max(float(high), delta)
    return Delta(delta, low, high, p, se, tasks, test, variance=variance, alpha=alpha)


def _mcnemar(differences: Floats) -> float:
    """The exact test. statsmodels gives the same figure, but takes longer to import than a report takes to write."""
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))


def holm(p_values: ArrayLike) -> Floats:
    """P-values adjusted so that a whole family of comparisons has a 5% chance of any false verdict.

    statsmodels runs a full garbage collection for this, which takes longer than the comparisons do.
    """
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    return np.asarray(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[np.argsort(order)])


@validated
def paired_delta(frame: Runs, strategy: str, baseline: str, *, margin: Margin = MARGIN) -> Delta:
    """Accuracy of `strategy` minus that of `baseline`, on the tasks that both finished.

    `frame` needs task_id, strategy and correct, and may hold several rows (replicates) per task. Rows with status
    "error" or an empty `correct` are never scored. It must hold one model and one budget. If it has a `group`
    column, tasks of one group count as one piece of evidence.
    """
    if missing := [name for name in ("task_id", "strategy", "correct") if name not in frame]:
        raise InputError(f"The frame has no {' or '.join(missing)} column; it has {list(frame.columns)}.")
    present = sorted(map(str, frame["strategy"].unique()))
    for name in (strategy, baseline):
        if name not in present:
            raise InputError(f"No rows for strategy {name!r}; the frame has {present}.")
    rows = frame[frame["strategy"].isin([strategy, baseline])]
    for column in ("model", "budget"):
        if column in rows and rows[column].nunique(dropna=False) > 1:
            values = rows[column].drop_duplicates().tolist()
            raise InputError(
                f"The frame mixes {column}s {values}, which are never pooled. Keep one, as in "
                f"frame[frame.{column} == {values[0]!r}], or drop the column to pool them on purpose."
            )
    scores = rows.assign(correct=_scores(rows)).groupby(["task_id", "strategy"])["correct"].mean().unstack()
    differences = scores[strategy] - scores[baseline]
    if differences.isna().all():
        raise InputError(f"No task was finished by both {strategy!r} and {baseline!r}.")
    shared = differences.dropna()
    groups = shared_groups(rows.groupby("task_id")["group"].first()[shared.index]) if "group" in rows else None
    return replace(delta_of(shared, groups), left_out=len(differences) - len(shared), margin=margin)


def _scores(rows: pd.DataFrame) -> pd.Series[float]:
    correct = rows["correct"].mask(rows["status"] == "error") if "status" in rows else rows["correct"]
    scores = pd.to_numeric(correct, errors="coerce").astype(float)
    if (unreadable := correct[correct.notna() & ~scores.between(0, 1)]).size:
        raise InputError(f"`correct` must be True, False or a fraction, but holds {unreadable.iloc[0]!r}.")
    return scores
