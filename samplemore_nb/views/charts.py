"""Ordinary Altair charts of one scope: restyle them with `.properties` and `.configure_*`, or `.save` them.

A function returns None when the scope holds nothing for it to draw. `budget` defaults to the largest.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from samplemore_nb.analysis import breakdowns
from samplemore_nb.analysis.curve import voting_curve
from samplemore_nb.analysis.deltas import CURVE, default_baselines, same_cap, same_spend
from samplemore_nb.analysis.leaderboard import efficient
from samplemore_nb.analysis.scope import COSTS, Scope
from samplemore_nb.analysis.statistics import MARGIN
from samplemore_nb.analysis.wording import accuracy_text, budget_label, budget_text, delta_text, share_text
from samplemore_nb.errors import InputError
from samplemore_nb.views import theme
from samplemore_nb.views.marks import AT, PERCENT, SPAN, TOOLTIP, Chart, colour, finish, interval_lines, interval_rows
from samplemore_nb.views.palette import INK, MUTED

MOST_TASKS = 120
MOST_CATEGORIES = 12
MOST_CURVE_POINTS = 100
_SIGNED = "(datum.value > 0 ? '+' : '') + datum.label"

theme.enable()


def show(scopes: list[Scope], draw: Callable[..., Chart | None], **options: Any) -> None:
    """In a notebook, display one of these charts for each scope, or say why a scope has none."""
    for scope in scopes:
        try:
            chart, reason = draw(scope, **options), "Nothing to draw."
        except InputError as error:  # scopes differ in their budgets, strategies and prices
            chart, reason = None, str(error)
        if chart is None:
            print(f"{scope.model}, {scope.phase} tasks: {reason}")
        else:
            chart.display()


def spend_deltas(scope: Scope, cost: str = "completion_tokens") -> Chart | None:
    """A forest plot of each strategy minus a vote that costs the same."""
    return _forest(scope, same_spend(scope, cost, MARGIN), f"Against voting, same {COSTS[cost]}", "voting")


def cap_deltas(scope: Scope, baseline: str | None = None) -> Chart | None:
    """A forest plot of each strategy minus `baseline` (by default, the plain vote) at the same budget."""
    defaults = default_baselines(scope)
    baseline = baseline or defaults[0]
    if baseline not in scope.all_strategies:
        raise InputError(f"No runs of the baseline {baseline!r}. Choose from {list(scope.all_strategies)}.")
    table = same_cap(scope, None if baseline in defaults else baseline, MARGIN)
    return _forest(scope, table[table["baseline"] == baseline], f"Against {baseline} at the same cap", baseline)


def _forest(scope: Scope, table: pd.DataFrame, title: str, baseline: str) -> Chart | None:
    table = table.dropna(subset="delta").sort_values(["strategy", "budget"])
    if table.empty:
        return None
    rows = table.assign(
        group=table["strategy"],
        label=table["budget"].map(budget_label),
        value=100 * table["delta"],
        low=100 * table["low"],
        high=100 * table["high"],
        note=table["verdict"],
        solid=table["verdict"].isin(["better", "worse", "equivalent"]),
        faint=table["verdict"] == "no verdict",
        detail=[f"{delta_text(row)} on {row.tasks:,} tasks, {row.words}" for row in table.itertuples()],
    )
    x = alt.X(title=f"accuracy minus {baseline}, points", axis=alt.Axis(labelExpr=_SIGNED, tickCount=6))
    return finish(interval_rows(scope, rows, x, rule_at=0), scope, title, "a row per budget")


def accuracy(scope: Scope, budget: int | None = None) -> Chart | None:
    """Accuracy by strategy at one budget."""
    board, at = _at_budget(scope, scope.board, budget)
    board = board.dropna(subset="accuracy")
    if board.empty:
        return None
    rows = board.assign(label=board["strategy"], note=board["accuracy"].map("{:.1%}".format))
    return finish(_accuracy_rows(scope, rows), scope, "Accuracy by strategy", at)


def categories(scope: Scope, budget: int | None = None) -> Chart | None:
    """Accuracy by strategy within each of the largest categories."""
    table, at = _at_budget(scope, breakdowns.by_category(scope), budget)
    sizes = table.groupby("category")["tasks"].max()
    if len(sizes) < 2:
        return None
    table = table[table["category"].isin(sizes.nlargest(MOST_CATEGORIES).index)].sort_values(["category", "strategy"])
    rows = table.assign(
        group=[f"{name} ({sizes[name]:,} tasks)" for name in table["category"]],
        label=table["strategy"],
        note=table["accuracy"].map("{:.0%}".format),
    )
    at += f", the {MOST_CATEGORIES} largest of {len(sizes):,} categories" if len(sizes) > MOST_CATEGORIES else ""
    return finish(_accuracy_rows(scope, rows), scope, "Accuracy by category", at)


def _accuracy_rows(scope: Scope, rows: pd.DataFrame) -> Chart:
    detail = [f"{accuracy_text(row)} on {row.tasks:,} tasks" for row in rows.itertuples()]
    x = alt.X(title="accuracy", axis=PERCENT, scale=alt.Scale(domain=[0, 1]))
    return interval_rows(scope, rows.assign(value=rows["accuracy"], detail=detail), x)


def budget_curves(scope: Scope, cost: str = "completion_tokens") -> Chart | None:
    """Accuracy against "budget" or a measured cost, with the voting curve and the efficient frontier."""
    if cost != "budget":
        scope.check_cost(cost)
    board = scope.board.dropna(subset=["accuracy", cost]).astype({cost: float})
    if board.empty:
        return None
    frontier = efficient(board, cost)
    rows = board.assign(x=board[cost], value=board["accuracy"], order=board["budget"].rank(na_option="bottom"))
    rows["detail"] = [
        f"{accuracy_text(row)}, {budget_text(row.budget)}, {row.completion_tokens:,.0f} completion tokens"
        for row in board.itertuples()
    ]
    if cost == "budget":
        ticks = sorted(set(rows["x"]))
        scale = alt.Scale(type="log", nice=False, domain=[ticks[0] / 1.2, ticks[-1] * 1.2])
        x = alt.X(title="budget, completion tokens", scale=scale, axis=alt.Axis(values=ticks, format=",d"))
        rows["x"] *= 1.012 ** _side_by_side(rows)
    else:
        axis = alt.Axis(format="$~g" if cost == "dollars" else ",~f", tickCount=6)
        x = alt.X(title=f"{COSTS[cost]} per task, measured", axis=axis)
    y = alt.Y(title="accuracy", axis=PERCENT, scale=alt.Scale(zero=False))
    lines = interval_lines(scope, rows, x, y)
    rings = alt.Chart(rows.loc[frontier.index, ["x", "value"]]).encode(*AT)
    lines += rings.mark_point(size=300, color=INK, strokeWidth=1, opacity=0.7)
    key = "rings: frontier"
    if cost != "budget" and (voting := _voting_layer(scope, cost, rows["x"].max())):
        lines, key = lines + voting, f"dashed: voting curve; {key}"
    return finish(lines, scope, f"Accuracy against {COSTS.get(cost, 'budget')}", key)


def _voting_layer(scope: Scope, cost: str, dearest: float) -> Chart | None:
    if (curve := voting_curve(scope)) is None:
        return None
    points = curve.points()
    points = points.head(int((points[cost] < dearest).sum()) + 1)
    points = points.iloc[_evenly(len(points), MOST_CURVE_POINTS)]
    detail = [f"vote of {row.samples}: {accuracy_text(row)}" for row in points.itertuples()]
    rows = points[["low", "high"]].assign(x=points[cost], value=points["accuracy"], strategy=CURVE, detail=detail)
    base = alt.Chart(rows).encode(*AT)
    band = base.mark_area(color=INK, opacity=0.06).encode(*SPAN)
    line = base.mark_line(color=INK, strokeDash=[5, 4], strokeWidth=1.5)
    dots = base.mark_circle(color=INK, size=18).encode(tooltip=TOOLTIP)
    return band + line + dots


def flips(scope: Scope, budget: int | None = None) -> Chart | None:
    """Draft against final: how often later rounds fixed a wrong first answer, and how often they broke a right one."""
    table, at = _at_budget(scope, breakdowns.flips(scope), budget)
    if table.empty:
        return None
    table = table.sort_values(["strategy", "flip"], ascending=[True, False])
    rows = table.assign(
        group=[f"{row.strategy}: draft {row.draft:.0%}, final {row.final:.0%}" for row in table.itertuples()],
        label=table["flip"],
        value=table["share"],
        solid=table["flip"] == "fixed",
        note=table["share"].map("{:.1%}".format),
        detail=[share_text(row) for row in table.itertuples()],
    )
    x = alt.X(title="share of runs", axis=PERCENT)
    return finish(interval_rows(scope, rows, x), scope, "Draft against final answer", at)


def confidence(scope: Scope, budget: int | None = None) -> Chart | None:
    """Accuracy against the winner's share of the vote. On the diagonal, that share is a true probability."""
    table, at = _at_budget(scope, breakdowns.by_confidence(scope), budget)
    if table.empty:
        return None
    rows = table.assign(x=table["confidence"], value=table["accuracy"], order=table["confidence"])
    rows["detail"] = [f"{accuracy_text(row)} in {row.runs:,} runs" for row in table.itertuples()]
    whole = alt.Scale(domain=[0, 1])
    x, y = alt.X(title="winner's share of the vote", axis=PERCENT, scale=whole), alt.Y(title="accuracy", axis=PERCENT)
    diagonal = alt.Chart(pd.DataFrame({"x": [0, 1], "value": [0, 1]})).encode(*AT)
    chart = interval_lines(scope, rows, x, y) + diagonal.mark_line(color=MUTED, strokeDash=[2, 4], strokeWidth=1)
    return finish(chart, scope, "Vote confidence against accuracy", at)


def stop_points(scope: Scope, budget: int | None = None) -> Chart | None:
    """How many samples each stopping rule took."""
    table, at = _at_budget(scope, breakdowns.stop_points(scope), budget)
    if table.empty:
        return None
    rows = table[["strategy", "samples", "share", "low", "high"]].assign(detail=[*map(share_text, table.itertuples())])
    sizes = list(range(rows["samples"].min(), rows["samples"].max() + 1))
    x = alt.X("samples:O", title="samples drawn", scale={"domain": sizes}, axis={"labelAngle": 0, "labelOverlap": True})
    base = alt.Chart(rows, height=220).encode(x, alt.XOffset("strategy:N"), tooltip=TOOLTIP)
    y = alt.Y("share:Q", title="share of runs", axis=PERCENT)
    bars = base.mark_bar(opacity=0.85).encode(y=y, color=colour(scope, rows))
    whiskers = base.mark_rule(color=INK).encode(*SPAN)
    return finish(bars + whiskers, scope, "Where stopping rules stop", at)


def pass_rates(scope: Scope, budget: int | None = None) -> Chart | None:
    """A column per task, easiest first, and a row per strategy."""
    table, at = _at_budget(scope, breakdowns.pass_rates(scope), budget)
    if table.empty:
        return None
    tasks = table.groupby("task_id")["pass_rate"].mean().sort_values(ascending=False, kind="stable").index
    shown = tasks[_evenly(len(tasks), min(MOST_TASKS, 5000 // table["strategy"].nunique()))]
    at += f", {len(shown)} of {len(tasks):,} tasks, evenly spaced" if len(shown) < len(tasks) else ""
    rows = table.loc[table["task_id"].isin(shown), ["task_id", "strategy", "pass_rate"]]
    shades = alt.Scale(domain=[0, 1], range=["#e9edf2", "#1d4f7c"], interpolate="lab")
    chart = alt.Chart(rows, height=22 * rows["strategy"].nunique()).mark_rect(stroke="white", strokeWidth=0.5)
    chart = chart.encode(
        alt.X(
            "task_id:N",
            scale={"domain": list(shown)},
            title="tasks, easiest first",
            axis={"labels": False, "ticks": False},
        ),
        alt.Y("strategy:N", title=None, axis={"ticks": False, "domain": False, "labelPadding": 6}),
        alt.Color("pass_rate:Q", title="pass rate", scale=shades, legend={"format": ".0%", "gradientLength": 140}),
        tooltip=[alt.Tooltip("task_id:N", title="task"), "strategy:N", alt.Tooltip("pass_rate:Q", format=".0%")],
    )
    return finish(alt.layer(chart), scope, "Pass rate per task", at, intervals=False)


def _at_budget(scope: Scope, table: pd.DataFrame, budget: int | None) -> tuple[pd.DataFrame, str]:
    if budget is not None and budget not in scope.budgets:
        raise InputError(f"No runs at budget {budget!r}. These have {scope.budgets}.")
    budget = budget or scope.budgets[-1]
    return table[table["budget"].fillna(0) == (budget or 0)], budget_text(budget)


def _side_by_side(rows: pd.DataFrame) -> Any:
    """A small offset per strategy, centred on zero, so that intervals at one x do not hide each other."""
    place = rows["strategy"].rank(method="dense")
    return place - (place.max() + 1) / 2


def _evenly(size: int, most: int) -> Any:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)
