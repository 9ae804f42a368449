"""Headlines and tables as HTML, for the report and for notebooks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from samplemore_nb.analysis.headline import headline
from samplemore_nb.analysis.recommend import recommendations
from samplemore_nb.analysis.scope import Scope
from samplemore_nb.analysis.settling import answers
from samplemore_nb.analysis.wording import count, delta_text, points
from samplemore_nb.views.templating import TEMPLATES

NO_RUNS = "No run has finished yet."


@dataclass(frozen=True)
class Column:
    """`name` is the value to sort by. `show` is a format for that value, or a function of the whole row."""

    name: str
    title: str
    show: str | Callable[[Any], str] = "{}"
    hint: str = ""
    blank: str = "–"

    @property
    def is_text(self) -> bool:
        return self.show == "{}"

    def text(self, row: Any) -> str:
        if pd.isna(value := getattr(row, self.name)):
            return self.blank
        return self.show(row) if callable(self.show) else self.show.format(value)

    def order(self, row: Any) -> Any:
        value = getattr(row, self.name)
        return "" if pd.isna(value) else round(float(value), 9)


def _left_out_text(row: Any) -> str:
    return f"{row.left_out:,} ({points(row.worst)} to {points(row.best)})" if row.left_out else "0"


def _interval(text: Callable[[float], str]) -> Column:
    return Column("low", "95% interval", lambda row: f"[{text(row.low)}, {text(row.high)}]")


def _from_tokens(name: str, title: str, show: str, hint: str) -> Column:
    """A figure that is marked where some of its calls had no token count."""
    return Column(name, title, lambda row: "≈" * row.tokens_estimated + show.format(getattr(row, name)), hint)


_STRATEGY = Column("strategy", "strategy")
_BUDGET = Column("budget", "budget", "{:,}", "the most completion tokens a run may use", blank="none")
_SCORER = Column("scorer_seconds", "scorer seconds", "{:,.2f}", "the time that your own scorer took, mean per run")
LEADERBOARD = [
    _STRATEGY,
    _BUDGET,
    Column("accuracy", "accuracy", "{:.1%}", "the estimate over tasks"),
    _interval(lambda share: f"{100 * share:.1f}"),
    Column("observed", "as run", "{:.1%}", "the plain mean of the runs, without averaging over the order of draws"),
    Column("agreement", "agreement", "{:.0%}", "the winner's mean share of the vote"),
    _from_tokens("completion_tokens", "tokens spent", "{:,.0f}", "mean completion tokens per run"),
    Column("budget_used", "of budget", "{:.0%}", "tokens spent over the budget"),
    Column("samples", "samples", "{:.1f}", "mean per run"),
    Column("call_cap", "call cap", "{:,}", "the most tokens that the first call could use"),
    Column("truncation_rate", "calls cut", "{:.0%}", "a run that spends its whole budget ends in one cut-off call"),
    Column("no_answer_rate", "no answer", "{:.0%}", "scored wrong"),
    Column("error_rate", "errors", "{:.1%}", "runs that failed outside the model; never scored"),
    Column("overshoots", "over cap", "{:,}", "calls in which the server passed the cap"),
    Column("tool_calls", "tool calls", "{:.1f}", "mean per run"),
    _from_tokens("total_tokens", "total tokens", "{:,.0f}", "prompt and completion, mean per run"),
    _from_tokens("dollars", "dollars", "${:.6f}", "mean per run"),
    _from_tokens("flops", "FLOPs", "{:.1e}", "2 × parameters × total tokens, mean per run"),
    Column("seconds", "seconds", "{:,.1f}", "the time of the model and any scorer, mean per run"),
    _SCORER,
    Column("runs", "runs", "{:,}"),
]
_ESSENTIAL = {"strategy", "budget", "accuracy", "low", "completion_tokens", "samples", "error_rate", "dollars", "runs"}
COMPACT = [column for column in LEADERBOARD if column.name in _ESSENTIAL or column is _SCORER]
DELTAS = [
    _STRATEGY,
    _BUDGET,
    Column("against", "against"),
    Column("delta", "delta, points", lambda row: points(row.delta)),
    _interval(points),
    Column("p_holm", "Holm p", lambda row: "<0.001" if row.p_holm < 0.001 else f"{row.p_holm:.3f}"),
    Column("tasks", "tasks", "{:,}"),
    Column("left_out", "left out", _left_out_text, "and the range in which they could put the delta"),
    Column("words", "verdict"),
]


def filled(columns: list[Column], table: pd.DataFrame) -> list[Column]:
    known = [column for column in columns if table[column.name].notna().any()]
    return [column for column in known if column is not _SCORER or table[column.name].any()]


def page_html(name: str, **values: Any) -> str:
    """A template that shows verdicts or leaderboards."""
    return TEMPLATES.get_template(f"{name}.html").render(values)


def overview_html(scopes: list[Scope]) -> str:
    """What a notebook shows for `results`: the recommendation and verdicts, then a compact leaderboard per scope."""
    return page_html("overview", scopes=scopes, recommendations=recommendations(scopes), answers=answers(scopes))


TEMPLATES.globals |= {"headline": headline, "filled": filled, "count": count, "delta_text": delta_text}
TEMPLATES.globals |= {"LEADERBOARD": LEADERBOARD, "COMPACT": COMPACT, "DELTAS": DELTAS, "NO_RUNS": NO_RUNS}
