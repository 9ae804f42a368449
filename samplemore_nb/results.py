"""What a sweep returns and `load` opens. Analysis and charts are imported on use, so that a sweep starts quickly."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samplemore_nb import bundled
from samplemore_nb.checks import as_list
from samplemore_nb.engine import derive
from samplemore_nb.engine.background import run_to_end
from samplemore_nb.engine.plan import Plan
from samplemore_nb.errors import InputError
from samplemore_nb.files import write_text
from samplemore_nb.policy import Policy
from samplemore_nb.presets import save_preset
from samplemore_nb.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from samplemore_nb.analysis.frontier import Versus
    from samplemore_nb.analysis.recommend import Recommendation
    from samplemore_nb.analysis.scope import Scope

PathName = str | os.PathLike[str]


class Results:
    """A snapshot of one or more results folders. Call `load` again to see what a running sweep has added.

    `model` is a name from the leaderboard, and `phase` is "reasoning", "agent" or "both". They choose rows;
    different models, phases and budgets are never pooled.
    """

    def __init__(self, store: Store, before_regrading: Results | None = None, plan: Plan | None = None) -> None:
        self.store = store
        self._plan = plan  # of the sweep that returned these results
        self._before_regrading = before_regrading

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row per model, strategy, task, budget and seed."""
        return self.sql("select * from runs order by model, strategy, task_id, budget, seed")

    @cached_property
    def calls(self) -> pd.DataFrame:
        """One row per request really sent."""
        return self.sql("select * from calls order by finished_at")

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """One row per imported reply that the tool which made it graded otherwise."""
        return self.sql("from disagreements order by model, task_id, position")

    def sql(self, query: str, params: Any = None) -> pd.DataFrame:
        """Run a DuckDB query over `runs`, `calls`, `draws`, `tasks`, `steps` and `run_details`."""
        return self.store.sql(query, params)

    def recommend(
        self,
        within: float | None = None,
        limit: float | None = None,
        cost: str | None = None,
        *,
        model: str | None = None,
        phase: str | None = None,
    ) -> Recommendation:
        """The cheapest configuration that is shown to be within `within` of the best, or else the best bet.

        `within` is 0.01, or the `margin` of a sweep that ran until="recommended". `limit` is the most that a task may
        cost on average, in the measure `cost`. Print the result for the reasons.
        """
        from samplemore_nb.analysis.recommend import recommend

        advice = recommend(self.scopes(model, phase), within, limit, cost)
        return replace(advice, make_policy=partial(self.policy, phase=advice.phase))

    def policy(self, model: str, strategy: str, budget: int | None = None, *, phase: str = "reasoning") -> Policy:
        """One row of the leaderboard, exactly as it was measured, to save or to answer new questions with."""
        rows = self.store.rows(
            "select distinct model, strategy, budget from runs where phase = ? order by all", [phase]
        )
        if (model, strategy, budget) not in rows:
            raise InputError(f"These results hold no such {phase} runs. Their first is {next(iter(rows), None)}.")
        return Policy.measured(self.store, model, strategy, budget, phase, self._plan)

    def save_preset(self, path: PathName) -> Path:
        """Write the settings of the latest sweep as a preset, which `samplemore run PATH` repeats."""
        return save_preset(self.store.sweeps[-1], path)

    def frontier(self, cost: str | None = None, *, model: str | None = None, phase: str | None = None) -> pd.DataFrame:
        """A row per configuration, cheapest first. It is `efficient` if no other is both as cheap and as accurate."""
        from samplemore_nb.analysis.frontier import choose_cost, frontier

        scopes = self.scopes(model, phase)
        if caution := choose_cost(scopes, cost)[1]:
            warnings.warn(caution, stacklevel=2)
        return frontier(scopes, cost).reset_index(drop=True)

    def versus(
        self,
        first: str | dict[str, Any],
        second: str | dict[str, Any],
        cost: str | None = None,
        *,
        margin: float | None = None,
    ) -> Versus:
        """The accuracy of one configuration minus that of another, paired by task.

        Each is a dict of `model`, `strategy` and `budget`, without the keys that have one value, or only a strategy's
        name. The strategy "vote" is that setup's voting curve, at the other side's spend.
        """
        from samplemore_nb.analysis.frontier import versus

        return versus(self.scopes(), first, second, cost, margin)

    def questions(self) -> pd.DataFrame:
        """A row for each pair that the sweep gave to `until`. The verdicts allow for all its pairs and looks."""
        from samplemore_nb.analysis.settling import questions

        return questions(self.scopes())

    def leaderboard(self, model: str | None = None, phase: str | None = None, *, by: str | None = None) -> pd.DataFrame:
        """A row per model, phase, strategy and budget: accuracy with its 95% interval, mean costs, and rates.

        `by` is a column of the tasks, such as "category". The rows are then given for each of its values.
        """
        from samplemore_nb.analysis.leaderboard import leaderboard

        return leaderboard(self.scopes(model, phase), by)

    def deltas(
        self,
        model: str | None = None,
        phase: str | None = None,
        *,
        baseline: str | None = None,
        cost: str | None = None,
        margin: float | None = None,
        by: str | None = None,
    ) -> pd.DataFrame:
        """Each strategy minus voting at the same spend, and minus `baseline` at the same cap, with verdicts.

        `baseline` is a strategy or "all"; by default, the plain vote and the single attempt. `cost` is
        "completion_tokens", "total_tokens", "dollars", "seconds" or "flops". `margin` is the gap that counts as
        equivalent: 0.02, or the sweep's own. With several setups, each is also compared with the first. `by` splits by
        a column of the tasks.
        """
        from samplemore_nb.analysis.deltas import deltas

        return deltas(self.scopes(model, phase), baseline, cost, margin, by)

    def pass_at_k(self, model: str | None = None, phase: str | None = None) -> pd.DataFrame:
        """For each k that the stored draws allow: the chance that any of k draws is right, with its 95% interval."""
        from samplemore_nb.analysis.curve import pass_at_k

        return pass_at_k(self.scopes(model, phase))

    def audit(self, model: str | None = None, phase: str | None = None) -> pd.DataFrame:
        """A row per sign that a comparison is unsound, such as heavy truncation or a budget too small."""
        from samplemore_nb.analysis.audit import audit_table

        return audit_table(self.scopes(model, phase))

    def spending(self) -> pd.DataFrame:
        """Completion tokens per model: charged to runs, paid for, saved by sharing, and paid for but unused."""
        from samplemore_nb.analysis.spending import spending

        return spending(self.store)

    def regrade(self, grader: Any, *, categories: str | Sequence[str] | None = None, **params: Any) -> Results:
        """These results with their stored replies graded again. No model is called, and the folders are not changed.

        `grader` is a name with its `params`, a `Grader`, or a function of the answer and the gold. `categories` leaves
        the other tasks as they are. See `changes` on what it returns.
        """
        store = run_to_end(derive.regrade(self.store, grader, params, as_list(categories) if categories else None))
        return Results(store, before_regrading=self, plan=self._plan)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """After `regrade`, a row for each run that came out differently.

        `decided_differently` says that it would have made other calls, such as a vote that would have stopped sooner.
        `diverged` says that those calls are not stored, so the run was graded with the calls that it did make.
        """
        if self._before_regrading is None:
            raise InputError("Only the results that `regrade` returns have changes.")
        run = ["model", "strategy", "task_id", "budget", "seed"]
        query = f"""
            select {", ".join(run)}, answer, correct, diverged, hash([step.call_id for step in steps]) as path
            from whole_runs"""
        both = self.sql(query).merge(self._before_regrading.sql(query), on=run, suffixes=("", "_before"))
        both["decided_differently"] = both["diverged"] | (both["path"] != both["path_before"])
        outcome = ["answer_before", "answer", "correct_before", "correct"]
        text = both[outcome].astype("string").fillna("")
        differs = (text["answer"] != text["answer_before"]) | (text["correct"] != text["correct_before"])
        changed = both.loc[differs | both["decided_differently"], [*run, *outcome, "decided_differently", "diverged"]]
        return changed.sort_values(run, ignore_index=True)

    def summary(self) -> str:
        """The recommendation, the leaderboard, the verdict and the bill as plain text."""
        from samplemore_nb.views.summary import summary

        return summary(self.scopes(), self.spending())

    def report(self, path: PathName = "report.html", model: str | None = None, phase: str | None = None) -> Path:
        """Write one HTML file that works offline, and return its path. `model` and `phase` narrow all of it."""
        from samplemore_nb.views.report import report_html

        self.scopes(model, phase)  # refuses an unknown name
        phase = None if phase == "both" else phase
        shown = Results(self.store.narrowed(model, phase)) if model or phase else self
        return _write(path, report_html(shown.store, shown.scopes()), "utf-8")

    def to_csv(self, path: PathName, table: pd.DataFrame | None = None) -> Path:
        """Write the leaderboard, or any table, so that no text in it can become a spreadsheet formula."""
        from samplemore_nb.analysis.export import spreadsheet_csv

        return _write(path, spreadsheet_csv(self.leaderboard() if table is None else table), "utf-8-sig")

    def to_latex(self, path: PathName | None = None, table: pd.DataFrame | None = None) -> str:
        """The leaderboard, or any table, as a LaTeX `tabular` for booktabs. With `path`, it is also written there."""
        from samplemore_nb.analysis.export import latex

        return self._export(latex, path, table)

    def to_markdown(self, path: PathName | None = None, table: pd.DataFrame | None = None) -> str:
        """The leaderboard, or any table, in Markdown. With `path`, it is also written there."""
        from samplemore_nb.analysis.export import markdown

        return self._export(markdown, path, table)

    def _export(self, form: Callable[[pd.DataFrame], str], path: PathName | None, table: pd.DataFrame | None) -> str:
        text = form(self.leaderboard() if table is None else table)
        if path is not None:
            _write(path, text, "utf-8")
        return text

    def scopes(self, model: str | None = None, phase: str | None = None) -> list[Scope]:
        """One scope for each model and phase. Charts take a scope."""
        from samplemore_nb.analysis.scope import select

        return select(self._scopes, model, phase)

    @cached_property
    def _scopes(self) -> list[Scope]:
        from samplemore_nb.analysis.leaderboard import read_scopes

        return read_scopes(self.store)

    def __repr__(self) -> str:
        [(runs,)] = self.store.rows("select count(*) from runs")
        return f"<Results of {runs:,} runs in {', '.join(folder.name for folder in self.store.folders)}>"

    __str__ = summary

    def _repr_html_(self) -> str:
        from samplemore_nb.views.markup import overview_html

        return overview_html(self.scopes())


def load(*folders: PathName | Sequence[PathName] | None) -> Results:
    """Open results folders, also while a sweep is writing. With no folder, open the recorded study."""
    groups = [[each] if isinstance(each, str | os.PathLike) else each for each in folders if each is not None]
    paths = [Path(folder) for group in groups for folder in group]
    if not paths and any(each is not None for each in folders):
        raise InputError("The list of results folders is empty. Name a folder, or call load() for the recorded study.")
    store = run_to_end(derive.bring_up_to_date(Store(paths or [bundled.STUDY])))
    for problem in store.problems:
        warnings.warn(problem, stacklevel=2)
    return Results(store)


def _write(path: PathName, text: str, encoding: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The first argument is a file's name, not a {type(path).__name__}. Pass a table as table=.")
    return write_text(path, text, encoding)
