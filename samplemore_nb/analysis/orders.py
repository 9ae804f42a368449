"""Run stopping rules over shuffled orders of a pool, all runs at once.

A run is one task in one order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import and_
from typing import Annotated

import numpy as np
import pandas as pd

from samplemore_nb.analysis.pools import SCORES_ADVICE, Pool
from samplemore_nb.analysis.tally import Array, History, at, count_votes
from samplemore_nb.checks import whole
from samplemore_nb.errors import InputError
from samplemore_nb.strategies.stopping import Rule, ScoredRule, Tally

Orders = Annotated[int, *whole(1, 100_000)]
Seed = Annotated[int, *whole(0)]

CELLS_IN_ALL = 1_000_000  # small studies get more orders, since fewer tasks average their noise away
CELLS_AT_ONCE = 400_000  # bounds memory
RUNS_AT_ONCE = 12_000  # keeps the working arrays in cache
CELLS_KEPT = 4_000_000  # about 100 MB
MEASURES = ("correct", "samples", "tokens", "rounds", "agrees", "any_correct", "early_and_wrong", "lost")
NEED_GOLD = ("correct", "any_correct", "early_and_wrong", "lost")


@dataclass(frozen=True)
class Outcome:
    """One rule on one pool. `tasks` holds the mean of each measure over orders; `stops[n]` the share that took n."""

    tasks: pd.DataFrame
    stops: Array


def play(pool: Pool, rules: Sequence[Rule], full_vote: int, orders: int, seed: int) -> list[Outcome]:
    """Every rule sees the same orders. `agrees` and `lost` compare it with the vote of `full_vote` samples.

    Every task must hold enough draws. The measures that need gold are NaN on a task that has none.
    """
    if not pool.has_scores and (scored := [rule.name for rule in rules if isinstance(rule, ScoredRule)]):
        raise InputError(f"{scored[0]} needs scores, and {pool.name} has none. {SCORES_ADVICE}")
    depth, sizes = max(full_vote, *(rule.max_samples for rule in rules)), pool.sizes
    blocks = _kept_tallies if len(sizes) * orders * depth <= CELLS_KEPT else tallies
    sums = np.zeros((len(rules), len(MEASURES), len(sizes)))
    stops = np.zeros((len(rules), depth + 1))
    for tasks, history, right in blocks(pool, depth, orders, seed):
        full = history.leader[full_vote - 1]
        full_right = at(right, full) & (history.top[full_vote - 1] > 0)
        first_right = depth - (right * np.arange(depth, 0, -1, dtype=np.int16)[:, None]).max(axis=0)
        for index, rule in enumerate(rules):
            last, rounds, winner = stop(rule, history)
            is_right = at(right, winner) & (at(history.top, last) > 0)
            measures = (
                is_right,
                last + 1,
                at(history.tokens, last),
                rounds,
                winner == full,
                first_right <= last,
                ~is_right & (last + 1 < rule.max_samples),
                ~is_right & full_right,
            )
            sums[index][:, tasks] += [each.reshape(-1, len(tasks)).sum(axis=0) for each in measures]
            stops[index] += np.bincount(last + 1, minlength=depth + 1)
    sums[:, np.isin(MEASURES, NEED_GOLD)] *= np.where(pool.graded, 1, np.nan)
    return [
        Outcome(pd.DataFrame(total.T / orders, index=sizes.index, columns=MEASURES), counts / counts.sum())
        for total, counts in zip(sums, stops, strict=True)
    ]


def tallies(pool: Pool, depth: int, orders: int, seed: int) -> Iterator[tuple[Array, History, Array]]:
    """Blocks of (tasks, their runs' tallies, which of their samples are right)."""
    tokens = pool.samples["completion_tokens"].to_numpy(float)
    for tasks, drawn in shuffles(pool.sizes.to_numpy(), depth, orders, seed):
        scores = pool.scores.take(drawn) if pool.has_scores else None
        yield tasks, count_votes(pool.votes.take(drawn), tokens.take(drawn), scores), pool.right.take(drawn)


@lru_cache(maxsize=1)
def _kept_tallies(pool: Pool, depth: int, orders: int, seed: int) -> list[tuple[Array, History, Array]]:
    """Counting is most of the work, and a slider asks for the same orders again and again."""
    return list(tallies(pool, depth, orders, seed))


def enough_orders(pool: Pool) -> int:
    """From 32 to 512. Where it can be, a multiple of a task's draws, so that each comes first equally often."""
    orders = int(np.clip(CELLS_IN_ALL // len(pool.samples), 32, 512))
    return orders - orders % pool.draws or orders


def shuffles(sizes: Array, depth: int, orders: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Blocks of (tasks, the pool rows that their runs draw). Runs go order by order, and task by task within that.

    Each task is shuffled once on its own, then by permutations that tasks of one size share. That is far cheaper than
    a permutation per run, and still leaves every order uniform and the tasks' results uncorrelated.
    The draws take turns to come first.
    """
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        random = np.random.default_rng([seed, size])
        tasks = np.flatnonzero(sizes == size)
        rows = random.permuted(starts[tasks] + np.arange(size)[:, None], axis=0)
        orders_at_once = max(1, CELLS_AT_ONCE // (size * min(len(tasks), 100)))
        for done in range(0, orders, orders_at_once):
            numbers = np.arange(done, min(done + orders_at_once, orders))
            picks = random.permuted(np.tile(np.arange(size), (len(numbers), 1)), axis=1).T[:depth]
            picks = (picks - picks[0] + numbers) % size
            step = max(1, min(CELLS_AT_ONCE // picks.size, RUNS_AT_ONCE // len(numbers)))
            for first in range(0, len(tasks), step):
                yield tasks[first : first + step], rows[:, first : first + step][picks].reshape(depth, -1)


def stop(rule: Rule, history: History) -> tuple[Array, Array, Array]:
    """For each run: the row of its last sample, its rounds, and its answer. Only open runs are looked at again.

    A run that needs more samples than the history holds names a row past its end.
    """
    depth, runs = history.top.shape
    last, rounds, confident = np.full(runs, rule.max_samples - 1), np.zeros(runs, int), np.zeros(runs, bool)
    fields = (history.streak, history.tokens, history.squares)
    open_runs, samples, done = np.arange(runs), 0, 0
    while samples < rule.max_samples and open_runs.size:
        samples, done = min(rule.round_end(samples), rule.max_samples), done + 1
        if samples > depth:
            break
        rounds[open_runs] = done
        others = (field[samples - 1].take(open_runs) for field in fields)
        if gates := rule.gates(Tally(samples, *history.lead(rule, samples, open_runs), *others)):
            settled = reduce(and_, gates.values())
            ended, open_runs = open_runs.compress(settled), open_runs.compress(~settled)
            last[ended], confident[ended] = samples - 1, True
    winner = history.winner(rule, last)
    return last, rounds, np.where(confident, at(history.latest, last), winner) if rule.answers_with_latest else winner
