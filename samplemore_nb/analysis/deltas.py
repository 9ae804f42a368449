"""The two comparisons: against the voting curve at the same measured spend, and between strategies at the same cap."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from typing import Any

import pandas as pd

from samplemore_nb.analysis.audit import hindrances, remedy
from samplemore_nb.analysis.curve import against_curve, voting_curve
from samplemore_nb.analysis.scope import Scope, remembered, task_means
from samplemore_nb.analysis.statistics import ALPHA, MARGIN, Delta, Margin, delta_of, holm
from samplemore_nb.analysis.wording import count
from samplemore_nb.checks import validated
from samplemore_nb.errors import InputError

CURVE = "voting curve"
_ONE_DRAW = ("cot", "react", "fixed_1")  # each is the curve's first point
COLUMNS = [
    *("model", "phase", "comparison", "cost", "budget", "strategy", "baseline", "delta", "low", "high", "verdict"),
    *("words", "p", "p_holm", "test", "tasks", "left_out", "worst", "best", "detectable", "more_tasks", "vote_size"),
]


@dataclass(frozen=True)
class _Comparison:
    cells: tuple[Any, ...]  # the strategy's cell, then the baseline's unless that is the curve
    delta: Delta | None
    obstacle: str = ""  # why there is no delta
    vote_size: float | None = None


@validated
def deltas(
    scopes: list[Any], baseline: str | None = None, cost: str | None = None, margin: Margin = MARGIN
) -> pd.DataFrame:
    """Both comparisons. Unless `cost` says otherwise, spend is completion tokens, and dollars too where known."""
    strategies = sorted({name for scope in scopes for name in scope.board["strategy"]})
    if baseline not in (None, "all", *strategies):
        raise InputError(f'No runs of the baseline {baseline!r}. Choose "all" or one of {strategies}.')
    tables = []
    for scope in scopes:
        costs = [cost] if cost else ["completion_tokens", "dollars"] if scope.priced else ["completion_tokens"]
        tables += [*(same_spend(scope, each, margin) for each in costs), same_cap(scope, baseline, margin)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


@remembered
def same_spend(scope: Scope, cost: str, margin: float) -> pd.DataFrame:
    """Each strategy at each budget, minus a vote that costs the same on average."""
    scope.check_cost(cost)
    return _judge(scope, list(_against_voting(scope, cost)), margin).assign(comparison="same spend", cost=cost)


def _against_voting(scope: Scope, cost: str) -> Iterator[_Comparison]:
    if (curve := voting_curve(scope)) is None:
        return
    scores, costs = task_means(scope, "correct"), task_means(scope, cost)
    for cell in scope.board.index[~scope.board["strategy"].isin(_ONE_DRAW)]:
        tasks = scores[cell].dropna().index.intersection(curve.accuracy.index)
        if tasks.empty:
            yield _Comparison((cell,), None, "no task has both a finished run and stored draws")
            continue
        sides = (scores[cell], costs[cell], curve.accuracy, curve.cost[cost])
        size, delta = against_curve(*(side.loc[tasks].to_numpy() for side in sides))
        if delta:
            yield _Comparison((cell,), replace(delta, left_out=len(scores) - len(tasks)), vote_size=size)
        elif size <= 1:
            yield _Comparison((cell,), None, "it costs less than one average sample, where the curve starts", size)
        else:
            reach = f"it costs {size:.1f} samples and the curve ends at {curve.accuracy.shape[1]}"
            yield _Comparison((cell,), None, f"{reach}; a finished sweep with top_up draws further", size)


@remembered
def same_cap(scope: Scope, baseline: str | None, margin: float) -> pd.DataFrame:
    """Each strategy minus the baseline at each budget. `baseline="all"` compares every pair."""
    baselines = default_baselines(scope) if baseline is None else [baseline]
    comparisons = []
    for _, rows in scope.board.groupby("budget", dropna=False, sort=False):
        # Baselines come first, so that of any two cells the earlier is the one to subtract.
        names = sorted(rows["strategy"], key=lambda name: ([*baselines, name].index(name), name))
        cell_of = dict(zip(rows["strategy"], rows.index, strict=True))
        for first, second in combinations(names, 2):
            if baseline == "all" or first in baselines:
                cells = (cell_of[second], cell_of[first])
                comparisons.append(_Comparison(cells, paired(scope, *cells), "no task was finished by both"))
    return _judge(scope, comparisons, margin).assign(comparison="same cap", cost="budget")


def default_baselines(scope: Scope) -> list[str]:
    """The plain vote that spends most, and the plain single attempt: chosen without looking at accuracy."""
    board = scope.board.sort_values(["completion_tokens", "strategy"], ascending=[False, True])
    present, votes = set(board["strategy"]), board["strategy"][board["family"] == "vote"].tolist()
    vote = [name for name in ("majority_vote", "majority_of_n_agent", *votes) if name in present][:1]
    single = [name for name in _ONE_DRAW if name in present and name not in vote][:1]
    return vote + single or [min(present)]


def paired(scope: Scope, cell: Any, baseline_cell: Any) -> Delta | None:
    scores = task_means(scope, "correct")
    differences = (scores[cell] - scores[baseline_cell]).dropna()
    return replace(delta_of(differences), left_out=len(scores) - len(differences)) if len(differences) else None


def _judge(scope: Scope, comparisons: list[_Comparison], margin: float) -> pd.DataFrame:
    """One family of comparisons as a table indexed by the strategy's cell. Those with no verdict are not tested."""
    hindered = hindrances(scope)
    tested = {each.cells: each.delta.p for each in comparisons if each.delta and hindered.keys().isdisjoint(each.cells)}
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True)) if tested else {}
    strategies, budgets = scope.board["strategy"], scope.board["budget"]
    rows = []
    for each in comparisons:
        names = [*(strategies[cell] for cell in each.cells), CURVE]
        row = {"strategy": names[0], "baseline": names[1], "budget": budgets[each.cells[0]], "verdict": "no verdict"}
        row["vote_size"] = each.vote_size
        if each.delta is None:
            rows.append(row | {"words": f"no verdict: {each.obstacle}"})
            continue
        delta = replace(each.delta, margin=margin)
        row |= asdict(delta) | {"worst": delta.worst, "best": delta.best, "detectable": delta.detectable}
        if each.cells in adjusted:
            rows.append(row | _verdict(delta, adjusted[each.cells], len(adjusted)))
        else:
            reasons = ", and ".join(hindered[cell] for cell in each.cells if cell in hindered)
            rows.append(row | {"words": f"no verdict: {reasons}; {remedy(scope, each.cells)}"})
    table = pd.DataFrame(rows, columns=COLUMNS, index=[each.cells[0] for each in comparisons])
    counts = dict.fromkeys(["budget", "tasks", "left_out", "more_tasks"], "Int64")
    numbers = dict.fromkeys(["delta", "low", "high", "p", "p_holm", "worst", "best", "detectable", "vote_size"], float)
    return table.assign(model=scope.model, phase=scope.phase).astype(counts | numbers)


def _verdict(delta: Delta, p_holm: float, family: int) -> dict[str, Any]:
    verdict = words = delta.verdict_at(p_holm)
    more = None
    if verdict == "equivalent":
        words += f" within {100 * delta.margin:g} points"
    elif verdict == "not resolved":
        more = delta.more_tasks(family)
        if delta.p < ALPHA <= p_holm:
            words += f" once {family} comparisons are allowed for"
        elif delta.low > 0 or delta.high < 0:
            words += f", since too few tasks differ to rule out chance (p = {delta.p:.2f})"
        words += f"; about {count(more, 'more task')} would settle it"
    return {"verdict": verdict, "words": words, "p_holm": p_holm, "more_tasks": more}
