"""A results folder: its one writer, its sweeps' manifests, and the list of its files."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
from boltons.fileutils import atomic_save
from filelock import FileLock, Timeout

from samplemore_nb.errors import StoreError
from samplemore_nb.store import format1
from samplemore_nb.store.journal import MARK, merge, seal, small_size, write_error
from samplemore_nb.store.schema import FORMAT_VERSION, TABLES

FILE_LIST = "files.json"  # so that a file that goes missing is noticed
MERGE_AT_FILES = 6

Manifest = dict[str, Any]


def has_results(folder: Path) -> bool:
    return any((folder / "sweeps").glob("*.json")) or (folder / FILE_LIST).exists()


def table_files(folder: Path, table: str) -> list[Path]:
    return sorted(path for path in (folder / table).glob("[0-9]*") if path.suffix in (".parquet", ".jsonl"))


def write_json(path: Path, content: object) -> None:
    """Readers see the old content or the new, never a part."""
    try:
        with atomic_save(str(path), overwrite_part=True) as file:
            file.write(json.dumps(content).encode())
    except OSError as error:
        raise write_error(path.parent, error) from error


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    write_json(folder / "sweeps" / f"{manifest['id']}.json", {"format": FORMAT_VERSION, **manifest})


def tasks_seen(history: Manifest) -> dict[str, int]:
    """By prompt key, the look at which each task joined."""
    return {key: number for number, look in enumerate(history["taken"]) for key in look["tasks"]}


def read_manifests(folder: Path) -> tuple[list[Manifest], list[Path]]:
    """The manifests, oldest first, and the files that are damaged."""
    manifests, damaged = [], []
    for path in (folder / "sweeps").glob("[!.]*.json"):
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["format"] > FORMAT_VERSION:
                raise StoreError(
                    f"{folder} was written by a newer samplemore (format {manifest['format']}). Upgrade to open it."
                )
            manifests.append((manifest["started_at"], manifest["id"], format1.upgrade(manifest)))
        except (ValueError, KeyError, TypeError):
            damaged.append(path)
    manifests.sort(key=lambda each: each[:2])
    latest = {sweep_id: manifest for _, sweep_id, manifest in manifests}  # a sync tool may have left copies
    return sorted(latest.values(), key=lambda manifest: manifest["started_at"]), damaged


@contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Be the folder's only sweep, and tidy it afterwards."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        (folder / "sweeps").mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise StoreError(f"Another sweep is writing to {folder}. Wait for it, or choose another `out`.") from None
    except OSError as error:
        raise write_error(folder, error) from error
    try:
        yield
    finally:
        _tidy(folder)
        lock.release()


def move_tables(source: Path, folder: Path) -> None:
    """Tasks go last, since a new definition is what brings the new runs into the tables."""
    try:
        for table in reversed(TABLES):
            for path in table_files(source, table):
                (folder / table).mkdir(exist_ok=True)
                with path.open("rb") as old, atomic_save(str(folder / table / path.name), overwrite_part=True) as new:
                    shutil.copyfileobj(old, new)
    except OSError as error:
        raise write_error(folder, error) from error


def missing_files(folder: Path) -> list[Path]:
    gone = {path for path in _listed(folder) if not path.exists()}
    return sorted(gone and gone & _listed(folder))  # a sweep may have merged some in between


def remove_files(folder: Path, paths: Iterable[Path]) -> None:
    """Delete these files, and bring the folder's list of files up to date."""
    paths = set(paths)
    present = [*folder.glob("sweeps/[!.]*.json"), *(p for table in TABLES for p in folder.glob(f"{table}/*.parquet"))]
    if kept := (_listed(folder) | set(present)) - paths:
        write_json(folder / FILE_LIST, sorted(path.relative_to(folder).as_posix() for path in kept))
    for path in paths:
        path.unlink(missing_ok=True)


def _listed(folder: Path) -> set[Path]:
    try:
        names = json.loads((folder / FILE_LIST).read_bytes())
    except (OSError, ValueError):
        return set()
    # A sync tool's "x (1).parquet" may come and go, and no name may lead out of the folder.
    return {folder / name for name in names if " " not in name and ".." not in name and not Path(name).anchor}


def _tidy(folder: Path) -> None:
    """Seal the journals that crashed writers left, and merge small files, so that many sweeps slow nothing down."""
    merged = []
    with suppress(OSError):  # an untidy folder reads the same
        for table in TABLES:
            for journal in list((folder / table).glob(f"[0-9]*{MARK}.jsonl")):
                seal(journal)
            small = [path for path in table_files(folder, table) if small_size(path) is not None]
            if len(small) >= MERGE_AT_FILES:
                with suppress(duckdb.Error):
                    merge(small)
                    merged += small
        remove_files(folder, merged)
