"""One model on one phase's tasks: the most that any table or chart ever pools."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import pandas as pd

from samplemore_nb.errors import InputError
from samplemore_nb.store import Store

PHASES = ("reasoning", "agent", "both")
COSTS = {
    "completion_tokens": "completion tokens",
    "total_tokens": "total tokens",
    "dollars": "dollars",
    "seconds": "seconds",
}
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Scope:
    """`board` holds its leaderboard rows. A *cell* is one of them, a strategy at a budget, named by its index there."""

    model: str
    phase: str
    board: pd.DataFrame = field(repr=False)
    store: Store = field(repr=False)
    all_strategies: tuple[str, ...] = field(repr=False)
    memo: dict[Any, Any] = field(default_factory=dict, repr=False)

    def sql(self, query: str) -> pd.DataFrame:
        """Run a query in which `runs` and `draws` hold this scope's rows only."""
        narrowed = ", ".join(
            f"{view} as not materialized (from main.{view} where model = $model and phase = $phase)"
            for view in ("runs", "draws")
        )
        table = self.store.sql(f"with {narrowed} from ({query})", {"model": self.model, "phase": self.phase})
        return table.astype({"budget": "Int64"}) if "budget" in table else table

    def by_cell(self, table: pd.DataFrame) -> pd.DataFrame:
        """Index a table that has strategy and budget columns by cell."""
        cells = self.board[["strategy", "budget"]].reset_index(names="cell")
        return table.merge(cells, on=["strategy", "budget"]).set_index("cell")

    @property
    def budgets(self) -> list[int | None]:
        """Smallest first. None, for no budget, is last."""
        return [None if pd.isna(each) else int(each) for each in self.board["budget"].sort_values().unique()]

    @property
    def priced(self) -> bool:
        return bool((self.board["dollars"] > 0).any())

    def check_cost(self, cost: str) -> None:
        if cost not in COSTS:
            raise InputError(f"Unknown cost {cost!r}. Choose from {', '.join(COSTS)}.")
        if cost == "dollars" and not self.priced:
            raise InputError(f"{self.model} has no prices. Sweep it with Model(..., input_price=, output_price=).")


def select(board: pd.DataFrame, model: str | None, phase: str | None) -> pd.DataFrame:
    """The leaderboard rows of one model or all, and of one phase or both."""
    if phase not in (None, *PHASES):
        raise InputError(f"Unknown phase {phase!r}. Choose from {', '.join(PHASES)}.")
    if model is not None:
        if model not in set(board["model"]):
            raise InputError(f"No runs of model {model!r}. These results hold {board['model'].unique().tolist()}.")
        board = board[board["model"] == model]
    return board if phase in (None, "both") else board[board["phase"] == phase]


def split(store: Store, board: pd.DataFrame) -> list[Scope]:
    strategies = tuple(board["strategy"].unique())
    groups = board.groupby(["model", "phase"], sort=False)
    return [Scope(str(model), str(phase), rows, store, strategies) for (model, phase), rows in groups]


def remembered(function: Callable[Concatenate[Scope, P], T]) -> Callable[Concatenate[Scope, P], T]:
    """Compute once per scope: a store is a snapshot, and the headline, charts and tables ask for the same things."""

    @wraps(function)
    def recall(scope: Scope, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (function, args, tuple(kwargs.items()))
        if key not in scope.memo:
            scope.memo[key] = function(scope, *args, **kwargs)
        return cast(T, scope.memo[key])

    return recall


@remembered
def task_means(scope: Scope, column: str) -> pd.DataFrame:
    """A run column averaged over replicates: a row per task, a column per cell, NaN where no run finished."""
    means = scope.sql(
        f"select strategy, budget, task_id, avg({column}::double) filter (status = 'ok') as mean from runs group by all"
    )
    return scope.by_cell(means).reset_index().pivot(index="task_id", columns="cell", values="mean")
