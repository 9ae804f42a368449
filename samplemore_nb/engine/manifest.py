"""What a sweep declares in its folder: its grid, its tasks, and how to run it again."""

import json
import os
import platform
import time
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from samplemore_nb.engine.plan import Plan
from samplemore_nb.engine.records import TaskRecord, name_of
from samplemore_nb.engine.settings import Settings
from samplemore_nb.models import Model
from samplemore_nb.store.folder import Manifest, read_manifests, tasks_seen, write_manifest
from samplemore_nb.store.names import digest
from samplemore_nb.store.schema import FORMAT_VERSION

COMMAND_VARIABLE = "SAMPLEMORE_COMMAND"  # set by the command line, so that a report can quote it


def make_manifest(plan: Plan) -> Manifest:
    """The same grid has the same id, so that resuming a sweep replaces its manifest."""
    arguments, categories = preset_of(plan), plan.settings.categories
    grid = {
        "strategies": plan.strategy_entries,
        "budgets": plan.budgets,
        **{name: arguments[name] for name in ("seeds", "temperature", "allocation", "share", "max_call_tokens")},
        "planned_runs": plan.run_count,
        "tasks": [task.key for task in plan.tasks],
    }
    models = [setup.entry() for setup in plan.setups]
    return {
        "id": digest(grid, [(entry["setup_key"], entry["input_price"], entry["output_price"]) for entry in models]),
        "format": FORMAT_VERSION,
        "state": "started",
        "started_at": time.time(),
        "command": os.environ.get(COMMAND_VARIABLE),
        "arguments": arguments,
        "versions": {"samplemore": version("samplemore"), "python": platform.python_version()},
        "models": models,
        "tasks_left": sum(not categories or task.category in categories for task in plan.other_tasks),
        "looks": _earlier_looks(plan),
        **grid,
    }


def _earlier_looks(plan: Plan) -> Manifest | None:
    """A sweep of the same setups and tasks goes on with the same study, so it allows for the looks already taken."""
    manifests = [manifest for manifest in read_manifests(plan.settings.folder)[0] if manifest.get("looks")]
    setups = {setup.key for setup in plan.setups}
    for manifest in reversed(manifests):
        seen = tasks_seen(manifest["looks"])
        if any(e["setup_key"] in setups for e in manifest["models"]) and any(t.prompt_key in seen for t in plan.tasks):
            return {**manifest["looks"], "waiting": False}
    return None


def finish_earlier(folder: Path, manifest: Manifest) -> None:
    """A sweep with `until` that was interrupted has nothing left to do once another has taken its study to the end."""
    for other in read_manifests(folder)[0]:
        theirs = other.get("looks") or {}
        is_same_study = theirs.get("waiting") and theirs.get("study") == manifest["looks"].get("study")
        if is_same_study and other["state"] != "finished":
            write_manifest(folder, other | {"state": "finished"})


def with_look(history: Manifest, tasks: Iterable[TaskRecord], seeds: int) -> Manifest:
    """With a look at these tasks, if they hold anything new. More seeds change every task, so all join again."""
    seen, taken = tasks_seen(history), history["taken"]
    new = [key for key in dict.fromkeys(task.prompt_key for task in tasks) if key not in seen]
    if taken and seeds > taken[-1]["seeds"]:
        return history | {"taken": [*taken, {"seeds": seeds, "tasks": [*seen, *new]}], "closed": [], "stopped": {}}
    look = {"seeds": taken[-1]["seeds"] if taken else seeds, "tasks": new}
    return history | {"taken": [*taken, look]} if new else history


def preset_of(plan: Plan) -> dict[str, Any]:
    """The arguments as a preset would give them, without keys, addresses or the folders above the working one."""
    settings = plan.settings
    sources = settings.tasks if isinstance(settings.tasks, list) else [settings.tasks]
    named = [each if isinstance(each, Mapping) and "generate" in each else _source_name(each) for each in sources]
    tasks = None if None in named else named if len(named) > 1 else named[0]
    arguments = {name: getattr(settings, name) for name in Settings.model_fields if name != "cluster"} | {
        "models": [public_model(Model.of(model)) for model in settings.models],
        "strategies": [spec.spec() if hasattr(spec, "spec") else spec for spec in settings.strategies],
        "tasks": tasks or f"<{len(plan.tasks) + len(plan.other_tasks)} tasks given in code>",
        "temperature": settings.temperature if len(settings.temperature) > 1 else settings.temperature[0],
        "out": _source_name(settings.out),
    }
    return dict(json.loads(json.dumps(arguments, default=name_of)))


def public_model(model: Model) -> str | dict[str, Any]:
    spec = {key: value for key, value in model.spec().items() if key != "base_url"} | {"name": model.portable_name}
    return spec if len(spec) > 1 else model.portable_name


def _source_name(source: object) -> str | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    if not path.is_absolute():
        return path.as_posix()
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name
