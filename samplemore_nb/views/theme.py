"""How every chart looks, and how it reaches the screen with no network."""

from __future__ import annotations

from typing import Any

import altair as alt
import vl_convert

from samplemore_nb.views.palette import INK, MUTED, SPARE_COLOURS, STRATEGY_COLOURS

GRID = "#e7eaee"
FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"
VEGA_LITE_MIME = "application/vnd.vegalite.v5+json"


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


def for_jupyterlab(spec: dict[str, Any]) -> dict[str, Any]:
    """JupyterLab draws Vega-Lite 5 with its own copy of Vega."""
    return {VEGA_LITE_MIME: {**spec, "$schema": "https://vega.github.io/schema/vega-lite/v5.json"}}


def _render(spec: dict[str, Any], **_: Any) -> Any:
    """The picture is for viewers without JavaScript."""
    picture = vl_convert.vegalite_to_png(spec, scale=1.5, allowed_base_urls=[])
    return for_jupyterlab(spec) | {"image/png": picture, "text/plain": "<chart>"}


def enable() -> None:
    """Give Altair this project's theme and offline renderer. Safe to call again."""
    alt.theme.register("samplemore", enable=True)(_theme)
    alt.renderers.register("samplemore", _render)
    alt.renderers.enable("samplemore")
