"""The figures of one scope, as Vega-Lite specifications, for `charts` and the report.

Each raises `NothingToDraw`, with the reason, when the scope holds nothing for it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from samplemore_nb.analysis import breakdowns
from samplemore_nb.analysis.curve import shown_points, voting_curve
from samplemore_nb.analysis.deltas import CURVE, default_baselines, same_cap, same_spend
from samplemore_nb.analysis.frontier import efficient
from samplemore_nb.analysis.scope import COSTS, Scope, remembered
from samplemore_nb.analysis.wording import accuracy_text, budget_label, budget_text, count, delta_text, share_text
from samplemore_nb.errors import InputError
from samplemore_nb.views.marks import (
    AT,
    PERCENT,
    SPAN,
    TOOLTIP,
    NothingToDraw,
    Row,
    Spec,
    colour,
    data,
    estimate,
    interval_lines,
    interval_rows,
    layer,
    number,
    text,
    titled,
)
from samplemore_nb.views.palette import DEEP, INK, MUTED, PALE, PAPER, short_names, strategy_colours

MOST_TASKS = 120
MOST_CATEGORIES = 12
MOST_CURVE_POINTS = 100
NO_SCORES = "No run has a score: the runs failed, or the tasks have no gold answers."
_ACCURACY = {"title": "accuracy", "axis": PERCENT, "scale": {"domain": [0, 1]}}
# How a run under a stopping rule ended, and the opacity of its bar. Any other reason is a limit on tokens.
_ENDINGS = {"confident": ("stopped early by the rule", 1), "max_samples": ("reached max_samples", 0.4)}
_OUT_OF_TOKENS = ("ran out of tokens", 0)


def spend_deltas(scope: Scope, cost: str = "completion_tokens") -> Spec:
    """A forest plot of each strategy minus a vote that costs the same."""
    table = same_spend(scope, cost, scope.margin)
    if not scope.has_gold:
        raise NothingToDraw(NO_SCORES)
    if voting_curve(scope) is None:
        raise NothingToDraw("No shared draws are stored for these tasks, so there is no vote to compare with.")
    if table.empty:
        raise NothingToDraw("Every strategy here is a single attempt or a plain vote, which lies on the voting curve.")
    return _forest(scope, _rows(table), f"Against voting, same {COSTS[cost]}", "voting")


def cap_deltas(scope: Scope, baseline: str | None = None) -> Spec:
    """A forest plot of each strategy minus `baseline` (by default, the plain vote) at the same budget."""
    if not scope.has_gold:
        raise NothingToDraw(NO_SCORES)
    defaults = default_baselines(scope)
    baseline = baseline or defaults[0]
    if baseline not in scope.all_strategies:
        raise InputError(f"No runs of the baseline {baseline!r}. Choose from {list(scope.all_strategies)}.")
    table = same_cap(scope, None if baseline in defaults else baseline, scope.margin)
    if not (rows := [row for row in _rows(table) if row.baseline == baseline]):
        raise NothingToDraw(f"No other strategy ran at the same budget as {baseline}.")
    return _forest(scope, rows, f"Against {baseline}{' at the same cap' * any(scope.budgets)}", baseline)


def _forest(scope: Scope, table: list[Any], title: str, baseline: str) -> Spec:
    ordered = sorted(table, key=lambda row: (row.strategy, _budget_of(row) or math.inf))
    rows = [{"series": row.strategy, "label": row.strategy} | gap(row) for row in ordered]
    key = f"{budget_text(scope.budgets[0])}; 95% intervals"
    if len(scope.budgets) > 1:
        key = "a row per budget; 95% intervals"
        for shown, row in zip(rows, ordered, strict=True):
            shown |= {"group": row.strategy, "label": budget_label(row.budget)}
    chart, note = forest(rows, _colours(scope), baseline)
    return _finish(chart, scope, title, key, note)


def gap(row: Any) -> Row:
    """How a forest plot shows one row of a table of deltas."""
    if pd.isna(row.delta):
        return {"note": row.verdict, "reason": row.words.removeprefix("no verdict: "), "detail": row.words}
    clear_alone = row.verdict == "not resolved" and (row.low > 0 or row.high < 0)
    return {name: 100 * value for name, value in estimate(row, "delta").items()} | {
        "note": row.verdict + ("*" if clear_alone else ""),
        "solid": row.verdict in ("better", "worse", "equivalent"),
        "faint": row.verdict == "no verdict",
        "detail": f"{delta_text(row)} on {count(row.tasks, 'task')}, {row.words}",
    }


def forest(rows: list[Row], colours: dict[str, str], baseline: str) -> tuple[Spec, str]:
    """The plot, and a footnote if it needs one."""
    if all("reason" in row for row in rows):
        raise NothingToDraw(f"No difference could be measured: {rows[0]['reason']}.")
    axis = {"labelExpr": "(datum.value > 0 ? '+' : '') + datum.label", "tickCount": 6}
    x = {"title": f"accuracy minus {baseline}, points", "axis": axis}
    starred = any(row["note"].endswith("*") for row in rows)
    return interval_rows(rows, colours, x, rule_at=0), "* misses zero, but could still be chance" if starred else ""


def accuracy(scope: Scope, budget: int | None = None) -> Spec:
    """Accuracy by strategy at one budget."""
    board, at = _at_budget(scope, _scored_rows(scope), budget, NO_SCORES)
    rows = [_scored(row) | {"note": f"{row.accuracy:.1%}"} for row in board]
    return _finish(
        interval_rows(rows, _colours(scope), _ACCURACY), scope, "Accuracy by strategy", f"{at}; 95% intervals"
    )


def categories(scope: Scope, budget: int | None = None) -> Spec:
    """Accuracy by strategy within each of the largest categories."""
    if len(names := scope.study.tasks["category"][scope.scores.accuracy.index].unique()) == 1:
        raise NothingToDraw(f"All the tasks are of one category, {names[0]}.")
    table, at = _at_budget(scope, _rows(breakdowns.by_category(scope)), budget, NO_SCORES)
    sizes = Counter({row.category: row.tasks for row in sorted(table, key=lambda row: row.tasks)})
    largest = dict(sizes.most_common(MOST_CATEGORIES))
    rows = [
        _scored(row)
        | {"group": f"{row.category} ({count(sizes[row.category], 'task')})", "note": f"{row.accuracy:.0%}"}
        for row in sorted(table, key=lambda row: (row.category, row.strategy))
        if row.category in largest
    ]
    at += f", the {len(largest)} largest of {len(sizes):,} categories" if len(sizes) > len(largest) else ""
    return _finish(
        interval_rows(rows, _colours(scope), _ACCURACY), scope, "Accuracy by category", f"{at}; 95% intervals"
    )


def _scored(row: Any) -> Row:
    detail = f"{accuracy_text(row)} on {count(row.tasks, 'task')}"
    return estimate(row) | {"series": row.strategy, "label": row.strategy, "detail": detail}


def budget_curves(scope: Scope, cost: str = "completion_tokens") -> Spec:
    """Accuracy against "budget" or a measured cost, with the voting curve and the efficient frontier."""
    if cost != "budget":
        scope.check_cost(cost)
    points = [row for row in _scored_rows(scope) if pd.notna(getattr(row, cost))]
    if not points:
        raise NothingToDraw("No run had a budget." if scope.has_gold else NO_SCORES)
    points.sort(key=lambda row: _budget_of(row) or math.inf)
    unbeaten = {} if cost == "budget" else efficient(scope.scores, cost).to_dict()
    rows: list[Row] = [
        estimate(row)
        | {
            "series": row.strategy,
            "x": float(getattr(row, cost)),
            "order": order,
            "efficient": unbeaten.get(row.Index, False),
        }
        | {"detail": f"{accuracy_text(row)}, {budget_text(row.budget)}, {row.completion_tokens:,.0f} completion tokens"}
        for order, row in enumerate(points)
    ]
    if cost == "budget":
        ticks, names = sorted({row["x"] for row in rows}), sorted({row["series"] for row in rows})
        scale = {"type": "log", "nice": False, "domain": [ticks[0] / 1.2, ticks[-1] * 1.2]}
        x = {"title": "budget, completion tokens", "scale": scale, "axis": {"values": ticks, "format": ",d"}}
        for row in rows:  # side by side, so that intervals at one budget do not hide each other
            row["x"] *= 1.012 ** (names.index(row["series"]) - (len(names) - 1) / 2)
    else:
        x = cost_axis(cost, [scope])
    chart = interval_lines(rows, _colours(scope), x, _ACCURACY | {"scale": {"zero": False}})
    if unbeaten:
        chart["layer"].append(layer("point", AT, "datum.efficient", size=300, color=INK, strokeWidth=1, opacity=0.7))
    voting = _voting_layers(scope, cost, max(row["x"] for row in rows))
    chart["layer"] += voting
    key = f"{'dashed: voting curve; ' if voting else ''}{'rings: frontier; ' if unbeaten else ''}95% intervals"
    return _finish(chart, scope, f"Accuracy against {COSTS.get(cost, 'budget')}", key)


def cost_axis(cost: str, scopes: Sequence[Scope]) -> Spec:
    axis = {"format": {"dollars": "$~g", "flops": "~s"}.get(cost, ",~f"), "tickCount": 6}
    is_estimated = cost != "seconds" and any(scope.board["tokens_estimated"].any() for scope in scopes)
    return {"title": f"{'estimated ' * is_estimated}{COSTS[cost]} per task", "axis": axis}


def _voting_layers(scope: Scope, cost: str, highest_cost: float) -> list[Spec]:
    if cost == "budget" or not scope.has_gold or not (points := _curve_rows(scope)):
        return []
    points = points[: sum(getattr(row, cost) < highest_cost for row in points) + 1]
    rows = [
        estimate(row)
        | {"series": CURVE, "x": getattr(row, cost), "detail": f"vote of {row.samples}: {accuracy_text(row)}"}
        for row in _evenly(points, MOST_CURVE_POINTS)
    ]
    band, line = (
        layer("area", SPAN, color=INK, opacity=0.06),
        layer("line", AT, color=INK, strokeDash=[5, 4], strokeWidth=1.5),
    )
    return [data(rows) | {"layer": [band, line, layer("circle", AT | {"tooltip": TOOLTIP}, color=INK, size=18)]}]


def flips(scope: Scope, budget: int | None = None) -> Spec:
    """Draft against final: how often later rounds fixed a wrong first answer, and how often they broke a right one."""
    lack = "No scored run revised or judged a first answer, as self_refine, debate and best_of_n do."
    table, at = _at_budget(scope, _rows(breakdowns.flips(scope)), budget, lack)
    rows = [
        estimate(row, "share")
        | {"series": row.strategy, "group": f"{row.strategy}: draft {row.draft:.0%}, final {row.final:.0%}"}
        | {"label": row.flip, "solid": row.flip == "fixed", "note": f"{row.share:.1%}", "detail": share_text(row)}
        for row in sorted(table, key=lambda row: (row.strategy, row.flip != "fixed"))
    ]
    chart = interval_rows(rows, _colours(scope), {"title": "share of runs", "axis": PERCENT})
    return _finish(chart, scope, "Draft against final answer", f"{at}; 95% intervals")


def confidence(scope: Scope, budget: int | None = None) -> Spec:
    """Accuracy against the winner's share of the vote. On the diagonal, that share is a true probability."""
    lack = "No scored run voted among two or more samples."
    table, at = _at_budget(scope, _rows(breakdowns.by_confidence(scope)), budget, lack)
    rows = [
        estimate(row)
        | {"series": row.strategy, "x": row.confidence, "order": row.confidence}
        | {"detail": f"{accuracy_text(row)} in {count(row.runs, 'run')}"}
        for row in table
    ]
    chart = interval_lines(rows, _colours(scope), _ACCURACY | {"title": "winner's share of the vote"}, _ACCURACY)
    diagonal = data([{"x": 0, "value": 0}, {"x": 1, "value": 1}])
    chart["layer"].append(diagonal | layer("line", AT, color=MUTED, strokeDash=[2, 4], strokeWidth=1))
    return _finish(chart, scope, "Vote confidence against accuracy", f"{at}; 95% intervals")


def stop_points(scope: Scope, budget: int | None = None) -> Spec:
    """How many samples each stopping rule took, and whether the rule or a limit ended the run."""
    lack = "No stopping rule, such as adaptive or frugal, ran on these tasks."
    table, at = _at_budget(scope, _rows(breakdowns.stop_points(scope)), budget, lack)
    rows = [
        {"series": row.strategy, "samples": row.samples, "share": row.share, "fill": fill}
        | {"detail": f"{ending}: {share_text(row)}"}
        for row in table
        for ending, fill in [_ENDINGS.get(row.stop_reason, _OUT_OF_TOKENS)]
    ]
    sizes = list(range(min(row.samples for row in table), max(row.samples for row in table) + 1))
    encoding = {
        "x": text(
            "samples", title="samples drawn", scale={"domain": sizes}, axis={"labelAngle": 0, "labelOverlap": True}
        ),
        "xOffset": text("series", scale={"paddingInner": 0.15}),
        "y": number("share", title="share of runs", axis=PERCENT),
        "color": colour(rows, _colours(scope)),
        "stroke": colour(rows, _colours(scope)),
        "fillOpacity": number("fill", scale=None),
        "order": number("fill", sort="descending"),
        "tooltip": TOOLTIP,
    }
    key = "pale: reached max_samples; hollow: ran out of tokens"
    chart = data(rows) | {"layer": [layer("bar", encoding)], "height": 220}
    return _finish(chart, scope, "Where stopping rules stop", f"{at}; solid: stopped early by the rule", key)


def pass_rates(scope: Scope, budget: int | None = None) -> Spec:
    """A column per task, easiest first, and a row per strategy."""
    table, at = _at_budget(scope, _rows(breakdowns.pass_rates(scope)), budget, NO_SCORES)
    short, rates = short_names(row.strategy for row in table), defaultdict(list)
    for row in table:
        rates[row.task_id].append({"task": row.task_id, "strategy": short[row.strategy], "rate": row.pass_rate})
    tasks = sorted(rates, key=lambda task: -sum(row["rate"] for row in rates[task]) / len(rates[task]))
    shown = _evenly(tasks, min(MOST_TASKS, 5000 // len(short)))
    at += f", {len(shown)} of {len(tasks):,} tasks, evenly spaced" if len(shown) < len(tasks) else ""
    shades = {"domain": [0, 1], "range": [PALE, DEEP], "interpolate": "lab"}
    encoding = {
        "x": text("task", sort=None, title="tasks, easiest first", axis={"labels": False, "ticks": False}),
        "y": text("strategy", title=None, axis={"ticks": False, "domain": False, "labelPadding": 6}),
        "color": number("rate", title="pass rate", scale=shades, legend={"format": ".0%", "gradientLength": 140}),
        "tooltip": [text("task"), text("strategy"), number("rate", title="pass rate", format=".0%")],
    }
    cells = layer("rect", encoding, stroke=PAPER, strokeWidth=0.5)
    chart = data([row for task in shown for row in rates[task]]) | {"layer": [cells], "height": 22 * len(short)}
    return _finish(chart, scope, "Pass rate per task", at)


def _at_budget(scope: Scope, table: list[Any], budget: int | None, lack: str) -> tuple[list[Any], str]:
    """The rows at one budget, where 0 stands for none. `lack` says why a table can be empty."""
    if budget is not None and budget not in _runs_by_budget(scope):
        raise InputError(f"No runs at budget {budget!r}. These have {scope.budgets}.")
    if not table:
        raise NothingToDraw(lack)
    budget = main_budget(scope, {_budget_of(row) for row in table}) if budget is None else budget
    if not (rows := [row for row in table if _budget_of(row) == budget]):
        raise NothingToDraw(f"With {budget_text(budget or None)}: {lack[0].lower()}{lack[1:]}")
    return rows, budget_text(budget or None)


def main_budget(scope: Scope, among: set[int] | None = None) -> int:
    """The largest budget, passing over any with few runs, such as that of a stray trial. 0 stands for none."""
    runs = {budget: held for budget, held in _runs_by_budget(scope).items() if among is None or budget in among}
    return max((budget for budget in runs if 2 * runs[budget] >= max(runs.values())), key=lambda each: each or math.inf)


@remembered
def _runs_by_budget(scope: Scope) -> Counter[int]:
    runs: Counter[int] = Counter()
    for budget, held in zip(scope.board["budget"].fillna(0), scope.board["runs"], strict=True):
        runs[int(budget)] += held
    return runs


@remembered
def _scored_rows(scope: Scope) -> list[Any]:
    return [row for row in _rows(scope.board) if pd.notna(row.accuracy)]


@remembered
def _curve_rows(scope: Scope) -> list[Any]:
    return _rows(shown_points(scope, curve)) if (curve := voting_curve(scope)) else []


def _rows(table: pd.DataFrame) -> list[Any]:
    """A figure's tables are small, and plain Python handles them many times faster than pandas."""
    return list(table.itertuples())


def _budget_of(row: Any) -> int:
    return 0 if pd.isna(row.budget) else int(row.budget)


def _colours(scope: Scope) -> dict[str, str]:
    return strategy_colours(scope.all_strategies)


def _finish(chart: Spec, scope: Scope, title: str, *notes: str) -> Spec:
    return titled(chart, title, f"{scope.model}, {scope.phase} tasks", *notes)


def _evenly(items: list[Any], most: int) -> list[Any]:
    return [items[round(index)] for index in np.linspace(0, len(items) - 1, min(len(items), most))]
