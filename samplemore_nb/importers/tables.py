"""Any table of replies: a reply in each row, or a list of them. The other columns are read as those of a task file."""

import json
import math
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from samplemore_nb.checks import did_you_mean, without_thousands
from samplemore_nb.errors import InputError
from samplemore_nb.importers.draw import Draw, NoReplies, Sampler, read_content, read_grade, read_messages, share_tokens
from samplemore_nb.importers.lines import read_lines
from samplemore_nb.models.openai_reply import CUT_OFF
from samplemore_nb.tasks import Task
from samplemore_nb.tasks.cells import TypedFloat, cell_text, is_blank, parsed
from samplemore_nb.tasks.columns import KNOWN, POINTERS, Layout, checked_columns, expected_headers, find_layout
from samplemore_nb.tasks.golds import read_gold, refuse_continental_numbers
from samplemore_nb.tasks.records import tasks_in
from samplemore_nb.tasks.tables import Table, header_name, read_columns
from samplemore_nb.tasks.task import automatic_id

# The keys that `columns=` takes beside those for tasks, with the headers that each is found under, best first.
_NAMES = {
    "reply": "reply replies response responses completion completions generation generations model_output "
    "model_outputs model_response generated_text output outputs prediction predictions samples",
    "completion_tokens": "completion_tokens output_tokens num_generated_tokens num_tokens tokens "
    "usage.completion_tokens",
    "prompt_tokens": "prompt_tokens input_tokens usage.prompt_tokens",
    "correct": "is_correct correct correctness passed",
    "score": "score scores reward rewards rm_score rm_scores reward_model_score",
    "thinking": "thinking reasoning_content",
    "finish_reason": "finish_reason finish_reasons stop_reason",
    "error": "error",
    "model": "model model_name",
    "temperature": "temperature",
}
ROLES = {role: names.split() for role, names in _NAMES.items()}
_GOLDS = ["gt", *(name for name in KNOWN["answer"] if name not in ("answer", "answers", "label", "correct"))]
_IDS = ("task_id", "question_id", "problem_id", "custom_id")
# Only among these is `answer` surely the model's. In other tables it can be the reference solution.
_OF_A_POOL = {"answer", "gold", "gold_answer", "question", "prompt", "id", "seed", "position", "group", *_IDS}
_NO_ERROR = ("", "false", "0", "none", "null", "nan", "na")
_BATCH_CHARACTERS = 16 * 2**20


class Columns:
    """`columns=`, divided into what describes a reply and what describes its task."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        roles = {name: role for role, names in ROLES.items() for name in names}
        self.of_reply = {roles[key]: name and header_name(name) for key, name in given.items() if key in roles}
        self.of_task = checked_columns({key: names for key, names in given.items() if key not in roles})
        self.expected = {*expected_headers(self.of_task), *_GOLDS, *_IDS, "reply", "response"}


def read(source: Any, columns: Columns, by_line: bool, gold_optional: bool) -> Iterator[Draw]:
    """`source` is a file or a DataFrame. A JSONL file is read `by_line`, and any other as a whole."""
    unnamed = Sampler("table", "table", named_after_file=True)
    if isinstance(source, Path):
        name = Path(source.name.removesuffix(".gz")).stem
        unnamed = unnamed._replace(model=name, settings=(("folder", source.resolve().parent.name),))
    seen: dict[str, None] = {}
    has_replies = False
    for table in _batches(source, columns) if by_line else [read_columns(source, columns.expected)]:
        table.columns |= {name: [""] * len(table.rows) for name in seen if name not in table.columns}
        seen |= dict.fromkeys(table.columns)
        cells = _take_reply_columns(table, columns)
        told = (cells.get(role, ()) for role in ("reply", "thinking", "error", "correct"))
        has_replies = has_replies or not all(is_blank(cell) for column in told for cell in column)
        tasks, prompts = _read_tasks(table, columns, gold_optional or "correct" in cells)
        replies = list(map(parsed, cells["reply"]))
        if all(_is_list_of_replies(each) or is_blank(each) for each in replies) and tasks[0].grader != "json":
            cells["reply"] = replies  # a CSV file can only spell a list out
        for number, task, prompt, *values in zip(table.rows, tasks, prompts, *cells.values(), strict=True):
            try:
                yield from _draws(dict(zip(cells, values, strict=True)), unnamed, task, prompt)
            except InputError as error:
                raise InputError(f"row {number}: {error}") from None
    if seen and not has_replies:  # its rows have been taken by now, so it is too late to leave the file out
        raise InputError('its column of replies is empty. If they are in another, name it with columns={"reply": ...}.')


def _is_list_of_replies(cell: Any) -> bool:
    return isinstance(cell, list) and all(isinstance(each, str | None) for each in cell)


def _batches(path: Path, columns: Columns) -> Iterator[Table]:
    decode, size = json.JSONDecoder(parse_float=TypedFloat).decode, 0

    def measured(line: str) -> Any:
        nonlocal size
        size += len(line)
        return decode(line)

    lines, replies = read_lines(path, measured), {*ROLES["reply"], columns.of_reply.get("reply")}
    while batch := list(islice(lines, 100)):
        while size < _BATCH_CHARACTERS and (more := list(islice(lines, 100))):
            batch += more
        size = 0
        for number in (number for number, row in batch if not isinstance(row, dict)):
            raise InputError(f"line {number} is not an object with named fields.")
        for _, row in batch:  # a null reply is a failed sample, but a table would read it as an empty one
            row |= {name: [None] for name, cell in row.items() if cell is None and header_name(name) in replies}
        table = read_columns([row for _, row in batch], columns.expected)
        table.rows = array("q", (batch[row - 1][0] for row in table.rows))
        yield table


def _take_reply_columns(table: Table, columns: Columns) -> dict[str, list[Any]]:
    """By role. What is left in the table describes the tasks."""
    headers = list(table.columns)
    dotted = [name for name in (*_NAMES["completion_tokens"].split(), *_NAMES["prompt_tokens"].split()) if "." in name]
    for name in (*dotted, *filter(None, columns.of_reply.values())):
        parent, _, key = name.partition(".")
        if key and name not in table.columns and parent in table.columns:
            objects = map(parsed, table.columns[parent])
            table.columns[name] = [each.get(key, "") if isinstance(each, dict) else "" for each in objects]
    for_task = {name for names in columns.of_task.values() for name in names}
    free = [name for name in table.columns if name not in for_task and name not in columns.of_reply.values()]
    found = {role: next(filter(free.__contains__, names), None) for role, names in ROLES.items()}
    if not found["reply"] and "answer" in free and set(headers) - set(found.values()) <= _OF_A_POOL:
        found["reply"] = "answer" if {"gold", "gold_answer"} & set(headers) else None
    if found["correct"] == "correct" and not _are_grades(table.columns["correct"]):
        found["correct"] = None  # it is the gold
    found |= columns.of_reply
    for name in (name for name in found.values() if name and name not in table.columns):
        raise NoReplies(f"has no column {name!r}.{did_you_mean(name, headers)} It has {', '.join(headers):.300}.")
    if not found["reply"]:
        others = [name for name in headers if name not in columns.expected and "solution" not in name] or headers
        likely = max(others, key=lambda name: len(str(table.columns[name][:50])))
        raise NoReplies(
            f"is not a known kind of log, and no column is known to hold replies. It has {', '.join(headers):.300}. "
            f'If it is a table of replies, say where they are, as in columns={{"reply": "{likely}"}}.'
        )
    cells = {role: table.columns[name] for role, name in found.items() if name}
    if "score" in cells and "score" not in columns.of_reply and _are_grades(cells["score"], ("true", "false")):
        cells.setdefault("correct", cells.pop("score"))
    for name in found.values():
        table.columns.pop(name or "", None)
    return cells


def _are_grades(
    cells: list[Any], words: tuple[str, ...] = ("true", "false", "yes", "no", "0", "1", "0.0", "1.0")
) -> bool:
    values = (each for cell in map(parsed, cells) for each in (cell if isinstance(cell, list) else [cell]))
    return all(is_blank(each) or each is None or str(each).strip().lower() in words for each in values)


def _read_tasks(table: Table, columns: Columns, gold_optional: bool) -> tuple[list[Task], list[Any]]:
    """Each row's task, and the prompt that was sent if the table has it beside the question."""
    given, prompts = dict(columns.of_task), [""] * len(table.rows)
    filled = [name for name, cells in table.columns.items() if not all(map(is_blank, cells))]
    named = {name for names in given.values() for name in names}
    if "prompt" in given or "question" in filled or "problem" in filled:
        for name in (name for name in ("input", "prompt", "messages") if name in filled and name not in named):
            prompts = table.columns.pop(name)
    if not given.keys() & {"answer", *POINTERS} and (golds := [name for name in _GOLDS if name in filled]):
        given["answer"] = golds[:1]
    if "id" not in given and (ids := [name for name in _IDS if name in filled]):
        given["id"] = ids[:1]
    layout = find_layout(table, given)
    if not layout.roles["answer"] and (gold_optional or layout.roles["messages"]):
        layout.given = given | {"answer": []}

    used = [table.columns[name] for names in layout.roles.values() for name in names]
    firsts: dict[Any, int] = {}
    keys = (tuple(cell if type(cell) is str else repr(cell) for cell in row) for row in zip(*used, strict=True))
    first_rows = [firsts.setdefault(key, i) for i, key in enumerate(keys)] or [0] * len(table.rows)
    kept = list(dict.fromkeys(first_rows))
    cells = {name: [column[i] for i in kept] for name, column in table.columns.items()}
    layout.table = replace(table, rows=array("q", (table.rows[i] for i in kept)), columns=cells)
    has_question = any(layout.roles[role] for role in ("prompt", "messages", "passage"))
    tasks = tasks_in(layout, None, "The table") if has_question or not layout.roles["id"] else _by_id(layout)
    placed = [(f"row {row}", task.answer or "") for row, task in zip(layout.table.rows, tasks, strict=True)]
    refuse_continental_numbers(placed if table.separator == ";" else [], table.separator)
    by_row = dict(zip(kept, tasks, strict=True))
    return [by_row[row] for row in first_rows], prompts


def _by_id(layout: Layout) -> list[Task]:
    def task(name: Any, cell: Any, group: Any) -> Task:
        gold, grader = read_gold(cell, "")
        return Task(str(cell_text(name)).strip(), "", gold or None, grader, group=str(cell_text(group)) or None)

    return layout.table.each(task, layout.all("id")[0], layout.one("answer"), layout.one("group"))


def _draws(row: Mapping[str, Any], unnamed: Sampler, task: Task, prompt: Any) -> list[Draw]:
    replies = row["reply"] if isinstance(row["reply"], list) else [row["reply"]]
    if not task.prompt and task.id in ("", automatic_id("", task.messages)):
        raise InputError("it has neither a question nor an id. Fill one in.")
    sampler = Sampler("table", name) if (name := str(row.get("model", "")).strip()) else unnamed
    sampler = sampler._replace(temperature=_number(row.get("temperature", ""), "temperature"))
    asked = [*((each["role"], each["content"]) for each in task.messages), ("user", task.prompt)]
    messages = read_messages(prompt) or (asked if task.messages else ())

    def each(role: str, for_all: bool = False) -> list[Any]:
        """A value for each reply. One grade or score for several replies belongs to none of them."""
        value = (
            parsed(row.get(role, "")) if len(replies) > 1 or role not in ("error", "thinking") else row.get(role, "")
        )
        if isinstance(value, list) and len(value) != len(replies):
            raise InputError(f"it has {len(replies)} replies, but {len(value)} values for {role}.")
        return value if isinstance(value, list) else [value if for_all or len(replies) == 1 else ""] * len(replies)

    draws = [Draw(sampler, task, *_text(reply), messages) for reply in replies or [None]]
    if not replies:
        draws[0].error = "The row has no reply."
        return draws
    for role in row.keys() - {"reply", "model", "temperature"}:
        for draw, cell in zip(draws, each(role, role in ("prompt_tokens", "error", "finish_reason")), strict=True):
            _fill(draw, role, "" if cell is None else cell)
    for draw, reply in zip(draws, replies, strict=True):
        draw.error = draw.error or ("The model gave no reply." if reply is None and not draw.cut else None)
    if len(draws) > 1 and not isinstance(total := parsed(row.get("completion_tokens", "")), list):
        share_tokens(draws, _count(total))
    return draws


def _text(reply: Any) -> tuple[str, str]:
    if isinstance(reply, dict) and ("content" in reply or "text" in reply):
        return read_content(reply.get("content", reply.get("text")))
    return json.dumps(reply, default=str) if isinstance(reply, dict | list) else str(cell_text(reply)), ""


def _fill(draw: Draw, role: str, cell: Any) -> None:
    text = str(cell).strip()
    if role.endswith("_tokens"):
        setattr(draw, role, _count(cell))
    elif role == "score":
        draw.score = _number(cell, role)
    elif role == "correct":
        draw.correct = read_grade(cell)
        if draw.correct is None and text.lower() not in _NO_ERROR:
            raise InputError(f"correct must be true or false, not {text[:60]!r}.")
    elif role == "thinking":
        draw.thinking = text
    elif role == "finish_reason":
        draw.cut = text.lower() in CUT_OFF
        draw.error = draw.error or ("The reply ended in an error." if text.lower() == "error" else None)
    elif text.lower() not in _NO_ERROR:
        draw.error = text


def _number(cell: Any, role: str) -> float | None:
    if (text := str(cell).strip()).lower() in ("", "none", "null", "nan", "na", "n/a"):
        return None
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{role} must be a number with a decimal point, such as 0.75, not {text[:60]!r}.")


def _count(cell: Any) -> int | None:
    if type(cell) is not int:
        with suppress(InputError):
            cell = _number(without_thousands(str(cell).strip()), "") or 0
    if not isinstance(cell, int | float) or cell % 1 or not 0 <= cell < 10**9:
        raise InputError(f"a count of tokens must be a whole number, such as 1234, not {cell!r:.60}.")
    return int(cell) or None
