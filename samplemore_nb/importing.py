"""`import_logs` makes a results folder from the logs of other tools."""

import json
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from samplemore_nb.checks import as_list, validated
from samplemore_nb.engine.background import run_to_end
from samplemore_nb.engine.derive import bring_up_to_date, definitions
from samplemore_nb.engine.records import SOURCE_GRADES, TaskRecord, name_of
from samplemore_nb.errors import InputError
from samplemore_nb.grading import make_grader
from samplemore_nb.importers.collecting import Part, Spool
from samplemore_nb.importers.draw import Draw
from samplemore_nb.importers.formats import find_logs, read_logs
from samplemore_nb.importers.matching import match_tasks, stored_record
from samplemore_nb.importers.saving import save_setup
from samplemore_nb.importers.setups import ImportedSetup, earlier_parts, sort_into_setups
from samplemore_nb.importers.tables import Columns
from samplemore_nb.models import Model
from samplemore_nb.results import Results
from samplemore_nb.store import Store, Writer, has_results, hold_folder, write_manifest
from samplemore_nb.store.folder import move_tables
from samplemore_nb.tasks import load_tasks


@validated
def import_logs(
    logs: Any,
    out: Path = Path("outputs/imported"),
    tasks: Any = None,
    grader: Any = None,
    *,
    columns: dict[str, Any] | None = None,
    model: Any = None,
    strategies: Any = None,
    progress: bool = True,
) -> Results:
    """Add the replies in other tools' logs to the folder `out`, and return all its results. No model is called.

    logs: files, folders, patterns or DataFrames, from Inspect, lm-eval, OpenAI's Batch API, NeMo-Skills or lighteval,
        or any table of replies. Importing a log again adds nothing.
    tasks: the questions and golds, as `load_tasks` takes them. Replies to other questions are left out.
    grader: grades every task. "source" keeps the logs' own grades.
    columns: for a table, as `load_tasks` takes them, with "reply", "completion_tokens", "correct", "score" and more.
    model: the name of the model that wrote these replies, or a `Model` with its prices and size.
    strategies: cot, fixed_N or stopping rules. The default is a single answer, votes, `adaptive` and `frugal`.
    """
    if not isinstance(model, str | Model | None) or (isinstance(model, str) and not model.strip()):
        raise InputError(f"import_logs: model must be a name or a Model, not {model!r:.60}.")
    own_grader = None if grader == SOURCE_GRADES else grader
    if own_grader is not None:
        make_grader(own_grader)
    given = None if tasks is None else load_tasks(tasks, grader=own_grader)
    found = find_logs([logs] if hasattr(logs, "columns") else as_list(logs))
    specs = strategies and [spec.spec() if hasattr(spec, "spec") else spec for spec in as_list(strategies)]
    folder, name = out.expanduser().resolve(), model.display_name if isinstance(model, Model) else model
    named_tasks = Path(tasks).name if isinstance(tasks, str | Path) else given and f"<{len(given)} tasks given in code>"
    arguments = {"tasks": named_tasks, "grader": grader, "columns": columns, "model": name, "strategies": specs}

    with tempfile.TemporaryFile() as file:
        spool, parts = Spool(file), []
        for log, draws in read_logs(found, Columns(columns or {}), given is not None):
            parts += spool.add(log.name, _named(draws, name, log.name))
        if not parts:
            raise InputError(
                "These logs hold no replies. Multiple-choice tasks that are scored by likelihood have none."
            )
        with hold_folder(folder):
            before = Store([folder]) if has_results(folder) else None
            _find_origins(parts, before)
            asked = list(dict.fromkeys(reply.asked for part in parts for reply in part.replies))
            records = match_tasks(asked, given, grader, definitions(before) if before else [])
            setups = sort_into_setups(parts, records, before)
            saving = _Saving(folder, before, spool, json.loads(json.dumps(arguments, default=name_of)))
            priced = model if isinstance(model, Model) else None
            run_to_end(saving.save(setups, {each.prompt_key: each for each in records.values()}, priced))

    own = [record for record in records.values() if record.has_own_code]
    store = run_to_end(bring_up_to_date(Store([folder]), own))
    if progress:
        print(*_describe(setups, store), sep="\n")
    for problem in store.problems:
        warnings.warn(problem, stacklevel=3)
    return Results(store)


def _named(draws: Iterator[Draw], name: str | None, log: str) -> Iterator[Draw]:
    for draw in draws:
        if name:
            settings = tuple(pair for pair in draw.sampler.settings if pair[0] != "folder")
            draw.sampler = draw.sampler._replace(model=name.strip(), settings=settings, named_after_file=False)
        elif not draw.sampler.model:
            raise InputError(f"{log} does not name its model. Import it together with its replies, or pass model=.")
        yield draw


def _find_origins(parts: Sequence[Part], before: Store | None) -> None:
    earlier = earlier_parts(before.sweeps if before else ())
    for part in sorted(parts, key=lambda part: len(part.replies)):
        part.find_origin(earlier)
        earlier.setdefault(part.fingerprint, part)


class _Saving:
    """Rows go to a temporary directory first, so that an import that fails leaves the folder as it was."""

    def __init__(self, folder: Path, before: Store | None, spool: Spool, arguments: dict[str, Any]) -> None:
        self._folder, self._before, self._spool, self._arguments = folder, before, spool, arguments

    async def save(self, setups: Sequence[ImportedSetup], given: Mapping[str, TaskRecord], model: Model | None) -> None:
        store = self._before and await bring_up_to_date(self._before, list(given.values()))
        if store:
            store.check_calls()
        stored = {row["prompt_key"]: row for row in definitions(store)} if store else {}
        manifests = []
        with tempfile.TemporaryDirectory(prefix="samplemore-") as directory:
            for imported in setups:
                setup, runs = imported.setup(model), imported.runs(self._arguments["strategies"])
                keys = [given[key].key if key in given else stored[key]["task_key"] for key in imported.counts]
                manifests.append(manifest := imported.manifest(setup, runs, keys, self._arguments))
                is_same = imported.earlier and imported.earlier["strategies"] == manifest["strategies"]
                due = imported.new if is_same else imported.counts
                tasks = {key: given.get(key) or stored_record(stored[key]) for key in due}
                await save_setup(imported, setup, runs, tasks, self._spool, store, Path(directory))
            with Writer(Path(directory)) as writer:
                now = time.time()
                for task in (task for key, task in given.items() if key not in stored):
                    # The source's grades give way to any definition of the task that has a grader.
                    is_fallback = task.grader.name == SOURCE_GRADES and not self._arguments["grader"]
                    writer.append("tasks", task.row(0.0 if is_fallback else now))
            if store:
                store.keep_derived()
            move_tables(Path(directory), self._folder)
        for manifest in manifests:
            write_manifest(self._folder, manifest)


def _describe(setups: Sequence[ImportedSetup], store: Store) -> Iterator[str]:
    names = dict(store.rows("select model_key, model from setups where variant = 0"))
    facts = store.rows(f"""
        select d.model, count(*) filter (status = 'error'), count(*) filter (usage_missing),
            count(correct = source_correct) filter (grader != '{SOURCE_GRADES}'),
            count(*) filter (correct != source_correct)
        from draw_rows d join (select call_id, source_correct, usage_missing from unique_calls) using (call_id)
        join (select task_id, grader from current_tasks) using (task_id) group by all""")
    by_model = {model: counts for model, *counts in facts}
    for each in setups:
        failed, estimated, compared, differing = by_model[names[each.model_key]]
        new = sum(map(len, each.new.values()))
        yield (
            f"{names[each.model_key]}: {each.counts.total():,} replies to {len(each.counts):,} tasks from "
            f"{each.sampler.source}, of which {new:,} are new and {failed:,} failed."
            + f" The tokens of {estimated:,} are estimated from their text." * bool(estimated)
            + f" The source's grades disagree with ours on {differing:,} of {compared:,}." * bool(compared)
        )
