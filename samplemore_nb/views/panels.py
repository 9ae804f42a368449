"""What the widgets share: one stylesheet, and the pieces of HTML that it styles. Every piece escapes its text."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

import ipywidgets as widgets

from samplemore_nb.errors import SamplemoreError

STYLE = Path(__file__).with_name("widgets.css").read_text(encoding="utf-8")


def dress(box: widgets.Box, children: Iterable[widgets.Widget]) -> None:
    stylesheet = widgets.HTML(f"<style>{STYLE}</style>", layout={"display": "none"})
    box.children = [stylesheet, *children]
    for name in ("sm", "sm-panel", "tex2jax_ignore", "mathjax_ignore"):
        box.add_class(name)


def row(*children: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def span(text: object, *classes: str) -> str:
    return f'<span class="{" ".join(f"sm-{name}" for name in classes)}">{escape(str(text))}</span>'


def bar(share: float) -> str:
    return f'<span class="sm-bar" aria-hidden="true"><span style="width:{min(share, 1):.1%}"></span></span>'


def strategy_name(name: str, colour: str) -> str:
    return f'<span class="sm-strategy"><span class="sm-dot" style="background:{colour}"></span>{escape(name)}</span>'


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, SamplemoreError) else f"{type(error).__name__}: {error}"


def problem(error: Exception) -> str:
    return f'<p class="sm-problem" role="alert">{escape(explain(error))}</p>'
