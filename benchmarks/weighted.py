"""What scores add to calibration, and how often a conservative choice holds.

Run: python benchmarks/weighted.py [POOL ...]

The calibrated rule is judged on the pool that chose it, as Beta is, and also by cross-validation. Beta is tuned in
hindsight, as the best mixture of two thresholds, to the accuracy that the rule reached, or to its own best if that is
lower. Intervals resample tasks; the choice stays fixed.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from replay import BETA_THRESHOLDS, tokens_at

import samplemore_nb as sm
from samplemore_nb.analysis.calibrate import Family, cross_validate, pick, replay_candidates
from samplemore_nb.analysis.orders import play
from samplemore_nb.analysis.separation import mean_auc
from samplemore_nb.pools import PUBLIC_POOLS
from samplemore_nb.strategies.stopping import make_rule
from samplemore_nb.widgets.lab import RECORDED_POOL

ORDERS = 320
TOLERANCE = 0.005


def against_beta(pool):
    depth = min(40, pool.draws)
    candidates = replay_candidates(pool, depth, ORDERS, seed=0)
    family, index = pick(candidates, candidates.groups >= 0, TOLERANCE, conservative=False)
    splits = [cross_validate(candidates, TOLERANCE, seed, conservative=False) for seed in range(10)]
    judged = {"on the pool": (family.tokens[index], family.losses[index]), "cross-validated": np.mean(splits, axis=0)}
    rules = [make_rule("beta", max_samples=depth, threshold=each) for each in (*BETA_THRESHOLDS, 0.9999)]
    rules = [make_rule(f"fixed_{depth}"), make_rule("weighted_vote", n=depth), *rules]
    full, weighted, *betas = (outcome.tasks for outcome in play(pool, rules, depth, ORDERS, seed=0))
    settings = np.array([(each["tokens"], full["correct"] - each["correct"]) for each in betas])
    gain = 100 * (weighted["correct"] - full["correct"]).mean()
    print(f"\n{pool}\nThe full vote scores {full['correct'].mean():.1%}, and weighting it adds {gain:.1f} points.")
    print("AUC within tasks: {:.2f} [{:.2f}, {:.2f}]. Rule: {}".format(*mean_auc(candidates.aucs), family.rules[index]))

    def figures(tokens, losses, tasks):
        beta, loss = settings[..., tasks].mean(axis=-1), losses[tasks].mean()
        return tokens_at(max(loss, beta[:, 1].min()), beta) / tokens[tasks].mean(), 100 * loss

    resamples = np.random.default_rng(0).integers(0, len(full), (500, len(full)))
    for how, (tokens, losses) in judged.items():
        low, high = np.quantile([figures(tokens, losses, tasks) for tasks in resamples], [0.025, 0.975], axis=0)
        saving, lost = map("{:.2f} [{:.2f}, {:.2f}]".format, figures(tokens, losses, slice(None)), low, high)
        print(f"{how:>16}: tuned Beta's tokens over the rule's {saving}, points lost {lost}")


def misses(candidates, tasks, tolerance, conservative, random):
    """Whether a choice made on so many tasks, drawn with replacement, misses on the whole pool; and its saving."""
    [family], drawn = candidates.families, random.integers(0, len(candidates.groups), tasks)
    seen = Family(family.rules, family.tokens[:, drawn], family.losses[:, drawn])
    _, index = pick(replace(candidates, families=[seen], groups=np.arange(tasks)), drawn >= 0, tolerance, conservative)
    return family.losses[index].mean() > tolerance, candidates.full_tokens / family.tokens[index].mean()


def check_conservative():
    os.environ.setdefault("SAMPLEMORE_DATA", str(Path(__file__).resolve().parents[2] / "shared" / "data"))
    pools = [replay_candidates(sm.load_pool(name), 40, 80, 0) for name in PUBLIC_POOLS if not name.startswith("aime")]
    random = np.random.default_rng(0)
    print("\nSix MATH-500 and GPQA pools, 100 choices on each\ntasks tolerance conservative missed worst pool saving")
    for tasks, tolerance in ((30, 0.02), (100, 0.005), (100, 0.01), (400, 0.005)):
        for conservative in (False, True):
            trials = [[misses(each, tasks, tolerance, conservative, random) for _ in range(100)] for each in pools]
            missed, saving = np.mean(trials, axis=1).T
            print(
                f"{tasks:5}{tolerance:10}{conservative!s:>13}{missed.mean():7.1%}{missed.max():11.0%}{saving.mean():6.1f}×"
            )


if __name__ == "__main__":
    for source in sys.argv[1:] or [RECORDED_POOL]:
        against_beta(sm.load_pool(source))
    if not sys.argv[1:]:
        study = sm.load()
        for scope in study.scopes(phase="reasoning"):
            against_beta(sm.load_pool(study, model=scope.model))
        check_conservative()
