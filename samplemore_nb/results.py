"""What a sweep returns and `load` opens. Analysis and charts are imported on use, so that a sweep starts quickly."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samplemore_nb import bundled
from samplemore_nb.store import Store

if TYPE_CHECKING:
    import pandas as pd

Folder = str | os.PathLike[str]


class Results:
    """A snapshot of one or more results folders. Call `load` again to see what a running sweep has added."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row per model, strategy, task, budget and seed."""
        return self.sql("select * from runs order by model, strategy, task_id, budget, seed")

    @cached_property
    def calls(self) -> pd.DataFrame:
        """One row per request really sent."""
        return self.sql("select * from calls order by finished_at")

    def sql(self, query: str, params: Any = None) -> pd.DataFrame:
        """Run a DuckDB query over `runs`, `calls`, `draws`, `tasks`, `steps` and `run_details`."""
        return self.store.sql(query, params)


def load(*folders: Folder | Sequence[Folder] | None) -> Results:
    """Open results folders, also while a sweep is writing. With no folder, open the recorded study."""
    groups = [[each] if isinstance(each, str | os.PathLike) else each for each in folders if each is not None]
    paths = [Path(folder).expanduser() for group in groups for folder in group]
    return Results(Store(paths or [bundled.STUDY]))
