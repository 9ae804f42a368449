from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samplemore_nb.analysis.curve import against_curve, running_vote, vote_accuracy
from samplemore_nb.strategies.stopping import make_rule

RIGHT = 1
pools = st.lists(st.integers(0, 3), min_size=1, max_size=5)


def fixed_k(candidates):
    """What the live strategy answers: 0 is no answer."""
    seen = list(dict.fromkeys(filter(None, candidates)))
    votes = [seen.index(each) if each else -1 for each in candidates]
    winner = make_rule(f"fixed_{len(votes)}").decide(votes, [1] * len(votes)).winner
    return winner >= 0 and seen[winner] == RIGHT


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12))
def test_a_running_vote_is_what_fixed_k_does(draws):
    candidates = np.array([draws])
    expected = [fixed_k(draws[:k]) for k in range(1, len(draws) + 1)]
    assert running_vote(candidates, candidates == RIGHT)[0].tolist() == expected


def test_the_first_seen_spelling_answers_for_its_candidate():
    # Programs that agree on the visible examples are one candidate, yet only some pass the hidden tests.
    assert running_vote(np.array([[1, 1, 1], [1, 1, 1]]), np.array([[1, 0, 0], [0, 1, 1]]))[:, -1].tolist() == [1, 0]


@settings(max_examples=25)
@given(pools)
def test_the_curve_averages_over_every_ordered_subset(pool):
    candidates = np.array([pool] * 20)
    exact = [np.mean([fixed_k(subset) for subset in permutations(pool, k)]) for k in range(1, len(pool) + 1)]
    assert vote_accuracy(candidates, candidates == RIGHT).mean(axis=0) == pytest.approx(exact, abs=0.015)


def sampled(random, tasks, draws):
    """Hard tasks and wrong replies both run long."""
    skill = random.beta(1.2, 1.2, (tasks, 1))
    candidates = np.where(random.random((tasks, draws)) < skill, RIGHT, random.choice([0, 2, 2, 3, 4], (tasks, draws)))
    tokens = (300 - 200 * skill) * np.where(candidates == RIGHT, 1, 1.8) * random.lognormal(0, 0.4, (tasks, draws))
    return candidates, tokens


@pytest.mark.parametrize("k", [3, 8])
def test_fixed_k_is_level_with_the_curve_although_lengths_vary(k):
    studies, tasks = 150, 60
    candidates, tokens = sampled(np.random.default_rng(k), studies * tasks, 10)
    scores = running_vote(candidates, candidates == RIGHT)[:, k - 1].astype(float)
    columns = scores, tokens[:, :k].sum(axis=1), vote_accuracy(candidates, candidates == RIGHT), tokens.mean(axis=1)

    size, pooled = against_curve(*columns)
    assert size == pytest.approx(k, rel=0.01)
    assert pooled.verdict == "equivalent"
    assert pooled.low < 0 < pooled.high
    small = [against_curve(*study)[1] for study in zip(*(np.split(each, studies) for each in columns), strict=True)]
    assert np.mean([delta.low < 0 < delta.high for delta in small]) >= 0.92


@pytest.mark.parametrize(("cost", "voting"), [(99, None), (100, 0.2), (150, 0.3), (300, 0.8), (301, None)])
def test_the_curve_is_interpolated_and_never_extended(cost, voting):
    tasks = np.ones(20)
    _, delta = against_curve(tasks, cost * tasks, np.outer(tasks, [0.2, 0.4, 0.8]), 100 * tasks)
    assert delta is None if voting is None else delta.delta == pytest.approx(1 - voting)


def test_doubt_about_the_cost_widens_the_interval():
    tasks, votes = np.ones(200), np.tile(np.linspace(0.1, 0.9, 9), (200, 1))
    _, steady = against_curve(tasks / 2, 5 * tasks, votes, tasks)
    _, erratic = against_curve(tasks / 2, np.tile([1, 1, 1, 17.0], 50), votes, tasks)
    assert steady.delta == pytest.approx(erratic.delta)
    assert erratic.high - erratic.low > 3 * (steady.high - steady.low)
