"""The leaderboard and the report on a store of a million synthetic runs, beside bare DuckDB on the same files.

python benchmarks/analysis.py [--models 2] [--tasks 2000] [--seeds 5]
"""

import argparse
import tempfile
import time
from pathlib import Path

import duckdb

import samplemore_nb as sm
from samplemore_nb.analysis.leaderboard import leaderboard
from samplemore_nb.store import write_manifest
from samplemore_nb.store.schema import TABLES

FAMILIES = {
    "cot": "single", "plan_and_solve": "single", "self_refine": "refine", "reflexion": "refine", "debate": "debate",
    "best_of_n": "judge", "majority_vote": "vote", "fixed_8": "vote", "adaptive": "stop", "beta": "stop",
}  # fmt: skip
BUDGETS = [512, 1024, 2048, 4096, 8192]
DRAWS = 12
# Every task has its own difficulty and reply length. Each run reads the first one to eight calls of its replicate.
ROWS = {
    "tasks": """select distinct task_key, prompt_key, task_id, 'kind ' || task % 6 as category, 'reasoning' as phase,
        'numeric' as grader, 'Question ' || task as prompt, '1' as gold from places""",
    "calls": """select * exclude (setup_key, task_key, task, ease, size), md5(place || position) as call_id,
        'sample' as label, repeat(md5(place || position) || ' ', 8) as text, 'stop' as finish,
        [{'role': 'user', 'content': 'Question ' || task}] as messages, size as completion_tokens, 60 as prompt_tokens
        from places, range($draws) positions(position)""",
    "draws": """select *, 8192 as cap, [{
            'answer': if(ballot < 1000 * ease, '1', 'wrong ' || ballot % 5), 'correct': ballot < 1000 * ease,
            'completion_tokens': size + ballot % 50, 'prompt_tokens': 60, 'seconds': 1.0, 'cut': false,
            'text_hash': md5(place || ballot)}
        for ballot in [(hash(place, i) % 1000)::int for i in range($draws)]] as draws from places""",
    "runs": """select *, md5(place || strategy || budget) as run_key, strategy as strategy_key, 'ok' as status,
        (1 + hash(place, strategy, budget) % 8)::int as samples, samples as complete_samples, samples as calls,
        hash(strategy, place, budget, 1) % 1000 < 1000 * ease + len(strategy) * log2(budget) as correct,
        if(correct, '1', '2') as answer, samples * size as completion_tokens, samples * 60 as prompt_tokens,
        samples * 1.5 as seconds, 0 as cut_calls, budget as call_cap, 1 as revisions, 0 as tool_calls, 0 as overshoots,
        0 as usage_missing, if(family in ('vote', 'stop'), ceil(samples * ease) / samples, null) as confidence,
        if(family = 'judge', false, null) as judge_unreadable, 'done' as stop_reason, ease > 0.5 as draft_correct,
        [{'label': 'sample', 'call_id': md5(place || i), 'cap': budget, 'charged': size, 'cut': false, 'answer': answer}
            for i in range(samples)] as steps
        from places, strategies, budgets order by setup_key, task""",
}
BARE = {
    "group-by, the leaderboard's columns": """
        select setup_key, strategy_key, budget, avg(correct::int), avg(completion_tokens), avg(prompt_tokens),
            avg(seconds), avg(samples), avg(tool_calls), max(call_cap), sum(cut_calls) / sum(calls), count(answer),
            sum(overshoots), count(*) filter (status = 'error'), count(*)
        from {runs} group by all""",
    "group-by, accuracy by task": """
        select setup_key, strategy_key, budget, avg(score), var_pop(score) from (
            select setup_key, strategy_key, budget, task_key, avg(correct::int) as score from {runs} group by all)
        group by all""",
    "group-by, accuracy alone": "select setup_key, strategy_key, budget, avg(correct::int) from {runs} group by all",
}


def write_synthetic_store(folder, models, tasks, seeds):
    database = duckdb.connect()
    database.execute(f"""
        create table places as select 'model ' || m as model, model as setup_key, model as model_key, seed, task,
            'task ' || task as task_id, md5(task_id)[:20] as task_key, task_key as prompt_key,
            concat_ws(' ', model, task, seed, '') as place, hash(task) % 1000 / 1000 as ease,
            (40 + hash(task, 1) % 24)::int as size
        from range({models}) a(m), range({tasks}) b(task), range({seeds}) c(seed);
        create table strategies as
            select unnest({list(FAMILIES)}) as strategy, unnest({list(FAMILIES.values())}) as family;
        create table budgets as select unnest({BUDGETS}) as budget""")
    for table, query in ROWS.items():
        rows = database.sql(query.replace("$draws", str(DRAWS)))
        columns = [
            f'{name if name in rows.columns else "null"}::{kind} as "{name}"' for name, kind in TABLES[table].items()
        ]
        (folder / table).mkdir()
        rows.select(", ".join(columns)).to_parquet(str(folder / table / "0.parquet"), compression="zstd")
    keys = ("model", "setup_key", "model_key", "revision")
    priced = {"settings": {}, "input_price": 1, "output_price": 4}
    (folder / "sweeps").mkdir()
    manifest = {
        "id": "synthetic", "started_at": 0, "command": None, "arguments": {}, "versions": {}, "retired": [],
        "budgets": BUDGETS, "seeds": seeds, "temperature": 0.7, "allocation": "natural", "share": True,
        "max_call_tokens": None, "planned_runs": models * tasks * seeds * len(FAMILIES) * len(BUDGETS),
        "models": [dict.fromkeys(keys, f"model {m}") | priced for m in range(models)],
        "strategies": [{"strategy": s, "strategy_key": s, "family": f, "params": {}} for s, f in FAMILIES.items()],
        "tasks": database.sql("select distinct task_id, task_key from places").df().to_dict("records"),
    }  # fmt: skip
    write_manifest(folder, manifest)


def seconds(work, repeats=1):
    """The least wall time, and the least CPU time, which other work on the machine disturbs less."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [min(each) for each in zip(*times, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("models", 2), ("tasks", 2000), ("seeds", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_synthetic_store(folder, **vars(parser.parse_args()))
        results, database = sm.load(folder), duckdb.connect()
        runs = f"read_parquet('{(folder / 'runs').as_posix()}/*.parquet')"
        print(f"{results!r}\n{'':38}{'wall s':>8}{'CPU s':>8}  leaderboard over this (CPU)")
        ours = seconds(lambda: leaderboard(results.store), 5)
        for name, query in BARE.items():
            wall, cpu = seconds(lambda query=query: database.sql(query.format(runs=runs)).df(), 5)
            print(f"{name:38}{wall:8.2f}{cpu:8.2f}  {ours[1] / cpu:.1f}x")
        for name, (wall, cpu) in {
            "leaderboard": ours,
            "load": seconds(lambda: sm.load(folder), 3),
            "report": seconds(lambda: results.report(folder / "report.html")),
        }.items():
            print(f"{name:38}{wall:8.2f}{cpu:8.2f}")
        print(f"report size: {(folder / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
