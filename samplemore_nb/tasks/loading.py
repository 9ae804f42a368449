"""From whatever names some tasks to a checked list of them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from samplemore_nb import bundled
from samplemore_nb.checks import Count, as_list, did_you_mean, validated
from samplemore_nb.errors import InputError
from samplemore_nb.grading import Grader, accepted, any_of, make_grader
from samplemore_nb.tasks.benchmarks import BENCHMARKS, load_benchmark
from samplemore_nb.tasks.cells import cell_text
from samplemore_nb.tasks.chats import read_messages
from samplemore_nb.tasks.columns import checked_columns
from samplemore_nb.tasks.generators import CATEGORIES, generate_tasks
from samplemore_nb.tasks.golds import read_gold
from samplemore_nb.tasks.records import Placed, read_tasks
from samplemore_nb.tasks.repeats import settle_repeats
from samplemore_nb.tasks.task import Task, automatic_id, is_automatic, short_hash
from samplemore_nb.tasks.tools import tools_for

SUITES = ("builtin", *CATEGORIES, *BENCHMARKS)


@validated
def load_tasks(
    source: Any,
    columns: dict[str, Any] | None = None,
    grader: Any = None,
    *,
    limit: Count | None = None,
    categories: str | list[str] | None = None,
) -> list[Task]:
    """Load and check tasks.

    `source` is a name in SUITES, a file or folder, a DataFrame, a generator spec such as
    {"generate": "math", "count": 60, "difficulty": [1, 2], "seed": 0}, or a list of these, of Tasks or of dicts.
    `columns` says which column of a table is which, as in {"prompt": "text", "answer": "label"}.
    `grader` grades every task, whatever its row or its gold would choose.
    """
    if grader is not None:
        make_grader(grader)
    placed = _gather(source, checked_columns(columns or {}), grader)
    if not placed:
        raise InputError("There are no tasks. Pass at least one.")
    placed = settle_repeats(_with_labels(placed))
    places = {task.id: where for where, task in placed}
    # Other categories are not checked: a machine with no sandbox can still run the math of a mixed suite.
    tasks = select_tasks([task for _, task in placed], None, categories)
    graders: dict[tuple[Any, str], Grader] = {}
    for i, task in enumerate(tasks):
        try:
            tasks[i] = _checked(task, graders)
        except InputError as error:
            raise InputError(f"{places[task.id]}: {error}") from None
    return select_tasks(tasks, limit)


def select_tasks(
    tasks: Sequence[Task], limit: int | None = None, categories: str | Sequence[str] | None = None
) -> list[Task]:
    """The tasks in `categories`, then a fixed pseudo-random `limit` of them, which a larger limit extends."""
    if categories is not None:
        wanted = set(as_list(categories))
        present = {task.category for task in tasks}
        if not wanted or wanted - present:
            missing = ", ".join(sorted(map(repr, wanted - present))) or "an empty list"
            raise InputError(f"categories: no task is in {missing}. These tasks have {', '.join(sorted(present))}.")
        tasks = [task for task in tasks if task.category in wanted]
    return sorted(tasks, key=lambda task: short_hash(task.id))[:limit] if limit else list(tasks)


def _checked(task: Task, graders: dict[tuple[Any, str], Grader]) -> Task:
    if not task.prompt.strip():
        raise InputError("the prompt is empty. Fill it in, or remove the task.")
    key = (task.grader if isinstance(task.grader, str) else id(task.grader), repr(task.grader_params))
    if key not in graders:
        graders[key] = make_grader(task.grader, task.grader_params)
    tools_for(task)
    if task.answer is None:
        return task
    if not task.answer.strip():
        raise InputError("the answer is empty. Fill it in, or remove the task.")
    usable, problems = [], []
    for gold in accepted(task.answer):  # lists of aliases often hold one that no reply could match
        try:
            graders[key].validate(gold)
            usable.append(gold)
        except InputError as problem:
            problems.append(problem)
    if not usable:
        raise problems[0]
    return replace(task, answer=any_of(usable)) if problems else task


def _gather(source: Any, columns: Mapping[str, list[str]], grader: Any) -> list[Placed]:
    def table(rows: Any) -> list[Placed]:
        return _with_labels(read_tasks(rows, columns, grader))

    if isinstance(source, Task):
        return _graded_by(grader, [_given(source)])
    if isinstance(source, str) and source.lower() in SUITES:
        return _graded_by(grader, _suite(source.lower()))
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not source or not os.path.exists(path):  # noqa: PTH110  (Path.exists raises on a very long name)
            advice = did_you_mean(str(source), SUITES) or f" The suites are {', '.join(SUITES)}."
            raise InputError(f"There is no file, folder or suite called {str(source)[:200]!r}.{advice}")
        return table(path)
    if isinstance(source, Mapping):
        return table([source]) if _is_record(source) else _graded_by(grader, _generated(source))
    if isinstance(source, Iterable) and not hasattr(source, "columns"):
        placed: list[Placed] = []
        for are_rows, run in itertools.groupby(source, _is_record):
            items = list(run)
            for part in [table(items)] if are_rows else (_gather(item, columns, grader) for item in items):
                placed += part
        return placed
    return table(source)


def _is_record(item: object) -> bool:
    return isinstance(item, Mapping) and "generate" not in item


def _graded_by(grader: Any, placed: list[Placed]) -> list[Placed]:
    return [(at, t if grader in (None, t.grader) else replace(t, grader=grader, grader_params={})) for at, t in placed]


def _with_labels(placed: list[Placed]) -> list[Placed]:
    """Give the label grader, where it has no labels, the distinct golds of these tasks."""
    lacking = {i for i, (_, task) in enumerate(placed) if task.grader == "label" and "labels" not in task.grader_params}
    golds = sorted({gold for i in lacking for gold in accepted(placed[i][1].answer or "") if gold})
    params = {"labels": list({gold.casefold(): gold for gold in golds}.values())}
    if len(params["labels"]) < 2:  # the prompt would list the answer alone
        return placed
    return [(at, replace(t, grader_params=params) if i in lacking else t) for i, (at, t) in enumerate(placed)]


def _given(task: Task) -> Placed:
    """A Task made by hand, whose id may be missing and whose answer may be a number or a list."""
    is_named = task.id and not is_automatic(str(task.id))  # the user has never seen an automatic id
    where = f"task {str(task.id if is_named else task.prompt)[:60]!r}"
    try:
        if not isinstance(task.grader_params, Mapping) or not isinstance(task.metadata, Mapping):
            raise InputError("its grader_params and metadata must be dicts.")
        fields = {name: cell_text(getattr(task, name)) for name in ("id", "prompt", "category", "group")}
        if not all(isinstance(text, str) for text in fields.values()):
            raise InputError("its id, prompt, category and group must each be text or a number.")
        messages = read_messages(task.messages)
        fields["id"] = fields["id"] or automatic_id(fields["prompt"], messages)
        fields["group"] = fields["group"] or None
        if not isinstance(task.answer, str | None):
            fields["answer"] = read_gold(task.answer, task.grader)[0]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if messages != list(task.messages):
        fields["messages"] = messages
    return where, task if all(getattr(task, name) is text for name, text in fields.items()) else replace(task, **fields)


def _suite(name: str) -> list[Placed]:
    if name in BENCHMARKS:
        return [(f"{name}, task {task.id}", task) for task in load_benchmark(name)]
    categories = CATEGORIES if name == "builtin" else [name]
    return [task for category in categories for task in read_tasks(bundled.TASKS / f"{category}.json", {})]


def _generated(spec: Mapping[str, Any]) -> list[Placed]:
    options = dict(spec)
    return [(f"task {task.id!r}", task) for task in generate_tasks(options.pop("generate"), **options)]
