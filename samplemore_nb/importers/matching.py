"""Decide which task each log's question is, and how it is graded."""

import re
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from samplemore_nb.engine.records import SOURCE_GRADES, TaskRecord
from samplemore_nb.engine.runs import Row
from samplemore_nb.errors import InputError
from samplemore_nb.grading import Grader, accepted, make_grader
from samplemore_nb.importers.collecting import Asked
from samplemore_nb.models.reply import clean
from samplemore_nb.tasks import Task, load_tasks
from samplemore_nb.tasks.golds import MISSING, grader_for
from samplemore_nb.tasks.task import automatic_id, is_automatic, short_hash

MOST_WORDS = 6  # a gold that is longer is a sentence, which only a judge can compare with a reply
_INDEX_WORDS = 3
_REPEAT_NUMBER = re.compile(r"(?:[-_:#/|. ]+(?:sample|draw|rep|repeat|run|seed|epoch|rs|[srn])?[-_ ]?)\d+\Z", re.I)
_built_in = cache(make_grader)


def match_tasks(
    asked: Sequence[Asked], given: Sequence[Task] | None, grader: Any, stored: Sequence[Row]
) -> dict[Asked, TaskRecord]:
    """`given` are the user's tasks, to which the import is then limited. `stored` are the folder's definitions."""
    tasks = _from_logs(asked, grader) if given is None else _among_given(asked, given, grader)
    folder = _Folder(stored, overrule=given is not None or grader is not None)
    # Tasks that we can grade go first, so that the others can take their golds.
    for entry in sorted(tasks, key=lambda entry: tasks[entry].grader == SOURCE_GRADES):
        folder.add(entry, tasks[entry], keep_id=given is not None)
    return folder.records()


def _words(question: str) -> str:
    return " ".join(question.split())


def _among_given(asked: Sequence[Asked], given: Sequence[Task], grader: Any) -> dict[Asked, Task]:
    if agent := next((task for task in given if TaskRecord.of(task).phase == "agent"), None):
        raise InputError(f"Task {agent.id!r} needs tools, and only replies to tasks without tools can be imported.")
    given = [replace(task, grader=grader, grader_params={}) for task in given] if grader == SOURCE_GRADES else given
    by_id = {task.id: task for task in given}
    by_question = {_words(task.prompt): task for task in reversed(given)}
    by_opening = defaultdict(list)
    for task in given:
        by_opening[tuple(task.prompt.split()[:_INDEX_WORDS])].append(task)

    def find(logged: Task, by_name: bool) -> Task | None:
        named = by_id.get(logged.id)
        if by_name:
            return named or by_id.get(_REPEAT_NUMBER.sub("", logged.id)) or quoted(logged)
        if named and _words(named.prompt) in _words(logged.prompt):
            return named
        # Every tool numbers its rows, so an id that is a bare number says nothing.
        return by_question.get(_words(logged.prompt)) or quoted(logged) or (None if logged.id.isdigit() else named)

    def quoted(logged: Task) -> Task | None:
        """The task that a templated question holds. Examples come first, so it is the one that ends last."""
        words, text = logged.prompt.split(), f" {_words(logged.prompt)} "
        openings = {tuple(words[i : i + _INDEX_WORDS]) for i in range(len(words))}
        held = [
            (start + len(question), -start, task.id)
            for opening in openings & by_opening.keys()
            for task in by_opening[opening]
            if (start := text.rfind(question := f" {_words(task.prompt)} ")) >= 0
        ]
        return by_id[max(held)[2]] if held and _may_be_same(logged, by_id[max(held)[2]]) else None

    found = {entry: match for entry in asked if (match := find(entry.task, entry.by_name))}
    if unknown := [entry.task.prompt or entry.task.id for entry in asked if entry not in found]:
        problem = f"{len(unknown):,} of the logs' tasks, such as {unknown[0][:80]!r}, are not among `tasks`"
        if not found:
            raise InputError(f"{problem}, which has ids such as {given[0].id!r}. Tasks are matched by question or id.")
        warnings.warn(f"{problem}. Their replies were left out.", stacklevel=2)
    if lacking := len(by_id) - len({task.id for task in found.values()}):
        warnings.warn(
            f"{lacking:,} of {len(by_id):,} tasks have no reply in these logs. "
            "If their requests failed, import the file of errors too.",
            stacklevel=2,
        )
    return found


def _from_logs(asked: Sequence[Asked], grader: Any) -> dict[Asked, Task]:
    by_category: defaultdict[tuple[str, bool], list[Asked]] = defaultdict(list)
    for entry in asked:
        by_category[entry.task.category, entry.task.grader == SOURCE_GRADES].append(entry)
    tasks = {}
    for (_, judged), entries in by_category.items():
        chosen = grader or (SOURCE_GRADES if judged else _suited(entries))
        labels = sorted({entry.task.answer or "" for entry in entries} - {""})
        for entry in entries:
            task = replace(entry.task, prompt=clean(entry.task.prompt) or f"Task {entry.task.id}", messages=())
            name = chosen if grader or chosen == SOURCE_GRADES else task.grader or chosen
            params = task.grader_params if name == task.grader else {}
            params = {"labels": labels} | dict(params) if name == "label" else params
            tasks[entry] = _checked(replace(task, grader=name, grader_params=params), entry.graded, bool(grader))
    return tasks


def _suited(entries: Sequence[Asked]) -> str:
    """The grader that a task file with these golds would get, unless they call for the source's own."""
    golds = [
        (f"Task {each.task.id!r}", gold) for each in entries if (gold := each.task.answer) and not each.task.grader
    ]
    graded = any(entry.graded for entry in entries)
    if graded and golds and statistics.median(len(_prose(gold)) for _, gold in golds) > MOST_WORDS:
        return SOURCE_GRADES
    try:
        name = grader_for(golds)
    except InputError:
        if not graded:
            raise
        return SOURCE_GRADES
    return SOURCE_GRADES if graded and name == "code" else name


def _prose(gold: str) -> list[str]:
    return [word for word in accepted(gold)[0].split() if word.isalpha() and len(word) > 1]


def _checked(task: Task, graded: bool, asked_for: bool) -> Task:
    """With a grader that can use its gold."""
    if task.grader == SOURCE_GRADES or (task.answer is None and not asked_for):
        return replace(task, grader=SOURCE_GRADES, grader_params={})
    if asked_for:
        return load_tasks([task])[0]
    graders = [(task.grader, task.grader_params)]
    if not MISSING.fullmatch(task.answer or ""):  # `auto` would take "#N/A" for an answer
        graders.append(("auto", {}))
    for name, params in graders:
        with suppress(InputError):
            (make_grader(name, params) if params else _built_in(name)).validate(task.answer or "")
            return task if name == task.grader else replace(task, grader=name, grader_params={})
    return replace(task, grader=SOURCE_GRADES, grader_params={}) if graded else load_tasks([task])[0]


def _may_be_same(task: Task, other: Task) -> bool:
    """One question with two golds is two tasks, as when its options were shuffled."""
    if task.answer is None or other.answer is None or task.answer == other.answer:
        return True
    if SOURCE_GRADES in (task.grader, other.grader):
        return task.grader != other.grader
    grader: Grader = make_grader(other.grader or "auto", other.grader_params)
    answers = (grader.extract(f"Answer: {gold}", False) for gold in accepted(task.answer))
    return any(grader.check(answer, other.answer) for answer in answers if answer)


class _Folder:
    """The folder's tasks, by question. With `overrule`, a new gold and grader replace those that are stored."""

    def __init__(self, stored: Iterable[Row], overrule: bool) -> None:
        self._overrule = overrule
        self._rows = {row["prompt_key"]: row for row in stored if row["phase"] == "reasoning"}
        self._keys = defaultdict(list)
        for key, row in self._rows.items():
            self._keys[_words(row["prompt"])].append(key)
        self._records: dict[str, TaskRecord] = {}
        self._found: dict[Asked, str] = {}

    def add(self, entry: Asked, task: Task, keep_id: bool) -> None:
        keys = self._keys[_words(task.prompt)]
        if keep_id:
            own = TaskRecord.of(task).prompt_key
            unnamed = [key for key in keys if key in self._rows and is_automatic(self._rows[key]["task_id"])]
            key = own if own in keys else next(iter(unnamed), None) if len(keys) == 1 else None
        else:
            key = next((key for key in keys if _may_be_same(task, self._task(key))), None)
            is_corrected = entry.known and len(keys) == 1 and keys[0] not in self._records
            if key is None and is_corrected:
                key = keys[0]
                self._records[key] = self._regraded(key, task)
        if key is None:
            name = automatic_id(task.prompt) + (f"-{short_hash(task.answer or '')[:6]}" if keys else "")
            record = TaskRecord.of(task if keep_id else replace(task, id=name))
            keys.append(key := record.prompt_key)
            self._records[key] = record
        elif key not in self._records:
            row = self._rows[key]
            is_better = row["grader"] == SOURCE_GRADES and task.grader != SOURCE_GRADES
            is_replaced = self._overrule or is_better or (row["gold"] is None and task.answer is not None)
            self._records[key] = self._regraded(key, task) if is_replaced else stored_record(row)
        self._found[entry] = key

    def records(self) -> dict[Asked, TaskRecord]:
        return {entry: self._records[key] for entry, key in self._found.items()}

    def _task(self, key: str) -> Task:
        if key in self._records:
            return self._records[key].task
        row = self._rows[key]
        return TaskRecord.from_row(row, None if row["grader_params"] else "auto").task

    def _regraded(self, key: str, task: Task) -> TaskRecord:
        """It keeps its id and its instruction, so that the calls of other setups still serve."""
        row = self._rows[key]
        return TaskRecord.from_row(row | {"gold": task.answer or row["gold"]}, task.grader, task.grader_params)


def stored_record(row: Row) -> TaskRecord:
    if not row["grader_params"]:
        raise InputError(
            f"The folder grades task {row['task_id']!r} with your own grader, which it cannot hold. "
            "Import that task's log again with the grader, or choose another `out`."
        )
    return TaskRecord.from_row(row)
