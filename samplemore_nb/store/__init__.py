"""Journals and Parquet in, DuckDB out."""

from samplemore_nb.store.folder import hold_folder, write_manifest
from samplemore_nb.store.journal import Writer
from samplemore_nb.store.snapshot import Store, has_results

__all__ = ["Store", "Writer", "has_results", "hold_folder", "write_manifest"]
