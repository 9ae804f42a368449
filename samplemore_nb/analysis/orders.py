"""Run stopping rules over shuffled orders of a pool, all runs at once.

A run is one task in one order. Arrays have a row per sample drawn and a column per run.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import and_
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from samplemore_nb.analysis.pools import Pool, top_up_advice
from samplemore_nb.checks import whole
from samplemore_nb.errors import InputError
from samplemore_nb.strategies.stopping import Rule, Tally

Array = NDArray[Any]
Orders = Annotated[int, *whole(1, 100_000)]
Seed = Annotated[int, *whole(0)]

CELLS_AT_ONCE = 400_000  # bounds memory, and keeps the working arrays in cache
CELLS_KEPT = 4_000_000  # about 100 MB
MEASURES = ("correct", "samples", "tokens", "rounds", "agrees", "any_correct", "early_and_wrong", "lost")


@dataclass(frozen=True)
class Outcome:
    """One rule on one pool. `tasks` holds the mean of each measure over orders; `stops[n]` the share that took n."""

    tasks: pd.DataFrame
    stops: Array


@dataclass(frozen=True)
class History:
    """The tally of every run after each sample. A candidate is named by the row on which it first appeared."""

    top: Array
    second: Array
    streak: Array
    tokens: Array
    squares: Array
    leader: Array
    latest: Array


def play(pool: Pool, rules: Sequence[Rule], full_vote: int, orders: int, seed: int) -> list[Outcome]:
    """Every rule sees the same orders. `agrees` and `lost` compare it with the vote of `full_vote` samples."""
    depth = max(full_vote, *(rule.max_samples for rule in rules))
    sizes = pool.sizes
    if short := int((sizes < depth).sum()):
        raise InputError(
            f"{short} of {len(sizes)} tasks have fewer than {depth} samples ({sizes.idxmin()!r} has {sizes.min()}). "
            f"Keep max_samples and every rule to {sizes.min()} or fewer, or add samples. {top_up_advice(depth)}"
        )
    deal = _deal_and_keep if len(sizes) * orders * depth <= CELLS_KEPT else _deal
    sums = np.zeros((len(rules), len(MEASURES), len(sizes)))
    stops = np.zeros((len(rules), depth + 1))
    for tasks, history, right in deal(pool, depth, orders, seed):
        full = history.leader[full_vote - 1]
        full_right = _at(right, full) & (history.top[full_vote - 1] > 0)
        first_right = depth - (right * np.arange(depth, 0, -1, dtype=np.int16)[:, None]).max(axis=0)
        for index, rule in enumerate(rules):
            last, rounds, winner = stop(rule, history)
            is_right = _at(right, winner) & (_at(history.top, last) > 0)
            measures = (
                is_right,
                last + 1,
                _at(history.tokens, last),
                rounds,
                winner == full,
                first_right <= last,
                ~is_right & (last + 1 < rule.max_samples),
                ~is_right & full_right,
            )
            sums[index][:, tasks] += [each.reshape(-1, len(tasks)).sum(axis=0) for each in measures]
            stops[index] += np.bincount(last + 1, minlength=depth + 1)
    return [
        Outcome(pd.DataFrame(total.T / orders, index=sizes.index, columns=MEASURES), counts / counts.sum())
        for total, counts in zip(sums, stops, strict=True)
    ]


def _deal(pool: Pool, depth: int, orders: int, seed: int) -> Iterator[tuple[Array, History, Array]]:
    """Blocks of (tasks, their runs' tallies, which of their samples are right)."""
    tokens = pool.samples["completion_tokens"].to_numpy(float)
    correct = pool.samples["correct"].to_numpy(bool) if pool.has_gold else np.zeros(len(tokens), bool)
    for tasks, drawn in shuffles(pool.sizes.to_numpy(), depth, orders, seed):
        yield tasks, count_votes(pool.votes.take(drawn), tokens.take(drawn)), correct.take(drawn)


@lru_cache(maxsize=1)
def _deal_and_keep(pool: Pool, depth: int, orders: int, seed: int) -> list[tuple[Array, History, Array]]:
    """Dealing is most of the work, and a slider asks for the same orders again and again."""
    return list(_deal(pool, depth, orders, seed))


def shuffles(sizes: Array, depth: int, orders: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Blocks of (tasks, the pool rows that their runs draw). Runs go order by order, and task by task within that.

    Each task is shuffled once on its own, then by permutations that tasks of one size share. That is far cheaper than
    a permutation per run, and still leaves every order uniform and the tasks' results uncorrelated.
    """
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        random = np.random.default_rng([seed, size])
        tasks = np.flatnonzero(sizes == size)
        rows = random.permuted(starts[tasks] + np.arange(size)[:, None], axis=0)
        orders_at_once = max(1, CELLS_AT_ONCE // (size * min(len(tasks), 100)))
        for done in range(0, orders, orders_at_once):
            picks = np.array([random.permutation(size)[:depth] for _ in range(min(orders_at_once, orders - done))]).T
            step = max(1, CELLS_AT_ONCE // picks.size)
            for first in range(0, len(tasks), step):
                yield tasks[first : first + step], rows[:, first : first + step][picks].reshape(depth, -1)


def count_votes(votes: Array, tokens: Array) -> History:
    """Overwrites `tokens` with their running sum."""
    depth, runs = votes.shape
    # A candidate's rank is its votes, then how early it appeared, in one number: ties go to the first seen.
    bits = depth.bit_length()
    vote, early = 1 << bits, (1 << bits) - 1
    kind: Any = np.int16 if bits < 8 else np.int32
    ranks = np.zeros((votes.max() + 2) * runs, kind)
    answered, columns = votes >= 0, np.arange(runs) + runs
    own, best, second, streak = (np.zeros((depth + 1, runs), kind) for _ in range(4))
    spent, squares = tokens, tokens * tokens
    for n in range(1, depth + 1):
        slots = votes[n - 1] * runs + columns
        rank = own[n] = (np.maximum(ranks.take(slots), early - n + 1) + vote) * answered[n - 1]
        ranks[slots] = rank
        best[n] = np.maximum(best[n - 1], rank)
        second[n] = np.maximum(second[n - 1], (rank >> bits) * (rank >> bits <= best[n - 1] >> bits))
        streak[n] = (streak[n - 1] * (rank == own[n - 1] + vote) + 1) * answered[n - 1]
        if n < depth:
            spent[n] += spent[n - 1]
            squares[n] += squares[n - 1]
    leader, latest = (early - (each[1:] & early) for each in (best, own))
    return History(best[1:] >> bits, second[1:], streak[1:], spent, squares, leader, latest)


def stop(rule: Rule, history: History) -> tuple[Array, Array, Array]:
    """For each run: the row of its last sample, its rounds, and its answer. Only open runs are looked at again."""
    runs = history.top.shape[1]
    last, rounds, confident = np.full(runs, rule.max_samples - 1), np.zeros(runs, int), np.zeros(runs, bool)
    fields = (history.top, history.second, history.streak, history.tokens, history.squares)
    open_runs, samples, done = np.arange(runs), 0, 0
    while samples < rule.max_samples and open_runs.size:
        samples, done = min(rule.round_end(samples), rule.max_samples), done + 1
        rounds[open_runs] = done
        if gates := rule.gates(Tally(samples, *(field[samples - 1].take(open_runs) for field in fields))):
            settled = reduce(and_, gates.values())
            ended, open_runs = open_runs.compress(settled), open_runs.compress(~settled)
            last[ended], confident[ended] = samples - 1, True
    winner = _at(history.leader, last)
    return last, rounds, np.where(confident, _at(history.latest, last), winner) if rule.answers_with_latest else winner


def _at(table: Array, rows: Array) -> Array:
    """One row's entry for each run. A run with no answer names a row past the end, and its entry means nothing."""
    runs = table.shape[1]
    return np.asarray(table.take(rows.astype(np.intp) * runs + np.arange(runs), mode="clip"))
