"""The figures that relate several setups. Each takes scopes, and draws the phase that has the most tasks."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from samplemore_nb.analysis import frontier as frontiers
from samplemore_nb.analysis.deltas import across_setups
from samplemore_nb.analysis.scope import COSTS, Scope, by_phase, margin_of
from samplemore_nb.analysis.wording import accuracy_text, budget_label, cell_text, configuration_text, cost_text
from samplemore_nb.errors import InputError
from samplemore_nb.views.figures import NO_SCORES, cost_axis, forest, gap
from samplemore_nb.views.marks import (
    AT,
    PERCENT,
    NothingToDraw,
    Row,
    Spec,
    estimate,
    interval_lines,
    layer,
    text,
    titled,
)
from samplemore_nb.views.palette import AXIS, DISTINCT_COLOURS, INK, SPARE_COLOURS, short_names, strategy_colours

MOST_COLOURS = 10
OTHERS = "other setups"


def frontier(scopes: Sequence[Scope], cost: str | None = None, advice: Any = None) -> Spec:
    """Accuracy against cost for every configuration of every setup, with a line through the efficient ones.

    A ring marks `advice`, which is what `recommend` returns.
    """
    rivals = _main_phase(scopes)
    points: list[Any] = list(frontiers.frontier(rivals, cost).dropna(subset=["accuracy", "cost"]).itertuples())
    if not points:
        raise NothingToDraw(NO_SCORES)
    measure, several = points[0].measure, len(rivals) > 1
    colours = strategy_colours(rivals[0].all_strategies)
    if several:
        on_frontier = {point.model for point in points if point.efficient}
        named = [scope.model for scope in rivals if len(rivals) <= MOST_COLOURS or scope.model in on_frontier]
        colours = _setup_colours(named[:MOST_COLOURS]) | {OTHERS: AXIS}
    short = short_names(rivals[0].all_strategies)
    rows = [
        estimate(point)
        | {
            "series": (point.model if point.model in colours else OTHERS) if several else point.strategy,
            "x": point.cost,
            "efficient": point.efficient,
            "advised": advice is not None and configuration_text(point, True) == configuration_text(advice, True),
            "label": short[point.strategy] + ("" if len(rivals[0].budgets) == 1 else f" {budget_label(point.budget)}"),
            "detail": f"{configuration_text(point, several)}: {accuracy_text(point)}, {cost_text(point.cost, measure)}",
        }
        for point in points
    ]
    logarithmic = points[-1].cost > 20 * points[0].cost > 0
    _thin_labels(rows)
    x: Spec = cost_axis(measure, rivals) | {
        "scale": {"type": "log", "nice": False, "padding": 50} if logarithmic else {}
    }
    x["title"] += ", on a logarithmic scale" if logarithmic else ""
    y = {"title": "accuracy", "axis": PERCENT, "scale": {"zero": False}}
    chart = interval_lines(rows, colours, x, y, joined=False)
    chart["layer"] += [
        layer("line", AT, "datum.efficient", color=INK, strokeWidth=1, opacity=0.6),
        layer("text", AT | {"text": text("label")}, "datum.label", color=INK, align="right", dx=-9, dy=-9),
        layer("point", AT, "datum.advised", size=330, color=INK, strokeWidth=1.5),
    ]
    where = f"{len(rivals)} setups" if several else rivals[0].model
    key = f"line: frontier; {'ring: recommended; ' if advice else ''}95% intervals"
    return titled(chart, f"Frontier of accuracy and {COSTS[measure]}", f"{where}, {rivals[0].phase} tasks", key)


def _thin_labels(rows: list[Row]) -> None:
    """Keep the label of the advised point, then those of efficient points, cheapest first, where there is room."""
    room = (max(row["high"] for row in rows) - min(row["low"] for row in rows)) / 20
    taken: list[float] = []
    for row in sorted(rows, key=lambda row: not row["advised"]):
        if row["advised"] or (row["efficient"] and all(abs(row["value"] - other) > room for other in taken)):
            taken.append(row["value"])
        else:
            row["label"] = ""


def setup_deltas(scopes: Sequence[Scope], strategy: str | None = None) -> Spec:
    """A forest plot of each setup minus the first, under the same strategy and budget. `strategy` keeps only one."""
    rivals = _main_phase(scopes)
    if strategy not in (None, *rivals[0].all_strategies):
        raise InputError(f"No runs of the strategy {strategy!r}. Choose from {list(rivals[0].all_strategies)}.")
    return setup_forest(rivals, across_setups(rivals, margin_of(rivals)), strategy)


def setup_forest(rivals: Sequence[Scope], table: Any, strategy: str | None) -> Spec:
    short = short_names(scope.model for scope in rivals)
    rows = [
        {"series": row.model, "label": row.model}
        | gap(row)
        | {"group": f"{cell_text(row)}: minus {short[row.baseline]}"}
        for row in table.itertuples()
        if strategy in (None, row.strategy)
    ]
    if not rows:
        raise NothingToDraw("No two setups ran the same strategy at the same budget.")
    chart, note = forest(rows, _setup_colours([scope.model for scope in rivals]), "the other setup")
    about = f"{strategy or 'every strategy'}, {rivals[0].phase} tasks"
    return titled(chart, "Setup against setup", about, "95% intervals", note)


def _main_phase(scopes: Sequence[Scope]) -> list[Scope]:
    if not scopes:
        raise NothingToDraw("No run has finished yet.")
    return by_phase(scopes)[0]


def _setup_colours(models: list[str]) -> dict[str, str]:
    return dict(
        zip(models, cycle([*DISTINCT_COLOURS[::3], *DISTINCT_COLOURS[2::3], *DISTINCT_COLOURS[1::3], *SPARE_COLOURS]))
    )
