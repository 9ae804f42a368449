"""Choose the cheapest stopping rule that a pool shows to be good enough, and cross-validate the choice."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import special

from samplemore_nb.analysis.orders import Orders, Seed, play
from samplemore_nb.analysis.pools import OpenPool, Pool
from samplemore_nb.analysis.replay import with_full_vote
from samplemore_nb.analysis.separation import describe_auc, mean_auc, task_aucs
from samplemore_nb.analysis.statistics import delta_of, group_sums
from samplemore_nb.analysis.tally import Array
from samplemore_nb.checks import must_be, validated
from samplemore_nb.errors import InputError
from samplemore_nb.strategies.scoring import LOGPROBS
from samplemore_nb.strategies.stopping import Fixed, Frugal, Rule, Samples, Weighted, labelled

Tolerance = Annotated[float, Field(ge=0, lt=0.5), must_be("a fraction from 0 to below 0.5: half a point is 0.005")]

FOLDS = 10
RUNS = 100_000  # tasks × orders: keeps the shuffles' own noise under a tenth of a point
THRESHOLDS = (*np.arange(0, 4, 0.125), *np.arange(4, 8, 0.5), 8, 10, 12)
WEIGHTED_THRESHOLDS = (0, *(float(f"{2 ** (step / 5):.2g}") for step in range(-5, 32)))
STRENGTHS = (1.0, 2.0)
RISK = 0.05  # that a conservative choice loses more than its tolerance
UNSEEN_LOSS = 0.2
WITHOUT_GOLD = (
    "This pool has no gold, so the tolerance bounds disagreement with the full vote, not accuracy lost. "
    "Disagreement runs many times higher than the loss, so the rule is more cautious than gold would make it."
)


@dataclass(frozen=True)
class Calibration:
    """`saving` (full vote's tokens over the rule's) and `loss` are cross-validated: no task helped choose its rule."""

    spec: dict[str, Any]
    max_samples: int
    tolerance: float
    conservative: bool
    has_gold: bool
    tasks: int
    saving: float
    loss: float
    loss_low: float
    loss_high: float
    auc: tuple[float, float, float] | None  # of the scores, with its interval
    settings: Mapping[str, Any] = field(default_factory=dict)  # those of the sweep that drew the pool

    def __str__(self) -> str:
        measure = "accuracy lost" if self.has_gold else "disagreement"
        lines = [
            f"Rule: {self.spec}",
            f"Cross-validated on {self.tasks} tasks, against the vote of {self.max_samples}: {self.saving:.1f}× fewer "
            f"tokens; {measure} {100 * self.loss:.2f} points (95% interval {100 * self.loss_low:.2f} to "
            f"{100 * self.loss_high:.2f}), for a tolerance of {100 * self.tolerance:.2f}.",
        ]
        if self.auc:
            lines.append(describe_auc(*self.auc))
        if self.spec.get("scorer") == LOGPROBS[0]:
            lines.append(
                "Live, it reads mean log-probabilities. If the pool's scores were others, give it that scorer."
            )
        if self.conservative:
            lines.append("The choice is conservative: 19 times in 20, its loss on new tasks is within the tolerance.")
        elif self.loss > self.tolerance:
            lines.append("On unseen tasks the choice missed the tolerance. Use conservative=True, or more tasks.")
        elif self.loss_high > self.tolerance:
            lines.append("The interval reaches past the tolerance. More tasks would narrow it.")
        return "\n".join(lines if self.has_gold else [*lines, WITHOUT_GOLD])


@dataclass(frozen=True)
class Family:
    """Rules from cheapest to safest, each with its mean tokens and loss on every task: arrays of rule × task."""

    rules: list[Rule]
    tokens: Array
    losses: Array


@dataclass(frozen=True)
class Candidates:
    """The first family counts votes, and any others weigh them."""

    pool: Pool
    families: list[Family]
    full_tokens: float
    groups: Array  # each task's group, numbered from 0
    aucs: Array | None  # each task's, if there are scores to judge


@validated
def calibrate(
    pool: OpenPool,
    max_samples: Samples | None = None,
    tolerance: Tolerance = 0.005,
    orders: Orders | None = None,
    seed: Seed = 0,
    conservative: bool = False,
) -> Rule:
    """The cheapest rule that loses at most `tolerance` of accuracy to the full vote, with its report."""
    pool, full_vote = with_full_vote(pool, max_samples)
    orders = orders or min(max(RUNS // len(pool.sizes), 20), 1000)
    rule = choose(replay_candidates(pool, full_vote.max_samples, orders, seed), tolerance, seed, conservative)
    if not pool.has_gold:
        warnings.warn(WITHOUT_GOLD, stacklevel=4)  # past `validated` and the public function
    return rule


def replay_candidates(pool: Pool, max_samples: int, orders: int, seed: int) -> Candidates:
    """Replay every rule that might be chosen. If only some tasks have gold, only those count."""
    pool = pool.with_depth(max_samples)
    counted = pool.graded | (not pool.has_gold)
    groups = pd.factorize((pool.sizes.index if pool.groups is None else pool.groups)[counted])[0]
    if groups.max() + 1 < FOLDS:
        kind = ("tasks" if pool.groups is None else "groups of tasks") + ("" if counted.all() else " with gold")
        raise InputError(
            f"Calibration needs at least {FOLDS} {kind} to cross-validate; this pool has {groups.max() + 1}."
        )
    aucs = task_aucs(pool).to_numpy()[counted] if pool.has_scores and pool.has_gold else None
    rule_lists = [_counting_rules(max_samples)]
    if aucs is not None and np.nanstd(pool.scores) > 0:
        rule_lists += [_weighted_rules(pool, max_samples, strength) for strength in STRENGTHS]
    rules = [Fixed(max_samples=max_samples), *itertools.chain(*rule_lists)]
    results = (outcome.tasks[counted] for outcome in play(pool, rules, max_samples, orders, seed))
    full, families = next(results), []
    for rules in rule_lists:
        own = list(itertools.islice(results, len(rules)))
        losses = [full["correct"] - each["correct"] if pool.has_gold else 1 - each["agrees"] for each in own]
        families.append(Family(rules, np.array([each["tokens"] for each in own]), np.array(losses)))
    return Candidates(pool, families, float(full["tokens"].mean()), groups, aucs)


def _counting_rules(max_samples: int) -> list[Rule]:
    """One sample, then `frugal` ever stricter, up to stopping only when the full vote is already decided."""
    thresholds = (*THRESHOLDS, max_samples + 10)
    return [Fixed(max_samples=1), *(Frugal(max_samples=max_samples, threshold=each) for each in thresholds)]


def _weighted_rules(pool: Pool, max_samples: int, strength: float) -> list[Rule]:
    """The scores are standardised over the whole pool, so that one confident sample can be enough.

    The weights are linear, because a low score says more against an answer than a high one says for it.
    """
    sd = float(f"{np.nanstd(pool.scores):.3g}")
    mean = round(float(np.nanmean(pool.scores)), 2 - math.floor(math.log10(sd)))
    weighting: Any = {"strength": strength, "score_mean": mean, "score_sd": sd, "scorer": pool.scorer or LOGPROBS[0]}
    weighting |= {"linear": True, "mean_tokens": float(f"{max(1, pool.samples['completion_tokens'].mean()):.3g}")}
    return [Weighted(max_samples=max_samples, threshold=each, **weighting) for each in WEIGHTED_THRESHOLDS]


@validated
def choose(candidates: Any, tolerance: Tolerance, seed: int = 0, conservative: bool = False) -> Rule:
    pool, groups = candidates.pool, candidates.groups
    tokens, losses = cross_validate(candidates, tolerance, seed, conservative)
    loss = delta_of(losses, groups)
    family, index = pick(candidates, groups >= 0, tolerance, conservative)
    rule = family.rules[index]
    return rule.with_calibration(
        Calibration(
            {**rule.spec(), "label": _label(rule)},
            max_samples=family.rules[-1].max_samples,
            tolerance=tolerance,
            conservative=conservative,
            has_gold=pool.has_gold,
            tasks=len(groups),
            saving=candidates.full_tokens / float(tokens.mean()),
            loss=loss.delta,
            loss_low=loss.low if pool.has_gold else max(0.0, loss.low),
            loss_high=loss.high,
            auc=None if candidates.aucs is None else mean_auc(candidates.aucs, groups),
            settings=pool.settings,
        )
    )


def cross_validate(candidates: Candidates, tolerance: float, seed: int, conservative: bool) -> tuple[Array, Array]:
    """Each task's tokens and loss under the rule that the whole choice gives when its fold is left out."""
    folds = np.random.default_rng(seed).permutation(candidates.groups.max() + 1)[candidates.groups] % FOLDS
    tokens, losses = np.zeros((2, len(folds)))
    for left_out in (folds == fold for fold in range(FOLDS)):
        family, index = pick(candidates, ~left_out, tolerance, conservative)
        tokens[left_out], losses[left_out] = family.tokens[index, left_out], family.losses[index, left_out]
    return tokens, losses


def pick(candidates: Candidates, tasks: Array, tolerance: float, conservative: bool) -> tuple[Family, int]:
    """The cheapest of the families' cheapest safe rules on these tasks.

    Weights compete only if the scores are shown to tell right from wrong, or useless ones would often win by luck.
    """
    families, groups = candidates.families, candidates.groups[tasks]
    if candidates.aucs is None or not mean_auc(candidates.aucs[tasks], groups)[1] > 0.5:
        families = families[:1]
    counting, *weighted = families

    def bounds_of(family: Family) -> Array:
        losses = family.losses[:, tasks]
        return _upper_bounds(losses, groups, RISK / len(families)) if conservative else losses.mean(axis=1)

    def cost(option: tuple[Family, int]) -> float:
        return float(option[0].tokens[option[1], tasks].mean())

    # The last counting rule gives the full vote's answer on any task, so it always passes.
    options = [(counting, _cheapest_safe(bounds_of(counting)[:-1], tolerance))]
    for family in weighted:
        # A rule that costs more than the counting one cannot win, so its bad luck must not rule out cheaper ones.
        cheaper = int((family.tokens[:, tasks].mean(axis=1) < cost(options[0])).sum())
        tried = len(family.rules) if conservative else cheaper
        if (index := _cheapest_safe(bounds_of(family)[:tried], tolerance)) < tried:
            options.append((family, index))
    return min(options, key=cost)


def _cheapest_safe(bounds: Array, tolerance: float) -> int:
    """The place after the last rule that fails.

    A rule that passes below one that fails passed by luck. Stopping there also spares a correction for each rule.
    """
    failures = np.flatnonzero(bounds > tolerance + 1e-12)
    return int(failures[-1]) + 1 if failures.size else 0


def _upper_bounds(losses: Array, groups: Array, risk: float) -> Array:
    """Each rule's mean loss is below this, but for `risk`.

    Most tasks lose nothing and a few lose much, so a sample often lacks its worst. One more such task is added.
    """
    rows = group_sums(np.column_stack([losses.T, np.ones(len(groups))]), groups)
    sums, sizes = rows[:, :-1], rows[:, -1:]
    unseen = np.maximum(losses.max(axis=1), UNSEEN_LOSS) * sizes.mean()
    mean = (sums.sum(axis=0) + unseen) / (sizes.sum() + sizes.mean())
    error = np.sqrt(((sums - mean * sizes) ** 2).sum(axis=0) + unseen**2) / sizes.sum()
    return np.asarray(mean - special.stdtrit(len(sizes) - 1, risk) * error)


def _label(rule: Rule) -> str:
    """Unlike any other rule's, so that a sweep shows it beside them."""
    shown = {name: f"{value:g}" for name, value in rule if name in ("threshold", "strength")}
    return labelled(f"calibrated {rule.name}", shown)
