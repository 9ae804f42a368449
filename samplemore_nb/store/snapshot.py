"""One consistent reading of results folders, as DuckDB views that hold only current rows."""

import copy
import json
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from samplemore_nb.errors import StoreError
from samplemore_nb.store.files import literal, select_journals, select_parquet
from samplemore_nb.store.folder import read_manifests
from samplemore_nb.store.schema import TABLES

if TYPE_CHECKING:
    import pandas as pd

_LISTING_ATTEMPTS = 5
_PRICES = {"model_key": "VARCHAR", "input_price": "DOUBLE", "output_price": "DOUBLE"}
# For each kind of named thing: its list in a manifest, its name, its key, and the columns that the views join.
_NAMED: tuple[tuple[str, str, str, dict[str, str]], ...] = (
    ("models", "model", "setup_key", _PRICES),
    ("strategies", "strategy", "strategy_key", {"family": "VARCHAR"}),
    ("tasks", "task_id", "task_key", {}),
)


def has_results(folder: Path) -> bool:
    return any((folder / "sweeps").glob("*.json"))


def _manifests(folder: Path) -> list[dict[str, Any]]:
    if has_results(folder):
        return read_manifests(folder)
    nearby = [str(each) for each in (folder.parent, *sorted(folder.glob("*"))) if has_results(each)]
    advice = (
        f"Did you mean {' or '.join(nearby[:5])}?"
        if nearby
        else "Run a sweep with this `out`, or `samplemore run demo`."
    )
    raise StoreError(f"No results in {folder}. {advice}")


class Store:
    """Safe to open while a sweep writes; open another to see later rows. `sweep_id` narrows it to one sweep's grid."""

    def __init__(self, folders: Sequence[Path], sweep_id: str | None = None) -> None:
        self.folders = list(dict.fromkeys(Path(folder).expanduser().resolve() for folder in folders))
        declared = {folder: _manifests(folder) for folder in self.folders}
        manifests = {folder: [m for m in found if sweep_id in (None, m["id"])] for folder, found in declared.items()}
        spill = Path(tempfile.gettempdir(), f"samplemore-{uuid.uuid4().hex}")  # made only if a query outgrows memory
        self._db = duckdb.connect(config={"temp_directory": str(spill)})
        self._catalog = "memory"
        self._db.execute("set enable_progress_bar = false")
        for table in TABLES:
            self._attach(table)
        # Calls made under other settings were paid for too, at the prices of their own last sweep.
        prices = {entry["model_key"]: entry for ms in declared.values() for m in ms for entry in m["models"]}
        self._db.execute(f"create table prices as {select_records(list(prices.values()), _PRICES)}")
        for kind, name, key, extra in _NAMED:
            columns = {name: "VARCHAR", key: "VARCHAR", **extra}
            rows = _current(manifests, kind, name, key)
            self._db.execute(f"create table current_{kind} as {select_records(rows, columns)}")
        self.sweeps = [
            {field: value for field, value in manifest.items() if field not in ("tasks", "retired")}
            for manifest in sorted((m for ms in manifests.values() for m in ms), key=lambda m: m["started_at"])
        ]
        self._define_views(self.sweeps[0] if sweep_id else None)

    def narrowed(self, model: str | None, phase: str | None) -> "Store":
        """This snapshot with one model's rows, or one phase's, and only the tasks and sweeps behind them."""
        store = copy.copy(self)
        store._catalog = f"narrowed_{uuid.uuid4().hex}"
        self.rows(f"attach ':memory:' as {store._catalog}; copy from database {self._catalog} to {store._catalog}")
        store.rows("delete from current_models where model != ?", [model])
        store.rows("delete from task_kinds where phase != ? or task_id not in (select task_id from runs)", [phase])
        store.rows("delete from current_tasks where task_key not in (select task_key from task_kinds)")
        store.sweeps = [s for s in store.sweeps if any(model in (None, each["model"]) for each in s["models"])]
        return store

    def sql(self, query: str, params: Any = None) -> "pd.DataFrame":
        return self._cursor().execute(query, params).df()

    def rows(self, query: str, params: Any = None) -> list[tuple[Any, ...]]:
        return self._cursor().execute(query, params).fetchall()

    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        """Rows of a result that may be larger than memory."""
        cursor = self._cursor().execute("set memory_limit = '400MB'").execute(query)
        while batch := cursor.fetchmany(1024):
            yield from batch

    def _cursor(self) -> duckdb.DuckDBPyConnection:
        return self._db.cursor().execute(f"use {self._catalog}")

    def _attach(self, table: str) -> None:
        """Parquet files never change, so they are read in place. Journals grow and vanish, so they are copied."""
        columns = ", ".join(f'"{name}" {kind}' for name, kind in TABLES[table].items())
        self._db.execute(f"create table unsealed_{table} ({columns})")
        for attempts_left in reversed(range(_LISTING_ATTEMPTS)):
            paths = {path for folder in self.folders for path in (folder / table).glob("[0-9]*")}
            sealed = sorted(path for path in paths if path.suffix == ".parquet")
            journals = [path for path in paths if path.suffix == ".jsonl" and path.with_suffix(".parquet") not in paths]
            parquet = f"{select_parquet(sealed)} union all " if sealed else ""
            try:
                self._db.execute(f"create or replace view stored_{table} as {parquet} from unsealed_{table}")
                if journals:
                    self._db.execute(f"insert into unsealed_{table} {select_journals(table, journals)}")
                return
            except duckdb.Error as error:
                if not attempts_left:
                    raise StoreError(f"Cannot read the stored {table}: {error}") from error

    def _define_views(self, grid: dict[str, Any] | None) -> None:
        # A run is stored twice only when it was retried, so the costly choice between its rows is seldom needed.
        [(repeats,)] = self.rows("select count(*) - count(distinct hash(run_key)) from stored_runs")
        one_each = "qualify 1 = row_number() over (partition by run_key order by status = 'error', r.finished_at desc)"
        budgets = ", ".join(str(int(budget or 0)) for budget in grid["budgets"]) if grid else ""
        self._db.execute(
            (files(__package__) / "views.sql")
            .read_text(encoding="utf-8")
            .format(
                one_row_per_run=one_each if repeats else "",
                seed_in_grid=f"seed < {int(grid['seeds'])}" if grid else "true",
                budget_in_grid=f"coalesce(budget, 0) in ({budgets})" if grid else "true",
            )
        )


def select_records(records: Sequence[dict[str, Any]], columns: dict[str, str]) -> str:
    """SQL for a list of dicts. One JSON literal is far quicker than bound lists, and does not import pandas."""
    return f"select unnest(from_json({literal(json.dumps(records))}, {literal(json.dumps([columns]))}), max_depth := 2)"


def _current(manifests: dict[Path, list[dict[str, Any]]], kind: str, name: str, key: str) -> list[dict[str, Any]]:
    """In a folder, a name means what the latest sweep meant by it. Where folders disagree, it says which folder."""
    by_key: dict[str, tuple[Path, dict[str, Any]]] = {}
    for folder, sweeps in manifests.items():
        latest: dict[str, dict[str, Any]] = {}
        for manifest in sweeps:
            latest |= {entry[name]: entry for entry in manifest[kind]}
            for task_id in manifest["retired"] if kind == "tasks" else ():
                latest.pop(task_id, None)
        by_key |= {entry[key]: (folder, entry) for entry in latest.values()}
    meanings = Counter(entry[name] for _, entry in by_key.values())
    names_differ = len({folder.name for folder in manifests}) == len(manifests)
    for folder, entry in by_key.values():
        if meanings[entry[name]] > 1:
            entry[name] += f" ({folder.name if names_differ else f'folder {list(manifests).index(folder) + 1}'})"
    return [entry for _, entry in by_key.values()]
