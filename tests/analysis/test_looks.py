"""Boundaries against published tables, and error rates in studies that stop by them."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from simulated_looks import NO_TRUE_GAP, false_verdicts, looks_at, until_recommended

from samplemore_nb.analysis.boundaries import boundary, nominal_level, repeated_p
from samplemore_nb.analysis.looks import Looks, next_look
from samplemore_nb.analysis.more_data import seeds_to_settle
from samplemore_nb.analysis.scores import Scores
from samplemore_nb.analysis.settling import standings
from samplemore_nb.analysis.statistics import delta_of


def pocock(alpha, time):
    return alpha * math.log1p((math.e - 1) * time)


def obrien_fleming(alpha, time):
    return 2 * special.ndtr(special.ndtri(alpha / 2) / math.sqrt(time))


@pytest.mark.parametrize(
    ("spending", "alpha", "published"),
    [  # Lan-DeMets boundaries for equally spaced looks, one-sided
        (pocock, 0.025, [2.438, 2.427, 2.410, 2.397, 2.386]),
        (obrien_fleming, 0.025, [4.877, 3.357, 2.680, 2.290, 2.031]),
        (obrien_fleming, 0.05, [3.750, 2.540, 2.016, 1.720]),
    ],
)
def test_boundaries_match_the_published_tables(spending, alpha, published):
    times = tuple(np.arange(1, len(published) + 1) / len(published))
    spent = tuple(spending(alpha, time) for time in times)
    assert [boundary(times[:n], spent[:n]) for n in range(1, len(times) + 1)] == pytest.approx(published, abs=0.001)


@pytest.mark.parametrize("alpha", [0.05, 0.004])
def test_a_random_walk_crosses_as_often_as_allowed_though_the_study_is_extended(alpha):
    sizes = (20, 27, 36, 49, 50, 100, 130, 400, 40_000)
    steps = np.random.default_rng(0).normal(0, np.sqrt(np.diff(sizes, prepend=0)), (400_000, len(sizes)))
    levels = np.array([nominal_level(alpha, sizes[: n + 1], 100) for n in range(len(sizes))])
    crossed = np.abs(steps.cumsum(axis=1)) / np.sqrt(sizes) > -special.ndtri(levels / 2)
    error = 3 * math.sqrt(alpha / len(steps))
    assert crossed[:, :6].any(axis=1).mean() == pytest.approx(0.9 * alpha, abs=error)
    assert crossed.any(axis=1).mean() == pytest.approx(0.995 * alpha, abs=error)
    assert repeated_p(levels[-1], sizes, 100) == pytest.approx(alpha)


@pytest.mark.parametrize("horizons", [(200, 200), (2000, 30), (30, 2000)])
def test_pooling_two_studies_that_could_each_stop_early_keeps_the_error_rate(horizons):
    def is_resolved(total, sizes, horizon):
        return abs(total) / math.sqrt(sizes[-1]) > critical(sizes, horizon)

    def study(horizon):
        total = 0
        for sizes in plans[horizon]:
            total += chance.normal(0, math.sqrt(sizes[-1] - (0, *sizes)[-2]))
            if is_resolved(total, sizes, horizon):
                break
        return total, sizes

    critical = cache(lambda sizes, horizon: -special.ndtri(nominal_level(0.05, sizes, horizon) / 2))
    plans = {horizon: [looks.sizes for looks in looks_at(horizon)] for horizon in horizons}
    chance, wrong = np.random.default_rng(0), []
    for _ in range(4000):
        (earlier, earlier_sizes), (later, sizes) = map(study, horizons)
        wrong.append(is_resolved(earlier + later, (*sizes, sizes[-1] + earlier_sizes[-1]), horizons[1]))
    assert 0 < np.mean(wrong) < 0.03


@given(st.integers(1, 100_000), st.data())
def test_each_look_has_more_tasks_and_none_has_too_many(tasks, data):
    seen = data.draw(st.integers(0, tasks - 1))
    assert seen < next_look(seen, tasks) <= min(tasks, max(23, 1.22 * (seen + 50) - 50))


@pytest.mark.parametrize("world", ["a fifth disagree", "one in fifty disagrees", "small wins, whole losses"])
def test_at_most_one_study_in_twenty_ends_in_a_false_verdict(world):
    assert false_verdicts(NO_TRUE_GAP[world], 2000, 200) <= 0.05


def test_a_closed_verdict_stands_when_later_tasks_blur_it():
    *_, looks = looks_at(200)
    table = pd.DataFrame({"a": np.r_[np.ones(20), np.tile([0, 1], 90)], "b": np.r_[np.zeros(20), np.tile([1, 0], 90)]})
    assert Scores(table, looks=looks).delta("a", "b").verdict == "not resolved"
    closed = Scores(table, looks=replace(looks, closed={frozenset("ab"): (0, "better")})).delta("b", "a")
    assert (closed.verdict, closed.tasks, closed.left_out) == ("worse", 20, 0)


def test_easy_first_tasks_do_not_lift_a_dropped_configuration_above_a_better_one():
    ease = np.r_[np.linspace(0.7, 1, 20), np.linspace(0.2, 0.6, 80)]
    table = pd.DataFrame({"kept": ease, "dropped": np.where(np.arange(100) < 20, ease - 0.1, np.nan)})
    looks = Looks((20, 100), 100, pd.Series(np.arange(100) >= 20, dtype=int))
    accuracy = Scores(table, looks=looks, usual=table["kept"]).intervals()["accuracy"]
    assert list(accuracy) == pytest.approx([ease.mean(), ease.mean() - 0.1])


@pytest.mark.parametrize(("rival_later", "state"), [(0.77, "dropped"), (1, "open")])
def test_a_dropped_configuration_comes_back_if_a_new_leader_is_not_shown_against_it(rival_later, state):
    early, (*_, looks) = np.arange(200) < 20, looks_at(200)
    columns = {"first leader": (1, 0.7), "dropped": (0.3, np.nan), "rival": (0.3, rival_later)}
    table = pd.DataFrame({name: np.where(early, *scores) for name, scores in columns.items()})
    assert standings(Scores(table, looks=looks), pd.Series(1, list(columns)), 0.02)["dropped"][0] == state


def test_a_recommendation_is_rarely_wrong_when_all_others_are_just_outside_the_margin():
    random, wrong, settled = np.random.default_rng(0), 0, 0
    for _ in range(30):
        scores = random.normal([[0.6], [0.49], [0.49]], 0.25, (3, 60)).clip(0, 1)
        chosen, _ = until_recommended(
            [np.stack([[each * np.nan] * 2, [each] * 2]) for each in scores], [3, 2, 1], (1,), 0.1
        )
        wrong, settled = wrong + (chosen not in (0, None)), settled + (chosen is not None)
    assert wrong <= 1 and settled >= 20


@pytest.mark.parametrize(("between", "expected"), [(0, (5, 12)), (0.3, (math.inf, math.inf))])
def test_seeds_settle_only_what_varies_within_tasks(between, expected):
    random = np.random.default_rng(0)
    differences = random.normal(0, between, (300, 1)) + random.normal(0, 0.3, (300, 2))
    delta = delta_of(differences.mean(axis=1))
    assert expected[0] <= seeds_to_settle(delta, delta.se / 2, differences) <= expected[1]
    assert seeds_to_settle(delta, delta.se / 2, None) is None
