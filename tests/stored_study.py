"""Results written straight to a store, for tests that need to dictate every run."""

import uuid

import samplemore_nb as sm
from samplemore_nb.store import Writer, write_manifest

FAMILIES = {"cot": "single", "self_refine": "refine", "best_of_n": "judge", "adaptive": "stop", "mine": "custom"}
HEALTHY = {
    "status": "ok", "answer": "1", "completion_tokens": 300, "prompt_tokens": 100, "seconds": 1.0, "calls": 3,
    "cut_calls": 0, "samples": 3, "complete_samples": 3, "revisions": 1, "tool_calls": 0, "overshoots": 0,
    "usage_missing": 0, "stop_reason": "done", "model": "m", "budget": 1000, "seed": 0,
    "votes": [], "rounds": [], "steps": [],
}  # fmt: skip
ERROR = {"status": "error", "answer": None, "correct": None, "completion_tokens": 7}


def cell(strategy, outcomes, **columns):
    """A run per task. An outcome is whether it was right, or a dict of columns."""
    changes = [each if isinstance(each, dict) else {"correct": bool(each)} for each in outcomes]
    return [
        HEALTHY | {"strategy": strategy, "task_id": f"t{task:04}"} | columns | each for task, each in enumerate(changes)
    ]


def pool(answers_by_task, *, seed=0, tokens=100, text=None):
    """Stored draws: a string per task with a letter per draw, in which "R" is right and "-" is no answer."""

    def draw(letter):
        answer = {"answer": None if letter == "-" else letter, "correct": letter == "R"}
        cost = {"completion_tokens": tokens, "prompt_tokens": 20, "seconds": 1.0}
        return answer | cost | {"cut": False, "text_hash": text or uuid.uuid4().hex}

    return [
        {
            "model": "m",
            "task_id": f"t{task:04}",
            "seed": seed,
            "cap": 1000,
            "draws": [draw(letter) for letter in letters],
        }
        for task, letters in enumerate(answers_by_task)
    ]


def stored(folder, *cells, draws=(), price=None, temperature=0.7, planned_runs=0):
    runs = [run for each in cells for run in each]
    models, strategies, tasks = (sorted({run[name] for run in runs}) for name in ("model", "strategy", "task_id"))
    (folder / "sweeps").mkdir(parents=True)
    with Writer(folder) as writer:
        for task in tasks:
            about = {"category": "sums", "phase": "reasoning", "prompt": "?", "gold": "1"}
            writer.append("tasks", {"task_key": task, "prompt_key": task, "task_id": task, **about})
        for table, rows in (("runs", runs), ("draws", draws)):
            for row in rows:
                keys = {"setup_key": row["model"], "task_key": row["task_id"], "strategy_key": row.get("strategy")}
                writer.append(table, row | keys | {"run_key": uuid.uuid4().hex})
    prices = {"input_price": price, "output_price": price, "revision": None, "settings": {}}
    manifest = {
        "id": "s", "started_at": 0, "command": None, "arguments": {}, "versions": {}, "retired": [], "budgets": [1000],
        "seeds": 1, "temperature": temperature, "allocation": "natural", "share": True, "max_call_tokens": None,
        "planned_runs": planned_runs,
        "models": [{"model": name, "setup_key": name, "model_key": name, **prices} for name in models],
        "strategies": [
            {"strategy": name, "strategy_key": name, "family": FAMILIES.get(name, "vote"), "params": {}}
            for name in strategies
        ],
        "tasks": [{"task_id": task, "task_key": task} for task in tasks],
    }  # fmt: skip
    write_manifest(folder, manifest)
    return sm.load(folder)
