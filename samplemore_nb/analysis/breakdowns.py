"""Where a strategy's accuracy comes from: revisions, confidence, stop points, categories and single tasks."""

import pandas as pd

from samplemore_nb.analysis.scope import Scope, remembered, task_means
from samplemore_nb.analysis.statistics import wilson_interval

CONFIDENCE_BINS = 5


def _with_interval(scope: Scope, per_task: str) -> pd.DataFrame:
    """Turn a query of hits and runs per task and group into each group's share, with a task-clustered interval."""
    table = scope.sql(f"""
        select * exclude (task_id, hits, runs), sum(hits) / sum(runs) as share, count(*) as tasks,
            sum(runs)::bigint as runs, greatest(0,
                avg(hits * hits) - 2 * share * avg(hits * runs) + share * share * avg(runs * runs)
            ) / avg(runs) ** 2 as variance
        from ({per_task}) group by all order by all""")
    low, high = wilson_interval(table["share"], table.pop("variance"), table["tasks"])
    return table.assign(low=low, high=high)


def _accuracy_by(scope: Scope, group: str, runs: str = "runs") -> pd.DataFrame:
    per_task = f"""select strategy, budget, {group}, task_id, sum(correct::int) as hits, count(*) as runs
        from {runs} where status = 'ok' group by all"""
    return _with_interval(scope, per_task).rename(columns={"share": "accuracy"})


@remembered
def by_category(scope: Scope) -> pd.DataFrame:
    return _accuracy_by(scope, "category")


@remembered
def by_confidence(scope: Scope) -> pd.DataFrame:
    """Accuracy of votes by the winner's share of the samples. `confidence` is the mean within a bin."""
    mean = f"avg(confidence) over (partition by strategy, budget, ceil(confidence * {CONFIDENCE_BINS} - 1e-9))"
    votes = f"select * replace (round({mean}, 4) as confidence) from runs where confidence is not null and samples > 1"
    return _accuracy_by(scope, "confidence", f"({votes} and status = 'ok')")


@remembered
def flips(scope: Scope) -> pd.DataFrame:
    """The share of runs whose final answer fixed a wrong first one, and the share that broke a right one."""
    revised = "status = 'ok' and family in ('refine', 'debate', 'judge', 'custom')"
    runs = f"(select * replace (coalesce(draft_correct, correct) as draft_correct) from runs where {revised})"
    shares = _with_interval(
        scope,
        f"""select strategy, budget, flip, task_id, count(*) as runs,
            sum((correct != draft_correct and correct = (flip = 'fixed'))::int) as hits
        from {runs}, (values ('fixed'), ('broke')) flips(flip) group by all""",
    )
    ends = "avg(draft_correct::int) as draft, avg(correct::int) as final"
    return shares.merge(scope.sql(f"select strategy, budget, {ends} from {runs} group by all"))


@remembered
def stop_points(scope: Scope) -> pd.DataFrame:
    """The share of a stopping rule's runs that ended at each number of samples."""
    return _with_interval(
        scope,
        """with stopped as (from runs where status = 'ok' and family = 'stop')
        select r.strategy, r.budget, s.samples, task_id, sum((r.samples = s.samples)::int) as hits, count(*) as runs
        from stopped r join (select distinct strategy, budget, samples from stopped) s
            on r.strategy = s.strategy and r.budget is not distinct from s.budget
        group by all""",
    )


def pass_rates(scope: Scope) -> pd.DataFrame:
    """The share of replicates that were right, for each task, strategy and budget."""
    rates = task_means(scope, "correct").melt(value_name="pass_rate", ignore_index=False).dropna().reset_index()
    return rates.join(scope.board[["strategy", "budget"]], on="cell").drop(columns="cell")
