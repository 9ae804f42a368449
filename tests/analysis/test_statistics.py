import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, ndtri
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from samplemore_nb import InputError, paired_delta
from samplemore_nb.analysis.statistics import NORMAL_LIMIT, accuracy_intervals, delta_of, holm

scores = st.lists(st.integers(0, 4).map(lambda right: right / 4), min_size=1, max_size=40)


def frame(**strategies):
    """Each argument lists a strategy's outcome on each task."""
    rows = [(task, name, right) for name, outcomes in strategies.items() for task, right in enumerate(outcomes)]
    return pd.DataFrame(rows, columns=["task_id", "strategy", "correct"])


def accuracy_interval(scores, groups=None):
    return tuple(accuracy_intervals(pd.DataFrame(scores), groups).loc[0, ["low", "high"]])


def chances(random, tasks):
    """Tasks differ widely, so replicates are correlated; a strategy also suits some tasks more than others."""
    difficulty = random.normal(0, 2, tasks)
    return expit(difficulty + 0.4 + random.normal(0, 1, tasks)), expit(difficulty)


@pytest.mark.parametrize(("tasks", "least", "most"), [(15, 0.92, 1), (50, 0.93, 0.97), (300, 0.93, 0.97)])
def test_intervals_cover_the_truth_with_correlated_replicates(tasks, least, most):
    random = np.random.default_rng(tasks)
    true_a, true_b = (each.mean() for each in chances(random, 10**6))
    covered = []
    for _ in range(800):
        a, b = (random.binomial(3, each) / 3 for each in chances(random, tasks))
        delta, (low, high) = delta_of(a - b), accuracy_interval(a)
        covered.append((delta.low <= true_a - true_b <= delta.high, low <= true_a <= high))
    of_delta, of_accuracy = np.mean(covered, axis=0)
    print(f"coverage at {tasks} tasks: delta {of_delta:.1%}, accuracy {of_accuracy:.1%}")
    assert least <= of_delta <= most
    assert least <= of_accuracy <= most


def test_tasks_of_one_group_are_one_piece_of_evidence():
    passages = np.repeat(range(8), 10)
    runs = frame(a=passages < 4, b=passages == 4)
    assert paired_delta(runs, "a", "b").p < 0.0001
    grouped = paired_delta(runs.assign(group=np.tile(passages, 2)), "a", "b")
    assert (grouped.p, grouped.tasks, grouped.verdict) == (0.375, 80, "not resolved")
    assert accuracy_interval(passages < 4, passages) == pytest.approx(accuracy_interval([1, 0] * 4))


@pytest.mark.parametrize("passages", [8, 40])
def test_intervals_cover_the_truth_with_groups_of_uneven_size(passages):
    random = np.random.default_rng(passages)
    true_a, true_b = (each.mean() for each in chances(random, 10**6))
    covered = []
    for _ in range(500):
        groups = np.repeat(range(passages), random.integers(1, 20, passages))
        a, b = (random.binomial(1, each[groups]) for each in chances(random, passages))
        delta, (low, high) = delta_of(a - b, groups), accuracy_interval(a, groups)
        covered.append((delta.low <= true_a - true_b <= delta.high, low <= true_a <= high))
    assert all(0.93 <= share <= (1 if passages == 8 else 0.98) for share in np.mean(covered, axis=0))


@pytest.mark.parametrize("alpha", [0.2, 0.01, 1e-5])
def test_an_interval_can_be_had_at_any_level(alpha):
    differences = np.random.default_rng(0).uniform(-0.5, 0.6, 400)
    delta = delta_of(differences, alpha=alpha)
    assert delta.high - delta.low == pytest.approx(-2 * ndtri(alpha / 2) * differences.std() / 20, rel=0.07)


def test_duplicating_replicates_changes_nothing():
    random = np.random.default_rng(0)
    once = frame(a=random.random(50) < 0.7, b=random.random(50) < 0.5)
    assert paired_delta(pd.concat([once] * 5), "a", "b") == paired_delta(once, "a", "b")


@pytest.mark.parametrize("outcome", [0, 1])
def test_unanimous_tasks_still_leave_doubt(outcome):
    delta = paired_delta(frame(a=[outcome] * 30, b=[outcome] * 30), "a", "b")
    assert (delta.delta, delta.p, delta.verdict) == (0, 1, "not resolved")
    assert (delta.low, delta.high) == pytest.approx((-3 / 30, 3 / 30), abs=0.015)
    low, high = accuracy_interval([outcome] * 30)
    assert high - low > 0.1


@given(st.integers(0, 60), st.integers(1, 60))
def test_single_replicates_get_the_wilson_interval(right, wrong):
    expected = proportion_confint(right, right + wrong, method="wilson")
    assert accuracy_interval([1] * right + [0] * wrong) == pytest.approx(expected, abs=1e-9)


@given(scores, scores, st.randoms())
def test_an_interval_holds_its_estimate_whatever_the_order_of_tasks(a, b, random):
    differences = [x - y for x, y in zip(a, b, strict=False)]
    delta = delta_of(differences)
    assert -1 <= delta.low <= delta.delta <= delta.high <= 1
    assert delta.low < delta.high
    assert 0 <= delta.p <= 1
    assert delta.more_tasks() >= 1
    assert delta_of(random.sample(differences, len(differences))) == delta


def test_many_distinct_tasks_get_the_textbook_interval():
    differences = np.random.default_rng(0).uniform(-0.5, 0.6, 3 * NORMAL_LIMIT)
    delta = delta_of(differences)
    assert delta.high - delta.low == pytest.approx(2 * 1.96 * differences.std() / len(differences) ** 0.5, rel=0.05)


def test_the_published_table_is_reproduced(shared):
    outcomes = pd.read_csv(shared / "data" / "outcomes" / "gsm8k_gpt-4.1-mini.csv")
    against_8, against_4 = (paired_delta(outcomes, "adaptive", name) for name in ("fixed_8", "fixed_4"))
    assert against_8.delta == pytest.approx(-1 / 300)
    assert (against_8.low, against_8.high) == pytest.approx((-0.017, 0.010), abs=1 / 300)
    assert (against_4.p, against_4.test, against_4.verdict) == (pytest.approx(14 / 64), "exact McNemar", "not resolved")
    assert against_4.low <= 0
    assert paired_delta(outcomes, "fixed_8", "fixed_1").delta == pytest.approx(0.967 - 0.940, abs=0.001)


@pytest.mark.parametrize(
    ("won", "lost", "tied", "verdict"),
    [(20, 3, 77, "better"), (3, 20, 77, "worse"), (4, 4, 992, "equivalent"), (5, 0, 95, "not resolved")],
)
def test_words_follow_the_evidence(won, lost, tied, verdict):
    assert delta_of([1] * won + [-1] * lost + [0] * tied).verdict == verdict


def test_the_tasks_said_to_be_needed_settle_it_about_four_times_in_five():
    pilot = delta_of([1] * 15 + [-1] * 9 + [0] * 76)
    random = np.random.default_rng(0)
    studies = random.choice([1, -1, 0], p=[0.15, 0.09, 0.76], size=(200, 100 + pilot.more_tasks()))
    assert 0.7 <= np.mean([delta_of(study).verdict == "better" for study in studies]) <= 0.9


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])


def test_errors_are_left_out_counted_and_bounded():
    runs = frame(a=[True] * 8 + [False, None], b=[False] * 10).assign(status="ok")
    runs.loc[8, "status"] = "error"
    delta = paired_delta(runs, "a", "b")
    assert (delta.delta, delta.tasks, delta.left_out, delta.worst, delta.best) == (1, 8, 2, 0.6, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda runs: runs.assign(budget=[512, 1024] * 2), "mixes budgets"),
        (lambda runs: runs.assign(model=["x", "x", "y", "y"]), "mixes models"),
        (lambda runs: runs.drop(columns="correct"), "no correct column"),
        (lambda runs: runs.assign(correct="yes"), "holds 'yes'"),
        (lambda runs: runs.assign(correct=70), "fraction"),
        (lambda runs: runs.assign(strategy="a"), "No rows for strategy 'b'"),
        (lambda runs: runs.assign(task_id=range(4)), "No task was finished by both"),
    ],
)
def test_frames_that_cannot_be_compared_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        paired_delta(change(frame(a=[True, False], b=[True, True])), "a", "b")


def test_a_few_ties_do_not_ask_for_thousands_of_tasks():
    total = 6 + delta_of([0] * 6).more_tasks()
    assert total < 400 and delta_of([0] * total).verdict == "equivalent"


@given(st.lists(st.sampled_from([0, 0.01, 1]) | st.floats(0, 1), min_size=1, max_size=12))
@settings(max_examples=20)
def test_holm_agrees_with_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@given(st.integers(0, 60), st.integers(0, 60))
def test_mcnemar_agrees_with_statsmodels(wins, losses):
    found = delta_of([1] * wins + [-1] * losses + [0, 0])
    assert found.p == pytest.approx(mcnemar([[0, wins], [losses, 0]], exact=True).pvalue)
