"""The two ways that charts draw an estimate with its interval: as rows, and as points on lines.

Both take a table with strategy, value, low, high and `detail`, the tooltip.
"""

from __future__ import annotations

from typing import Any

import altair as alt
import pandas as pd

from samplemore_nb.analysis.scope import Scope
from samplemore_nb.views import theme

Chart = Any  # Altair types the sum of two charts as a union that its own methods refuse
PERCENT = alt.Axis(format=".0%", tickCount=5)
ROW_HEIGHT = 19
SHAPES = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "triangle-right", "triangle-left")
_TOOLTIP = ["strategy:N", "detail:N"]


def colour(scope: Scope, rows: pd.DataFrame, legend: bool = True) -> alt.Color:
    """A strategy's colour is chosen among all those in the results, so that it is the same in every chart."""
    colours, names = theme.strategy_colours(scope.all_strategies), sorted(set(rows["strategy"]))
    scale = alt.Scale(domain=names, range=[colours[name] for name in names])
    key = alt.Legend(title=None, columns=alt.ExprRef("max(2, floor(width / 150))")) if legend else None
    return alt.Color("strategy:N", scale=scale, legend=key)


def interval_rows(scope: Scope, table: pd.DataFrame, x: alt.X, rule_at: float | None = None) -> Chart:
    """A row each, with `label` on its left and `note` on its right, under a heading for each `group`.

    A point is hollow unless `solid`, and a row that is `faint` is drawn so.
    """
    defaults = {"group": "", "solid": True, "faint": False}
    rows = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    rows = rows[["strategy", "label", "value", "low", "high", "note", "detail", *defaults]].reset_index(drop=True)
    starts = (rows["group"] != rows["group"].shift()) & (rows["group"] != "")
    rows["row"] = rows.index + 1.25 * starts.cumsum()
    top, bottom = -0.6 + 0.25 * starts.any(), rows["row"].max() + 0.7
    y = alt.Y("row:Q", axis=None, scale=alt.Scale(domain=[bottom, top], nice=False))
    indent = min(130, 10 + 6.2 * rows["label"].str.len().max())
    opacity = alt.condition("datum.faint", alt.value(0.35), alt.value(1))

    base = alt.Chart(rows, height=ROW_HEIGHT * (bottom - top) * (1 if starts.any() else 1.3)).encode(y=y)
    marks = base.encode(color=colour(scope, rows, legend=False), opacity=opacity, tooltip=_TOOLTIP)
    words = base.mark_text(align="left", fontSize=12, color=theme.MUTED, limit=130).encode(tooltip=_TOOLTIP)
    headings = alt.Chart(rows.loc[starts, ["group"]].assign(row=rows["row"][starts] - 1))
    layers = [
        marks.mark_rule(strokeWidth=2).encode(_field(x, "low"), x2="high:Q"),
        marks.mark_circle(size=85).encode(x="value:Q"),
        base.mark_circle(size=30, color="white", opacity=1).encode(x="value:Q").transform_filter("!datum.solid"),
        words.encode(text="label:N", x=alt.value(-indent)),
        words.encode(text="note:N", x=alt.value(alt.expr("width + 10"))),
        headings.mark_text(align="left", fontSize=12, fontWeight=600, color=theme.INK, limit=300).encode(
            y=y, text="group:N", x=alt.value(-indent)
        ),
    ]
    if rule_at is not None:
        layers.insert(0, alt.Chart(pd.DataFrame({"low": [rule_at]})).mark_rule(color=theme.MUTED).encode(x="low:Q"))
    return alt.layer(*layers)


def interval_lines(scope: Scope, table: pd.DataFrame, x: alt.X, y: alt.Y) -> Chart:
    """A line per strategy through its points at `x`, joined in `order`. Clicking the legend picks one out."""
    rows = table[["strategy", "x", "order", "value", "low", "high", "detail"]]
    names, everyone = sorted(set(rows["strategy"])), sorted(scope.all_strategies)
    shapes = alt.Scale(domain=names, range=[SHAPES[everyone.index(name) % len(SHAPES)] for name in names])
    picked = alt.selection_point(name="picked", fields=["strategy"], bind="legend")

    def fading(opacity: float) -> Any:
        return alt.condition(picked, alt.value(opacity), alt.value(0.08))

    base = alt.Chart(rows, height=340).encode(_field(x, "x"), color=colour(scope, rows), tooltip=_TOOLTIP)
    points = base.mark_point(size=80, filled=True).encode(
        _field(y, "value"), shape=alt.Shape("strategy:N", scale=shapes, title=None), opacity=fading(1)
    )
    # JupyterLab's Vega-Lite accepts a selection in a layered chart only on the first layer.
    return alt.layer(
        points.add_params(picked),
        base.mark_rule(strokeWidth=1.5).encode(y="low:Q", y2="high:Q", opacity=fading(0.28)),
        base.mark_line(strokeWidth=2).encode(y="value:Q", order="order:Q", opacity=fading(0.9)),
    )


def finish(chart: Chart, scope: Scope, title: str, note: str, intervals: bool = True) -> Chart:
    """The subtitle names the scope, so that a saved picture explains itself."""
    subtitle = [f"{scope.model}, {scope.phase} tasks{', 95% intervals' if intervals else ''}", note]
    heading = alt.Title(title, subtitle=subtitle, frame="bounds", limit=alt.ExprRef("max(width + 120, 330)"))
    return chart.properties(title=heading, width=640, autosize={"type": "fit-x", "contains": "padding"})


def _field(channel: Any, name: str) -> Any:
    channel = channel.copy()
    channel.shorthand = f"{name}:Q"
    return channel
