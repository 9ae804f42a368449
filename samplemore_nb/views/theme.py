"""How every chart looks, and how it reaches the screen with no network."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import altair as alt
import vl_convert

INK = "#1f2933"
MUTED = "#616e7c"
GRID = "#e7eaee"
FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"
VEGA_LITE_MIME = "application/vnd.vegalite.v5+json"

# Okabe and Ito's palette, then Paul Tol's muted one: both were designed for colour-blind readers.
# Cool hues sample and warm hues critique.
STRATEGY_COLOURS = {
    "cot": "#777777",
    "plan_and_solve": "#999933",
    "majority_vote": "#0072B2",
    "best_of_n": "#56B4E9",
    "adaptive": "#009E73",
    "self_refine": "#D55E00",
    "reflexion": "#E69F00",
    "debate": "#CC79A7",
    "frugal": "#332288",
    "beta": "#44AA99",
    "window": "#AA4499",
    "sprt": "#117733",
    "react": "#555555",
    "plan_then_act": "#882255",
    "majority_of_n_agent": "#004488",
    "voting curve": INK,
}
SPARE_COLOURS = ("#6699CC", "#997700", "#CC6677", "#225555", "#EE3377", "#663333", "#33BBEE", "#666633")


def strategy_colours(strategies: Iterable[str]) -> dict[str, str]:
    """A colour per name. Built-in strategies always keep theirs; the others take spare ones in alphabetical order."""
    spare = cycle(SPARE_COLOURS)
    return {name: STRATEGY_COLOURS.get(name) or next(spare) for name in sorted(set(strategies))}


def _theme() -> Any:
    text = {"labelColor": INK, "labelFontSize": 12, "titleColor": MUTED, "titleFontSize": 12, "titleFontWeight": 400}
    return {
        "config": {
            "font": FONT,
            "background": "white",
            "view": {"stroke": None, "continuousWidth": 560, "continuousHeight": 300},
            "title": {"anchor": "start", "color": INK, "fontSize": 14, "subtitleColor": MUTED, "offset": 10},
            "axis": {**text, "gridColor": GRID, "domainColor": "#b8c0c9", "tickColor": "#b8c0c9", "titlePadding": 8},
            "axisX": {"labelFlush": False, "labelSeparation": 4},
            "legend": {**text, "orient": "bottom", "symbolOpacity": 1, "columns": 4, "labelLimit": 130},
            "header": text,
            "range": {"category": [*list(STRATEGY_COLOURS.values())[2:9], *SPARE_COLOURS]},
        }
    }


def _render(spec: dict[str, Any], **_: Any) -> Any:
    """JupyterLab draws Vega-Lite 5 with its own copy of Vega. The picture is for viewers without JavaScript."""
    picture = vl_convert.vegalite_to_png(spec, scale=1.5, allowed_base_urls=[])
    spec = {**spec, "$schema": "https://vega.github.io/schema/vega-lite/v5.json"}
    return {VEGA_LITE_MIME: spec, "image/png": picture, "text/plain": "<chart>"}


def enable() -> None:
    """Give Altair this project's theme and offline renderer. Safe to call again."""
    alt.theme.register("samplemore", enable=True)(_theme)
    alt.renderers.register("samplemore", _render)
    alt.renderers.enable("samplemore")
