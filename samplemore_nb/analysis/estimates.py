"""Take the luck of the draws' order out of each run's result, without adding bias.

A task's first draws are independent, so any order of them was as likely as the one in which they came. A strategy that
only reads draws is therefore scored by its mean over orders. One that goes on from the first draw, as a critic does, is
corrected for that draw's luck.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from samplemore_nb.analysis.orders import enough_orders, shuffles, stop
from samplemore_nb.analysis.pools import Pool
from samplemore_nb.analysis.scores import Scores
from samplemore_nb.analysis.tally import Array, at, count_votes
from samplemore_nb.strategies.stopping import Rule, ScoredRule

TOKENS = ["completion_tokens", "prompt_tokens"]
REPLAYED = ["correct", *TOKENS, "samples"]
OTHER_COSTS = ["total_tokens", "dollars", "seconds", "flops"]
MEASURES = [*REPLAYED, *OTHER_COSTS]
MOST_MISMATCHES = 0.01


@dataclass(frozen=True)
class Usage:
    """How a configuration uses draws. `pools` are those whose token cap serves its budget, deepest first.

    `rule` is given if the strategy does nothing but read draws by that rule.
    """

    pools: Sequence[Pool]
    budget: float = math.inf
    rule: Rule | None = None
    starts_from_draw: bool = False


def estimate(
    runs: pd.DataFrame, usages: Mapping[Any, Usage], groups: pd.Series[Any] | None = None
) -> tuple[Scores, dict[Any, str]]:
    """Per-task scores of one setup's finished runs, and how each configuration was estimated.

    `runs` has the columns configuration, task_id, seed and MEASURES. The pools come from `pool_of_draws`.
    """
    task, tasks = pd.factorize(runs["task_id"], sort=True)
    unit = task if groups is None else pd.factorize(groups[tasks])[0][task]
    observed = runs[MEASURES].to_numpy(float, na_value=np.nan)
    values, methods = observed.copy(), dict.fromkeys(usages, "observed")
    rows_of: dict[Any, Any] = runs.groupby("configuration").indices
    pools = {pool for usage in usages.values() for pool in usage.pools}

    for pool in sorted(pools, key=lambda pool: (-pool.draws, -len(pool.samples))):
        firsts = pool.samples[pool.samples["position"] == 0]
        places = pd.MultiIndex.from_frame(firsts[["task_id", "seed"]])
        replicate = places.get_indexer(pd.MultiIndex.from_frame(runs[["task_id", "seed"]]))
        rows = {
            name: rows_of[name][replicate[rows_of[name]] >= 0]
            for name, usage in usages.items()
            if name in rows_of and methods[name] == "observed" and pool in usage.pools
        }
        readers = [name for name in rows if usages[name].rule]
        for name, (as_drawn, averaged) in zip(readers, _replay(pool, [usages[n] for n in readers]), strict=True):
            here = replicate[rows[name]]
            if (changes := _order_changes(pool, observed[rows[name]], as_drawn[here], averaged[here])) is not None:
                values[rows[name]] += changes
                methods[name] = "averaged over orders"
        for name, own in rows.items():
            if usages[name].starts_from_draw and not usages[name].rule:
                changes = _luck_changes(pool, usages[name].budget, observed[own, 0], replicate[own], unit[own])
                values[own, 0] += changes
                methods[name] = "control variate" if changes.any() else "observed"

    slot = task * len(usages) + pd.Index(list(usages)).get_indexer(runs["configuration"])
    tables = {
        name: pd.DataFrame(_means(column, slot, len(tasks) * len(usages)).reshape(-1, len(usages)), tasks, list(usages))
        for name, column in zip([*MEASURES, "observed"], [*values.T, observed[:, 0]], strict=True)
    }
    return Scores(tables.pop("correct"), tables, groups), methods


def _means(values: Array, slot: Array, slots: int) -> Array:
    counts = np.bincount(slot, ~np.isnan(values), slots)
    return np.bincount(slot, np.nan_to_num(values), slots) / np.where(counts > 0, counts, np.nan)


def _order_changes(pool: Pool, observed: Array, as_drawn: Array, averaged: Array) -> Array | None:
    """What to add to each run's measures, or None if these runs did not read this pool's draws.

    A run that ended within the pool's depth gets the mean of the orders that also do. One that read further stays as
    it ran. Whether an order ends there is all that this conditions on, so the result is unbiased.
    """
    ended = ~np.isnan(as_drawn[:, 1])
    reproduced: Any = np.isclose(observed[:, :3], as_drawn[:, :3], rtol=0, equal_nan=True).all(axis=1)
    if not ended.any() or (ended & ~reproduced).sum() > MOST_MISMATCHES * ended.sum():
        return None
    changes = np.nan_to_num(averaged - observed[:, : len(REPLAYED)]) * reproduced[:, None]
    # Other costs follow the change in tokens. Shuffling them would hand a later draw's cache discount to the first.
    tokens, costs = (pool.samples[names].to_numpy(float, na_value=0) for names in (TOKENS, OTHER_COSTS))
    per_token = np.linalg.lstsq(tokens.T @ tokens, tokens.T @ costs, rcond=None)[0]
    return np.column_stack([changes, changes[:, 1:3] @ per_token])


def _replay(pool: Pool, usages: Sequence[Usage]) -> Iterator[tuple[Array, Array]]:
    """For each usage, REPLAYED for each task and seed: in the order drawn, and as the mean over shuffled orders.

    Orders that need more draws than one seed holds are not counted. Where that leaves none, the measures are NaN.
    """
    if not usages:
        return
    depth = int(pool.samples["position"].max()) + 1
    seeds = pool.draws // depth
    totals = np.zeros((len(usages), len(REPLAYED) + 1, len(pool.sizes)))
    for tasks, drawn in shuffles(pool.sizes.to_numpy(), depth, enough_orders(pool), seed=0):
        for total, outcome in zip(totals, _outcomes(pool, drawn, usages), strict=True):
            total[:, tasks] += outcome.reshape(len(outcome), -1, len(tasks)).sum(axis=1)

    def means(total: Array) -> Array:
        table = (total[:-1] / np.where(total[-1] > 0, total[-1], np.nan)).T
        table[~np.repeat(pool.graded, seeds), 0] = np.nan
        return np.asarray(table)

    in_order = np.arange(len(pool.samples)).reshape(-1, depth).T
    for total, outcome in zip(totals, _outcomes(pool, in_order, usages), strict=True):
        yield means(outcome), means(np.repeat(total, seeds, axis=1))


def _outcomes(pool: Pool, drawn: Array, usages: Sequence[Usage]) -> Iterator[Array]:
    """What the ledger would give each order (a column of `drawn`): REPLAYED, then 1. All 0 if it needs more draws."""
    completion, prompt = (pool.samples[name].to_numpy(float).take(drawn) for name in TOKENS)
    scores = pool.scores.take(drawn) if any(isinstance(usage.rule, ScoredRule) for usage in usages) else None
    history, right = count_votes(pool.votes.take(drawn), completion, scores), pool.right.take(drawn)
    spent, prompted, cut = history.tokens, prompt.cumsum(axis=0), pool.samples["cut"].to_numpy(bool).take(drawn)

    @cache
    def end_of_rule(rule: Rule) -> tuple[Array, Array]:
        last, _, winner = stop(rule, history)
        return last, at(right, winner) & (at(history.top, last) > 0)

    @cache
    def end_of_budget(budget: float, weighted: Rule | None) -> tuple[Array, Array, Array]:
        last = (spent < budget).sum(axis=0)
        whole = last + ((last < len(drawn)) & (at(spent, last) == budget) & ~at(cut, last))
        seen = np.maximum(whole - 1, 0)
        winner = history.winner(weighted, seen) if weighted else at(history.leader, seen)
        return last, whole, at(right, winner) & (at(history.top, seen) > 0) & (whole > 0)

    for usage in usages:
        rule_last, rule_right = end_of_rule(usage.rule)
        weighted = usage.rule if isinstance(usage.rule, ScoredRule) and usage.budget < math.inf else None
        budget_last, whole, budget_right = end_of_budget(usage.budget, weighted)
        last = np.minimum(rule_last, budget_last)
        correct = np.where(rule_last < whole, rule_right, budget_right)
        tokens = np.minimum(at(spent, last), usage.budget)
        ended = last < len(drawn)
        yield np.array([correct, tokens, at(prompted, last), np.minimum(rule_last + 1, whole), ended]) * ended


def _luck_changes(pool: Pool, budget: float, correct: Array, replicate: Array, unit: Array) -> Array:
    """What to add to each run's score: minus a multiple of how much better its first draw was than its task's mean.

    That luck has a mean of zero. Each task's multiple is fitted on the other tasks (or groups), so it adds no bias.
    """
    right = pool.right & (pool.samples["completion_tokens"].to_numpy() <= budget)
    firsts = np.flatnonzero(pool.samples["position"].to_numpy() == 0)[replicate]
    usual = pool.task_means(right)[firsts // pool.draws]
    luck = right[firsts] - usual
    products, squares = np.bincount(unit, np.nan_to_num(luck * (correct - usual))), np.bincount(unit, luck**2)
    slope = np.clip((products.sum() - products) / np.maximum(squares.sum() - squares, 1), 0, 1)
    return np.asarray(-slope[unit] * luck)
