"""One row per model, phase, strategy and budget. Errors are counted, and are in no other column."""

import re

import pandas as pd

from samplemore_nb.analysis.statistics import wilson_interval
from samplemore_nb.store import Store

_QUERY = """
with by_status as (
    select model, phase, strategy, coalesce(budget, 0) as cap, family, correct is not null as ok, count(*) as held,
        avg(completion_tokens) as completion_tokens, avg(prompt_tokens) as prompt_tokens,
        avg(dollars) as dollars, avg(seconds) as seconds, avg(samples) as samples, avg(tool_calls) as tool_calls,
        max(call_cap) as call_cap, sum(cut_calls) / nullif(sum(calls), 0) as truncation_rate,
        1 - count(answer) / count(*) as no_answer_rate, sum(overshoots)::bigint as overshoots,
        avg(correct::int) as share_right
    from runs group by all
), accuracies as ({accuracies}
), counts as (
    select model, phase, strategy, cap, family, sum(held)::bigint as runs, sum(if(ok, 0, held))::bigint as errors
    from by_status group by all
)
select model, phase, strategy, nullif(cap, 0) as budget, accuracy, variance,
    completion_tokens, completion_tokens / budget as budget_used, samples, call_cap, truncation_rate, no_answer_rate,
    errors / runs as error_rate, coalesce(overshoots, 0) as overshoots, tool_calls,
    prompt_tokens, completion_tokens + prompt_tokens as total_tokens, dollars, seconds,
    coalesce(tasks, 0) as tasks, runs, errors, family
from counts
left join accuracies using (model, phase, strategy, cap)
left join (from by_status where ok) using (model, phase, strategy, cap, family)
order by model, phase desc, budget desc nulls first, round(accuracy, 9) desc, completion_tokens, strategy
"""
_BY_TASK = """
    select model, phase, strategy, coalesce(budget, 0) as cap,
        avg(score) as accuracy, var_pop(score) as variance, count(*) as tasks
    from (
        select model, phase, strategy, budget, avg(correct::int) as score
        from runs where correct is not null group by model, phase, strategy, budget, task_id
    ) group by all"""
# With one replicate a run is its task's score, which saves the costly pass by task.
_BY_RUN = """
    select model, phase, strategy, cap, share_right as accuracy, accuracy * (1 - accuracy) as variance, held as tasks
    from by_status where ok"""
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def leaderboard(store: Store) -> pd.DataFrame:
    """Accuracy is the mean over tasks, with its 95% interval in `low` and `high`. Costs are means per run."""
    [(replicated,)] = store.rows("select max(seed) > min(seed) from stored_runs")
    query = _QUERY.format(accuracies=_BY_TASK if replicated else _BY_RUN)
    board = store.sql(query).astype({"budget": "Int64", "call_cap": "Int64"})
    low, high = wilson_interval(board["accuracy"], board.pop("variance"), board["tasks"])
    board.insert(5, "low", low)
    board.insert(6, "high", high)
    return board


def efficient(board: pd.DataFrame, cost: str) -> pd.DataFrame:
    """The rows, cheapest first, that no row beats or matches in accuracy at a lower or equal cost."""
    ranked = board.dropna(subset=[cost, "accuracy"]).sort_values([cost, "accuracy"], ascending=[True, False])
    return ranked[ranked["accuracy"] > ranked["accuracy"].cummax().shift(fill_value=-1) + 1e-9]


def spreadsheet_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def as_text(value: object) -> object:
        risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
        return f"'{value}" if risky else value

    safe = table.astype(object).map(as_text).rename(columns=as_text)
    return safe.to_csv(index=False, lineterminator="\r\n")
