"""Configurations of different setups side by side: one frontier across all, and any two compared."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

import pandas as pd
from pydantic import StrictStr

from samplemore_nb.analysis.deltas import against_vote
from samplemore_nb.analysis.scope import Scope, by_phase, margin_of, select
from samplemore_nb.analysis.scores import NOT_SHARED, Scores, paired_gaps, side_by_side
from samplemore_nb.analysis.statistics import Delta, Margin
from samplemore_nb.analysis.wording import configuration_text, cost_text
from samplemore_nb.checks import must_be, validated
from samplemore_nb.errors import InputError

Side = Annotated[StrictStr | dict[str, Any], must_be('a dict such as {"model": "small", "strategy": "cot"}')]

KEYS = ("model", "phase", "strategy", "budget")
COLUMNS = [*KEYS, "accuracy", "low", "high", "cost", "efficient", "tasks", "measure"]
VOTE = "vote"
_NO_DELTA = Delta(math.nan, math.nan, math.nan, math.nan, math.nan, 0, "none")
UNEQUAL_TOKENS = (
    "These models are compared in completion tokens, although a larger model's token costs more. To compare their real "
    "cost, give every Model its prices (input_price, output_price) or its size (parameters)."
)


def choose_cost(scopes: Sequence[Scope], cost: str | None) -> tuple[str, str]:
    """The measure in which these setups are compared, and a caution about it or ""."""
    if cost is not None:
        for scope in scopes:
            scope.check_cost(cost)
        return cost, ""
    setups = scopes[0].study.setups.loc[[scope.model for scope in scopes]] if scopes else pd.DataFrame()
    if not scopes or (setups[["name", "input_price", "output_price"]].nunique() <= 1).all():
        return "completion_tokens", ""
    known = [name for name in ("dollars", "flops") if all(name in scope.costs for scope in scopes)]
    return (known[0], "") if known else ("completion_tokens", UNEQUAL_TOKENS)


def efficient(scores: Scores, cost: str) -> pd.Series[bool]:
    """Whether each configuration is unbeaten: on the tasks that they share, no other is as cheap and as accurate."""
    gains, savings = paired_gaps(scores.accuracy), -paired_gaps(scores.measures[cost])
    beaten = (gains <= 0) & (savings <= 0) & ((gains < 0) | (savings < 0))
    return ~beaten.any(axis=1) & scores.accuracy.notna().any()


def frontier(scopes: Sequence[Scope], cost: str | None = None) -> pd.DataFrame:
    """A row per configuration, cheapest first within a phase. `measure` names the cost."""
    measure, _ = choose_cost(scopes, cost)
    tables = []
    for rivals in by_phase(scopes):
        board = pd.concat([scope.board for scope in rivals])
        unbeaten = efficient(side_by_side([scope.scores for scope in rivals]), measure)
        table = board.assign(cost=board[measure], efficient=unbeaten, measure=measure)[COLUMNS]
        tables.append(table.sort_values(["cost", "accuracy"], ascending=[True, False]))
    return pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS)


@dataclass(frozen=True, repr=False)
class Versus(Delta):
    """`first` minus `second`, with their mean costs per task in `measure`. `obstacle` says why there is no delta."""

    first: str = ""
    second: str = ""
    first_cost: float = math.nan
    second_cost: float = math.nan
    measure: str = ""
    obstacle: str = ""

    def verdict_at(self, p: float) -> str:
        return "no verdict" if self.obstacle else super().verdict_at(p)

    def __repr__(self) -> str:
        if self.obstacle:
            return f"No verdict on {self.first} against {self.second}: {self.obstacle}."
        costs = f"{cost_text(self.first_cost, self.measure)} against {cost_text(self.second_cost, self.measure)}"
        return f"{self.first} minus {self.second}\n{super().__repr__()}\nCost per task: {costs}"


@validated
def versus(
    scopes: list[Any], first: Side, second: Side, cost: str | None = None, margin: Margin | None = None
) -> Versus:
    """One comparison taken alone, paired by task. The strategy "vote" is a setup's curve, at the other side's spend."""
    sides, margin = find_both(scopes, first, second), margin or margin_of(scopes)
    setups = list(dict.fromkeys(scope for scope, _ in sides))
    measure, caution = choose_cost(setups, cost)
    scores = side_by_side([scope.scores for scope in setups])
    rows, voters = [row for _, row in sides if row is not None], [scope for scope, row in sides if row is None]
    # The setup is named once where both sides share it, and not at all where the results have no other.
    named = len({scope.model for scope in scopes}) > 1, len(setups) > 1
    names = [configuration_text(row, with_model) for row, with_model in zip(rows, named, strict=False)]
    costs = scores.measures[measure][[rows[0].name, rows[-1].name]].dropna().mean().tolist()
    if not voters:
        result = scores.delta(rows[0].name, rows[1].name) or NOT_SHARED
    else:
        if caution:
            warnings.warn(caution, stacklevel=4)  # past `validated` and `Results.versus`
        vote, result = _against_vote(scores, rows[0], voters[0], measure)
        names.append(f"{vote} on {voters[0].model}" if len(setups) > 1 else vote)
    obstacle, delta = (result, _NO_DELTA) if isinstance(result, str) else ("", result)
    if sides[0][1] is None:
        names, delta = names[::-1], delta.reversed()
    about = {"first": names[0], "second": names[1], "first_cost": costs[0], "second_cost": costs[1]}
    fields: dict[str, Any] = asdict(replace(delta, margin=margin)) | about
    return Versus(**fields, measure=measure, obstacle=obstacle)


def _against_vote(scores: Scores, row: Any, voter: Scope, measure: str) -> tuple[str, Delta | str]:
    """The vote's name, and the row minus that vote. A row's budget does not bind another setup's draws."""
    budget = row.budget if row.model == voter.model or voter.pools_for(row.budget) else 0
    size, result = against_vote(scores, row.name, voter, budget, measure)
    return "a vote" if math.isnan(size) else f"a vote of {size:.1f} samples", result


def find_both(scopes: Sequence[Scope], *pair: str | Mapping[str, Any]) -> list[tuple[Scope, Any]]:
    """Each side's scope and leaderboard row, in one phase. The row is None for the voting curve."""
    specs = [{"strategy": side} if isinstance(side, str) else side for side in pair]
    found = [_matches(scopes, spec) for spec in specs]
    if all(row is None for matches in found for _, row in matches):
        raise InputError('Only one side can be "vote", since the other sets its size. Name a vote such as "fixed_8".')
    for rivals in by_phase(scopes):
        sides = [[match for match in matches if match[0] in rivals] for matches in found]
        if all(sides):
            return [_only(spec, matches) for spec, matches in zip(specs, sides, strict=True)]
    raise InputError("These two ran on different kinds of task (reasoning and agent), so they cannot be paired.")


def _matches(scopes: Sequence[Scope], spec: Mapping[str, Any]) -> list[tuple[Scope, Any]]:
    if unknown := [key for key in spec if key not in KEYS]:
        raise InputError(f"A configuration has no key {unknown[0]!r}. It takes {', '.join(KEYS)}.")
    chosen = select(scopes, spec.get("model"), spec.get("phase"))
    if spec.get("strategy") == VOTE and not any(VOTE in scope.all_strategies for scope in chosen):
        return [(scope, None) for scope in chosen]
    matches = [(scope, row) for scope in chosen for _, row in scope.board.iterrows()]
    for key in (key for key in ("strategy", "budget") if key in spec):
        present = _values(matches, key)
        matches = [match for match in matches if _values([match], key) == [spec[key]]]
        if not matches:
            raise InputError(f"No runs match {dict(spec)}. Its {key} can be one of {present}.")
    return matches


def _only(spec: Mapping[str, Any], matches: list[tuple[Scope, Any]]) -> tuple[Scope, Any]:
    for key in KEYS if len(matches) > 1 else ():
        if len(values := _values(matches, key)) > 1:
            raise InputError(f"{dict(spec)} matches {len(matches)} configurations. Add {key!r}: one of {values}.")
    return matches[0]


def _values(matches: list[tuple[Scope, Any]], key: str) -> list[Any]:
    values = [getattr(scope if row is None else row, key) for scope, row in matches]
    return list(dict.fromkeys(None if pd.isna(value) else int(value) if key == "budget" else value for value in values))
