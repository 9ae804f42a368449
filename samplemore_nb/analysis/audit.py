"""Signs that a number measures the setup rather than the strategy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from samplemore_nb.analysis.scope import Scope, remembered
from samplemore_nb.analysis.wording import budget_label, budget_text, cell_text, count, listing

MOST = 0.5
HEAVY = 0.1
WORDY = 0.02  # a strategy that answers in sentences loses these points for its style
CEILING = 0.95
REPEATS = 0.4
LONG_REPLY = 32  # tokens; shorter replies coincide by chance

_WORDS = r"regexp_replace(' ' || lower({}) || ' ', '[^\pL\pN]+', ' ', 'g')"
# A strategy that stopped early of its own accord (fixed_2, a satisfied critic) was not starved. One that spends its
# whole budget always ends in a cut-off call, so that last call alone is not truncation.
_SYMPTOMS = f"""
select model, phase, strategy, budget,
    avg(coalesce(squeezed and complete_samples < 3, false)::int) as lacks_samples,
    avg(coalesce(squeezed and revisions = 0, false)::int) as lacks_revision,
    avg(coalesce(squeezed and judge_unreadable is null, false)::int) as lacks_pick,
    avg((judge_unreadable is not false)::int) as unjudged,
    avg((cut_calls > 0 and (answer is null or cut_calls = calls or cut_calls - 1 > 0.2 * calls))::int) as truncated,
    avg((answer is null and cut_calls = 0)::int) as unanswered,
    avg((gold is not null and (not correct and contains({_WORDS.format("answer")}, gold)) is true)::int) as wordy,
    sum(usage_missing) as usage_missing,
    sum(completion_tokens) / greatest(count(*), sum(complete_samples)) as sample_tokens,
    sum(completion_tokens) / greatest(count(*), sum(calls - cut_calls)) as call_tokens
from (select *, cut_calls > 0 or stop_reason = 'budget' as squeezed from runs where status = 'ok')
left join (select task_id, {_WORDS.format("gold")} as gold from tasks where grader in ('exact', 'auto')) using (task_id)
group by all
"""
_REPEATS = f"""
select model, phase, sum(held - different)::double as repeats, sum(held - 1)::double as chances from (
    select model, phase, count(*) as held, count(distinct text_hash) as different
    from ({{}}) where completion_tokens >= {LONG_REPLY} group by model, phase, task_id, prompt
) group by all
"""
_DRAWS = "select model, phase, task_id, 0 as prompt, text_hash, completion_tokens from draws"
# One seed gives one text, whatever the cap.
_REQUESTS = """
select distinct on (model, task_id, prompt, request_seed) model, phase, task_id, hash(messages) as prompt,
    hash(thinking, text) as text_hash, completion_tokens
from calls join (select task_id, phase from tasks) using (task_id) where is_current
"""
_UPSTREAMS = """
select model, phase, served_by, count(*) as calls
from paid_calls join (select task_id, phase from tasks) using (task_id)
where is_current and label != 'probe' and served_by is not null group by all order by calls desc, served_by
"""
_LACKS = {
    "samples": "got fewer than three complete samples",
    "revision": "completed no revision",
    "pick": "never reached the judge",
}


@dataclass(frozen=True)
class Finding:
    """`cells` are the leaderboard rows that it touches."""

    kind: str
    text: str
    cells: frozenset[Any]


@remembered
def _symptoms(scope: Scope) -> pd.DataFrame:
    table = scope.board.merge(scope.rows(_SYMPTOMS), how="left").set_index(scope.board.index)
    table["needs"] = [traits.needs or "" for traits in scope.traits.values()]
    return table.assign(
        starved=[getattr(row, f"lacks_{row.needs}", 0) for row in table.itertuples()],
        unjudged=table["unjudged"].where(table["needs"] == "pick"),
        reply_tokens=table["sample_tokens"].where(table["needs"] == "samples", table["call_tokens"]),
    )


@remembered
def obstacles(scope: Scope) -> dict[Any, str]:
    """Why a cell can get no verdict: in most of its runs the strategy never did what sets it apart."""
    reasons = {}
    row: Any
    for row in _symptoms(scope).itertuples():
        if row.starved > MOST:
            reasons[row.Index] = f"{row.starved:.0%} of {row.strategy} runs {_LACKS[row.needs]}"
        elif row.unjudged > MOST:
            reasons[row.Index] = f"{row.unjudged:.0%} of {row.strategy} runs had no readable pick from the judge"
    return reasons


@remembered
def budget_advice(scope: Scope, cells: tuple[Any, ...]) -> str:
    """The smallest larger budget of this study at which these cells' strategies can differ, or else an estimate."""
    symptoms, blocked = _symptoms(scope), obstacles(scope)
    here = symptoms.loc[list(cells)]
    same = symptoms[symptoms["strategy"].isin(here["strategy"]) & symptoms["completion_tokens"].notna()]
    same = same.assign(limit=same["budget"].astype(float).fillna(math.inf))
    larger = same[(same["limit"] > same["limit"][list(cells)].max()) & ~same.index.isin(blocked)]
    for _, rows in larger.groupby("limit"):
        if len(rows) == len(cells):
            return f"{budget_text(rows['budget'].iloc[0])} is enough"
    largest = same.sort_values("limit").groupby("strategy").tail(1)
    if ((largest["unjudged"] > MOST) & (largest["starved"] <= MOST)).any():
        return "read the judge's replies: a larger budget helps only if they are cut off"
    if largest["budget"].isna().any():
        return "raise max_call_tokens"
    replies = [scope.traits[name].replies_needed + 1 for name in largest.index]  # with one to spare
    short = largest.index.isin(blocked)
    needed = (largest["reply_tokens"] * replies).clip(lower=2 * largest["limit"]).where(short, largest["limit"]).max()
    return f"a budget of about {2 ** math.ceil(math.log2(needed)):,} should be enough"


@remembered
def audit(scope: Scope) -> list[Finding]:
    checks = (
        _folder_findings,
        _look_findings,
        _pool_findings,
        _upstream_findings,
        _cell_findings,
        _range_findings,
        _repeat_findings,
        _budget_findings,
    )
    return [finding for check in checks for finding in check(scope)]


def audit_table(scopes: list[Scope]) -> pd.DataFrame:
    rows = [(scope.model, scope.phase, finding.kind, finding.text) for scope in scopes for finding in audit(scope)]
    return pd.DataFrame(rows, columns=["model", "phase", "finding", "detail"])


def _folder_findings(scope: Scope) -> Iterator[Finding]:
    for problem in scope.store.problems:
        about = next((model for model in scope.study.setups.index if problem.startswith(f"{model}: ")), None)
        if about in (None, scope.model):
            yield Finding("Imported log" if about else "Problem in the folder", problem, frozenset(scope.board.index))
    for model, done, planned in scope.study.unfinished:
        if model == scope.model:
            text = f"It has {done:,} of {planned:,} runs, and quick tasks finish first. Let it finish."
            yield Finding("Unfinished sweep", text, frozenset(scope.board.index))


def _look_findings(scope: Scope) -> Iterator[Finding]:
    if looks := scope.scores.looks:
        text = (
            f"Intervals and verdicts allow for the sweep's {count(len(looks.sizes), 'look')} at its results. A gap "
            "that is estimated at an early stop tends to be too large, so trust the interval more than its middle."
        )
        if len(dropped := scope.board.loc[_dropped(scope)]):
            text += (
                f" It stopped running {_name(scope.board, dropped)} once no open question needed more, so accuracy "
                "there is from fewer tasks, adjusted for how hard those were."
            )
        yield Finding("Early stopping", text, frozenset(scope.board.index))


def _dropped(scope: Scope) -> list[Any]:
    """The configurations that ran all tasks up to a look, and none after it."""
    scores = scope.scores
    if scores.looks is None or scores.usual is None:
        return []
    end = scores.looks.of_task[scores.usual.index].max()
    last = {name: scores.last_look(cost.notna()) for name, cost in scores.measures["completion_tokens"].items()}
    rows: Any = scope.board["runs"]
    seeds = (rows / scores.measures["completion_tokens"].count()).min()
    return [name for name, look in last.items() if look < end and rows[name] >= seeds * len(scores.seen_by(look))]


def _pool_findings(scope: Scope) -> Iterator[Finding]:
    for pool in scope.pools_for(0)[:1]:
        if pool.left_out:
            text = (
                f"The voting curve leaves out {count(pool.left_out, 'task')} with a failed draw or fewer than "
                f"{pool.draws} draws."
            )
            text += "" if scope.imported else " Sweep those tasks with the same strategies and seeds as the rest."
            yield Finding("Missing draws", text, frozenset(scope.board.index))


def _upstream_findings(scope: Scope) -> Iterator[Finding]:
    if len(served := scope.rows(_UPSTREAMS)) > 1:
        shares = served["calls"] / served["calls"].sum()
        names = listing([f"{name} ({share:.0%})" for name, share in zip(served["served_by"], shares, strict=True)])
        text = (
            f"Replies came from {names}, which may differ in version or quantisation. Name a dated version of the "
            'model or, on a router, one provider: extra={"provider": {"only": [NAME]}}.'
        )
        yield Finding("Mixed upstreams", text, frozenset(scope.board.index))


def _cell_findings(scope: Scope) -> Iterator[Finding]:
    cells = _symptoms(scope)
    checks = {
        "Errors": (
            cells["errors"] > 0,
            f"{count(cells['errors'].sum(), 'run')} failed outside the model and went unscored, in {{}}."
            + ("" if scope.imported else " Run the sweep again to retry."),
        ),
        "Uneven runs": (
            (cells["runs"] < cells["runs"].max()) & ~cells.index.isin(_dropped(scope)),
            "Runs are missing from {}, so leaderboard rows cover different tasks or seeds. Deltas use shared tasks.",
        ),
        "Heavy truncation": (
            cells["truncated"] > HEAVY,
            f"Up to {cells['truncated'].max():.0%} of runs lost their answer, or many of their calls, to the cap, "
            "in {}. Those scores partly measure brevity.",
        ),
        "Missing answers": (
            cells["unanswered"] > HEAVY,
            f"Up to {cells['unanswered'].max():.0%} of runs ended uncut but with no readable answer, in {{}}. "
            "They count as wrong: check the transcripts against the answer format.",
        ),
        "Wordy answers": (
            cells["wordy"] > WORDY,
            f"Up to {cells['wordy'].max():.0%} of runs were scored wrong for an answer that holds the gold among other "
            "words, in {}. Read them: if they are right, ask for the answer alone or use the regex grader.",
        ),
        "Overshoots": (
            cells["overshoots"] > 0,
            "The server generated more than the cap allowed in {}. Costs are the true ones, and can pass the budget.",
        ),
        "Missing usage": (
            cells["usage_missing"] > 0,
            "The log has no token counts for some calls in {}, so their tokens are estimated from the text."
            if scope.imported
            else "The server reported no token counts for some calls in {}. Each was charged its full cap.",
        ),
    }
    for kind, (flagged, text) in checks.items():
        if flagged.any():
            yield Finding(kind, text.format(_name(cells, cells[flagged])), frozenset(cells.index[flagged]))


def _name(board: pd.DataFrame, rows: pd.DataFrame) -> str:
    if len(rows) == len(board) > 1:
        return "every strategy" + " at every budget" * (board["budget"].nunique(dropna=False) > 1)
    names = []
    for budget, group in rows.groupby("budget", dropna=False):
        whole = len(group) > 1 and len(group) == board["budget"].isin(group["budget"]).sum()
        everyone = pd.Series({"strategy": "every strategy", "budget": budget})
        names += [cell_text(everyone)] if whole else [cell_text(row) for row in group.itertuples()]
    return listing(names)


def _range_findings(scope: Scope) -> Iterator[Finding]:
    scored = scope.board.dropna(subset="accuracy")
    accuracy = scored.groupby("budget", dropna=False)["accuracy"]
    lowest, highest = accuracy.transform("min"), accuracy.transform("max")
    for kind, flagged, level, fix in (
        ("Ceiling", lowest >= CEILING, f"{CEILING:.0%} or more", "harder tasks"),
        ("Floor", highest <= 1 - CEILING, f"{1 - CEILING:.0%} or less", "easier tasks or more tokens"),
    ):
        if flagged.any():
            text = f"Accuracy is {level} for {_name(scored, scored[flagged])}, which hides differences. Use {fix}."
            yield Finding(kind, text, frozenset(scored.index[flagged]))


def _repeat_findings(scope: Scope) -> Iterator[Finding]:
    samples = _DRAWS if scope.pools_for(0) else _REQUESTS
    repeats, chances = scope.rows(_REPEATS.format(samples)).sum()
    if chances >= 5 and repeats / chances >= REPEATS:
        greedy = scope.study.setups["temperature"][scope.model] == 0
        cause = "Sample at a temperature above 0" if greedy else "The server may ignore seeds or temperature, or cache"
        text = (
            f"{repeats / chances:.0%} of further samples repeat an earlier one word for word (replies under "
            f"{LONG_REPLY} tokens aside), so votes and seeds add little. {cause}."
        )
        yield Finding("Identical samples", text, frozenset(scope.board.index))


def _budget_findings(scope: Scope) -> Iterator[Finding]:
    blocked = scope.board.loc[list(obstacles(scope))]
    for _, rows in blocked.groupby("strategy"):
        cell = rows.index[0]  # at the largest such budget
        budgets = listing([budget_label(budget) for budget in rows["budget"][::-1]])
        where = f"at budgets {budgets}. At the last," if len(rows) > 1 else f"at budget {budgets}:"
        text = f"No verdict {where} {obstacles(scope)[cell]}; {budget_advice(scope, (cell,))}."
        starved = _symptoms(scope)["starved"][cell] > MOST
        yield Finding("Budget too small" if starved else "Unreadable judge", text, frozenset(rows.index))
