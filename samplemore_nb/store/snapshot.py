"""One consistent reading of results folders, as DuckDB views in which no call, run or task appears twice."""

import copy
import json
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from samplemore_nb.errors import StoreError
from samplemore_nb.store.catalog import Catalog
from samplemore_nb.store.folder import Manifest, has_results, missing_files, move_tables, read_manifests, remove_files
from samplemore_nb.store.tables import attach, describe, find_damaged

if TYPE_CHECKING:
    import pandas as pd

_ATTEMPTS = 5  # a running sweep can replace a file between our listing it and reading it
_DONE = """
select count(*), (select count(*) from sweep_questions where sweep = {sweep})
from sweep_grids g join sweep_questions q using (sweep) join unique_runs r
    on (r.setup, r.slot, r.question, r.variant, r.budget)
    is not distinct from (g.setup, g.slot, q.question, q.variant, g.budget)
where sweep = {sweep} and seed < seeds
"""


class Store:
    """Safe to open while a sweep writes; open another to see later rows.

    `sweep` is a manifest, whose grid is then all that the views show. `derived` holds temporary directories of rows
    that were derived again, each with a numbered subdirectory for each folder.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        sweep: Manifest | None = None,
        derived: Sequence[tempfile.TemporaryDirectory[str]] = (),
    ) -> None:
        self.folders = list(dict.fromkeys(Path(folder).expanduser().resolve() for folder in folders))
        self.sweep, self.derived = sweep, derived
        self.unreadable: list[Path] = []  # files that are damaged or missing
        self.cautions: list[str] = []
        self._narrowed_from: Store | None = None
        manifests = self._read_manifests()
        self.catalog = Catalog(self.folders, manifests, sweep)
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                self._open(manifests)
                break
            except duckdb.Error as error:
                if not attempts_left:
                    raise StoreError(f"Cannot read the results in {self.folders[0]}: {error}") from error
                self.unreadable += set(find_damaged(self.folders)) - set(self.unreadable)

    @property
    def problems(self) -> list[str]:
        """A line for each thing that is wrong with the folders, with what to do about it."""
        return [*map(describe, self.unreadable), *self.cautions]

    def narrowed(self, model: str | None, phase: str | None) -> "Store":
        """This snapshot with one model's rows, or one phase's, and only the tasks and sweeps behind them."""
        store = copy.copy(self)
        store._narrowed_from = self._narrowed_from or self
        store._database = f"narrowed_{uuid.uuid4().hex}"
        self.rows(f"attach ':memory:' as {store._database}; copy from database {self._database} to {store._database}")
        store.rows("delete from setups where model != ?", [model])
        store.rows("delete from task_keys where phase != ? or task_id not in (select task_id from runs)", [phase])
        store.rows("delete from current_tasks where question not in (select question from task_keys)")
        shown = {setup for (setup,) in store.rows("select setup from setups")}
        sweeps = (s | {"models": [each for each in s["models"] if each["setup"] in shown]} for s in self.sweeps)
        store.sweeps = [sweep for sweep in sweeps if sweep["models"]]
        return store

    def check_calls(self) -> None:
        """Refuse to add to a folder with a damaged file of calls, since those calls would be paid for again."""
        for path in self.unreadable:
            if path.parent.name == "calls" and path.exists():
                raise StoreError(f"{describe(path)} To go on without it, delete it.")

    def keep_derived(self) -> None:
        """Move the rows that were derived again into the first folder, and drop its unreadable files."""
        for directory in reversed(self.derived):
            move_tables(Path(directory.name, "0"), self.folders[0])
        remove_files(self.folders[0], self.unreadable)

    def sql(self, query: str, params: Any = None) -> "pd.DataFrame":
        table: pd.DataFrame = self._fetch("df", query, params)
        return table

    def rows(self, query: str, params: Any = None) -> list[tuple[Any, ...]]:
        return list(self._fetch("fetchall", query, params))

    def records(self, query: str) -> list[dict[str, Any]]:
        return [record for (record,) in self.rows(f"select record from ({query}) record")]

    def prompts(self, call_ids: Sequence[str]) -> dict[str, list[dict[str, str]]]:
        """The messages of each of these calls."""
        return dict(self.rows("""from prompts(from_json(?, '["VARCHAR"]'))""", [json.dumps(list(call_ids))]))

    def unfinished(self) -> list[tuple[str, int, int]]:
        """The model, the runs done and the runs planned, for each sweep that ended before its grid was whole."""
        found = []
        for sweep in self.sweeps:
            if sweep.get("state") != "finished":
                [(done, tasks)] = (self._narrowed_from or self).rows(_DONE.format(sweep=sweep["number"]))
                if done < sweep["planned_runs"] * tasks // len(sweep["tasks"]):  # format 1 could retire tasks
                    found += [(entry["model"], done, sweep["planned_runs"]) for entry in sweep["models"]]
        return found

    def _fetch(self, how: str, query: str, params: Any) -> Any:
        try:
            return getattr(self._db.cursor().execute(f"use {self._database}").execute(query, params), how)()
        except duckdb.Error as error:
            mistaken = isinstance(error, duckdb.BinderException | duckdb.ParserException | duckdb.CatalogException)
            for path in [] if mistaken else set(find_damaged(self.folders)) - set(self.unreadable):
                raise StoreError(f"{path} is damaged. Restore it, or delete it and load the folder again.") from None
            raise

    def _read_manifests(self) -> list[Manifest]:
        manifests = []
        for number, folder in enumerate(self.folders):
            if not has_results(folder):
                raise _no_results(folder)
            found, damaged = read_manifests(folder)
            manifests += [manifest | {"folder": number} for manifest in found]
            self.unreadable += [*damaged, *missing_files(folder)]
        return sorted(manifests, key=lambda manifest: manifest["started_at"])

    def _open(self, manifests: Sequence[Manifest]) -> None:
        spill = Path(tempfile.gettempdir(), f"samplemore-{uuid.uuid4().hex}")  # made only if a query outgrows memory
        self._db, self._database = duckdb.connect(config={"temp_directory": str(spill)}), "memory"
        self._db.execute("set enable_progress_bar = false")
        places = [
            [folder, *(Path(each.name, str(number)) for each in self.derived)]
            for number, folder in enumerate(self.folders)
        ]
        attach(self._db, places, manifests, self.unreadable)
        self.sweeps = self.catalog.define_views(self._db)


def _no_results(folder: Path) -> StoreError:
    nearby = [str(each) for each in (folder.parent, *sorted(folder.glob("*"))) if has_results(each)]
    if nearby:
        return StoreError(f"No results in {folder}. Did you mean {' or '.join(nearby[:5])}?")
    return StoreError(f"No results in {folder}. Run a sweep with this `out`, or `samplemore run demo`.")
