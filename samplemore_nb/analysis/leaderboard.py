"""One row per setup, phase, strategy and budget. Errors are counted, and are in no other column."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import pandas as pd

from samplemore_nb.analysis.estimates import MEASURES, Usage, estimate
from samplemore_nb.analysis.looks import Looks, read_looks
from samplemore_nb.analysis.pools import Pool
from samplemore_nb.analysis.scope import Scope, Study
from samplemore_nb.analysis.scores import Scores, side_by_side
from samplemore_nb.analysis.statistics import ALPHA
from samplemore_nb.errors import InputError
from samplemore_nb.store import Store
from samplemore_nb.strategies.stopping import ENDLESS, Fixed, Rule, ScoredRule, make_rule

COLUMNS = [
    *("model", "phase", "strategy", "budget", "accuracy", "low", "high", "observed", "agreement", "completion_tokens"),
    *("budget_used", "samples", "call_cap", "truncation_rate", "no_answer_rate", "error_rate", "overshoots"),
    *("tool_calls", "prompt_tokens", "total_tokens", "dollars", "seconds", "scorer_seconds", "flops"),
    *("tasks", "runs", "errors", "family", "estimate", "tokens_estimated"),
]
_KEY = "hash(model, phase, strategy, budget) as configuration"
_RUNS = f"select model, phase, {_KEY}, task_id, seed, {', '.join(MEASURES)} from runs where status = 'ok'"
_COUNTS = f"""
select model, phase, strategy, budget, family, {_KEY},
    count(*) as runs, count(*) filter (not ok) as errors, errors / count(*) as error_rate,
    avg(tool_calls) filter (ok) as tool_calls, max(call_cap) filter (ok) as call_cap,
    sum(cut_calls) filter (ok) / nullif(sum(calls) filter (ok), 0) as truncation_rate,
    avg((answer is null)::int) filter (ok) as no_answer_rate, avg(confidence) filter (ok and samples > 1) as agreement,
    coalesce(avg(scorer_seconds) filter (ok), 0) as scorer_seconds,
    coalesce(bool_or(usage_missing > 0) filter (ok), false) as tokens_estimated,
    coalesce(sum(overshoots) filter (ok), 0)::bigint as overshoots
from (select *, status = 'ok' as ok from runs where {{tasks}})
group by model, phase, strategy, budget, family order by model, phase desc, strategy, budget
"""


def read_scopes(store: Store, alpha: float = ALPHA) -> list[Scope]:
    """A scope for each setup and phase. Every interval and verdict made from them has the error rate `alpha`."""
    study, counts = Study(store), _counts(store)
    numbers = pd.Index(counts["configuration"])
    rules = {row.Index: _reading_rule(row) for row in study.strategies.itertuples()}
    looks, scopes = read_looks(store, counts), []
    for _, rows in counts.groupby(["model", "phase"], sort=False):
        model, phase = rows["model"].iloc[0], rows["phase"].iloc[0]
        runs = study.rows(_RUNS, model, phase)
        runs["configuration"] = numbers.get_indexer(runs["configuration"])
        scopes.append(_estimated(study, rows, runs, rules, looks.get((model, phase))))
    scopes = [replace(s, scores=replace(s.scores, alpha=alpha, usual=_usual(s, scopes))) for s in scopes]
    strategies = tuple(counts["strategy"].unique())
    return [replace(scope, board=_board(scope.board, scope.scores), all_strategies=strategies) for scope in scopes]


def _estimated(
    study: Study, rows: pd.DataFrame, runs: pd.DataFrame, rules: dict[Any, Rule | None], looks: Looks | None
) -> Scope:
    """The tasks before a configuration was dropped may hold more draws, so they keep the scores that they had then."""
    model, phase, tasks = rows["model"].iloc[0], rows["phase"].iloc[0], frozenset(runs["task_id"])
    stages: list[frozenset[str] | None] = [None]
    if looks:
        seen = [tasks.intersection(looks.of_task.index[looks.of_task <= k]) for k in (*looks.stops, len(looks.sizes))]
        stages = [*dict.fromkeys(filter(None, [*seen, tasks]))] or stages
    parts: list[Scores] = []
    methods: dict[Any, str] = {}
    for before, stage in pairwise([frozenset(), *stages]):
        usages = _usages(study, rows, rules, stage)
        scores, used = estimate(runs if stage is None else runs[runs["task_id"].isin(stage)], usages, study.groups)
        parts.append(scores.only(stage - before) if stage and before else scores)
        methods = used | methods
    measures = {name: pd.concat(part.measures[name] for part in parts).sort_index() for name in scores.measures}
    scores = Scores(pd.concat(part.accuracy for part in parts).sort_index(), measures, study.groups, looks=looks)
    most_draws = max(stages[::-1], key=lambda s: sum(len(p.samples) for p in study.pools_for(model, phase, 0, s)[:1]))
    return Scope(model, phase, rows.assign(estimate=pd.Series(methods)), scores, study, (), most_draws)


def _usual(scope: Scope, scopes: Sequence[Scope]) -> pd.Series[float] | None:
    if not (looks := scope.scores.looks) or not looks.stops:
        return None
    scores = side_by_side([each.scores for each in scopes if each.phase == scope.phase and each.scores.looks is looks])
    table = scores.accuracy[scores.accuracy.index.isin(looks.of_task.index)]
    last = pd.Series({name: scores.last_look(column.notna()) for name, column in scores.accuracy.items()})
    return table[last.index[last == last.max()]].mean(axis=1).dropna()


def leaderboard(scopes: Sequence[Scope], by: str | None = None) -> pd.DataFrame:
    """The scopes' rows. With `by`, a column of the tasks, they are given for each of its values."""
    boards = [scope.board for scope in scopes]
    if by is not None and scopes:
        boards, study = [], scopes[0].study
        for value, tasks in study.parts(by):
            counts = _counts(study.store, list(tasks))
            for scope in scopes:
                named = scope.board[["model", "phase", "strategy", "budget", "estimate"]].reset_index()
                rows = named.merge(counts).set_index("index")
                boards.append(with_part(_board(rows, scope.scores.only(tasks)), by, value))
    return pd.concat(boards, ignore_index=True) if boards else pd.DataFrame(columns=COLUMNS)


def with_part(table: pd.DataFrame, by: str, value: Any) -> pd.DataFrame:
    """The table with a first column that names its part of the tasks."""
    if by in table:
        raise InputError(f"Cannot split by {by!r}, since the table has a column of that name. Rename it in the tasks.")
    return table.assign(**{by: value})[[by, *table.columns]]


def _counts(store: Store, tasks: list[str] | None = None) -> pd.DataFrame:
    query = _COUNTS.format(tasks="true" if tasks is None else "task_id in (select unnest(?))")
    return store.sql(query, tasks and [tasks]).astype({"budget": "Int64", "call_cap": "Int64"})


def _reading_rule(strategy: Any) -> Rule | None:
    """The rule by which a strategy reads draws, if that is all it does."""
    if strategy.traits.reads_draws_only and "max_samples" in strategy.params:
        return make_rule(strategy.name, **strategy.params)
    if strategy.traits.plain_vote:
        return Fixed(max_samples=min(strategy.params.get("n") or ENDLESS, ENDLESS) if strategy.traits.needs else 1)
    return None


def _usages(
    study: Study, rows: pd.DataFrame, rules: dict[Any, Rule | None], tasks: frozenset[str] | None
) -> dict[Any, Usage]:
    model, phase = rows["model"].iloc[0], rows["phase"].iloc[0]
    budgets, traits = rows["budget"].astype(float).fillna(math.inf), study.strategies["traits"].to_dict()
    shared = study.setups["share"][model]
    pools = {budget: study.pools_for(model, phase, budget, tasks) if shared else [] for budget in set(budgets)}

    def pools_of(budget: float, rule: Rule | None) -> list[Pool]:
        if not isinstance(rule, ScoredRule):
            return pools[budget]
        return [scored for pool in pools[budget] if (scored := study.scored(pool, rule.scorer))]

    return {
        number: Usage(pools_of(budget, rules[label]), budget, rules[label], traits[label].revises)
        for number, label, budget in zip(rows.index, rows["strategy"], budgets, strict=True)
    }


def _board(counts: pd.DataFrame, scores: Scores) -> pd.DataFrame:
    means = pd.DataFrame({name: table.mean() for name, table in scores.measures.items()})
    board = counts.join(scores.intervals().join(means))
    board["budget_used"] = board["completion_tokens"] / board["budget"].astype(float)
    order = board.assign(limit=board["budget"].astype(float).fillna(math.inf), accuracy=board["accuracy"].round(9))
    order = order.sort_values(["limit", "accuracy", "completion_tokens"], ascending=[False, False, True])
    return board.loc[order.index, COLUMNS]
