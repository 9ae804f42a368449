"""What a reader should learn in ten seconds, worded no more strongly than the intervals allow."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from samplemore_nb.analysis.audit import Finding, audit, hindrances
from samplemore_nb.analysis.deltas import CURVE, default_baselines, paired, same_cap, same_spend
from samplemore_nb.analysis.scope import Scope, remembered
from samplemore_nb.analysis.statistics import MARGIN
from samplemore_nb.analysis.wording import accuracy_text, cell_text, count, delta_text, listing, points

# The headline's challenger is fixed by this order, and its budget is the largest. Neither depends on who won.
_CHALLENGERS = ("refine", "debate", "judge", "custom", "stop", "agent", "single", "vote")
_ALWAYS_SAID = ("Errors", "Uneven runs")  # they bear on the ranking of all rows
CLOSE = 0.05  # a row further below the top is no bargain, even if a small study cannot rule it out
_TITLES = {
    "better": "{strategy} beats {baseline} at the {comparison}",
    "worse": "{strategy} loses to {baseline} at the {comparison}",
    "equivalent": "{strategy} and {baseline} are equivalent at the {comparison}",
    "not resolved": "{strategy} against {baseline} at the {comparison} is not resolved",
    "no verdict": "No verdict on {strategy} against {baseline}",
}


@dataclass(frozen=True)
class Headline:
    """`row` is the row of the deltas table behind `title`; `warnings` are the findings that touch the cells named."""

    title: str
    row: Any
    evidence: list[str]
    advice: list[str]
    warnings: list[Finding]


@remembered
def headline(scope: Scope) -> Headline:
    advice, cells = _advice(scope)
    row = _lead_comparison(scope)
    title, evidence = "Nothing to compare yet", ["A delta needs two strategies with finished runs at one budget."]
    if row is not None:
        baseline = "voting" if row.baseline == CURVE else row.baseline
        title = _TITLES[row.verdict].format(strategy=row.strategy, baseline=baseline, comparison=row.comparison)
        evidence = _evidence(scope, row)
        board = scope.board
        rival = (board["strategy"] == row.baseline) & board["budget"].isin(board["budget"][[row.name]])
        cells |= {row.name, *board.index[rival]}
    warnings = [finding for finding in audit(scope) if finding.cells & cells or finding.kind in _ALWAYS_SAID]
    return Headline(title, row, evidence, advice, warnings)


def _lead_comparison(scope: Scope) -> Any:
    rows = pd.concat([same_spend(scope, "completion_tokens", MARGIN), same_cap(scope, None, MARGIN)])
    rows = rows.dropna(subset="delta")
    baselines = [CURVE, *default_baselines(scope)]
    ranked = rows.assign(
        challenger=scope.board["family"].map(_CHALLENGERS.index)[rows.index].to_numpy(),
        reference=rows["strategy"].isin(baselines),
        other=rows["strategy"] != "self_refine",
        unjudged=rows["verdict"] == "no verdict",
        rival=rows["baseline"].map(baselines.index),
    )
    # A verdict against a single attempt would answer another question, so it ranks below no verdict against a vote.
    ranked["single"] = ranked["rival"] > 1
    order = ["reference", "challenger", "other", "strategy", "single", "unjudged", "rival", "budget"]
    ranked = ranked.sort_values(order, ascending=[name != "budget" for name in order], na_position="first")
    return ranked.iloc[0] if len(ranked) else None


def _evidence(scope: Scope, row: Any) -> list[str]:
    vote = f"a vote of {row.vote_size:.1f} samples, which takes as many completion tokens"
    rival = vote if row.baseline == CURVE else row.baseline
    lines = [f"That is {cell_text(row)} minus {rival}, on {count(row.tasks, 'task')}."]
    if row.verdict not in ("better", "worse"):
        words = row.words.removeprefix("not resolved; ").removeprefix("no verdict: ")
        lines.append(f"{words[0].upper()}{words[1:]}.")
    if row.verdict == "not resolved" and row.detectable < 1:
        lines.append(f"A study of this size can detect a gap of about {100 * row.detectable:.0f} points.")
    if row.left_out:
        span = f"{points(row.worst)} and {points(row.best)}"
        lines.append(f"{count(row.left_out, 'unfinished task')} left out could put the delta anywhere between {span}.")
    if row.baseline == CURVE and scope.priced:
        priced = same_spend(scope, "dollars", MARGIN).loc[row.name]
        figure = "" if pd.isna(priced.delta) else f"{delta_text(priced)}, "
        lines.append(f"At the same spend in dollars, which counts prompts too: {figure}{priced.words}.")
    spend = same_spend(scope, "completion_tokens", MARGIN)
    if row.baseline != CURVE and row.name in spend.index:
        lines.append(f"At the same spend, {spend['words'][row.name]}.")
    return lines


def _advice(scope: Scope) -> tuple[list[str], set[Any]]:
    """The top of the leaderboard, the cheapest row that may really be the best, and whatever beat voting."""
    board = scope.board[scope.board["tasks"] >= max(1, 0.8 * scope.board["tasks"].max())]
    if board.empty:
        return [], set(scope.board.index)
    board = board.assign(accuracy=board["accuracy"].round(9)).sort_values(["completion_tokens", "budget"])
    top: Any = board["accuracy"].idxmax()
    gaps = {cell: paired(scope, cell, top) for cell in board.index if cell != top}
    # Bonferroni keeps the truly best row among these 95% of the time, although `top` was picked after looking.
    level = [cell for cell, gap in gaps.items() if gap is None or gap.verdict_at(gap.p * len(gaps)) != "worse"]

    def describe(cell: Any) -> str:
        row = board.loc[cell]
        return f"{cell_text(row)}, {accuracy_text(row)} for {row.completion_tokens:,.0f} completion tokens a task"

    cells = {top}
    if not gaps:
        lines = [f"Measured: {describe(top)}."] if len(scope.board) == 1 else ["Too few runs have finished to rank."]
    elif not level:
        lines = [f"Best: {describe(top)}. It is ahead of every other row by more than chance explains."]
    else:
        label = "Best bet" if len(level) < len(gaps) else "No clear best; highest so far"
        lines = [
            f"{label}: {describe(top)}. The top of {len(board)} rows is flattered by luck, "
            f"and {count(len(level), 'other')} cannot be ruled out."
        ]
        saving = board["completion_tokens"] <= 0.9 * board["completion_tokens"][top]
        cheaper = board.index[saving & ~board.index.isin(hindrances(scope))] if len(level) < len(gaps) else []
        if close := [(cell, gap) for cell in cheaper if (gap := gaps[cell]) and gap.high >= 0 and gap.delta >= -CLOSE]:
            cell, gap = close[0]
            lines.append(f"Cheapest within noise of it: {describe(cell)}; a gap of {delta_text(gap)}.")
            cells.add(cell)
    spend = same_spend(scope, "completion_tokens", MARGIN)
    if len(winners := spend[spend["verdict"] == "better"]):
        lines.append(f"Better than voting at the same spend: {listing([cell_text(r) for r in winners.itertuples()])}.")
        cells |= set(winners.index)
    elif spend["p_holm"].notna().any():
        lines.append("No strategy was shown to beat plain voting at the same spend.")
    return lines, cells
