"""Each writer appends to JSONL journals of its own, which are sealed into Parquet files of the same name."""

import contextlib
import json
import os
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self

import duckdb
from filelock import FileLock, Timeout

from samplemore_nb.errors import CallFailed, StoreError
from samplemore_nb.store.files import MAX_RECORD_BYTES, literal, select_journals

SEAL_AT_BYTES = 16 * 2**20  # readers parse open journals whole, so these stay small
SYNC_EVERY_SECONDS = 1.0

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Writer:
    """A record survives `kill -9` once `append` returns, and a power cut about a second later."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._journals: dict[str, tuple[Path, FileLock, BinaryIO]] = {}
        self._synced = time.monotonic()

    def append(self, table: str, record: Mapping[str, Any]) -> None:
        line = (_encode(record) + "\n").encode("utf-8", "replace")
        if len(line) > MAX_RECORD_BYTES:
            raise CallFailed(f"A record of {len(line):,} bytes is over the store's limit of {MAX_RECORD_BYTES:,}.")
        try:
            *_, file = self._journals.get(table) or self._open(table)
            file.write(line)
            file.flush()
            if time.monotonic() - self._synced > SYNC_EVERY_SECONDS:
                for *_, other in self._journals.values():
                    os.fsync(other.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            self._close(table)  # a record appended after a torn line would be lost with it
            raise write_error(self._folder, error) from error
        if file.tell() > SEAL_AT_BYTES:
            self._close(table)

    def _open(self, table: str) -> tuple[Path, FileLock, BinaryIO]:
        path = self._folder / table / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.jsonl"
        path.parent.mkdir(exist_ok=True)
        lock = _lock(path)
        lock.acquire()
        self._journals[table] = path, lock, path.open("xb")
        return self._journals[table]

    def _close(self, table: str) -> None:
        if table in self._journals:
            path, lock, file = self._journals.pop(table)
            with contextlib.suppress(OSError):  # only a record that `append` already refused can be unwritten
                file.close()
            lock.release()
            seal(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for table in list(self._journals):
            self._close(table)


def write_error(folder: Path, error: OSError) -> StoreError:
    return StoreError(
        f"Cannot write to {folder}: {error.strerror or error}. What was stored is intact; "
        "fix that and run the same sweep again to resume."
    )


def _lock(journal: Path) -> FileLock:
    return FileLock(journal.with_suffix(".lock"), timeout=0, thread_local=False)


def seal(journal: Path) -> None:
    """Turn a journal into Parquet. One that is in use or cannot be sealed stays, and readers take it as it is."""
    sealed, partial = journal.with_suffix(".parquet"), journal.with_suffix(".partial")
    with contextlib.suppress(Timeout, OSError, duckdb.IOException):
        with _lock(journal), duckdb.connect(config={"threads": 1}) as db:
            try:
                rows = select_journals(journal.parent.name, [journal])
                [(count,)] = db.execute(f"copy ({rows}) to {literal(partial)} (format parquet, codec zstd)").fetchall()
                if count >= journal.read_bytes().count(b"\n"):
                    with partial.open("r+b") as file:
                        os.fsync(file.fileno())
                    partial.replace(sealed)
                    journal.unlink()
            finally:
                partial.unlink(missing_ok=True)
        journal.with_suffix(".lock").unlink(missing_ok=True)
