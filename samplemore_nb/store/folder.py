"""A results folder: its one writer, and the manifests that say which stored rows are current."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from samplemore_nb.errors import StoreError
from samplemore_nb.store.journal import seal, write_error
from samplemore_nb.store.schema import FORMAT_VERSION, TABLES


@contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Be the folder's only sweep, and seal the journals that crashed writers left."""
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
        for table in TABLES:
            for journal in list((folder / table).glob("[0-9]*-????????.jsonl")):
                seal(journal)
        lock.release()


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    path = folder / "sweeps" / f"{manifest['id']}.json"
    partial = path.with_suffix(".partial")
    try:
        partial.write_text(json.dumps({"format": FORMAT_VERSION, **manifest}, indent=1), encoding="utf-8")
        partial.replace(path)
    except OSError as error:
        raise write_error(folder, error) from error


def read_manifests(folder: Path) -> list[dict[str, Any]]:
    """Oldest first."""
    manifests = []
    for path in (folder / "sweeps").glob("[!.]*.json"):
        try:
            manifest = json.loads(path.read_text(encoding="utf-8"))
            version = manifest["format"]
        except (ValueError, KeyError) as error:
            raise StoreError(f"{path} is damaged. Delete it and run its sweep again, which costs nothing.") from error
        if version > FORMAT_VERSION:
            raise StoreError(f"{folder} was written by a newer samplemore (format {version}). Upgrade to open it.")
        manifests.append(manifest)
    return sorted(manifests, key=lambda manifest: manifest["started_at"])
