import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from samplemore_nb.analysis.orders import stop
from samplemore_nb.analysis.tally import count_votes
from samplemore_nb.errors import InputError
from samplemore_nb.strategies.stopping import RULES, make_rule


def run_live(rule, votes, tokens=None):
    """(samples, rounds, the last decision) of a live run that would draw `votes`."""
    tokens = tokens or [100] * len(votes)
    samples = rounds = 0
    while (decision := rule.decide(votes[:samples], tokens[:samples])).draw:
        samples, rounds = samples + decision.draw, rounds + 1
    return samples, rounds, decision


def ballots(text):
    return [-1 if letter == "." else ord(letter) - ord("a") for letter in text.ljust(40, text[-1])]


@pytest.mark.parametrize(
    ("name", "votes", "samples", "rounds", "winner", "reason"),
    [
        ("fixed_3", "abb", 3, 1, 1, "max_samples"),
        ("fixed_4", "abba", 4, 1, 0, "max_samples"),  # a tie goes to the first seen
        ("fixed_4", "...a", 4, 1, 0, "max_samples"),
        ("adaptive", "a", 4, 2, 0, "confident"),
        ("adaptive", "abaa", 4, 2, 0, "confident"),
        ("adaptive", "aa..aaaa", 8, 4, 0, "confident"),  # 4 of 6 is below 0.7: no-answers are in the denominator
        ("adaptive", "abababab", 8, 4, 0, "max_samples"),
        ("adaptive", ".", 8, 4, -1, "max_samples"),
        ("beta", "a", 4, 4, 0, "confident"),
        ("beta", "ab", 7, 7, 1, "confident"),
        ("window", "aaaabaaaaa", 10, 2, 0, "confident"),
        ("window", "aaaabaaaabaaaabccccc", 20, 4, 2, "confident"),  # the unanimous window answers
        ("window", ".", 40, 8, -1, "max_samples"),
        ("sprt", "aba", 5, 5, 0, "confident"),
        ("frugal", "a", 2, 1, 0, "confident"),
        ("frugal", "aba", 4, 3, 0, "confident"),
        ("frugal", "abcdefghijklmnopqrsa", 20, 19, 0, "confident"),  # never on a tie, however long it has taken
        ("frugal", ".", 40, 39, -1, "max_samples"),
    ],
)
def test_worked_examples(name, votes, samples, rounds, winner, reason):
    *taken, decision = run_live(make_rule(name), ballots(votes))
    assert (*taken, decision.winner, decision.reason) == (samples, rounds, winner, reason)


def test_frugal_wants_more_agreement_when_lengths_differ():
    assert run_live(make_rule("frugal"), ballots("a"), [100, 110] * 20)[0] == 2
    assert run_live(make_rule("frugal"), ballots("a"), [100, 170] * 20)[0] == 3


def test_frugal_stops_once_the_lead_cannot_be_overturned():
    assert run_live(make_rule("frugal", max_samples=9, threshold=99), ballots("a"))[0] == 5


def test_a_round_ended_early_by_the_budget_is_not_a_stop():
    decision = make_rule("adaptive").decide([0] * 5, [9] * 5)
    assert (decision.draw, decision.winner) == (1, 0)


@given(st.integers(0, 20), st.integers(0, 19), st.floats(0.51, 0.999))
def test_beta_opens_at_the_posterior(second, lead, threshold):
    votes = ([0] * (second + lead) + [1] * second)[:40]
    top, second = sorted([votes.count(0), votes.count(1)], reverse=True)
    posterior = stats.beta.sf(0.5, top + 1, second + 1)
    gate = make_rule("beta", threshold=threshold).decide(votes, [1] * len(votes)).gates["posterior"]
    assert gate == (posterior >= threshold) or posterior == pytest.approx(threshold)


@st.composite
def rules(draw):
    cap = draw(st.sampled_from([1, 2, 3, 7, 8, 15, 40, 130]))
    count = st.integers(1, min(cap, 7))
    gate = {"step_size": count, "min_samples": count, "min_agreement_count": count}
    parameters = {
        f"fixed_{cap}": {},
        "adaptive": {**gate, "confidence_threshold": st.floats(0, 1)},
        "beta": {"threshold": st.floats(0.51, 0.9999)},
        "window": {"window": count},
        "sprt": {"p": st.floats(0.55, 0.95)},
        "frugal": {"threshold": st.floats(0, 8), "caution": st.floats(0, 3)},
    }
    return [make_rule(name, max_samples=cap, **draw(st.fixed_dictionaries(each))) for name, each in parameters.items()]


@given(rules(), st.integers(0, 10**6))
def test_live_and_replay_stop_at_the_same_sample_with_the_same_answer(rules, seed):
    random = np.random.default_rng(seed)
    depth = rules[0].max_samples + seed % 3
    votes = np.array([random.choice(5, depth, p=random.dirichlet([0.7] * 5)) - 1 for _ in range(12)]).T
    tokens = random.lognormal(5, random.uniform(0, 1.5), votes.shape).round() * (random.random(votes.shape) > 0.1)
    history = count_votes(votes, tokens.copy())
    for rule in rules:
        for run, (last, rounds, first_seen) in enumerate(zip(*stop(rule, history), strict=True)):
            *live, decision = run_live(rule, votes[:, run].tolist(), tokens[:, run].astype(int).tolist())
            winner = votes[first_seen, run] if first_seen < depth else -1
            assert (last + 1, rounds, winner) == (*live, decision.winner)


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(1, 999)), min_size=40, max_size=40))
def test_frugal_needs_no_token_scale(samples):
    votes, tokens = map(list, zip(*samples, strict=True))
    rule = make_rule("frugal")
    assert run_live(rule, votes, tokens) == run_live(rule, votes, [64 * each for each in tokens])


@pytest.mark.parametrize("name", ["fixed_7", *RULES])
def test_a_rule_survives_its_spec_and_pickling(name):
    rule = make_rule(name)
    assert make_rule(**rule.spec()) == pickle.loads(pickle.dumps(rule)) == rule
    assert rule.max_samples == {"fixed_7": 7, "adaptive": 8}.get(name, 40)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("adaptive", {"step_size": 0}, "step_size=0"),
        ("adaptive", {"step_size": 1.5}, "step_size=1.5"),
        ("adaptive", {"min_samples": 9}, "above max_samples=8"),
        ("adaptive", {"confidence_threshold": 70}, "confidence_threshold=70"),
        ("adaptive", {"treshold": 0.7}, "no parameter 'treshold'.*confidence_threshold"),
        ("beta", {"threshold": 95}, "threshold=95"),
        ("frugal", {"threshold": float("nan")}, "threshold=nan"),
        ("fixed_0", {}, "max_samples=0"),
        ("fixed_8", {"max_samples": 4}, "always draws 8"),
        ("fixed_100000", {}, "4,096"),
        ("frugl", {}, "Unknown stopping rule.*frugal"),
    ],
)
def test_bad_parameters_are_refused(name, params, message):
    with pytest.raises(InputError, match=message):
        make_rule(name, **params)
