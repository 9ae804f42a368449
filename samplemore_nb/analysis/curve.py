"""The voting curve: what a plurality of k samples scores, for k = 1, 2, ..., estimated from the stored draws."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from samplemore_nb.analysis.scope import COSTS, Scope, remembered
from samplemore_nb.analysis.statistics import Delta, Floats, delta_of, resample_means, wilson_interval
from samplemore_nb.analysis.tally import at, count_votes

_VOTES_IN_ALL = 10_000_000  # small studies get more shuffles per task, since fewer tasks average their noise away
_VOTES_AT_ONCE = 1_000_000

# Short replies buy more draws, so a task's count depends on its outcomes. Only positions that all hold are unbiased.
_COMMON_DRAWS = f"""
select task_id, if(answer is null, 0, dense_rank() over (partition by task_id order by answer nulls last)) as candidate,
    coalesce(correct, false) as correct, {", ".join(COSTS)}
from draws
where position < (select min(held) from (select count(*) as held from draws group by task_id, seed))
order by task_id, seed, position
"""


@dataclass(frozen=True)
class Curve:
    """Per task: `accuracy` has a column for each k from 1, and `cost` has the mean cost of one draw in each measure."""

    accuracy: pd.DataFrame
    cost: pd.DataFrame

    def points(self) -> pd.DataFrame:
        """A row per k, with accuracy, its interval, and k times the mean cost of a draw."""
        mean, samples = self.accuracy.mean().to_numpy(), self.accuracy.columns.to_numpy()
        low, high = wilson_interval(mean, self.accuracy.var(ddof=0), len(self.accuracy))
        costs = {name: samples * self.cost[name].mean() for name in COSTS}
        return pd.DataFrame({"samples": samples, "accuracy": mean, "low": low, "high": high, **costs})


@remembered
def voting_curve(scope: Scope) -> Curve | None:
    """None when no draws are stored, as under `sliced` or `share=False`."""
    draws = scope.sql(_COMMON_DRAWS)
    if draws.empty:
        return None
    pool_size = draws.groupby("task_id")["task_id"].transform("size")
    parts = []
    for size in pool_size.unique():  # sizes differ only where tasks have different numbers of replicates
        pools = draws[pool_size == size]
        candidates, correct = (pools[name].to_numpy().reshape(-1, size) for name in ("candidate", "correct"))
        accuracy = vote_accuracy(candidates, correct)[:, : pool_size.min()]
        parts.append(pd.DataFrame(accuracy, index=pools["task_id"].unique()).rename(columns=lambda k: k + 1))
    return Curve(pd.concat(parts).sort_index(), draws.groupby("task_id")[list(COSTS)].mean())


def vote_accuracy(candidates: NDArray[np.int64], correct: NDArray[np.bool_]) -> Floats:
    """For each task (row) and k (column k - 1), the chance that a vote among k of its draws is right.

    The first k of a shuffled pool are distributed as k fresh samples are, so the mean over shuffles is unbiased.
    Candidates are numbered from 1; 0 is a draw with no answer.
    """
    shuffles = int(np.clip(_VOTES_IN_ALL // candidates.size, 16, 1024))
    together = int(np.clip(_VOTES_AT_ONCE // candidates.size, 1, shuffles))
    ballots = np.tile(2 * candidates + correct, (together, 1))
    random = np.random.default_rng(0)
    batches = shuffles // together
    accuracy = np.zeros(candidates.shape)
    for _ in range(batches):
        shuffled = random.permuted(ballots, axis=1)
        accuracy += running_vote(shuffled // 2, shuffled % 2).reshape(together, *candidates.shape).mean(axis=0)
    accuracy /= batches
    accuracy[:, 0] = correct.mean(axis=1)  # known exactly
    return accuracy


def running_vote(candidates: NDArray[np.int64], correct: NDArray[np.int64]) -> NDArray[np.int64]:
    """Whether the plurality is right after each draw of each row. Ties go to the first seen, which also answers."""
    history = count_votes(np.ascontiguousarray(candidates.T) - 1, np.zeros(candidates.T.shape, np.int8))
    return np.asarray(at(correct.T, history.leader) * (history.top > 0)).T


def against_curve(scores: Floats, costs: Floats, votes: Floats, draw_costs: Floats) -> tuple[float, Delta | None]:
    """How many samples a strategy's mean cost buys, and its accuracy minus that of a vote of that size.

    Every argument has a row per task. The delta is None where the curve would have to be extended.
    """
    samples = costs.mean() / draw_costs.mean() if draw_costs.any() else np.inf
    if not _on_curve(np.array(samples), votes):
        return samples, None
    means = resample_means(np.column_stack([scores, costs, draw_costs, votes]))
    means = means[_on_curve(means[:, 1] / means[:, 2], votes)]
    if not len(means):
        return samples, None
    resampled = means[:, 0] - _interpolate(means[:, 3:], means[:, 1] / means[:, 2])
    return samples, delta_of(scores - _interpolate(votes, np.full(len(votes), samples)), resampled)


def _on_curve(samples: Floats, votes: Floats) -> NDArray[np.bool_]:
    return np.asarray((samples.round(9) >= 1) & (samples.round(9) <= votes.shape[1]))


def _interpolate(curves: Floats, samples: Floats) -> Floats:
    """Each row's curve at its own size. Between two sizes lies the strategy that tosses a coin between them."""
    position = np.clip(samples, 1, curves.shape[1]) - 1
    rows, below, above = np.arange(len(curves)), np.floor(position).astype(int), np.ceil(position).astype(int)
    return np.asarray(curves[rows, below] + (position - below) * (curves[rows, above] - curves[rows, below]))
