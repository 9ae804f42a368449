"""Judge stopping rules on a pool, with no model call."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from samplemore_nb.analysis.orders import Orders, Outcome, Seed, play
from samplemore_nb.analysis.pools import Pool, load_pool
from samplemore_nb.analysis.statistics import accuracy_interval, delta_of
from samplemore_nb.checks import as_list, validated
from samplemore_nb.errors import InputError
from samplemore_nb.strategies.stopping import RULES, Adaptive, Fixed, Rule, Samples, labelled, make_rule, read_spec

NEED_GOLD = ["accuracy", "low", "high", "delta", "delta_low", "delta_high", "pass_at_k"]


@validated
def replay(
    pool: Any, rules: Any = None, max_samples: Samples | None = None, orders: Orders = 100, seed: Seed = 0
) -> pd.DataFrame:
    """A row per rule, of means per task over `orders` shuffles. By default: the full vote and every built-in rule.

    `pool` is anything that `load_pool` opens. `max_samples` is the size of the full vote, and the cap of any rule that
    does not state its own: by default 40, or all that the pool holds. `delta` is accuracy minus the full vote's,
    paired by task. `stops[n]` is the share of runs that took n samples.
    """
    pool, full_vote = with_full_vote(pool, max_samples)
    most = full_vote.max_samples
    if rules is None:  # the triple gate cannot open under a cap below its minimum
        rules = [full_vote.name, *(name for name in RULES if name != "adaptive" or most >= Adaptive().min_samples)]
    named = [resolve(spec, most) for spec in as_list(rules)]
    if not named:
        raise InputError('Give at least one rule, as in replay(pool, ["beta", "frugal"]).')
    full, *outcomes = play(pool, [full_vote, *(rule for _, rule in named)], most, orders, seed)
    rows = [
        {"rule": label, **_summary(outcome, full), "max_samples": rule.max_samples, "stops": outcome.stops}
        for (label, rule), outcome in zip(named, outcomes, strict=True)
    ]
    return _blank_without_gold(pd.DataFrame(rows), pool)


@validated
def pool_curve(pool: Any, max_samples: Samples | None = None, orders: Orders = 100, seed: Seed = 0) -> pd.DataFrame:
    """For each k up to `max_samples`: the accuracy and tokens of a vote of k, and pass@k (any of the k is right)."""
    pool, full_vote = with_full_vote(pool, max_samples)
    votes = [Fixed(max_samples=k) for k in range(1, full_vote.max_samples + 1)]
    outcomes = play(pool, votes, full_vote.max_samples, orders, seed)
    curve = pd.DataFrame([{"k": k, **_means(outcome)} for k, outcome in enumerate(outcomes, 1)])
    return _blank_without_gold(curve.drop(columns=["samples", "rounds"]), pool)


@validated
def confident_mistakes(
    pool: Any, rule: Any = "adaptive", max_samples: Samples | None = None, orders: Orders = 100, seed: Seed = 0
) -> pd.DataFrame:
    """The tasks on which `rule` stopped before its cap with a wrong answer, those that cost most accuracy first.

    `early_and_wrong` is the share of orders in which it did; `lost` the share in which the full vote beat the rule.
    """
    pool, full_vote = with_full_vote(pool, max_samples)
    most = full_vote.max_samples
    if not pool.has_gold:
        raise InputError(f"{pool.name} has no gold, so no answer can be called wrong. Add a gold column.")
    full, outcome = play(pool, [full_vote, resolve(rule, most)[1]], most, orders, seed)
    table = outcome.tasks[["early_and_wrong", "lost", "samples"]].assign(full_vote_right=full.tasks["correct"])
    table = table[table["early_and_wrong"] > 0].sort_values(["lost", "early_and_wrong"], ascending=False)
    by_task = pool.samples[pool.samples["task_id"].isin(table.index)].groupby("task_id")
    return table.join(by_task.agg(gold=("gold", "first"), votes=("answer", _commonest))).reset_index()


def with_full_vote(source: Any, max_samples: int | None) -> tuple[Pool, Rule]:
    """The pool, and the vote that rules are held against: by default 40 samples, or all that an even pool holds."""
    pool = load_pool(source)
    usual = min(40, pool.draws) if pool.sizes.nunique() == 1 else 40  # one stray row must not shrink every vote
    return pool, Fixed(max_samples=max_samples or usual)


def resolve(spec: Any, max_samples: int) -> tuple[str, Rule]:
    """The rule, and a label that names whatever was changed from its defaults."""
    name, label, params = read_spec(spec)
    if not isinstance(name, str):
        raise InputError(f'A rule is a name, {{"name": ..., parameters}} or what calibrate returns, not {spec!r}.')
    if name not in RULES:
        return str(label or name), make_rule(name, **params)
    rule = make_rule(name, **{"max_samples": max_samples, **params})
    usual = {key: field.default for key, field in RULES[name].model_fields.items()} | {"max_samples": max_samples}
    return str(label or labelled(name, {key: f"{value:g}" for key, value in rule if value != usual[key]})), rule


def _means(outcome: Outcome) -> dict[str, float]:
    means = outcome.tasks.mean()
    low, high = accuracy_interval(outcome.tasks["correct"])
    costs = {cost: means[cost] for cost in ("samples", "tokens", "rounds")}
    shares = {"agreement": means["agrees"], "pass_at_k": means["any_correct"]}
    return {"accuracy": means["correct"], "low": low, "high": high, **costs, **shares}


def _summary(outcome: Outcome, full: Outcome) -> dict[str, float]:
    delta = delta_of(outcome.tasks["correct"] - full.tasks["correct"])
    if outcome.tasks.equals(full.tasks):  # the full vote itself
        delta = replace(delta, low=0.0, high=0.0)
    saving = full.tasks["tokens"].mean() / outcome.tasks["tokens"].mean()
    return {**_means(outcome), "saving": saving, "delta": delta.delta, "delta_low": delta.low, "delta_high": delta.high}


def _blank_without_gold(table: pd.DataFrame, pool: Pool) -> pd.DataFrame:
    return table if pool.has_gold else table.assign(**{column: np.nan for column in NEED_GOLD if column in table})


def _commonest(answers: pd.Series[str]) -> str:
    counts = Counter(answers.tolist()).most_common(3)
    return ", ".join(f"{answer[:40] or 'no answer'} ×{count}" for answer, count in counts)
