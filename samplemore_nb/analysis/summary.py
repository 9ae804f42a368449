"""The results as plain text, for a terminal."""

import textwrap

import pandas as pd

from samplemore_nb.analysis.headline import headline
from samplemore_nb.analysis.scope import Scope
from samplemore_nb.analysis.spending import spending_text
from samplemore_nb.analysis.wording import accuracy_text, budget_label, count, delta_text

WIDTH = 100
NO_RUNS = "No run has finished yet."


def summary(scopes: list[Scope], spending: pd.DataFrame) -> str:
    if not scopes:
        return NO_RUNS
    runs, errors = (sum(int(scope.board[name].sum()) for scope in scopes) for name in ("runs", "errors"))
    footer = _paragraphs([spending_text(spending), f"{count(runs, 'run')}, {count(errors, 'error')}."])
    text = "\n\n".join([*map(_scope_text, scopes), footer])
    return text.replace("−", "-").replace("–", "-")  # older Windows consoles cannot print these


def _scope_text(scope: Scope) -> str:
    board, lead = scope.board, headline(scope)
    table = pd.DataFrame(
        {
            "strategy": board["strategy"],
            "budget": board["budget"].map(budget_label),
            "accuracy [95% interval]": [accuracy_text(row) for row in board.itertuples()],
            "tokens": board["completion_tokens"],
            "samples": board["samples"],
            "tasks": board["tasks"],
            "errors": board["errors"],
        }
    )
    formatters = {"tokens": "{:,.0f}".format, "samples": "{:.1f}".format}
    lines = table.to_string(index=False, formatters=formatters, na_rep="-")
    cautions = [f"Caution, {finding.kind.lower()}: {finding.text}" for finding in lead.warnings]
    title = f"{lead.title}." if lead.row is None else f"{lead.title}: {delta_text(lead.row)}."
    words = _paragraphs([title, " ".join(lead.evidence), *lead.advice, *cautions])
    return f"{scope.model}, {scope.phase} tasks\n{lines}\n\n{words}"


def _paragraphs(paragraphs: list[str]) -> str:
    return "\n".join(textwrap.fill(text, WIDTH, subsequent_indent="  ") for text in paragraphs)
