"""Journals and Parquet in, DuckDB out."""

from .folder import hold_folder, write_manifest
from .journal import Writer
from .snapshot import Store, has_results

__all__ = ["Store", "Writer", "has_results", "hold_folder", "write_manifest"]
