"""Fit a plan to what its folder already holds, and say what a researcher should hear before it runs."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from samplemore_nb.engine.derive import StrategyEdited, bring_up_to_date
from samplemore_nb.engine.manifest import make_manifest
from samplemore_nb.engine.model_keys import with_model_keys
from samplemore_nb.engine.plan import Plan, source_key
from samplemore_nb.engine.records import TaskRecord, strategy_entry
from samplemore_nb.store import Store, Writer, has_results, read_manifests, write_manifest
from samplemore_nb.store.folder import Manifest
from samplemore_nb.store.names import digest, strategy_key
from samplemore_nb.store.sql import among
from samplemore_nb.tasks import Task


@dataclass(frozen=True)
class Resumed:
    plan: Plan
    manifest: Manifest
    earlier: Store | None  # the whole folder, with its rows brought up to date but not yet stored
    notes: list[str]

    def grid(self) -> Store | None:
        """What the folder holds of this sweep."""
        return self.earlier and Store(self.earlier.folders, self.manifest, self.earlier.derived)

    def declare(self) -> None:
        """Store the rows that were derived again, the new tasks and the manifest."""
        folder, earlier = self.plan.settings.folder, self.earlier
        defined = set()
        if earlier:
            earlier.check_calls()
            earlier.keep_derived()
            defined = {key for (key,) in earlier.rows("select task_key from current_tasks")}
        with Writer(folder) as writer:
            now = time.time()
            for task in self.plan.tasks:
                writer.append("tasks", *[task.row(now)] * (task.key not in defined))
        write_manifest(folder, self.manifest)


async def resume(plan: Plan, ask_servers: bool = True) -> Resumed:
    """Without `ask_servers`, a model's weights are taken to be those of the folder's last sweep."""
    folder = plan.settings.folder
    manifests, _ = read_manifests(folder)
    entries = [entry for manifest in manifests for entry in manifest["models"]]
    setups = plan.setups
    if not ask_servers:
        revisions = {entry["settings"].get("name"): entry["revision"] for entry in entries}
        setups = [replace(s, revision=s.model.revision or revisions.get(s.model.portable_name, "")) for s in setups]
    before = Store([folder]) if has_results(folder) else None
    plan = replace(plan, setups=with_model_keys(setups, entries, plan.strategies, before))
    if before is None:
        return Resumed(plan, make_manifest(plan), None, list(_notes_on_plan(plan)))

    notes = list(_notes_on_folder(plan, before))
    latest = {strategy_key(entry): entry["strategy_key"] for manifest in manifests for entry in manifest["strategies"]}
    strategies = [
        entry | {"strategy_key": latest.get(strategy_key(entry), entry["strategy_key"])} if entry["own"] else entry
        for entry in plan.strategy_entries
    ]
    own = {entry["strategy_key"]: each for entry, each in zip(strategies, plan.strategies, strict=True) if each.own}
    source = source_key(plan.settings)
    tasks = [*plan.tasks, *(TaskRecord.of(task, source) for task in _stored_others(plan, before))]
    while True:
        try:
            earlier = await bring_up_to_date(before, tasks, own)
            break
        except StrategyEdited as edited:
            [key] = edited.args
            strategy = own.pop(key)
            strategies[plan.strategies.index(strategy)] = strategy_entry(strategy, after=key)
            notes.append(f"{strategy.label} has changed. Runs that this sweep does not replace keep a version number.")
    plan = replace(plan, strategy_entries=strategies)
    return Resumed(plan, make_manifest(plan), earlier, [*earlier.problems, *notes, *_notes_on_plan(plan)])


def _stored_others(plan: Plan, store: Store) -> list[Task]:
    """A gold that was fixed in the file counts for all of its stored tasks, not only for those of this sweep."""
    ids = {task_id for (task_id,) in store.rows("select distinct task_id from definitions")} if plan.other_tasks else ()
    return [task for task in plan.other_tasks if task.id in ids]


def _notes_on_plan(plan: Plan) -> Iterator[str]:
    skipping = [strategy.label for strategy in plan.strategies if not strategy.traits.uses_tools]
    if skipping and any(task.phase == "agent" for task in plan.tasks):
        yield f"{', '.join(skipping)} cannot call tools, and will skip the tool tasks."
    resamples = plan.settings.seeds > 1 or any(s.traits.needs in ("samples", "pick") for s in plan.strategies)
    if resamples and any(setup.temperature == 0 for setup in plan.setups):
        yield "At temperature 0 every sample of a task is the same, so votes and seeds cost tokens and add nothing."


def _notes_on_folder(plan: Plan, store: Store) -> Iterator[str]:
    for setup in plan.setups:
        namesakes = [entry for entry in store.catalog.setups if entry["model"] == setup.model.display_name]
        if any(setup.model_key == digest(entry["model_key"], "logprobs") for entry in namesakes):
            if all(entry["model_key"] != setup.model_key for entry in namesakes):
                yield (
                    f"The stored replies of {setup.model.display_name} have no log-probabilities, so new ones are "
                    "drawn, and shown beside those."
                )
        elif namesakes and all(entry["setup"] != setup.key for entry in namesakes):
            yield f"{setup.model.display_name} has other settings or prompts than before, so it is shown beside those."

    current = store.rows("select prompt_key, instruction_key, version from current_tasks")
    instructions = {prompt_key: key for prompt_key, key, version in current if version > 1}
    if count := sum(instructions.get(t.prompt_key, t.instruction_key) != t.instruction_key for t in plan.tasks):
        yield (
            f"{count:,} tasks now ask for the answer in another form, so they need new calls. "
            "To grade the stored replies in another way for nothing, use `results.regrade`."
        )
    ids = set(store.rows("select source_key, task_id from definitions"))
    asked = {prompt_key for prompt_key, *_ in current}
    if count := sum((t.source_key, t.task.id) in ids and t.prompt_key not in asked for t in plan.tasks):
        yield f"{count:,} tasks have the id of a stored task but another question. The folder keeps both."

    caps = store.rows(f"""
        select max(coalesce(cap::double, 'inf')) from stored_calls where request_key is not null
        and model_key in {among(setup.model_key for setup in plan.setups if setup.shares_draws)} group by model_key""")
    if caps and (cap := min(caps)[0]) < (plan.setups[0].cap or math.inf):
        yield f"Stored replies were limited to {cap:,.0f} tokens, so the larger budgets need new ones."
