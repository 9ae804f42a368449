"""Rules that read scores, in replay and in calibration."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_pools import scattered_table

import samplemore_nb as sm
from samplemore_nb.analysis.calibrate import pick, replay_candidates
from samplemore_nb.analysis.orders import stop
from samplemore_nb.analysis.separation import task_aucs
from samplemore_nb.analysis.tally import count_votes
from samplemore_nb.strategies.stopping import make_rule


def scored_table(tasks, signal, seed=0, draws=12):
    """A right sample scores `signal` standard deviations above a wrong one."""
    table = scattered_table(tasks, draws, seed)
    right = table["answer"] == table["gold"].astype(str)
    return table.assign(score=np.random.default_rng(seed).normal(signal * right))


def decide(name, votes, scores, **params):
    return make_rule(name, **params).decide(votes, [10] * len(votes), scores)


def test_a_vote_weighs_the_exponential_of_its_standardised_score():
    rule = make_rule("weighted_vote", score_mean=-1, score_sd=0.5)
    assert rule.leaders([0, 0, 1, -1], [-1, None, -0.5, 9]) == pytest.approx((1, math.e, 2))
    assert make_rule("weighted_vote").leaders([0, 1, -1], [3, 7, 100]) == pytest.approx((1, math.e, 1 / math.e))
    assert make_rule("weighted_vote").leaders([0, 1, 1], [0.1] * 3) == (1, 2, 1)
    assert decide("weighted_vote", [0, 1, 1, 0], [1, 2, 3, 4]).winner == 0
    assert decide("best_of_n", [0, 0, 1, 2, -1], [None, 1e-30, 2e-30, 2e-30, 5]).winner == 1
    assert decide("best_of_n", [-1, 0, 1], [None] * 3).winner == 0


def test_linear_weights_all_but_silence_a_low_score():
    rule = make_rule("weighted_vote", linear=True, strength=2, score_mean=0, score_sd=1)
    assert rule.leaders([0, 0, 1], [-0.5, -3, 0.5]) == pytest.approx((1, 2, 0.06))


def test_a_long_reply_brings_the_stop_nearer():
    rule = make_rule("weighted", threshold=2, score_mean=0, score_sd=1, mean_tokens=10)
    assert [rule.decide([0], [tokens], [0]).draw for tokens in (39, 40)] == [1, 0]


def test_one_confident_sample_can_be_enough():
    fixed = {"score_mean": 0, "score_sd": 1, "threshold": 2}
    assert [decide("weighted", [0], [score], **fixed).draw for score in (1, 0)] == [0, 1]


@given(st.integers(0, 10**6), st.integers(1, 12), st.booleans(), st.floats(0, 6))
def test_live_and_replay_stop_at_the_same_sample_with_the_same_answer(seed, depth, fixed, threshold):
    random = np.random.default_rng(seed)
    votes = random.integers(-1, 3, (depth + seed % 2, 6))
    scores = random.choice([np.nan, 0, 1, *random.normal(size=seed % 5)], votes.shape)
    history = count_votes(votes, np.ones(votes.shape), scores)
    weights = {"strength": seed % 3, "max_samples": depth} | ({"score_mean": 0.2, "score_sd": 0.7} if fixed else {})
    weights["linear"] = seed % 7 < 3
    stopping = make_rule("weighted", threshold=threshold, mean_tokens=[None, 2.5][seed % 11 < 5], **weights)
    rules = [stopping, make_rule("weighted_vote", **weights)]
    for rule in [*rules, make_rule("best_of_n", n=depth)]:
        for run, (last, _, first_seen) in enumerate(zip(*stop(rule, history), strict=True)):
            drawn = 0
            while (live := rule.decide(votes[:drawn, run].tolist(), [1] * drawn, scores[:drawn, run].tolist())).draw:
                drawn += live.draw
            assert (drawn, live.winner) == (last + 1, votes[first_seen, run] if first_seen < len(votes) else -1)


def test_the_default_rules_need_no_scale_of_scores():
    table = scored_table(30, signal=1.5)
    rows, rescaled = (sm.replay(each).set_index("rule") for each in (table, table.eval("score = 1000 * score - 7")))
    assert rows["accuracy"].to_numpy() == pytest.approx(rescaled["accuracy"].to_numpy())
    assert rows["accuracy"]["weighted_vote"] > rows["accuracy"]["fixed_12"] + 0.05
    with pytest.raises(sm.InputError, match="weighted needs scores"):
        sm.replay(table.drop(columns="score"), "weighted")


def test_the_auc_compares_samples_of_one_task():
    table = scored_table(200, signal=1)
    assert task_aucs(sm.load_pool(table)).mean() == pytest.approx(0.76, abs=0.03)  # Φ(1/√2)
    ease = (table["answer"] == table["gold"].astype(str)).groupby(table["task_id"]).transform("mean")
    assert task_aucs(sm.load_pool(table.assign(score=ease))).mean() == 0.5


def test_calibration_weighs_votes_where_that_pays_on_fresh_tasks():
    seen, fresh = (scored_table(300, signal=1.2, seed=seed) for seed in (1, 2))
    weighted, counted = (sm.calibrate(each, orders=24) for each in (seen, seen.drop(columns="score")))
    assert (weighted.name, counted.name) == ("weighted", "frugal") and "tell right from wrong" in str(weighted)
    first, second = sm.replay(fresh, [weighted, counted]).itertuples()
    assert first.rule.startswith("calibrated weighted(") and first.tokens < second.tokens / 1.5
    assert first.delta > -0.025 and weighted.calibration.saving == pytest.approx(first.saving, rel=0.15)


@pytest.mark.parametrize("signal", [0, -1])
def test_calibration_counts_votes_where_scores_do_not_help(signal):
    rules = [sm.calibrate(scored_table(40, signal, seed), orders=12) for seed in range(4)]
    assert all(rule.name != "weighted" and "not shown to tell" in str(rule) for rule in rules)


@pytest.mark.parametrize("signal", [0, 0.8])
def test_a_conservative_choice_keeps_its_tolerance_19_times_in_20(signal):
    """The choice is made on 150 of 3,000 tasks, and judged on all."""
    candidates = replay_candidates(sm.load_pool(scored_table(3000, signal, draws=8)), 8, orders=8, seed=0)
    random, missed = np.random.default_rng(0), {True: 0, False: 0}
    for _ in range(100):
        tasks = random.permutation(3000) < 150
        for conservative in missed:
            family, index = pick(candidates, tasks, 0.02, conservative)
            missed[conservative] += family.losses[index].mean() > 0.02
    assert missed[True] <= 5 and missed[False] > 15
