"""One setup's main comparison, worded no more strongly than the intervals allow."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from samplemore_nb.analysis.audit import Finding, audit
from samplemore_nb.analysis.deltas import CURVE, default_baselines, same_cap, same_spend
from samplemore_nb.analysis.scope import COSTS, Scope, remembered
from samplemore_nb.analysis.wording import (
    VERDICT_VERBS,
    cell_text,
    configuration_text,
    count,
    delta_text,
    listing,
    points,
)
from samplemore_nb.strategies.traits import Traits

_ALWAYS_SAID = ("Missing usage", "Errors", "Uneven runs", "Unfinished sweep", "Problem in the folder", "Imported log")
_WITHOUT_GOLD = (
    "There is no accuracy to compare. The table shows each strategy's cost, and how far a vote's samples agree. "
    "sm.calibrate(results) chooses a stopping rule without gold."
)
_TITLES = {
    "better": "{strategy} beats {baseline}{terms}",
    "worse": "{strategy} loses to {baseline}{terms}",
    "equivalent": "{strategy} and {baseline} are equivalent{terms}",
    "not resolved": "{strategy} against {baseline}{terms} is not resolved",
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
    advice, cells = _against_voting(scope)
    row = _lead_comparison(scope)
    title, evidence = "Nothing to compare yet", ["A delta needs two strategies with finished runs at one budget."]
    if row is None:
        cells = set(scope.board.index)
        if not scope.has_gold and scope.board["completion_tokens"].notna().any():
            title, evidence = "These tasks have no gold answers", [_WITHOUT_GOLD]
    else:
        baseline = "voting" if row.baseline == CURVE else row.baseline
        title = _TITLES[row.verdict].format(strategy=row.strategy, baseline=baseline, terms=_terms(row))
        evidence = _evidence(scope, row)
        board = scope.board
        rival = (board["strategy"] == row.baseline) & board["budget"].isin(board["budget"][[row.name]])
        cells |= {row.name, *board.index[rival]}
    warnings = [finding for finding in audit(scope) if finding.cells & cells or finding.kind in _ALWAYS_SAID]
    return Headline(title, row, evidence, advice, warnings)


def settled(table: pd.DataFrame) -> list[str]:
    """A sentence for each row of a deltas table whose verdict is better, worse or equivalent."""
    several, sentences = table["model"].nunique() > 1 or "across setups" in set(table["comparison"]), []
    row: Any
    for row in table[table["verdict"].isin(VERDICT_VERBS)].itertuples():
        rival = {
            "same spend": f"voting at the same spend in {COSTS.get(row.cost)}",
            "same cap": f"{row.baseline}{_terms(row)}",
            "across setups": f"the same on {row.baseline}",
        }[row.comparison]
        sentences.append(f"{configuration_text(row, several)} {VERDICT_VERBS[row.verdict]} {rival}: {delta_text(row)}.")
    return sentences


def _terms(row: Any) -> str:
    """Two strategies that ran without a budget had no cap to share."""
    return "" if row.comparison == "same cap" and pd.isna(row.budget) else f" at the {row.comparison}"


def _lead_comparison(scope: Scope) -> Any:
    """The nearest thing to a critic, at its largest budget with a verdict. Neither depends on who won."""
    rows = pd.concat([same_spend(scope, "completion_tokens", scope.margin), same_cap(scope, None, scope.margin)])
    rows = rows.dropna(subset="delta")
    baselines = [CURVE, *default_baselines(scope)]
    ranked = rows.assign(
        challenger=[_distance_from_critic(scope.traits[name]) for name in rows.index],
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


def _distance_from_critic(traits: Traits) -> int:
    kinds = (traits.needs == "revision", traits.needs == "pick", traits.revises, not traits.plain_vote, True)
    return kinds.index(True)


def _evidence(scope: Scope, row: Any) -> list[str]:
    vote = f"a vote of {row.vote_size:.1f} samples, which takes as many completion tokens"
    rival = vote if row.baseline == CURVE else row.baseline
    lines = [f"That is {cell_text(row)} minus {rival}, on {count(row.tasks, 'task')}."]
    if row.verdict not in ("better", "worse"):
        words = row.words.removeprefix("not resolved; ").removeprefix("not resolved: ").removeprefix("no verdict: ")
        lines.append(f"{words[0].upper()}{words[1:]}.")
    if row.verdict == "not resolved" and row.detectable < 1:
        lines.append(f"A study of this size can detect a gap of about {100 * row.detectable:.0f} points.")
    if row.left_out:
        span = f"{points(row.worst)} and {points(row.best)}"
        lines.append(f"{count(row.left_out, 'unfinished task')} left out could put the delta anywhere between {span}.")
    if row.baseline == CURVE and scope.priced:
        priced = same_spend(scope, "dollars", scope.margin).loc[row.name]
        figure = "" if pd.isna(priced.delta) else f"{delta_text(priced)}, "
        lines.append(f"At the same spend in dollars, which counts prompts too: {figure}{priced.words}.")
    spend = same_spend(scope, "completion_tokens", scope.margin)
    if row.baseline != CURVE and row.name in spend.index:
        lines.append(f"At the same spend, {spend['words'][row.name]}.")
    return lines


def _against_voting(scope: Scope) -> tuple[list[str], set[Any]]:
    """Whatever beat voting, among the rows that were really compared with it."""
    spend = same_spend(scope, "completion_tokens", scope.margin).dropna(subset="p_holm")
    if len(winners := spend[spend["verdict"] == "better"]):
        names = listing([cell_text(row) for row in winners.itertuples()])
        return [f"Better than voting at the same spend: {names}."], set(winners.index)
    if spend["strategy"].nunique() > 1:
        names = listing(sorted(set(spend["strategy"])), most=8)
        return [f"None of {names} was shown to beat plain voting at the same spend."], set()
    return [], set()
