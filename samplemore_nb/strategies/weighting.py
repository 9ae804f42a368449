"""Votes that count by their scores. Arrays have a row per sample and a column per run; a live run is one column."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MAX_Z = 3.0  # one freak score must not outvote everything
LEAST_WEIGHT = 0.03  # under linear weights; above zero, so that doubtful answers still count when there are no others
_GRAIN = 2.0**-30  # weights are multiples of this, so that their sums are exact and a tie is a tie


class Standings(NamedTuple):
    """After each sample. `leader` is the row on which the leading answer first appeared, or one past the last row."""

    top: Array
    second: Array
    leader: Array


def weighted_standings(
    votes: Array, scores: Array, strength: float, linear: bool, mean: float | None, sd: float | None
) -> Standings:
    """A vote weighs exp(strength × z) or, if `linear`, 1 + strength × z, where z is its standardised score.

    A missing score counts as an average one. Without `mean` and `sd`, those of each run's own samples are used, so
    only the last row describes a run.
    """
    known = (votes >= 0) & ~np.isnan(scores)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, scores, 0).sum(axis=0) / count if mean is None else mean
    gaps = np.where(known, scores - centre, 0)
    spread = np.sqrt((gaps**2).sum(axis=0) / count) if sd is None else sd
    z = gaps / np.where(spread > 1e-12 * np.abs(centre), spread, np.inf)  # equal scores differ by rounding alone
    pull = strength * z.clip(-MAX_Z, MAX_Z)
    weights = np.maximum(1 + pull, LEAST_WEIGHT) if linear else np.exp(pull)
    return _standings(votes, np.ceil(weights / _GRAIN - 0.25) * _GRAIN, np.add, 0.0)


def best_standings(votes: Array, scores: Array) -> Standings:
    """An answer is as good as its best sample. A missing score is the lowest."""
    return _standings(votes, np.where(np.isnan(scores), np.finfo(float).min, scores), np.maximum, -np.inf)


def _standings(votes: Array, weights: Array, combine: np.ufunc, nothing: float) -> Standings:
    """`votes` numbers the answers from 0, with -1 for no answer. A tie goes to the answer seen first."""
    depth, runs = votes.shape
    slots = (votes + 1) * runs + np.arange(runs)
    totals, first_rows = (np.full((votes.max() + 2) * runs, start) for start in (nothing, depth))
    top, second, leader = (np.full((depth + 1, runs), start) for start in (nothing, nothing, depth))
    for row, slot in enumerate(slots):
        answered = votes[row] >= 0
        total = totals[slot] = np.where(answered, combine(totals[slot], weights[row]), nothing)
        first = first_rows[slot] = np.where(answered, np.minimum(first_rows[slot], row), depth)
        leads = (total > top[row]) | ((total == top[row]) & (first < leader[row]))
        top[row + 1], leader[row + 1] = np.maximum(total, top[row]), np.where(leads, first, leader[row])
        second[row + 1] = np.maximum(second[row], np.where(first == leader[row], nothing, np.minimum(total, top[row])))
    return Standings(top[1:], second[1:], leader[1:])
