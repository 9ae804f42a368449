"""The two ways that charts draw an estimate with its interval: as rows, and as points on lines.

Both take a table with strategy, value, low, high and `detail`, the tooltip.
"""

from __future__ import annotations

from typing import Any

import altair as alt
import pandas as pd

from samplemore_nb.analysis.scope import Scope
from samplemore_nb.views.palette import INK, MUTED, strategy_colours

Chart = Any  # Altair types the sum of two charts as a union that its own methods refuse
PERCENT = alt.Axis(format=".0%", tickCount=5)
ROW_HEIGHT = 19
SHAPES = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "triangle-right", "triangle-left")
# Channels are built once: Altair takes about 10 ms to turn each shorthand string into one.
TOOLTIP = [alt.Tooltip("strategy:N"), alt.Tooltip("detail:N")]
AT = (alt.X("x:Q"), alt.Y("value:Q"))
SPAN = (alt.Y("low:Q"), alt.Y2("high:Q"))


def colour(scope: Scope, rows: pd.DataFrame, legend: bool = True) -> alt.Color:
    """A strategy's colour is chosen among all those in the results, so that it is the same in every chart."""
    colours, names = strategy_colours(scope.all_strategies), sorted(set(rows["strategy"]))
    scale = alt.Scale(domain=names, range=[colours[name] for name in names])
    return alt.Color("strategy:N", scale=scale, legend=alt.Legend(title=None) if legend else None)


def interval_rows(scope: Scope, table: pd.DataFrame, x: alt.X, rule_at: float | None = None) -> Chart:
    """A row each, with `label` on its left and `note` on its right, under a heading for each `group`.

    A point is hollow unless `solid`, and a row that is `faint` is drawn so.
    """
    defaults: dict[str, Any] = {"group": "", "solid": True, "faint": False}
    rows = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    rows = rows[["strategy", "label", "value", "low", "high", "note", "detail", *defaults]].reset_index(drop=True)
    starts = rows["starts"] = (rows["group"] != rows["group"].shift()) & (rows["group"] != "")
    rows["row"] = rows.index + 1.25 * starts.cumsum()
    top, bottom = -0.6 + 0.25 * starts.any(), rows["row"].max() + 0.7
    y = alt.Y("row:Q", axis=None, scale=alt.Scale(domain=[bottom, top], nice=False))
    indent = min(130, 10 + 6.2 * rows["label"].str.len().max())
    opacity = alt.OpacityValue(1, condition={"test": "datum.faint", "value": 0.35})
    left, right = (alt.XValue(at) for at in (-indent, alt.ExprRef("width + 10")))
    value = alt.X("value:Q")

    base = alt.Chart(rows, height=ROW_HEIGHT * (bottom - top) * (1 if starts.any() else 1.3)).encode(y, tooltip=TOOLTIP)
    marks = base.encode(colour(scope, rows, legend=False), opacity)
    words = base.mark_text(align="left", fontSize=12, color=MUTED, limit=130)
    headings = base.mark_text(align="left", fontSize=12, fontWeight=600, color=INK, limit=300, dy=-ROW_HEIGHT)
    layers = [
        marks.mark_rule(strokeWidth=2).encode(_field(x, "low"), alt.X2("high:Q")),
        marks.mark_circle(size=85).encode(value),
        base.mark_circle(size=30, color="white", opacity=1).encode(value).transform_filter("!datum.solid"),
        words.encode(alt.Text("label:N"), left),
        words.encode(alt.Text("note:N"), right),
        headings.encode(alt.Text("group:N"), left).transform_filter("datum.starts"),
    ]
    if rule_at is not None:
        rule = alt.Chart(rows).transform_aggregate(rows="count()").transform_calculate(at=str(rule_at))
        layers.insert(0, rule.mark_rule(color=MUTED).encode(alt.X("at:Q")))
    return alt.layer(*layers)


def interval_lines(scope: Scope, table: pd.DataFrame, x: alt.X, y: alt.Y) -> Chart:
    """A line per strategy through its points at `x`, joined in `order`. Clicking the legend picks one out."""
    rows = table[["strategy", "x", "order", "value", "low", "high", "detail"]]
    names, everyone = sorted(set(rows["strategy"])), sorted(scope.all_strategies)
    shapes = alt.Scale(domain=names, range=[SHAPES[everyone.index(name) % len(SHAPES)] for name in names])
    picked = alt.selection_point(name="picked", fields=["strategy"], bind="legend")

    def fading(opacity: float) -> alt.OpacityValue:
        return alt.OpacityValue(0.08, condition={"param": "picked", "value": opacity})

    base = alt.Chart(rows, height=340).encode(_field(x, "x"), colour(scope, rows), tooltip=TOOLTIP)
    shape = alt.Shape("strategy:N", scale=shapes, title=None)
    # JupyterLab's Vega-Lite accepts a selection in a layered chart only on the first layer.
    return alt.layer(
        base.mark_point(size=80, filled=True).encode(_field(y, "value"), shape, fading(1)).add_params(picked),
        base.mark_rule(strokeWidth=1.5).encode(*SPAN, fading(0.25)),
        base.mark_line(strokeWidth=2).encode(*AT, alt.Order("order:Q"), fading(0.9)),
    )


def finish(chart: Chart, scope: Scope, title: str, note: str, intervals: bool = True) -> Chart:
    """The subtitle names the scope, so that a saved picture explains itself."""
    subtitle = [f"{scope.model}, {scope.phase} tasks", f"{note}{'; 95% intervals' if intervals else ''}"]
    heading = alt.Title(title, subtitle=subtitle, frame="bounds", limit=alt.ExprRef("max(width + 120, 330)"))
    return chart.properties(title=heading, width=640, autosize={"type": "fit-x", "contains": "padding"})


def _field(channel: Any, name: str) -> Any:
    channel = channel.copy()
    channel.shorthand = f"{name}:Q"
    return channel
