"""Intervals and tests whose unit is the task. `docs/statistics.md` gives the reasons for each choice."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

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
# With more distinct tasks than this, resampled means are drawn from their normal limit, which keeps time linear.
NORMAL_LIMIT = 600


@dataclass(frozen=True)
class Delta:
    """A difference in accuracy, as fractions, with its 95% interval and unadjusted two-sided p-value.

    `left_out` tasks were not finished by both sides. Had they all gone one way, the delta would be `worst` or `best`.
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
        return min(1.0, _power_factor(ALPHA) * self.se)

    @property
    def verdict(self) -> str:
        """One of "better", "worse", "equivalent" and "not resolved", for this comparison taken alone."""
        return self.verdict_at(self.p)

    def verdict_at(self, p: float) -> str:
        """The verdict, given the p-value after correction for a family of comparisons."""
        if p < ALPHA and (self.low > 0 or self.high < 0):
            return "better" if self.delta > 0 else "worse"
        return "equivalent" if -self.margin <= self.low and self.high <= self.margin else "not resolved"

    def more_tasks(self, family: int = 1) -> int:
        """Further tasks that would show a difference or equivalence, whichever comes first, if this delta is true."""
        reach = max(
            abs(self.delta) / _power_factor(ALPHA / family), (self.margin - abs(self.delta)) / _power_factor(ALPHA)
        )
        # se² = spread/n + guard/n²: the part that guards against unseen disagreements fades faster than the rest.
        spread = min(self.variance, self.tasks * self.se**2)
        guard = self.tasks * (self.tasks * self.se**2 - spread)
        needed = (spread + math.sqrt(spread**2 + 4 * guard * reach**2)) / (2 * reach**2)
        more = max(1, math.ceil(needed - self.tasks))
        step = int(10 ** max(0, len(str(more)) - 2))  # two significant digits are all that this guess deserves
        return math.ceil(more / step) * step


def _power_factor(alpha: float) -> float:
    return float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER))


def wilson_interval(mean: ArrayLike, variance: ArrayLike, tasks: ArrayLike) -> tuple[Floats, Floats]:
    """Wilson's 95% interval at the effective number of tasks, from the mean and variance (ddof=0) of task scores.

    Scores of 0 and 1 give the plain Wilson interval. Replicates count only as far as they shrink the variance.
    """
    p, spread, n = (np.asarray(each, dtype=float) for each in (mean, variance, tasks))
    # The half task on both sides keeps the size finite when all tasks score alike.
    size = n * (n * p * (1 - p) + 0.5) / (n * spread + 0.5)
    pull = special.ndtri(1 - ALPHA / 2) ** 2 / size
    centre = (p + pull / 2) / (1 + pull)
    half = np.sqrt(pull * (p * (1 - p) + pull / 4)) / (1 + pull)
    return np.clip(centre - half, 0, p), np.clip(centre + half, p, 1)


def accuracy_interval(scores: ArrayLike) -> tuple[float, float]:
    """The 95% interval of an accuracy, from one score in [0, 1] per task (the mean of its replicates)."""
    values = np.asarray(scores, dtype=float)
    low, high = wilson_interval(values.mean(), values.var(), len(values))
    return float(low), float(high)


def resample_means(columns: Floats) -> Floats:
    """Column means under the Bayesian bootstrap of the rows (tasks): one row per resample, whatever the rows' order."""
    rows, counts = np.unique(columns, axis=0, return_counts=True)
    if len(rows) > NORMAL_LIMIT:
        scale = np.where(columns.std(axis=0) > 0, columns.std(axis=0), 1)  # dollars and tokens are far apart in size
        covariance = np.atleast_2d(np.cov(columns / scale, rowvar=False)) / len(columns)
        noise = np.random.default_rng(0).multivariate_normal(np.zeros(len(scale)), covariance, RESAMPLES, method="eigh")
        return np.asarray(columns.mean(axis=0) + noise * scale)
    return np.asarray(_weights(tuple(counts)) @ rows)


@lru_cache(maxsize=1)
def _weights(counts: tuple[int, ...]) -> Floats:
    """Drawing these is most of a comparison's work, and the next comparison usually has the same counts."""
    weights = np.random.default_rng(0).standard_gamma(counts, size=(RESAMPLES, len(counts)))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def delta_of(differences: ArrayLike, resampled: Floats | None = None) -> Delta:
    """Summarise one paired difference in [-1, 1] per task. Pass `resampled` when the delta is more than their mean."""
    values = np.sort(np.asarray(differences, dtype=float))  # so that even rounding does not depend on their order
    tasks, delta = len(values), float(values.mean())
    if tasks < 2:
        return Delta(delta, -1.0, 1.0, 1.0, 1.0, tasks, "none")
    exact = resampled is None and bool(np.isin(values, (-1, 0, 1)).all())
    if resampled is None:
        resampled = resample_means(values[:, None])[:, 0]

    # A bootstrap cannot draw a disagreement that it never saw. So each side wins one phantom task, whose weight
    # fades as real disagreements accumulate: n ties give about ±3/n, the rule of three, rather than [0, 0].
    phantom = 2 / (2 + np.sqrt(np.abs(values)).sum())
    real, won, lost = np.random.default_rng(1).standard_gamma([tasks, phantom, phantom], size=(len(resampled), 3)).T
    resampled = (real * resampled + won - lost) / (real + won + lost)

    # Percentiles are too narrow for few tasks; these are widened to match Student's t.
    tail = special.ndtr(special.stdtrit(tasks - 1, ALPHA / 2) * math.sqrt(tasks / (tasks - 1)))
    low, high = np.clip(np.quantile(resampled, [tail, 1 - tail]), -1, 1)
    se = float(resampled.std()) * math.sqrt((tasks + 1) / (tasks - 1))
    p = _mcnemar(values) if exact else float(2 * special.stdtr(tasks - 1, -abs(delta) / se))
    variance = float(values.var(ddof=1)) * (tasks + 1) / (tasks - 1)
    test = "exact McNemar" if exact else "bootstrap t"
    return Delta(delta, min(float(low), delta), max(float(high), delta), p, se, tasks, test, variance=variance)


def _mcnemar(differences: Floats) -> float:
    from statsmodels.stats.contingency_tables import mcnemar

    return float(mcnemar([[0, (differences > 0).sum()], [(differences < 0).sum(), 0]], exact=True).pvalue)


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
    "error" or an empty `correct` are never scored. It must hold one model and one budget.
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
    return replace(delta_of(differences.dropna()), left_out=int(differences.isna().sum()), margin=margin)


def _scores(rows: pd.DataFrame) -> pd.Series[float]:
    correct = rows["correct"].mask(rows["status"] == "error") if "status" in rows else rows["correct"]
    scores = pd.to_numeric(correct, errors="coerce").astype(float)
    if (unreadable := correct[correct.notna() & ~scores.between(0, 1)]).size:
        raise InputError(f"`correct` must be True, False or a fraction, but holds {unreadable.iloc[0]!r}.")
    return scores
