"""SQL that reads a table's journals and Parquet files."""

import glob
from collections.abc import Iterable
from pathlib import Path

from samplemore_nb.store.schema import TABLES

MAX_RECORD_BYTES = 32 * 2**20


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _file_list(paths: Iterable[Path]) -> str:
    return "[" + ", ".join(literal(glob.escape(str(path))) for path in paths) + "]"


def select_journals(table: str, paths: Iterable[Path]) -> str:
    """A line torn by a crash, or still being written, reads as all NULL and is left out."""
    columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in TABLES[table].items())
    return f"""
        select * from read_json({_file_list(paths)}, format = 'newline_delimited', columns = {{{columns}}},
            ignore_errors = true, hive_partitioning = false, maximum_object_size = {MAX_RECORD_BYTES})
        where task_id is not null"""


def select_parquet(paths: Iterable[Path]) -> str:
    return f"select * from read_parquet({_file_list(paths)}, hive_partitioning = false)"
