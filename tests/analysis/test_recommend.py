"""Any two configurations, the frontier across all, and the recommendation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from stored_study import ERROR, cell, pool, stored

from samplemore_nb import InputError
from samplemore_nb.analysis.frontier import efficient
from samplemore_nb.analysis.recommend import choose, tasks_to_settle
from samplemore_nb.analysis.scores import Scores

HALF = [1, 0] * 100
MOST = [1, 1, 1, 1, 1, 1, 1, 0] * 25


@pytest.mark.parametrize(("tasks", "rare"), [(100, False), (800, False), (600, True)])
def test_a_settled_recommendation_is_seldom_wrong_among_many_near_equals(tasks, rare):
    """The hardest case: eleven cheaper configurations all miss the best by just over `within`."""
    random, within, wrong = np.random.default_rng(tasks), 0.01, []
    for _ in range(300):
        if rare:  # the cheaper ones only ever lose, on a few tasks
            table = random.random((tasks, 12)) >= np.array([0.0101] * 11 + [0])
        else:
            chance = 0.05 + 0.9 * expit(random.normal(1, 2, (tasks, 1))) - np.array([0.0101] * 11 + [0])
            table = random.binomial(4, chance) / 4
        choice = choose(Scores(pd.DataFrame(table, dtype=float)), pd.Series(range(12)), within)
        wrong.append(choice.settled and choice.chosen != 11)
    print(f"settled and wrong at {tasks} tasks: {np.mean(wrong):.1%}")
    assert np.mean(wrong) <= 0.05


def test_the_tasks_said_to_be_needed_usually_settle_it():
    random, costs = np.random.default_rng(0), pd.Series([1, 2, 3])

    def study(tasks):
        return Scores(pd.DataFrame(random.random((tasks, 3)) < [0.5, 0.7, 0.6], dtype=float))

    pilot = np.column_stack([np.random.default_rng(k).permutation(np.arange(60) < k) for k in (30, 42, 36)])
    scores = Scores(pd.DataFrame(pilot, dtype=float))
    choice = choose(scores, costs, 0.01)
    tasks = 60 + tasks_to_settle(scores, costs, 0.01, choice)
    assert (choice.chosen, choice.settled) == (1, False)
    assert 0.65 <= np.mean([choose(study(tasks), costs, 0.01).settled for _ in range(200)]) <= 0.95


def test_the_error_rate_is_one_parameter_and_tasks_can_be_left_out():
    table, costs = (
        pd.DataFrame({"a": [1.0] * 12 + [0.0] * 88, "b": [0.0] * 97 + [1.0] * 3}),
        pd.Series({"a": 2, "b": 1}),
    )
    usual, strict = Scores(table), Scores(table, alpha=0.001)
    assert choose(usual, costs, 0).settled and not choose(strict, costs, 0).settled
    assert (usual.delta("a", "b").verdict, strict.delta("a", "b").verdict) == ("better", "not resolved")
    assert strict.intervals()["high"]["a"] > usual.intervals()["high"]["a"]
    assert choose(usual.only(range(50, 100)), costs, 0).chosen == "b"


def test_the_cheapest_that_is_good_enough_is_named_within_the_limit(tmp_path):
    rows = [("fixed_8", MOST, 800), ("adaptive", [0, *MOST[1:]], 400), ("cot", HALF, 100)]
    results = stored(tmp_path, *(cell(name, right, completion_tokens=tokens) for name, right, tokens in rows))
    loose, tight, cheap = results.recommend(0.05), results.recommend(0.001), results.recommend(limit=399)
    assert (loose.model, loose.strategy, loose.budget, loose.settled, loose.cost) == ("m", "adaptive", 1000, True, 400)
    assert (tight.strategy, tight.settled) == ("fixed_8", False) and "more tasks would settle it" in repr(tight)
    assert cheap.strategy == "cot" and "more than the limit: fixed_8 at budget 1,000 and adaptive" in repr(cheap)
    assert results.summary().startswith("Recommendation for reasoning tasks\nUse fixed_8")
    assert "may be as good, but is not yet shown to be: adaptive" in repr(results.recommend())
    with pytest.raises(InputError, match="cheapest costs 100 completion tokens"):
        results.recommend(limit=5)
    with pytest.raises(InputError, match=r"write 0\.01"):
        results.recommend(within=1)


def test_a_row_with_fewer_tasks_is_compared_on_those_and_named(tmp_path):
    """The 50 tasks that majority_vote lacks are easy, which lifts the others' own means above its own."""
    hard = [1] * 75 + [0] * 75
    rows = cell("cot", [0] * 150 + [1] * 50), cell("fixed_5", hard + [1] * 50)
    results = stored(tmp_path, *rows, cell("majority_vote", [1] * 90 + [0] * 60), cell("adaptive", [ERROR]))
    advice = results.recommend()
    assert (advice.strategy, advice.settled) == ("majority_vote", True)
    assert "on 150 of the 200 tasks" in repr(advice) and "no scored run: adaptive" in repr(advice)
    assert results.frontier().query("efficient")["strategy"].tolist() == ["majority_vote"]
    short = stored(tmp_path / "short", cell("cot", [0] * 150), cell("fixed_5", [1] * 200))
    assert "compared on those alone: cot" in repr(short.recommend())


@pytest.mark.parametrize(("tasks", "bet"), [(3, "fixed_3"), (60, "adaptive")])
def test_a_row_with_very_few_tasks_is_the_best_bet_only_if_shown_to_be_better(tasks, bet):
    table = pd.DataFrame(
        {"fixed_3": pd.Series(HALF), "adaptive": pd.Series([1.0] * tasks), "lone": pd.Series({199: 1.0})}
    )
    choice = choose(Scores(table), pd.Series({"adaptive": 1, "fixed_3": 2, "lone": 3}), 0.01)
    assert (choice.chosen, choice.settled) == (bet, False)


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6)), min_size=1, unique=True))
def test_the_frontier_is_every_point_that_no_other_dominates(points):
    costs, accuracies = (pd.DataFrame([each], dtype=float) for each in zip(*points, strict=True))
    undominated = [sum(cost <= c and score >= a for cost, score in points) == 1 for c, a in points]
    assert efficient(Scores(accuracies / 6, {"cost": costs}), "cost").tolist() == undominated


@pytest.fixture(scope="module")
def two_models(tmp_path_factory):
    large = [cell("cot", MOST, model="large", completion_tokens=250), cell("cot", HALF, model="large", budget=50)]
    draws = pool(["RRRR" if right else "WWWW" for right in HALF])
    return stored(tmp_path_factory.mktemp("two"), cell("cot", HALF), cell("adaptive", HALF), *large, draws=draws)


def test_any_two_configurations_can_be_compared(two_models):
    large, vote = {"model": "large", "budget": 1000}, {"model": "m", "strategy": "vote"}
    delta = two_models.versus(large, "adaptive")
    assert (delta.delta, delta.verdict, delta.first_cost, delta.second_cost) == (0.375, "better", 250, 300)
    with pytest.warns(UserWarning, match="larger model's token costs more"):
        voting = two_models.versus(vote, large)
    assert (voting.delta, voting.verdict) == (-0.375, "worse") and voting.low < -0.375 < voting.high
    assert repr(voting).startswith("a vote of 2.5 samples on m minus cot at budget 1,000 on large")
    assert two_models.versus(vote, large, "seconds").first.startswith("a vote of 1.0 samples")
    without_draws = two_models.versus("adaptive", {"model": "large", "strategy": "vote"}, "seconds")
    assert without_draws.verdict == "no verdict" and "no shared draws" in repr(without_draws)


def test_deltas_and_the_frontier_relate_the_setups(two_models):
    [row] = two_models.deltas().query("comparison == 'across setups'").itertuples()
    assert (row.model, row.baseline, row.strategy, row.delta, row.verdict) == ("m", "large", "cot", -0.375, "worse")
    with pytest.warns(UserWarning, match="prices"):
        assert two_models.frontier().query("efficient")[["model", "budget"]].values.tolist() == [["large", 1000]]
    assert "larger model's token costs more" in repr(two_models.recommend())


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("cot", r"matches 3 configurations\. Add 'model': one of \['large', 'm'\]"),
        ({"model": "large"}, r"Add 'budget': one of \[1000, 50\]"),
        ({"model": "m", "strategy": "fixed8"}, r"strategy can be one of \['adaptive', 'cot'\]"),
        ({"model": "m", "budget": None}, r"budget can be one of \[1000\]"),
        ({"temperature": 1}, "no key 'temperature'"),
        ({"model": "m", "strategy": "vote"}, "Only one side"),
        (3, "must be a dict"),
    ],
)
def test_a_side_that_names_no_single_configuration_is_refused(two_models, first, message):
    with pytest.raises(InputError, match=message):
        two_models.versus(first, {"model": "m", "strategy": "vote"})
