"""The looks that a study took at its results on the way, which every interval and verdict must allow for."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import pandas as pd

from samplemore_nb.analysis.boundaries import FEW_TASKS, nominal_level, repeated_p
from samplemore_nb.analysis.statistics import MARGIN, Delta
from samplemore_nb.store import Store
from samplemore_nb.store.folder import Manifest, tasks_seen

FIRST_LOOK = 20  # tasks
GROWTH = 1.1  # of the tasks plus FEW_TASKS, so that every look spends the same share of the error rate
LIKELY_EXTENSION = 1.35  # how much larger a study is taken to become when it goes past its source's tasks
_CURVE_COSTS = ("completion_tokens", "dollars", "flops")  # those that a comparison can have by default
_KEYS = "select model, setup, strategy, strategy_key from setups, strategy_names where variant = 0"
Missing = TypeVar("Missing")  # what a comparison gives where it has no delta


def next_look(seen: int, tasks: int) -> int:
    """How many of these tasks the next look should have. The sizes are fixed, so no result can choose them.

    A look is skipped if it lies under half a step from the one before, or from the end.
    """

    def steps_to(size: int) -> float:
        return math.log((size + FEW_TASKS) / (FIRST_LOOK + FEW_TASKS), GROWTH)

    steps = max(0, math.ceil(steps_to(seen) + 0.5))
    return round((FIRST_LOOK + FEW_TASKS) * GROWTH**steps) - FEW_TASKS if steps + 0.5 < steps_to(tasks) else tasks


@dataclass(frozen=True, eq=False)
class Looks:
    """`sizes` holds each look's tasks times seeds, and `horizon` the most that the study could have had when it began.

    `of_task` numbers the look at which each task joined. A task that it lacks is in a wave that is not yet whole.
    `closed` gives the look and the verdict that closed a comparison, by its two sides.
    """

    sizes: tuple[int, ...]
    horizon: int
    of_task: pd.Series[int]
    closed: Mapping[frozenset[Any], tuple[int, str]] = field(default_factory=dict)
    stops: tuple[int, ...] = ()  # the looks after which some configuration did not run
    margin: float = MARGIN
    until: Any = None
    family: int = 1  # the most comparisons that are corrected for together
    pooled: int | None = None  # the look that adds other sweeps' tasks, for which no closed verdict speaks

    def level(self, alpha: float, look: int) -> float:
        return nominal_level(alpha, self.sizes[: look + 1], self.horizon)

    def judge(
        self, sides: frozenset[Any], last: int, alpha: float, measure: Callable[[int, float], Delta | Missing]
    ) -> Delta | Missing:
        """A comparison at its `last` look, or at the one that closed it if the later tasks have blurred that verdict.

        The intervals of all looks hold together, so either may be shown. `measure` takes a look and its level.
        """

        def at(look: int) -> Delta | Missing:
            level = self.level(alpha, look)
            found = measure(look, level)
            if not isinstance(found, Delta):
                return found
            sizes, later = self.sizes[: look + 1], level
            if sizes[-1] >= self.horizon:
                later = nominal_level(alpha, (*sizes, LIKELY_EXTENSION * sizes[-1]), self.horizon)
            p = repeated_p(found.p, sizes, self.horizon)
            return replace(found, p=p, alpha=alpha, look=look, look_share=level / alpha, next_share=later / alpha)

        latest = at(last)
        look, verdict = self.closed.get(sides, (last, ""))
        if look >= last or last == self.pooled or not isinstance(closing := at(look), Delta):
            return latest
        if not isinstance(latest, Delta):
            return closing
        if replace(latest, margin=self.margin).verdict_at(self.family * latest.p) != "not resolved":
            return latest
        if verdict == "equivalent":
            return closing if replace(closing, margin=self.margin).is_within_margin else latest
        return closing if closing.p < min(alpha, latest.p) else latest


def read_looks(store: Store, board: pd.DataFrame) -> dict[tuple[str, str], Looks]:
    """By model and phase. Each sweep carries on the looks of those before it, so the latest has them all."""
    sweeps = [sweep for sweep in store.sweeps if sweep.get("looks")]
    if not sweeps:
        return {}
    tasks = store.sql("select task_id, task_key, prompt_key, phase from tasks").set_index("task_id")
    latest: dict[tuple[str, str], int] = {}
    for place, sweep in enumerate(sweeps):
        seen = tasks["prompt_key"].isin(list(tasks_seen(sweep["looks"])))
        latest |= {(entry["model"], phase): place for entry in sweep["models"] for phase in set(tasks["phase"][seen])}
    sides = sides_of(store, board)
    looks = {place: _looks_of(store, sweeps[place], tasks, sides) for place in set(latest.values())}
    return {scope: looks[place] for scope, place in latest.items()}


def sides_of(store: Store, board: pd.DataFrame) -> dict[str, Any]:
    """What a manifest's names stand for: a row of `board`, or a voting curve as its model and a cost."""
    rows = board[["model", "phase", "strategy", "budget"]].fillna({"budget": 0}).reset_index(names="row")
    named: list[Any] = rows.merge(store.sql(_KEYS)).to_dict("records")
    curves = {f"{each['setup']} {cost}": (each["model"], cost) for each in named for cost in _CURVE_COSTS}
    return {**curves, **{"{setup} {phase} {strategy_key} {budget}".format(**each): each["row"] for each in named}}


def _looks_of(store: Store, sweep: Manifest, tasks: pd.DataFrame, sides: Mapping[str, Any]) -> Looks:
    history = sweep["looks"]
    numbers: dict[str, int] = {}
    sizes = []
    for number, look in enumerate(history["taken"]):
        numbers |= dict.fromkeys(look["tasks"], number)
        sizes.append(len(numbers) * look["seeds"])
    of_task = tasks["prompt_key"].map(numbers)

    # Tasks that no look has seen, such as those of an earlier sweep, count as one more look at their phase.
    others = of_task.isna() & tasks.index.isin(store.sql("select distinct task_id from runs")["task_id"])
    others &= tasks["phase"].isin(tasks["phase"][of_task.notna()])
    if history["waiting"]:
        others &= ~tasks["task_key"].isin(sweep["tasks"])
    pooled = len(sizes) if others.any() else None
    if pooled is not None:
        of_task[others] = pooled
        sizes.append((len(numbers) + int(others.sum())) * max(each["seeds"] for each in (sweep, *history["taken"])))

    closed = {
        frozenset(sides[name] for name in each["sides"]): (each["look"], each["verdict"])
        for each in history["closed"]
        if all(name in sides for name in each["sides"])
    }
    stops = tuple(sorted(set(history["stopped"].values())))
    family = max((len(look.get("questions", ())) for look in history["taken"]), default=1)
    about = history["margin"], history["until"], family, pooled
    return Looks(tuple(sizes), history["horizon"], of_task.dropna().astype(int), closed, stops, *about)
