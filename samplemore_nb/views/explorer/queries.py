"""The lists that the explorer asks for, a page at a time. `offline.js` answers the same questions in a report."""

import json
import re
from collections.abc import Mapping
from typing import Any

from samplemore_nb.store import Store
from samplemore_nb.views.palette import strategy_colours

Row = dict[str, Any]
PAGE = 25
MAX_SUGGESTED_TASKS = 200

_REVISES = "family in ('refine', 'debate', 'judge')"
FLAGS = {
    "cut off": "cut_calls > 0",
    "no answer": "status = 'ok' and answer is null",
    "tie": "tie",
    "fixed the draft": f"{_REVISES} and correct and not draft_correct",
    "broke the draft": f"{_REVISES} and draft_correct and not correct",
    "unreadable judge": "judge_unreadable",
    "overshoot": "overshoots > 0",
    "usage missing": "usage_missing > 0",
}
# Here a budget of 0 stands for none, so that it can be compared and chosen like any other.
RUNS = """(select * replace (coalesce(budget, 0) as budget),
    case when status != 'ok' then 'error' when correct then 'right' else 'wrong' end as outcome from whole_runs)"""
RUN_COLUMNS = "run_key, model, phase, category, strategy, budget, task_id, seed, outcome, completion_tokens"
RUN_ORDER = "task_id, model, budget, seed, strategy"
FLAG_LIST = "list_filter([{}], lambda flag: flag is not null)".format(
    ", ".join(f"if({test}, '{name}', null)" for name, test in FLAGS.items())
)

_MENTIONS = """(
    regexp_matches(concat_ws(chr(10), answer, error), $search)
    or task_id in (select task_id from tasks where regexp_matches(concat_ws(chr(10), task_id, prompt, gold), $search))
    or run_key in (select run_key from steps where call_id in (
        select call_id from stored_calls where regexp_matches(text, $search) or regexp_matches(thinking, $search))))"""

# A task is a suspect when two or more strategies answered it, and most answers of each were one and the same wrong one.
TASKS = f"""(
with answers as (
    select model, budget, task_id, strategy, answer, count(*) as given, sum(correct::int) as passed
    from {RUNS} where outcome != 'error' and {{scope}} group by all
), rates as (
    select model, budget, task_id, strategy, sum(passed) as passes, sum(given) as runs,
        sum(given) filter (answer is not null) as answered,
        if(2 * max(given) filter (answer is not null and passed = 0) > answered,
            arg_max(answer, given) filter (answer is not null and passed = 0), null) as usual_mistake
    from answers group by model, budget, task_id, strategy
)
select model, budget, task_id, list([strategy, passes::varchar, runs::varchar] order by strategy) as rates,
    avg(passes / runs) as pass_rate,
    if(count(answered) > 1 and count(usual_mistake) = count(answered) and min(usual_mistake) = max(usual_mistake),
        min(usual_mistake), null) as suspect
from rates group by model, budget, task_id)"""
TASK_ORDER = "suspect is null, round(pass_rate, 9), task_id"


def records(store: Store, query: str, params: Any = None) -> list[Row]:
    return [json.loads(row) for (row,) in store.rows(f"select to_json(found) from ({query}) found", params)]


def choices(store: Store) -> Row:
    """What the filters offer."""
    kinds = store.rows(f"select model, phase, category, strategy, budget, count(*) from {RUNS} group by all")
    names = ("model", "phase", "category", "strategy", "budget")
    offered = {name: sorted({kind[index] for kind in kinds}) for index, name in enumerate(names)}
    tasks = store.rows(f"select task_id from tasks order by 1 limit {MAX_SUGGESTED_TASKS}")
    return offered | {
        "outcome": ["right", "wrong", "error"],
        "flag": list(FLAGS),
        "task_id": [task_id for (task_id,) in tasks],
        "colours": list(strategy_colours(offered["strategy"]).items()),
        "runs": sum(kind[-1] for kind in kinds),
        "page": PAGE,
        "opening": _opening_pair(store),
    }


def _opening_pair(store: Store) -> list[Row]:
    """The best and the worst strategy of one model at its largest budget: the likeliest to disagree."""
    cells = records(
        store,
        f"""select model, strategy, budget from {RUNS} group by model, phase, strategy, budget
        qualify 1 = dense_rank() over (order by model, phase desc, budget = 0 desc, budget desc)
        order by avg(correct::int) desc, strategy""",
    )
    return cells[:1] + cells[-1:]


def list_runs(store: Store, filters: Mapping[str, Any], offset: int = 0) -> Row:
    tests, params = _equalities(filters, "model", "phase", "category", "strategy", "budget", "task_id", "outcome")
    if filters.get("flag"):
        tests.append(f"({FLAGS[filters['flag']]})")
    if filters.get("search"):
        tests.append(_MENTIONS)
        params["search"] = _pattern(filters["search"])
    columns = f"{RUN_COLUMNS}, left(answer, 200) as answer, {FLAG_LIST} as flags"
    return _page(store, f"select {columns} from {RUNS} where {' and '.join(tests)}", params, RUN_ORDER, offset)


def list_pairs(store: Store, filters: Mapping[str, Any], offset: int = 0) -> Row:
    """Runs of sides `a` and `b` on the same task and seed. A pair's `verdict` is two outcomes, as in "right wrong"."""
    tests, params = _equalities(filters, "task_id")
    params |= {f"{side}_{name}": filters[side][name] for side in "ab" for name in ("model", "strategy", "budget")}
    a, b = (
        f"""(select task_id, seed, run_key, outcome from {RUNS} where {" and ".join(tests)} and outcome != 'error'
            and model = ${side}_model and strategy = ${side}_strategy and budget = ${side}_budget) {side}"""
        for side in "ab"
    )
    pairs = f"""select task_id, seed, a.run_key as a, b.run_key as b, a.outcome || ' ' || b.outcome as verdict
        from {a} join {b} using (task_id, seed)"""
    counts = dict(store.rows(f"select verdict, count(*) from ({pairs}) group by all", params))
    tests, verdict = _equalities(filters, "verdict")
    chosen = f"from ({pairs}) where {' and '.join(tests)}"
    return _page(store, chosen, params | verdict, "task_id, seed", offset) | {"counts": counts}


def list_tasks(store: Store, filters: Mapping[str, Any], offset: int = 0) -> Row:
    """The tasks of one model at one budget: suspects first, then the hardest."""
    tests, params = _equalities(filters, "category")
    params |= {"model": filters["model"], "budget": filters["budget"], "search": _pattern(filters.get("search") or "")}
    query = f"""from {TASKS.format(scope="model = $model and budget = $budget")}
        join (select task_id, category, prompt, gold from tasks) using (task_id)
        where {" and ".join(tests)} and regexp_matches(concat_ws(chr(10), task_id, prompt, gold), $search)"""
    return _page(store, query, params, TASK_ORDER, offset)


def _equalities(filters: Mapping[str, Any], *names: str) -> tuple[list[str], Row]:
    params = {name: filters[name] for name in names if filters.get(name) not in (None, "")}
    return ["true", *(f"{name} = ${name}" for name in params)], params


def _pattern(text: str) -> str:
    """Matches `text` as it stands, in any letter case."""
    return "(?i)" + re.sub(r"[^\w\x80-\U0010ffff]", lambda mark: f"\\x{ord(mark[0]):02x}", text)


def _page(store: Store, query: str, params: Row, order: str, offset: int) -> Row:
    page = f"select *, count(*) over () as total from ({query}) order by {order} limit {PAGE} offset {int(offset)}"
    openings = "select task_id, left(prompt, 60) as opening from tasks"
    rows = records(store, f"from ({page}) left join ({openings}) using (task_id) order by {order}", params)
    return {"total": rows[0]["total"] if rows else 0, "rows": rows}
