"""Name the cheapest configuration that is shown to be nearly as accurate as the best."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from samplemore_nb.analysis.frontier import choose_cost
from samplemore_nb.analysis.more_data import paid_per_task, price_text
from samplemore_nb.analysis.scope import Scope, by_phase
from samplemore_nb.analysis.scores import Scores, paired_gaps, side_by_side
from samplemore_nb.analysis.statistics import Delta, power_factor
from samplemore_nb.analysis.wording import (
    accuracy_text,
    configuration_text,
    cost_text,
    count,
    delta_text,
    listing,
    points_text,
)
from samplemore_nb.checks import must_be, validated
from samplemore_nb.errors import InputError

Within = Annotated[float, Field(ge=0, lt=1), must_be("a fraction from 0 to below 1: write 0.01 for one point")]
Limit = Annotated[float, Field(gt=0), must_be("a mean cost per task, above 0")]

WITHIN = 0.01
WORTH_NAMING = 0.9  # of the recommended cost
FEW_TASKS = 0.5  # of the most that any configuration has; with fewer, a high score is too likely to be luck


@dataclass(frozen=True)
class Choice:
    """Columns of the scores. `leader` is the most accurate so far, and `bet` the cheapest that measures near it."""

    chosen: Any
    settled: bool
    leader: Any
    bet: Any


def choose(scores: Scores, costs: pd.Series[float], within: float) -> Choice:
    """Choose among the configurations in `costs`, comparing each two on the tasks that they share."""
    names = list(costs.sort_values(kind="stable").index)
    gaps: Any = paired_gaps(scores.accuracy[names])
    tasks = scores.accuracy[names].count()
    usual = tasks.index[tasks >= FEW_TASKS * tasks.max()]
    shortfall = gaps.loc[usual, usual].min(axis=1)
    leader = shortfall.idxmax()
    bet = next(iter(shortfall.index[shortfall >= -within]), leader)
    for name in gaps.index[gaps.min(axis=1) >= -within]:
        closest_first = list(gaps.loc[name].sort_values().index)
        if all(delta and delta.low >= -within for delta in bounds(scores, name, closest_first)):
            leader = name if gaps.loc[name, leader] > 0 else leader  # it may have had too few tasks to lead
            return Choice(name, True, leader, bet if gaps.loc[bet, name] >= -within else name)

    for name in tasks.index.difference(usual, sort=False):
        if (delta := scores.delta(name, leader)) and delta.low > within:
            bet = leader = name
    return Choice(bet, False, leader, bet)


def bounds(scores: Scores, name: Any, names: list[Any]) -> Iterator[Delta | None]:
    """One configuration minus each of the others, at the level at which their lower ends can settle a choice.

    A choice can only be wrong if its bound against the truly best configuration fails. Each of the others has one such
    bound, so the error rate is divided among them (multiple comparisons with the best; Hsu, 1984).
    """
    one_sided = replace(scores, alpha=2 * scores.alpha / max(1, len(names) - 1))
    return (one_sided.delta(name, rival) for rival in names if rival != name)


def tasks_to_settle(scores: Scores, costs: pd.Series[float], within: float, choice: Choice) -> int | None:
    """Further tasks that would settle an open choice four times in five, if the measured gaps are true."""
    needs = []
    for name in {choice.chosen, choice.leader}:
        doubts = [delta for delta in bounds(scores, name, list(costs.index)) if not delta or delta.low < -within]
        closing = [delta for delta in doubts if delta and delta.delta + within > 1e-9]
        if closing and len(closing) == len(doubts):
            needs.append(
                max(
                    each.tasks_until((each.delta + within) / power_factor(each.alpha * each.next_share))
                    for each in closing
                )
            )
    return min(needs, default=None)


@dataclass(frozen=True)
class Recommendation:
    """If `settled`, it is shown to be within `within` of the best; if not, it is the best bet.

    `cost` is its mean per task, in `measure`. `title` says what to do, and `details` how sure that is.
    """

    model: str
    phase: str
    strategy: str
    budget: int | None
    settled: bool
    within: float
    accuracy: float
    low: float
    high: float
    cost: float
    measure: str
    more_tasks: int | None
    title: str
    details: list[str]
    make_policy: Callable[[str, str, int | None], Any] | None = field(default=None, compare=False)

    @property
    def policy(self) -> Any:
        """The configuration as it was measured, ready to save or to answer new questions."""
        if self.make_policy is None:
            raise InputError("Only the advice from results.recommend() has a policy.")
        return self.make_policy(self.model, self.strategy, self.budget)

    def __repr__(self) -> str:
        return "\n".join([f"{self.title}.", *self.details])


def recommendations(scopes: Sequence[Scope]) -> list[Recommendation]:
    """One for each phase that has scored runs, with the default settings."""
    return [recommend(rivals) for rivals in by_phase(scopes) if any(scope.has_gold for scope in rivals)]


@validated
def recommend(
    scopes: list[Any], within: Within | None = None, limit: Limit | None = None, cost: str | None = None
) -> Recommendation:
    """For the phase with the most tasks, among the configurations whose mean cost is at most `limit`."""
    if not any(scope.has_gold for scope in scopes):
        raise InputError(
            "No run has been scored, so there is no accuracy to compare. If the tasks have no gold, "
            "sm.calibrate(results) can still choose a stopping rule."
        )
    scopes = by_phase(scopes)[0]
    if within is None:
        asked = (scope.margin for scope in scopes if scope.scores.looks and scope.scores.looks.until == "recommended")
        within = next(asked, WITHIN)
    measure, caution = choose_cost(scopes, cost)
    board, scores = pd.concat([scope.board for scope in scopes]), side_by_side([scope.scores for scope in scopes])
    scored = board.dropna(subset=["accuracy", measure])
    rivals = scored if limit is None else scored[scored[measure] <= limit * (1 + 1e-9)]
    if rivals.empty:
        least = cost_text(scored[measure].min(), measure)
        raise InputError(f"No configuration costs at most limit={limit:g} a task. The cheapest costs {least}.")
    costs = costs_of(rivals, measure)
    choice = choose(scores, costs, within)

    def name(configuration: Any) -> str:
        return configuration_text(board.loc[configuration], len(scopes) > 1)

    row: Any = board.loc[choice.chosen]
    price = f"{cost_text(row[measure], measure)} a task"
    most = rivals["tasks"].max()
    tasks = count(most, "task") if row.tasks == most else f"{row.tasks:,} of the {most:,} tasks"
    details = [f"It scores {accuracy_text(row)} on {tasks}, for {price}."]
    details += _evidence(choice, scores, rivals, within, name)
    if costs[choice.bet] < WORTH_NAMING * costs[choice.chosen] and (gap := scores.delta(choice.bet, choice.chosen)):
        details.append(
            f"A cheaper one may be as good, but is not yet shown to be: {name(choice.bet)} costs "
            f"{cost_text(costs[choice.bet], measure)} a task, and differs by {delta_text(gap)}."
        )
    more_tasks = None if choice.settled else tasks_to_settle(scores, costs, within, choice)
    if more_tasks:
        details.append(f"About {count(more_tasks, 'more task')} would settle it{price_text(scopes, more_tasks)}.")
    for rows, problem in (
        (scored.drop(rivals.index), "Left out for costing more than the limit"),
        (board.drop(scored.index), "Left out for having no scored run"),
        (rivals[rivals["tasks"] < row.tasks], "Run on fewer tasks than that, and compared on those alone"),
    ):
        if len(rows):
            details.append(f"{problem}: {listing([name(each) for each in rows.index])}.")
    details += filter(None, [caution, *_cautions(scopes, measure)])
    return Recommendation(
        **row[["model", "phase", "strategy", "accuracy", "low", "high"]],
        budget=None if pd.isna(row.budget) else int(row.budget),
        settled=choice.settled,
        within=within,
        cost=float(row[measure]),
        measure=measure,
        more_tasks=more_tasks,
        title=f"Use {name(choice.chosen)}" if choice.settled else f"The best bet so far is {name(choice.chosen)}",
        details=details,
    )


def costs_of(board: pd.DataFrame, measure: str) -> pd.Series[float]:
    """Of the scored configurations. Of equal costs, the smaller budget comes first."""
    return board.dropna(subset=["accuracy", measure]).sort_values(["budget", "strategy"])[measure]


def _evidence(
    choice: Choice, scores: Scores, rivals: pd.DataFrame, within: float, name: Callable[[Any], str]
) -> Iterator[str]:
    near = f"within {points_text(within)} of the best"
    if len(rivals) == 1:
        yield "There is no other configuration to compare it with."
        return
    if choice.settled:
        sure = f"{100 * (1 - scores.alpha):.3g}% confidence"
        yield f"Of {len(rivals)} configurations, it is the cheapest that is shown to be {near}, with {sure}."
    else:
        yield f"This is not settled: none of the {len(rivals)} configurations is yet shown to be {near}."
    if choice.chosen == choice.leader:
        if not choice.settled:
            yield "It was picked for having the highest score, so its true score is probably a little lower."
    elif delta := scores.delta(choice.chosen, choice.leader):
        yield f"It differs from the highest score, that of {name(choice.leader)}, by {delta_text(delta)}."


def _cautions(scopes: Sequence[Scope], measure: str) -> Iterator[str]:
    paid, models = [paid_per_task(scope) for scope in scopes], {scope.model for scope in scopes}
    if any(model in models for model, _, _ in scopes[0].study.unfinished):
        yield "A sweep is unfinished, and quick tasks finish first, so this may change."
    if any(scope.scores.looks for scope in scopes):
        yield "This allows for every look that the sweep took, but a lead at an early stop tends to be too large."
    if measure != "seconds" and any(each.get("usage_missing") for each in paid):
        yield "Some calls have no token counts, so these costs are estimated."
    elif measure == "dollars" and any(each.get("dollars_estimated") for each in paid):
        yield "The dollars are estimated from listed prices."
