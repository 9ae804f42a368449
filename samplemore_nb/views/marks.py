"""The Vega-Lite that the figures share: an estimate with its interval, drawn as rows or as points on lines.

Both take rows with `series` (which sets the colour), `value`, `low`, `high` and `detail`, the tooltip.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

from samplemore_nb.errors import InputError
from samplemore_nb.views.palette import INK, MUTED, PAPER, short_names

Spec = dict[str, Any]
Row = dict[str, Any]
PERCENT = {"format": ".0%", "tickCount": 5}
ROW_HEIGHT = 19
SHAPES = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "triangle-right", "triangle-left")


class NothingToDraw(InputError):
    """The results hold nothing for this figure. The message says why."""


def number(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def text(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "nominal", **options}


TOOLTIP = [text("series", title="name"), text("detail")]
AT = {"x": number("x"), "y": number("value")}
SPAN = {"x": number("x"), "y": number("low"), "y2": {"field": "high"}}


def layer(mark: str, encoding: Spec, where: str = "", **style: Any) -> Spec:
    """`where` is a Vega expression that chooses the rows to draw."""
    return {"mark": {"type": mark, **style}, "encoding": encoding} | (
        {"transform": [{"filter": where}]} if where else {}
    )


def data(rows: list[Row]) -> Spec:
    """JSON has no NaN. Rounding keeps a report small."""

    def plain(value: Any) -> Any:
        return (float(f"{value:.6g}") if math.isfinite(value) else None) if isinstance(value, float) else value

    return {"data": {"values": [{name: plain(value) for name, value in row.items()} for row in rows]}}


def estimate(row: Any, column: str = "accuracy") -> Row:
    return {"value": getattr(row, column), "low": row.low, "high": row.high}


def colour(rows: list[Row], colours: Mapping[str, str], legend: bool = True) -> Spec:
    """`colours` covers all the results, so that a series looks the same in every chart."""
    names = sorted({row["series"] for row in rows})
    short = short_names(names)
    key = (
        {"title": None, "labelExpr": f"{json.dumps([short[name] for name in names])}[datum.index]"} if legend else None
    )
    return text("series", scale={"domain": names, "range": [colours[name] for name in names]}, legend=key)


def interval_rows(rows: list[Row], colours: Mapping[str, str], x: Spec, rule_at: float | None = None) -> Spec:
    """A row each, with `label` on its left and `note` on its right, under a heading for each `group`.

    A point is hollow unless `solid`, and a `faint` row is drawn so. A row with no value shows its `reason`.
    """
    short = short_names(row["label"] for row in rows)
    placed: list[Row] = []
    place, group = -1.0, ""
    for row in rows:
        starts, group = row.get("group", "") != group, row.get("group", "")
        place += 2.25 if starts else 1
        placed.append({"solid": True, **row, "label": short[row["label"]], "starts": starts, "row": place})
    top, bottom = -0.35 if group else -0.6, place + 0.7
    left = {"value": -10 - 6.2 * max(map(len, short.values()))}
    y = {"y": number("row", axis=None, scale={"domain": [bottom, top], "nice": False}), "tooltip": TOOLTIP}
    faded = {"value": 1, "condition": {"test": "datum.faint", "value": 0.35}}
    coloured = y | {"color": colour(rows, colours, legend=False), "opacity": faded}

    def words(field: str, at: Spec, where: str = "", **style: Any) -> Spec:
        style = {"align": "left", "fontSize": 12, "color": MUTED, **style}
        return layer("text", y | {"x": at, "text": text(field)}, where, **style)

    layers = [
        layer("rule", coloured | {"x": number("low", **x), "x2": {"field": "high"}}, strokeWidth=2),
        layer("circle", coloured | {"x": number("value")}, size=85),
        layer("circle", y | {"x": number("value")}, "!datum.solid", size=30, color=PAPER, opacity=1),
        words("label", left),
        words("note", {"value": {"expr": "width + 10"}}),
        words("reason", {"value": 4}, "datum.reason", fontSize=11, fontStyle="italic", limit={"expr": "width"}),
        words("group", left, "datum.starts", fontWeight=600, color=INK, dy=-ROW_HEIGHT, limit={"expr": "width + 110"}),
    ]
    if rule_at is not None:
        layers.insert(0, data([{"at": rule_at}]) | layer("rule", {"x": number("at")}, color=MUTED))
    return data(placed) | {"layer": layers, "height": round(ROW_HEIGHT * (bottom - top) * (1 if group else 1.3))}


def interval_lines(rows: list[Row], colours: Mapping[str, str], x: Spec, y: Spec, joined: bool = True) -> Spec:
    """A line per series through its points at `x`, in `order`. Clicking the legend picks one out."""
    shade = colour(rows, colours)
    names, everyone = shade["scale"]["domain"], list(colours)
    shapes = {"domain": names, "range": [SHAPES[everyone.index(name) % len(SHAPES)] for name in names]}

    def look(opacity: float) -> Spec:
        fading = {"value": 0.08, "condition": {"param": "picked", "value": opacity}}
        return {"color": shade, "opacity": fading, "tooltip": TOOLTIP}

    places = {"x": number("x", **x), "y": number("value", **y), "shape": text("series", scale=shapes, title=None)}
    picked = {
        "name": "picked",
        "select": {"type": "point", "fields": ["series"]},
        "bind": "legend",
        "views": ["points"],
    }
    layers = [
        # JupyterLab's Vega-Lite accepts a selection in a layered chart only on the first layer.
        layer("point", places | look(1), size=80, filled=True) | {"name": "points"},
        layer("rule", SPAN | look(0.25 if joined else 0.5), strokeWidth=1.5),
    ]
    if joined:
        layers.append(layer("line", AT | look(0.9) | {"order": number("order")}, strokeWidth=2))
    return data(rows) | {"layer": layers, "params": [picked], "height": 340}


def titled(spec: Spec, title: str, *notes: str) -> Spec:
    """The notes say what is drawn, so that a saved picture explains itself."""
    limit = {"expr": "max(width + 120, 330)"}
    heading = {"text": title, "subtitle": [note for note in notes if note], "frame": "bounds", "limit": limit}
    return spec | {"title": heading, "width": 640, "autosize": {"type": "fit-x", "contains": "padding"}}
