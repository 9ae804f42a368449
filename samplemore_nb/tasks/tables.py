"""Tables as people save them: CSV, TSV, JSON, JSONL, Parquet, a spreadsheet, or a DataFrame.

Cells come back as the text that was typed ("" when empty), so `007`, `1.10` and `NA` survive; only lists and
objects keep their type. Headers are lower-cased, and rows keep the number that a person would see in the file.
"""

from __future__ import annotations

import csv
import datetime
import io
import itertools
import json
import numbers
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from samplemore_nb.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2**30
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 1000

Required = Sequence[Sequence[str]]  # each column that must be there, under any of its names


class Table(NamedTuple):
    rows: Sequence[int]
    columns: dict[str, list[Any]]
    separator: str = ""  # of a CSV file: semicolons go with decimal commas


def read_table(source: str | os.PathLike[str] | pd.DataFrame, *required: str | Sequence[str]) -> pd.DataFrame:
    """`read_columns` as a DataFrame, indexed by row number."""
    import pandas as pd

    table = read_columns(source, *required)
    return pd.DataFrame(table.columns, index=pd.Index(table.rows, name="row"), dtype=object)


def read_columns(source: Any, *required: str | Sequence[str]) -> Table:
    """Read a file, a DataFrame or a list of dicts.

    `required` columns also locate the header under any title rows. One given as several names, such as
    ("prompt", "question"), is returned under the first.
    """
    wanted = [[names] if isinstance(names, str) else list(names) for names in required]
    is_file = isinstance(source, str | os.PathLike)
    try:
        if is_file:
            table = _read_file(Path(source).expanduser(), wanted)
        elif isinstance(source, list):
            table = _from_records(list(enumerate(source, 1)))
        elif hasattr(source, "iloc") and hasattr(source, "columns"):
            table = _from_frame(source)
        else:
            raise InputError(f"expected a file or a DataFrame, not a {type(source).__name__}.")
        return _tidy(table, wanted)
    except (InputError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{source if is_file else type(source).__name__}: {reason}") from None


def cell_text(value: Any) -> Any:
    """A scalar as a person would type it. Anything else is returned as it is."""
    if type(value) is str:
        return value
    if value is None:
        return ""
    if type(value) in (int, _TypedFloat):
        return str(value)
    if isinstance(value, float):  # 15 digits is what a spreadsheet shows, and hides the noise in 0.1 + 0.2
        return "" if value != value else str(int(value)) if value.is_integer() else f"{Decimal(f'{value:.15g}'):f}"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value) if isinstance(value, numbers.Number | str) else value


class _TypedFloat(float):
    """A JSON number that remembers its spelling."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def _name(header: object) -> str:
    return "_".join(str(header).lower().replace("-", " ").split())


def _has(headers: Iterable[object], required: Required) -> bool:
    names = set(map(_name, headers)) - {""}
    return bool(names) and all(names.intersection(choices) for choices in required)


def _no_header(required: Required, found: Iterable[object]) -> InputError:
    needs = ", ".join(" or ".join(choices) for choices in required)
    seen = ", ".join(str(header) for header in found if header != "")[:200] or "nothing"
    return InputError(f"needs the columns {needs}, but has {seen}. Add or rename the headers.")


def _named(columns: Iterable[tuple[object, Iterable[Any]]]) -> dict[str, list[Any]]:
    named: dict[str, list[Any]] = {}
    for header, cells in columns:
        if (name := _name(header)) in named:
            raise InputError(f"two columns are called {name!r}. Rename or remove one.")
        if name:
            named[name] = [cell if type(cell) is str else cell_text(cell) for cell in cells]
    return named


def _tidy(table: Table, required: Required) -> Table:
    """Settle the required columns' names, and drop the empty rows."""
    rows, columns, separator = table
    if rows and not _has(columns, required):
        raise _no_header(required, columns)
    for first, *others in required:
        for other in others:  # in JSON, rows may differ in the name they use
            if other in columns and "" in columns.get(first, [""]):
                spare = columns.pop(other)
                columns[first] = [b if a == "" else a for a, b in zip(columns.get(first, spare), spare, strict=True)]
    empty: Sequence[int] = range(len(rows))
    for cells in columns.values():
        empty = [i for i in empty if isinstance(cells[i], str) and not cells[i].strip()]
    if len(empty) == len(rows):
        raise InputError("has no rows of data.")
    if dropped := set(empty):
        keep = [i not in dropped for i in range(len(rows))]
        rows = list(itertools.compress(rows, keep))
        columns = {name: list(itertools.compress(cells, keep)) for name, cells in columns.items()}
    return Table(rows, columns, separator)


def _from_frame(frame: pd.DataFrame) -> Table:
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()

    def cells(column: pd.Series) -> list[Any]:
        if str(column.dtype).lower() == "float32":  # through text, so that 0.1 stays 0.1
            column = column.astype(str).astype(float)
        return column.astype(object).where(column.notna(), None).tolist()

    return Table(range(len(frame)), _named((name, cells(column)) for name, column in frame.items()))


def _from_records(records: Sequence[tuple[int, Any]]) -> Table:
    keys: dict[Any, None] = {}
    for row, record in records:
        if not isinstance(record, Mapping):
            raise InputError(f"row {row} is not an object with named fields: {str(record)[:60]!r}.")
        keys.update(record)
    if len(keys) > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS} different fields. Give one object for each row.")
    columns: dict[str, list[Any]] = {}
    for key in keys:  # spellings of one name, such as Answer and answer, fill one column
        cells = [record.get(key) for _, record in records]
        earlier = columns.get(_name(key), cells)
        columns[_name(key)] = [b if a is None else a for a, b in zip(earlier, cells, strict=True)]
    return Table([row for row, _ in records], _named(columns.items()))


def _header_row(grid: Iterable[Sequence[Any]], required: Required) -> int | None:
    return next((i for i, row in enumerate(itertools.islice(grid, MAX_TITLE_ROWS + 1)) if _has(row, required)), None)


def _from_grid(grid: Iterator[list[Any]], header_row: int) -> Table:
    header = next(itertools.islice(grid, header_row, None))
    width = max(i for i, name in enumerate(header, 1) if _name(name))
    if width > MAX_COLUMNS:
        raise InputError(f"has more than {MAX_COLUMNS} columns. Keep only those that are needed.")
    rows, cells = [], []
    for number, row in enumerate(grid, header_row + 2):
        if row and row != header:  # files joined end to end repeat their header
            if len(row) != width:
                if any(str(cell).strip() for cell in row[width:]):
                    raise InputError(
                        f"row {number} has more cells than the header has names. "
                        "Put quotes around text that holds the separator, or name the extra column."
                    )
                row = (row + [""] * width)[:width]
            rows.append(number)
            cells += row
    return Table(rows, _named((header[i], cells[i::width]) for i in range(width)))


def _read_csv(path: Path, required: Required) -> Table:
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    if not (encoding := decoded.original_encoding or "utf-8").startswith("utf"):
        warnings.warn(f"{path} was read as {encoding}. If its letters look wrong, save it as UTF-8.", stacklevel=2)
    text = io.StringIO(decoded.unicode_markup or "", newline=None)
    csv.field_size_limit(MAX_BYTES)

    def grid(separator: str, strict: bool = False) -> Any:
        text.seek(0)
        return csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)

    for separator in ",;\t|":
        if (header_row := _header_row(grid(separator), required)) is not None:
            reader = grid(separator, strict=True)
            try:
                return _from_grid(reader, header_row)._replace(separator=separator)
            except csv.Error as error:
                raise InputError(
                    f"a quotation mark is unmatched at or before line {reader.line_num} ({error}). "
                    'Put the whole cell in quotes, and write a quote inside it as "".'
                ) from None
    raise _no_header(required, next(filter(any, grid(",")), []))


def _read_workbook(path: Path, required: Required) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            grids = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise InputError(f"is not a readable spreadsheet ({error}). Save it again as .xlsx or .csv.") from None
    found = {name: row for name, grid in grids.items() if (row := _header_row(grid, required)) is not None}
    if not found:
        raise _no_header(required, next(filter(any, itertools.chain(*grids.values())), []))
    if len(found) > 1:
        raise InputError(f"the sheets {', '.join(found)} could each be the table. Save one in a file of its own.")
    [(name, header_row)] = found.items()
    return _from_grid(iter(grids[name]), header_row)


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line, so that one reader serves JSON and JSONL whatever the file is called."""
    decode, find_start = json.JSONDecoder(parse_float=_TypedFloat).raw_decode, re.compile(r"\S").search
    line, counted, end = 1, 0, 0
    while start := find_start(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        value, end = decode(text, counted)
        yield line, value


def _read_json(path: Path, required: Required) -> Table:
    data = path.read_bytes()
    try:
        records = list(_json_values(data.decode(json.detect_encoding(data))))
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError("is nested too deeply. The limit is several hundred levels.") from None
    except ValueError as error:
        raise InputError(f"is not valid JSON. {error}.") from None
    if len(records) == 1:
        [(_, whole)] = records
        if isinstance(whole, dict) and not _has(whole, required):  # perhaps {"tasks": [...]}
            lists = [v for v in whole.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
            whole = lists[0] if len(lists) == 1 else whole
        if isinstance(whole, list):
            records = list(enumerate(whole, 1))
    return _from_records(records)


def _read_parquet(path: Path, required: Required) -> Table:
    import glob

    import duckdb

    try:
        with duckdb.connect() as database:
            relation = database.read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
            # Through text, a 32-bit 0.1 stays 0.1.
            as_typed = {"float": "::varchar::double"}
            fields = (f"#{i}{as_typed.get(kind.id, '')}" for i, kind in enumerate(relation.types, 1))
            headers, rows = relation.columns, relation.project(", ".join(fields)).fetchall()
    except duckdb.Error as error:
        raise InputError(f"is not a readable Parquet file ({str(error).splitlines()[0]}).") from None
    return Table(range(1, len(rows) + 1), _named((name, [row[i] for row in rows]) for i, name in enumerate(headers)))


READERS: dict[str, Callable[[Path, Required], Table]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _read_csv),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _read_json),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _read_workbook),
    ".parquet": _read_parquet,
}


def _read_file(path: Path, required: Required) -> Table:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"is larger than {MAX_BYTES // 2**30} GB. Split it, or drop the columns that are not needed.")
    if path.suffix.lower() not in READERS:
        raise InputError(f"is not a kind of file that can be read. Use one of {', '.join(READERS)}.")
    return READERS[path.suffix.lower()](path, required)
