import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_study import ERROR, cell, pool, stored

from samplemore_nb import InputError
from samplemore_nb.analysis import breakdowns
from samplemore_nb.analysis.curve import voting_curve
from samplemore_nb.analysis.leaderboard import efficient, spreadsheet_csv
from samplemore_nb.analysis.statistics import accuracy_interval


def test_accuracy_is_a_mean_over_tasks_and_errors_are_only_counted(tmp_path):
    later = [cell("cot", [1, ERROR], seed=seed) for seed in (1, 2)]
    [row] = stored(tmp_path, cell("cot", [1, 0]), *later).leaderboard().itertuples()
    assert (row.accuracy, row.tasks, row.runs, row.errors, row.error_rate) == (0.5, 2, 6, 2, pytest.approx(1 / 3))
    assert (row.completion_tokens, row.budget_used, row.no_answer_rate) == (300, 0.3, 0)
    assert (row.low, row.high) == accuracy_interval([1, 0])


def test_models_and_budgets_keep_their_own_rows(tmp_path):
    results = stored(tmp_path, cell("cot", [1]), cell("cot", [0], budget=None), cell("cot", [ERROR], model="other"))
    board = results.leaderboard().fillna({"budget": 0, "accuracy": -1})
    assert board[["model", "budget", "accuracy"]].values.tolist() == [["m", 0, 0], ["m", 1000, 1], ["other", 1000, -1]]
    assert results.leaderboard(model="other", phase="both")["errors"].tolist() == [1]
    assert results.leaderboard(phase="agent").empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "x"}, r"hold \['m'\]"),
        ({"phase": "agents"}, "Unknown phase"),
        ({"baseline": "fixed8"}, "No runs of the baseline"),
        ({"cost": "dollars"}, "no prices"),
        ({"cost": "tokens"}, "Unknown cost"),
        ({"margin": 2}, "write 0.02"),
    ],
)
def test_bad_choices_name_the_good_ones(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        stored(tmp_path, cell("cot", [1])).deltas(**arguments)


def test_the_curve_uses_the_same_first_positions_of_every_replicate(tmp_path):
    draws = [*pool(["RRWWWWWW", "WW"]), *pool(["R-", "W-RRRR"], seed=1)]
    [scope] = stored(tmp_path, cell("cot", [1, 0]), draws=draws).scopes()
    points = voting_curve(scope).points()
    assert points["accuracy"].tolist() == [3 / 8, 0.5, 0.5, 0.5]
    assert points["completion_tokens"].tolist() == [100, 200, 300, 400]


def test_the_curve_ends_with_the_smallest_pool(tmp_path):
    [scope] = stored(tmp_path, cell("cot", [1, 0]), draws=[*pool(["RR", "WW"]), *pool(["RR"], seed=1)]).scopes()
    assert voting_curve(scope).accuracy.values.tolist() == [[1, 1], [0, 0]]


def test_flips_are_counted_both_ways(tmp_path):
    pairs = [(False, True)] * 3 + [(True, False)] + [(True, True)] * 4 + [(False, False)] * 2
    runs = cell("self_refine", [{"draft_correct": draft, "correct": final} for draft, final in pairs] + [ERROR])
    flips = breakdowns.flips(stored(tmp_path, runs).scopes()[0]).set_index("flip")
    assert flips["share"].to_dict() == {"broke": 0.1, "fixed": 0.3}
    assert flips.loc["fixed", ["draft", "final"]].tolist() == [0.5, 0.7]
    assert flips.loc["fixed", ["low", "high"]].tolist() == pytest.approx(accuracy_interval([1] * 3 + [0] * 7))


def test_stop_points_and_confidence_describe_the_votes(tmp_path):
    sure, unsure = {"samples": 4, "confidence": 1.0}, {"samples": 8, "confidence": 0.5}
    runs = cell("adaptive", [sure | {"correct": True}] * 6 + [unsure | {"correct": right} for right in (True, False)])
    [scope] = stored(tmp_path, runs).scopes()
    assert breakdowns.stop_points(scope)[["samples", "share"]].values.tolist() == [[4, 0.75], [8, 0.25]]
    assert breakdowns.by_confidence(scope)[["confidence", "accuracy"]].values.tolist() == [[0.5, 0.5], [1, 1]]


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6)), min_size=1, unique=True))
def test_the_frontier_is_every_point_that_no_other_dominates(points):
    frontier = efficient(pd.DataFrame(points, columns=["cost", "accuracy"]), "cost")
    undominated = [(c, a) for c, a in points if sum(cost <= c and score >= a for cost, score in points) == 1]
    assert list(frontier.itertuples(index=False, name=None)) == sorted(undominated)


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@x", "\t=1", " =1", "\r=1"])
def test_text_cannot_become_a_formula(text):
    rows = list(csv.reader(io.StringIO(spreadsheet_csv(pd.DataFrame({text: [text, "-5", -1.5, 'a,"b"']})), newline="")))
    assert rows == [["'" + text], ["'" + text], ["-5"], ["-1.5"], ['a,"b"']]
