"""What a look at a study's results settles, and which configurations its open questions still need."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from samplemore_nb.analysis.deltas import CURVE, deltas
from samplemore_nb.analysis.frontier import Versus, choose_cost, find_both, versus
from samplemore_nb.analysis.recommend import bounds, choose, costs_of
from samplemore_nb.analysis.scope import COSTS, Scope, by_phase
from samplemore_nb.analysis.scores import NOT_SHARED, Scores, side_by_side
from samplemore_nb.analysis.statistics import Delta, holm
from samplemore_nb.analysis.wording import VERDICT_VERBS, configuration_text, cost_text, count, delta_text
from samplemore_nb.errors import InputError

OPEN = "open"
VERDICTS = tuple(VERDICT_VERBS)
_ASKED = ("first", "second", "delta", "low", "high", "verdict", "tasks", "first_cost", "second_cost", "measure")


@dataclass(frozen=True)
class Question:
    """`sides` are configurations. The second may be a voting curve instead, as a setup's name and a cost.

    `state` is OPEN, one of VERDICTS, "no verdict", "dropped" or "recommended". `found` has `delta`, `low` and `high`.
    """

    name: str
    sides: tuple[Any, ...]
    state: str
    found: Any = None


def ask(scopes: Sequence[Scope], until: Any, margin: float) -> list[Question]:
    if until == "settled":
        return list(_every_comparison(scopes, margin))
    if until == "recommended":
        return [each for rivals in by_phase(scopes) for each in _recommendation(rivals, margin)]
    return list(_pairs(scopes, until, margin))


def questions(scopes: Sequence[Scope]) -> pd.DataFrame:
    """The pairs that the latest sweep gave to `until`, judged as one family on all that is stored now."""
    sweeps = scopes[0].store.sweeps if scopes else []
    asked = [sweep["arguments"] for sweep in sweeps if isinstance(sweep["arguments"].get("until"), list)]
    if not asked:
        raise InputError("No sweep here gave `until` a list of pairs. Use deltas() or versus() to compare.")
    pairs, margin = asked[-1]["until"], asked[-1]["margin"]
    results = [versus(list(scopes), first, second, margin=margin) for first, second in pairs]
    states = [state.replace(OPEN, "not resolved") for state in _states(results, margin)]
    table = pd.DataFrame([{name: getattr(each, name) for name in _ASKED} for each in results])
    return table.assign(verdict=states)


def answers(scopes: Sequence[Scope]) -> list[str]:
    """A sentence for each of `questions`. There are none if these scopes lack a side."""
    try:
        table = questions(scopes)
    except InputError:
        return []
    return [_answer(row, len(table)) for row in table.itertuples()]


def _answer(row: Any, asked: int) -> str:
    if pd.isna(row.delta):
        return f"{row.first} against {row.second} has no verdict."
    claim = f"{row.first} against {row.second} is not resolved"
    if row.verdict in VERDICTS:
        claim = f"{row.first} {VERDICT_VERBS[row.verdict]} {row.second}"
    first, second = (cost_text(cost, row.measure) for cost in (row.first_cost, row.second_cost))
    costs = f"Each costs {first} a task" if first == second else f"A task costs {first} against {second}"
    if row.verdict not in VERDICTS and (row.low > 0 or row.high < 0):
        cause = f"{asked} questions were asked" if asked > 1 else "too few tasks differ"
        costs = f"This could be chance, because {cause}. {costs}"
    return f"{re.sub('^a vote', 'A vote', claim)}: {delta_text(row)} on {count(row.tasks, 'task')}. {costs}."


def verdicts(family: Sequence[Delta], margin: float) -> list[str]:
    """With Holm's correction, which holds over looks too, since each p allows for them (Maurer and Bretz, 2013)."""
    corrected = zip(family, holm([delta.p for delta in family]), strict=True)
    return [replace(delta, margin=margin).verdict_at(p).replace("not resolved", OPEN) for delta, p in corrected]


def standings(scores: Scores, costs: pd.Series[float], within: float) -> dict[Any, tuple[str, Delta | None]]:
    """Each configuration's state, and the leader's accuracy minus its own.

    One is dropped when the leader is shown to be within `within` of it, unless it may itself be the cheaper answer.
    A wrong drop cannot make the advice wrong: a new leader must be shown against it too, and so brings it back.
    """
    choice = choose(scores, costs, within)
    leader = choice.chosen if choice.settled else choice.leader
    found: dict[Any, tuple[str, Delta | None]] = {leader: ("recommended" if choice.settled else OPEN, None)}
    rivals = [name for name in costs.index if name != leader]
    for name, gap in zip(rivals, bounds(scores, leader, list(costs.index)), strict=True):
        in_doubt = gap is None or gap.low < -within
        may_be_chosen = gap is not None and costs[name] < costs[leader] and gap.delta <= within
        found[name] = OPEN if not choice.settled and (in_doubt or may_be_chosen) else "dropped", gap
    return found


def free_beside(scope: Scope, needed: Collection[Any]) -> list[Any]:
    """The configurations that have so far read no draw beyond those of a needed one, and so cost nothing more."""
    readers = [name for name, traits in scope.traits.items() if traits.reads_draws_only and scope.pools_for(0)]
    tokens = scope.scores.measures["completion_tokens"][readers]
    most = tokens[[name for name in readers if name in needed]].max(axis=1)
    return [name for name in readers if (tokens[name] - most).max() <= 1e-6]


def _every_comparison(scopes: Sequence[Scope], margin: float) -> Iterator[Question]:
    board = pd.concat([scope.board for scope in scopes])
    keys = zip(board["model"], board["phase"], board["strategy"], board["budget"].fillna(0), strict=True)
    number, several = dict(zip(keys, board.index, strict=True)), board["model"].nunique() > 1
    row: Any
    for row in deltas(list(scopes), margin=margin).itertuples():
        budget = 0 if pd.isna(row.budget) else row.budget
        if row.comparison == "same spend":
            second, rival = (row.model, row.cost), f"the {CURVE} in {COSTS[row.cost]}"
        elif row.comparison == "same cap":
            second, rival = number[row.model, row.phase, row.baseline, budget], row.baseline
        else:
            second, rival = number[row.baseline, row.phase, row.strategy, budget], f"the same on {row.baseline}"
        sides = number[row.model, row.phase, row.strategy, budget], second
        state = OPEN if row.verdict == "not resolved" or NOT_SHARED in row.words else row.verdict
        name = f"{_name(row, several, board)} minus {rival}"
        yield Question(name, sides, state, None if pd.isna(row.delta) else row)


def _pairs(scopes: Sequence[Scope], pairs: Sequence[Sequence[Any]], margin: float) -> Iterator[Question]:
    """The pairs are one family."""
    board = pd.concat([scope.board for scope in scopes])
    several = board["model"].nunique() > 1
    results = [versus(list(scopes), first, second, margin=margin) for first, second in pairs]
    for pair, result, state in zip(pairs, results, _states(results, margin), strict=True):
        found = find_both(scopes, *pair)
        names = [
            f"the {CURVE}{f' of {scope.model}' * several}" if row is None else _name(row, several, board)
            for scope, row in found
        ]
        sides = [(scope.model, result.measure) if row is None else row.name for scope, row in found]
        sides.sort(key=lambda side: isinstance(side, tuple))
        yield Question(" minus ".join(names), tuple(sides), state, None if result.obstacle else result)


def _states(results: Sequence[Versus], margin: float) -> list[str]:
    """A pair that cannot be measured is not tested. One that only lacks shared tasks is still open."""
    tested = iter(verdicts([result for result in results if not result.obstacle], margin))
    untested = {NOT_SHARED: OPEN}
    return [untested.get(result.obstacle, "no verdict") if result.obstacle else next(tested) for result in results]


def _recommendation(scopes: Sequence[Scope], within: float) -> Iterator[Question]:
    board, scores = pd.concat([scope.board for scope in scopes]), side_by_side([scope.scores for scope in scopes])
    costs = costs_of(board, choose_cost(scopes, None)[0])
    found = standings(scores, costs, within) if len(costs) else {}
    for name, row in board.sort_index().iterrows():
        state, gap = found.get(name, ("no verdict" if found else OPEN, None))
        yield Question(_name(row, len(scopes) > 1, board), (name,), state, gap and gap.reversed())


def _name(row: Any, with_model: bool, board: pd.DataFrame) -> str:
    """A budget that all configurations share goes without saying."""
    if board["budget"].nunique(dropna=False) > 1:
        return configuration_text(row, with_model)
    return f"{row.strategy} on {row.model}" if with_model else str(row.strategy)
