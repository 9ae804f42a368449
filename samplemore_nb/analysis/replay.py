"""Judge stopping rules on a pool, with no model call."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from samplemore_nb.analysis.curve import curve_of
from samplemore_nb.analysis.orders import Orders, Outcome, Seed, play
from samplemore_nb.analysis.pools import OpenPool, Pool
from samplemore_nb.analysis.statistics import accuracy_intervals, delta_of
from samplemore_nb.checks import as_list, validated
from samplemore_nb.errors import InputError
from samplemore_nb.strategies.scoring import as_scorer
from samplemore_nb.strategies.stopping import (
    ALL_RULES,
    RULES,
    SCORED_RULES,
    Adaptive,
    Fixed,
    Rule,
    Samples,
    labelled,
    make_rule,
    read_spec,
)


@validated
def replay(
    pool: OpenPool, rules: Any = None, max_samples: Samples | None = None, orders: Orders = 100, seed: Seed = 0
) -> pd.DataFrame:
    """A row per rule, of means per task over `orders` shuffles. By default: the full vote and every built-in rule.

    `max_samples` is the size of the full vote, and the cap of any rule that does not state its own: by default 40, or
    all that the pool holds. `delta` is accuracy minus the full vote's, paired by task. `stops[n]` is the share of runs
    that took n samples.
    """
    pool, full_vote = with_full_vote(pool, max_samples)
    most = full_vote.max_samples
    if rules is None:  # the triple gate cannot open under a cap below its minimum
        rules = [full_vote.name, *(name for name in RULES if name != "adaptive" or most >= Adaptive().min_samples)]
        rules += [*SCORED_RULES] * pool.has_scores
    named = [resolve(spec, most, pool.scorer) for spec in as_list(rules)]
    if not named:
        raise InputError('Give at least one rule, as in replay(pool, ["beta", "frugal"]).')
    pool = pool.with_depth(max(rule.max_samples for _, rule in named))
    full, *outcomes = play(pool, [full_vote, *(rule for _, rule in named)], most, orders, seed)
    rows = [
        {"rule": label, **_summary(pool, outcome, full), "max_samples": rule.max_samples, "stops": outcome.stops}
        for (label, rule), outcome in zip(named, outcomes, strict=True)
    ]
    specs = [{**rule.spec(), "label": label} for label, rule in named]
    return pd.DataFrame(rows).assign(left_out=pool.left_out, spec=pd.Series(specs))


@validated
def pool_curve(
    pool: OpenPool, max_samples: Samples | None = None, orders: Orders = 100, seed: Seed = 0
) -> pd.DataFrame:
    """For each k up to `max_samples`: the accuracy and tokens of a vote of k, and pass@k (any of the k is right).

    A pool with scores also gets the accuracy of a `weighted_vote` and of `best_of_n`.
    """
    pool, full_vote = with_full_vote(pool, max_samples)
    points = curve_of(pool, full_vote.max_samples, orders, seed).points()
    for name in ("weighted_vote", "best_of_n") if pool.has_scores else ():
        outcomes = play(pool, [make_rule(name, n=k) for k in points["samples"]], full_vote.max_samples, orders, seed)
        points[name] = [points["accuracy"][0], *(outcome.tasks["correct"].mean() for outcome in outcomes[1:])]
    return points.rename(columns={"samples": "k", "completion_tokens": "tokens"})


@validated
def confident_mistakes(
    pool: OpenPool, rule: Any = "adaptive", max_samples: Samples | None = None, orders: Orders = 100, seed: Seed = 0
) -> pd.DataFrame:
    """The tasks on which `rule` stopped before its cap with a wrong answer, those that cost most accuracy first.

    `early_and_wrong` is the share of orders in which it did; `lost` the share in which the full vote beat the rule.
    """
    pool, full_vote = with_full_vote(pool, max_samples)
    most = full_vote.max_samples
    if not pool.has_gold:
        raise InputError(f"{pool.name} has no gold, so no answer can be called wrong. Add a gold column.")
    _, rule = resolve(rule, most, pool.scorer)
    pool = pool.with_depth(rule.max_samples)
    full, outcome = play(pool, [full_vote, rule], most, orders, seed)
    table = outcome.tasks[["early_and_wrong", "lost", "samples"]].assign(full_vote_right=full.tasks["correct"])
    table = table[table["early_and_wrong"] > 0].sort_values(["lost", "early_and_wrong"], ascending=False)
    by_task = pool.samples[pool.samples["task_id"].isin(table.index)].groupby("task_id", observed=True)
    return table.join(by_task.agg(gold=("gold", "first"), votes=("answer", _commonest))).reset_index()


def with_full_vote(pool: Pool, max_samples: int | None) -> tuple[Pool, Rule]:
    """The vote that rules are held against (by default 40, or the pool's depth), and the tasks that can supply it."""
    size = max_samples or min(40, pool.draws)
    return pool.with_depth(size), Fixed(max_samples=size)


def resolve(spec: Any, max_samples: int, scorer: Any = None) -> tuple[str, Rule]:
    """The rule, and a label that names whatever was changed from its defaults. `scorer` is the pool's, if known."""
    name, label, params = read_spec(spec)
    if not isinstance(name, str):
        raise InputError(f'A rule is a name, {{"name": ..., parameters}} or what calibrate returns, not {spec!r}.')
    if name not in ALL_RULES:
        return str(label or name), make_rule(name, **params)
    given = {} if params.get("n") else {"max_samples": max_samples}
    if name in SCORED_RULES and scorer:
        given["scorer"] = scorer
        if "scorer" in params and str(as_scorer(params["scorer"])) != str(scorer):
            raise InputError(f"This pool's scores are those of {scorer}. For others, use load_pool(..., scorer=).")
    rule = make_rule(name, **given | params)
    usual = {key: field.default for key, field in ALL_RULES[name].model_fields.items()} | {"max_samples": max_samples}
    changed = {
        key: value if value is True else f"{value:g}" for key, value in rule if key != "scorer" and value != usual[key]
    }
    return str(label or labelled(name, changed)), rule


def _summary(pool: Pool, outcome: Outcome, full: Outcome) -> dict[str, float]:
    means = outcome.tasks.mean()
    accuracy = accuracy_intervals(outcome.tasks[["correct"]], pool.groups).iloc[0]
    gap = [np.nan] * 3
    if pool.has_gold:
        differences = (outcome.tasks["correct"] - full.tasks["correct"]).dropna()
        delta = delta_of(differences, None if pool.groups is None else pool.groups[differences.index])
        gap = [0.0] * 3 if outcome.tasks.equals(full.tasks) else [delta.delta, delta.low, delta.high]
    return {
        **{name: accuracy[name] for name in ("accuracy", "low", "high")},
        **{name: means[name] for name in ("samples", "tokens", "rounds")},
        "agreement": means["agrees"],
        "pass_at_k": means["any_correct"],
        "saving": full.tasks["tokens"].mean() / means["tokens"],
        **dict(zip(("delta", "delta_low", "delta_high"), gap, strict=True)),
    }


def _commonest(answers: pd.Series[str]) -> str:
    counts = Counter(answers.tolist()).most_common(3)
    return ", ".join(f"{answer[:40] or 'no answer'} ×{count}" for answer, count in counts)
