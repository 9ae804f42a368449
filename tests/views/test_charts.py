"""What the charts draw, and what they say when they cannot."""

import pytest
import vl_convert
from hypothesis import given
from hypothesis import strategies as st
from stored_study import FORMAT_1_STUDY, cell, pool, stored

import samplemore_nb as sm
from samplemore_nb.views import charts, figures, palette

DRAWN = ("spend_deltas", "cap_deltas", "accuracy", "budget_curves", "flips", "confidence", "stop_points", "pass_rates")


def rows(spec):
    return spec["data"].get("values") or spec["datasets"][spec["data"]["name"]]


@pytest.fixture(scope="module")
def study():
    return sm.load(FORMAT_1_STUDY).scopes()


@pytest.mark.parametrize("name", DRAWN)
def test_a_chart_is_valid_and_can_be_restyled(study, name):
    chart = getattr(charts, name)(study[0]).properties(width=300).configure_axis(grid=False)
    assert 'width="300"' in vl_convert.vegalite_to_svg(chart.to_dict(validate=True))


def test_charts_of_several_setups_are_valid_and_one_setup_has_no_deltas(tmp_path, capsys):
    scopes = stored(tmp_path, cell("cot", [1, 0], model="a"), cell("cot", [1, 1], model="b")).scopes()
    assert [row["efficient"] for row in rows(charts.frontier(scopes).to_dict(validate=True))] == [True, False]
    assert [row["value"] for row in rows(charts.setup_deltas(scopes).to_dict(validate=True))] == [50]
    charts.show(scopes[:1], charts.setup_deltas)
    assert "No two setups" in capsys.readouterr().out


def test_an_empty_chart_says_why(study, capsys):
    assert charts.categories(study[0]) is None
    charts.show(study[:1], charts.categories)
    charts.show(study[1:], charts.stop_points)
    said = capsys.readouterr().out
    assert "All the tasks are of one category, math." in said and "No stopping rule" in said


def test_a_row_with_no_delta_keeps_its_reason(tmp_path):
    costly = cell("debate", [1, 0], completion_tokens=900)
    [scope] = stored(tmp_path, cell("self_refine", [1, 0]), costly, draws=pool(["RWRR", "WWRW"])).scopes()
    unmeasured, measured = rows(figures.spend_deltas(scope))
    assert "the curve ends at 4" in unmeasured["reason"] and "value" in measured


def test_one_stray_run_without_a_budget_does_not_take_over(tmp_path):
    [scope] = stored(tmp_path, cell("self_refine", [1, 0, 1]), cell("cot", [1], budget=None)).scopes()
    assert [row["label"] for row in rows(figures.accuracy(scope))] == ["self_refine"]
    assert [row["label"] for row in rows(figures.accuracy(scope, budget=0))] == ["cot"]


def test_running_out_of_budget_is_no_early_stop(tmp_path):
    ends = [{"correct": True, "stop_reason": reason} for reason in ("confident", "budget", "budget", "budget")]
    [scope] = stored(tmp_path, cell("adaptive", ends)).scopes()
    shares = {row["detail"].partition(":")[0]: row["share"] for row in rows(figures.stop_points(scope))}
    assert shares == {"stopped early by the rule": 0.25, "ran out of tokens": 0.75}


def test_a_strategy_has_one_colour_in_every_chart(tmp_path):
    results = stored(tmp_path, cell("mine", [1, 0]), cell("cot", [1, 1]), cell("fixed_3", [1, 0], budget=500))
    [scope] = results.scopes()
    colours = palette.strategy_colours(["mine", "cot", "fixed_3"])
    assert len(set(colours.values())) == 3
    for chart in (charts.accuracy(scope), charts.budget_curves(scope)):
        scale = chart.to_dict()["layer"][0]["encoding"]["color"]["scale"]
        assert dict(zip(scale["domain"], scale["range"], strict=True)).items() <= colours.items()


@given(st.sets(st.lists(st.sampled_from(["adaptive(max_samples=", "8, ", "16, ", "step=2"]), max_size=6).map("".join)))
def test_short_names_still_differ(names):
    assert len(set(palette.short_names(names).values())) == len(names)


def test_a_long_name_keeps_the_part_that_differs():
    names = [f"adaptive(max_samples=8, min_samples={least}, step_size=2)" for least in (4, 6)]
    assert sorted(palette.short_names(names).values()) == ["adaptive…amples=4, step…", "adaptive…amples=6, step…"]
