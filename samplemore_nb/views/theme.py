"""How every chart looks, and how it reaches a notebook with no network."""

from typing import Any

import vl_convert

from samplemore_nb.views.palette import AXIS, DISTINCT_COLOURS, GRID, INK, MUTED, PAPER, SPARE_COLOURS

VEGA_LITE_MIME = "application/vnd.vegalite.v5+json"
_TEXT = {"labelColor": INK, "labelFontSize": 12, "titleColor": MUTED, "titleFontSize": 12, "titleFontWeight": 400}
CONFIG = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "background": PAPER,
    "view": {"stroke": None, "continuousWidth": 560, "continuousHeight": 300},
    "title": {"anchor": "start", "color": INK, "fontSize": 14, "subtitleColor": MUTED, "offset": 10},
    "axis": {**_TEXT, "gridColor": GRID, "domainColor": AXIS, "tickColor": AXIS, "titlePadding": 8},
    "axisX": {"labelFlush": False, "labelSeparation": 4},
    "legend": {**_TEXT, "orient": "bottom", "symbolOpacity": 1, "columns": 4, "labelLimit": 300},
    "header": _TEXT,
    "range": {"category": [*DISTINCT_COLOURS, *SPARE_COLOURS]},
}


def for_jupyterlab(spec: dict[str, Any]) -> dict[str, Any]:
    """JupyterLab draws Vega-Lite 5 with its own copy of Vega."""
    return {VEGA_LITE_MIME: {"config": CONFIG, **spec, "$schema": "https://vega.github.io/schema/vega-lite/v5.json"}}


def _render(spec: dict[str, Any], **_: Any) -> Any:
    """The picture is for viewers without JavaScript."""
    picture = vl_convert.vegalite_to_png(spec, scale=1.5, allowed_base_urls=[])
    title = spec.get("title", "")
    name = title.get("text", "") if isinstance(title, dict) else title
    return for_jupyterlab(spec) | {"image/png": picture, "text/plain": f"<chart: {name}>"}


def enable() -> None:
    """Give Altair this project's theme and offline renderer. Safe to call again."""
    import altair as alt  # it takes longer to import than a report takes to write, and a report does not need it

    theme: Any = {"config": CONFIG}
    alt.theme.register("samplemore", enable=True)(lambda: theme)
    alt.renderers.register("samplemore", _render)
    alt.renderers.enable("samplemore")
