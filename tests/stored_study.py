"""Results written straight to a store, for tests that need to dictate every run."""

import uuid
from pathlib import Path

import samplemore_nb as sm
from samplemore_nb.store import Writer, write_manifest
from samplemore_nb.strategies.catalogue import make_strategy

HEALTHY = {
    "status": "ok", "answer": "1", "completion_tokens": 300, "prompt_tokens": 100, "seconds": 1.0, "calls": 3,
    "cut_calls": 0, "samples": 3, "complete_samples": 3, "revisions": 1, "tool_calls": 0, "overshoots": 0,
    "usage_missing": 0, "stop_reason": "done", "model": "m", "budget": 1000, "seed": 0,
    "votes": [], "rounds": [], "steps": [],
}  # fmt: skip
# A real study in format 1, with budgets and agents.
FORMAT_1_STUDY = Path(__file__).parent / "fixtures" / "study_format1"
ERROR = {"status": "error", "answer": None, "correct": None, "completion_tokens": 7}


def cell(strategy, outcomes, **columns):
    """A run per task. An outcome is whether it was right, or a dict of columns."""
    changes = [each if isinstance(each, dict) else {"correct": bool(each)} for each in outcomes]
    return [
        HEALTHY | {"strategy": strategy, "task_id": f"t{task:04}"} | columns | each for task, each in enumerate(changes)
    ]


def pool(answers_by_task, *, seed=0, tokens=100, text=None):
    """Stored draws: a string per task with a letter per draw, in which "R" is right and "-" is no answer."""
    return [
        {"model": "m", "task_id": f"t{task:04}", "seed": seed, "position": position, "cap": 1000, "status": "ok"}
        | {"answer": None if letter == "-" else letter, "correct": letter == "R", "source": "sweep", "cut": False}
        | {"completion_tokens": tokens, "prompt_tokens": 20, "seconds": 1.0, "text_hash": text or uuid.uuid4().hex}
        for task, letters in enumerate(answers_by_task)
        for position, letter in enumerate(letters)
    ]


def stored(folder, *cells, draws=(), price=None, temperature=0.7, planned_runs=0, tasks=None):
    """`tasks` maps a task's id to columns of its own, such as its group."""
    runs = [run for each in cells for run in each]
    models, strategies, ids = (sorted({run[name] for run in runs}) for name in ("model", "strategy", "task_id"))
    (folder / "sweeps").mkdir(parents=True)
    with Writer(folder) as writer:
        for task in ids:
            keys = dict.fromkeys(("task_key", "prompt_key", "task_id", "grading_key"), task)
            about = {"category": "sums", "phase": "reasoning", "prompt": "?", "gold": "1", "grader": "numeric"}
            writer.append("tasks", keys | about | {"defined_at": 0, "version": 2} | (tasks or {}).get(task, {}))
        for table, rows in (("runs", runs), ("draws", draws)):
            for row in rows:
                keys = {"setup_key": row["model"], "task_key": row["task_id"], "strategy_key": row.get("strategy")}
                writer.append(table, {"diverged": False} | row | keys | {"run_key": uuid.uuid4().hex})
    shaping = {"temperature": temperature, "allocation": "natural", "share": True, "max_call_tokens": None}
    setup = shaping | {"input_price": price, "output_price": price, "revision": "", "prompts": {}, "shares_draws": True}
    manifest = {
        "id": "s", "started_at": 0, "command": None, "arguments": {}, "versions": {}, **shaping, "tasks": ids,
        "budgets": sorted({min(run["budget"] or 1000, 1000) for run in runs} | {1000}),
        "seeds": 1 + max((row["seed"] for row in [*runs, *draws]), default=0), "planned_runs": planned_runs,
        "models": [
            {"model": name, "setup_key": name, "model_key": name, "settings": {"name": name}, **setup}
            for name in models
        ],
        "strategies": [strategy_entry(name) for name in strategies],
    }  # fmt: skip
    write_manifest(folder, manifest)
    return sm.load(folder)


def strategy_entry(label):
    """A label that names no built-in strategy stands for a vote, except "mine", which is a user's own."""
    try:
        made = make_strategy(label)
    except sm.InputError:
        made = make_strategy("majority_vote")
    about = {"name": made.name, "family": made.traits.family, "params": made.parameters, "own": False}
    own = {"name": "mine", "family": "custom", "params": {}, "own": True}
    return {"strategy": label, "strategy_key": label, **(own if label == "mine" else about)}
