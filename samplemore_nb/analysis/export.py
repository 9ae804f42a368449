"""Tables for a spreadsheet or a paper. Text in them stays text."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from samplemore_nb.analysis.scope import COSTS
from samplemore_nb.analysis.wording import budget_label, points

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "×": r"$\times$"}
)
_MARKDOWN = re.compile(r"[\\|*`<>$&~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])")


def spreadsheet_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def as_text(value: object) -> object:
        risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
        return f"'{value}" if risky else value

    safe = table.astype(object).map(as_text).rename(columns=as_text)
    return safe.to_csv(index=False, lineterminator="\r\n")


def latex(table: pd.DataFrame) -> str:
    """A `tabular` with the rules of the booktabs package."""
    lines, numeric = _cells(table, lambda text: text.translate(_LATEX))
    # After a row's end, LaTeX would read an opening bracket or a star as an option.
    head, *body = (re.sub(r"^(?=[\[*])", "{}", " & ".join(line)) + r" \\" for line in lines)
    begin = rf"\begin{{tabular}}{{{''.join('r' if each else 'l' for each in numeric)}}}"
    return "\n".join([begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def markdown(table: pd.DataFrame) -> str:
    (head, *body), numeric = _cells(table, lambda text: _MARKDOWN.sub(r"\\\g<0>", text))
    rule = ["---:" if each else "---" for each in numeric]
    return "".join(f"| {' | '.join(line)} |\n" for line in (head, rule, *body))


def _cells(table: pd.DataFrame, escape: Callable[[str], str]) -> tuple[list[list[str]], list[bool]]:
    """The heading and the rows as text, and which columns hold numbers."""
    table = table.reset_index(drop=not any(table.index.names))
    columns = _paper_columns(table)
    lines = [[title for title, _, _ in columns], *zip(*(cells for _, cells, _ in columns), strict=True)]
    return [[escape(" ".join(cell.split())) for cell in line] for line in lines], [each for _, _, each in columns]


def _paper_columns(table: pd.DataFrame) -> list[tuple[str, list[str], bool]]:
    """Estimates get their intervals, and of our own wide tables only the columns that a paper needs are kept."""
    names = list(table.columns)
    for mark, wanted in _ESSENTIAL.items():
        if mark in names and "model" in names:
            names = [name for name in names if name in wanted or names.index(name) <= names.index("model")]
            names = [name for name in names if name != "phase" or table[name].nunique() > 1]
            names = [name for name in names if table[name].notna().any()]
            names = [name for name in names if name != "cost" or (table[name] != "budget").any()]
    estimate = next((name for name in ("accuracy", "pass_at_k", "delta") if name in names), None)
    has_interval = estimate is not None and {"low", "high"} <= set(table.columns)
    columns = []
    for name in names:
        title, show = _FORMATS.get(name) or (str(name).replace("_", " "), _plain)
        cells = ["" if pd.isna(value) is True and name != "budget" else show(value) for value in table[name]]
        if has_interval and name == estimate:
            title += " [95% interval]"
            ends = zip(cells, table["low"], table["high"], strict=True)
            cells = [cell and f"{cell} [{show(low)}, {show(high)}]" for cell, low, high in ends]
        if name in COSTS and name != "seconds" and "tokens_estimated" in table and table["tokens_estimated"].any():
            title += ", estimated"
        if name == "cost" and "measure" in table and table["measure"].nunique() == 1:
            title = COSTS[table["measure"].iloc[0]]
        if not (has_interval and name in ("low", "high")):
            columns.append((title, cells, table[name].dtype.kind in "iuf"))
    return columns


def _plain(value: Any) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not np.issubdtype(type(value), np.number):
        return COSTS.get(str(value), str(value))
    whole = abs(value) < 1e9 and (abs(value) >= 100 or value == int(value))
    return re.sub("^-", "−", f"{value:,.0f}" if whole else f"{value:.3g}")


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


_FORMATS: dict[Any, tuple[str, Callable[[Any], str]]] = {
    "budget": ("budget", budget_label),
    "accuracy": ("accuracy, %", _percent),
    "observed": ("observed, %", _percent),
    "pass_at_k": ("pass@k, %", _percent),
    "delta": ("difference, points", points),
    "p_holm": ("Holm p", lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"),
}
# Each of our wide tables, by a column that only it has.
_ESSENTIAL = {
    "budget_used": ("phase", "strategy", "budget", "accuracy", "completion_tokens", "dollars", "tasks"),
    "efficient": ("phase", "strategy", "budget", "accuracy", "cost", "efficient", "tasks"),
    "words": ("phase", "comparison", "cost", "budget", "strategy", "baseline", "delta", "verdict", "p_holm", "tasks"),
}
