"""The results as plain text, for a terminal."""

import textwrap

import pandas as pd

from samplemore_nb.analysis.deltas import same_cap
from samplemore_nb.analysis.headline import headline, settled
from samplemore_nb.analysis.recommend import recommendations
from samplemore_nb.analysis.scope import Scope
from samplemore_nb.analysis.settling import answers
from samplemore_nb.analysis.spending import spending_text
from samplemore_nb.analysis.wording import count, delta_text
from samplemore_nb.views.markup import COMPACT, NO_RUNS, Column, filled

WIDTH = 100
MOST_VERDICTS = 3


def summary(scopes: list[Scope], spending: pd.DataFrame) -> str:
    if not scopes:
        return NO_RUNS
    runs, errors = (sum(int(scope.board[name].sum()) for scope in scopes) for name in ("runs", "errors"))
    footer = _paragraphs([spending_text(spending), f"{count(runs, 'run')}, {count(errors, 'error')}."])
    advice = [
        _paragraphs([f"Recommendation for {each.phase} tasks", f"{each.title}.", " ".join(each.details)])
        for each in recommendations(scopes)
    ]
    if asked := answers(scopes):
        advice.append(_paragraphs(["The questions that the sweep asked", *asked]))
    text = "\n\n".join([*advice, *map(_scope_text, scopes), footer])
    return text.replace("−", "-").replace("–", "-").replace("≈", "~")  # older Windows consoles cannot print these


def _scope_text(scope: Scope) -> str:
    board, lead = scope.board, headline(scope)
    columns = COMPACT if scope.has_gold else [*COMPACT, Column("agreement", "agreement", "{:.0%}")]
    texts = {column.title: [*map(column.text, board.itertuples())] for column in filled(columns, board)}
    lines = pd.DataFrame(texts).to_string(index=False)
    cautions = [f"Caution, {finding.kind.lower()}: {finding.text}" for finding in lead.warnings]
    title = f"{lead.title}." if lead.row is None else f"{lead.title}: {delta_text(lead.row)}."
    words = _paragraphs([title, " ".join(lead.evidence), *lead.advice, *_other_verdicts(scope), *cautions])
    return f"{scope.model}, {scope.phase} tasks\n{lines}\n\n{words}"


def _other_verdicts(scope: Scope) -> list[str]:
    """The clearest first. The main comparison may be open where others, such as a vote against one answer, are not."""
    verdicts = settled(same_cap(scope, None, scope.margin).sort_values("p_holm", kind="stable"))
    rest = [f"deltas() has {len(verdicts) - MOST_VERDICTS} more."] * (len(verdicts) > MOST_VERDICTS)
    return [" ".join(["Settled:", *verdicts[:MOST_VERDICTS], *rest])] if verdicts else []


def _paragraphs(paragraphs: list[str]) -> str:
    return "\n".join(textwrap.fill(text, WIDTH, subsequent_indent="  ") for text in paragraphs)
