"""A table of samples, as a user or Best-of-Infinity wrote it, checked and graded."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from samplemore_nb.checks import without_thousands
from samplemore_nb.errors import InputError
from samplemore_nb.grading import Grader, make_grader
from samplemore_nb.tasks.cells import cell_text
from samplemore_nb.tasks.golds import grader_for, read_gold
from samplemore_nb.tasks.tables import located, read_columns

NAMES = {
    "task_id": ("task_id", "problem_num", "question_id"),
    "answer": ("answer", "all_answers"),
    "gold": ("gold", "gold_answer"),
    "completion_tokens": ("completion_tokens", "tokens"),
} | {name: (name,) for name in ("correct", "score", "group", "grader", "model", "phase", "finish_reason")}
NOT_ANSWERS = ("", "unextractable")
MISSING_MARKS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none")  # how programs write an empty cell
VERDICTS = dict.fromkeys(["true", "yes", "1", "1.0"], True) | dict.fromkeys(["false", "no", "0", "0.0"], False)

_STATEMENT = re.compile(r"\n|</?think|```|\\boxed|####|\banswer\b\W{0,3}(?:is\b|[:=])", re.I)
_WORD = re.compile(r"(?<![\\\w])[^\W\d]{2,}")


def read_pool(
    source: Any, name: str, model: str | None = None, phase: str | None = None, grader: str | Grader | None = None
) -> pd.DataFrame:
    """A row per sample, grouped by task: task_id, answer, completion_tokens and gold.

    `correct`, `score` and `group` follow where the table gives them. Other columns are never held in memory.
    """
    headers = {header for names in NAMES.values() for header in names}
    read = read_columns(source, headers, only_expected=True, all_answers=partial(_flattened, {}))
    for names in (NAMES["task_id"], NAMES["answer"]):
        if not read.columns.keys() & names:
            raise located(source, f"needs a column {' or '.join(names)}, but has {', '.join(read.columns):.200}.")
    filled = {header: pd.Series(read.columns.pop(header), dtype=object) for header in list(read.columns)}
    table = pd.DataFrame({header: cells for header, cells in filled.items() if len(cells)}, copy=False)
    table.index = pd.Index(np.asarray(read.rows))
    table = _choose(_choose(table, "model", model), "phase", phase)
    if "all_answers" in table:
        return _from_best_of_infinity(table, name)
    return _from_long_table(table, name, grader)


def _choose(table: pd.DataFrame, column: str, wanted: str | None) -> pd.DataFrame:
    cells = _text(table, column) if column in table else pd.Series([])
    present = sorted(cells.unique())
    if wanted is None and len(present) <= 1:
        return table
    if wanted not in present:
        raise InputError(f"A pool holds one {column}. Pass {column}= one of those in this source: {present}.")
    return table[(cells == wanted).to_numpy()]


def _text(table: pd.DataFrame, column: str) -> pd.Series[Any]:
    """A column as categorical text, so that the work on it is done once for each distinct cell."""
    header = next((each for each in NAMES[column] if each in table), None)
    cells = table[header].to_numpy() if header else np.full(len(table), "", object)
    if pd.api.types.infer_dtype(cells) not in ("string", "integer"):
        cells = np.array([cell if type(cell) is str else str(cell_text(cell)) for cell in cells], object)
    codes, distinct = pd.factorize(cells)
    merged, texts = pd.factorize(np.array([str(cell).strip() for cell in distinct], object))
    return pd.Series(pd.Categorical.from_codes(merged[codes], pd.Index(texts, dtype=object)), table.index, name=column)


def _each(cells: pd.Series[Any], function: Callable[[str], Any], kind: Any = object) -> pd.Series[Any]:
    values = np.array([function(text) for text in cells.cat.categories], kind)
    return pd.Series(values[cells.cat.codes], cells.index, kind, cells.name)


def _flattened(held: dict[str, str], pairs: Any) -> tuple[str, ...]:
    """[[answer, tokens], ...] as one run of shared texts, which takes a tenth of the memory. Empty if malformed."""
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        return ()
    texts = [str(cell_text(cell)) for pair in pairs for cell in pair]
    return tuple(map(held.setdefault, texts, texts))


def _from_best_of_infinity(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Its authors compare answers as strings, and so do we, so that figures can be set beside theirs."""
    for row, run in table["all_answers"].items():
        if not (run and isinstance(run, tuple)):
            raise InputError(f"{name}, row {row}: all_answers must be a list of [answer, tokens] pairs.")
    ids, golds = _text(table, "task_id"), _text(table, "gold")
    _refuse(ids.duplicated(), ids, name, "is on an earlier row too. Keep one model to a file")
    _refuse(golds == "", golds, name, "is missing. Fill in gold_answer")
    rows = np.repeat(np.arange(len(table)), table["all_answers"].map(len) // 2)
    cells = np.fromiter(chain.from_iterable(table["all_answers"]), object, 2 * len(rows)).reshape(-1, 2)
    pairs = pd.DataFrame(cells, table.index[rows], ["answer", "tokens"], object, copy=False)
    columns = {
        "task_id": _each(ids.iloc[rows], str),
        "answer": _each(_text(pairs, "answer"), lambda answer: "" if answer in NOT_ANSWERS else answer),
        "completion_tokens": _token_counts(_text(pairs, "completion_tokens"), name),
        "gold": _each(golds.iloc[rows], str),
    }
    return pd.DataFrame(columns | {"correct": columns["answer"] == columns["gold"]}, copy=False)


def _from_long_table(table: pd.DataFrame, name: str, grader: str | Grader | None) -> pd.DataFrame:
    if not any(header in table for header in NAMES["completion_tokens"]):
        raise InputError(f"{name} needs a completion_tokens column. To count samples instead, fill it with 1.")
    ids = _text(table, "task_id")
    _refuse(ids == "", ids, name, "is empty. Give every row its task")
    tokens = _token_counts(_text(table, "completion_tokens"), name)
    golds, stated = _per_task(table, "gold", ids, name), _text(table, "correct")
    if not (has_verdicts := (stated != "").any()) and any(golds):
        gold = _spread(golds, ids).rename("gold")
        _refuse(gold == "", gold, name, "is missing for this task. Fill it in, or drop the column for all tasks")
    graders = [grader or each.lower() for each in _per_task(table, "grader", ids, name)]
    samples = _graded(table, ids, golds, graders, name, check=any(golds) and not has_verdicts)
    samples.insert(2, "completion_tokens", tokens)
    if has_verdicts:
        verdicts = _each(stated, lambda text: VERDICTS.get(text.lower()), float)
        answered = samples["answer"] != ""
        _refuse(verdicts.isna() & answered, stated, name, "must be true or false")
        samples["correct"] = (verdicts == 1) & answered
        if unread := int(((verdicts == 1) & ~answered).sum()):
            message = f"{name}: {unread:,} of the samples marked correct state no answer, so they count as wrong."
            warnings.warn(message, stacklevel=2)
    if ((score := _text(table, "score")) != "").any():
        samples["score"] = _each(score, _number, float)
        blank = _each(score, lambda text: text.lower() in ("", *MISSING_MARKS), bool)
        _refuse(~(samples["score"].abs() < np.inf) & ~blank, score, name, "must be a number, such as 0.75")
    if any(groups := _per_task(table, "group", ids, name)):
        samples["group"] = _spread([group or None for group in groups], ids)
    return samples if ids.cat.codes.is_monotonic_increasing else samples.iloc[np.argsort(ids.cat.codes, kind="stable")]


def _per_task(table: pd.DataFrame, column: str, ids: pd.Series[Any], name: str) -> list[str]:
    """Each task's value in a column, which may be written on only one of its rows."""
    if not any(header in table for header in NAMES[column]):
        return [""] * len(ids.cat.categories)
    cells = _text(table, column)
    codes = cells.cat.codes.where(cells != "")
    first = codes.groupby(ids.cat.codes.to_numpy()).first()
    differs = codes.notna() & (codes != first.to_numpy()[ids.cat.codes])
    _refuse(differs, cells, name, f"differs from the {column} on an earlier row of its task. Make them agree")
    texts = cells.cat.categories.tolist()
    return ["" if np.isnan(code) else texts[int(code)] for code in first]


def _spread(values: Sequence[Any], ids: pd.Series[Any]) -> pd.Series[Any]:
    return pd.Series(np.array(values, object)[ids.cat.codes], ids.index, object)


def _graded(
    table: pd.DataFrame, ids: pd.Series[Any], golds: list[str], graders: list[Any], name: str, check: bool
) -> pd.DataFrame:
    """Read each distinct answer once, give equivalent ones one spelling as a live vote does, and `check` them."""
    answers = _text(table, "answer")
    blanks = {*NOT_ANSWERS, *MISSING_MARKS} - {gold.lower() for gold in golds if gold}
    texts = ["" if text.lower() in blanks else text for text in answers.cat.categories]
    are_replies = _replies(texts, answers, golds)
    cut = (_text(table, "finish_reason") == "length").to_numpy() if "finish_reason" in table else False
    kinds, keys = pd.factorize((ids.cat.codes.to_numpy("int64") * len(texts) + answers.cat.codes.to_numpy()) * 2 + cut)
    tasks, written = (part.tolist() for part in np.divmod(keys // 2, len(texts)))
    places = [f"{name}, task {task_id}" for task_id in ids.cat.categories]
    golds = [read_gold(gold, grader)[0] for gold, grader in zip(golds, graders, strict=True)]

    # The grader is the one that a task file with these golds would get. A common answer stands in for a missing gold.
    examples = list(golds)
    for kind in np.argsort(-np.bincount(kinds), kind="stable").tolist() if not all(golds) else ():
        if not examples[tasks[kind]] and (text := texts[written[kind]]):
            is_reply = are_replies[written[kind]]
            examples[tasks[kind]] = (make_grader("auto").extract(text, False) or "")[:100] if is_reply else text
    guessed = grader_for([(places[task], examples[task]) for task, grader in enumerate(graders) if not grader])
    judges = []
    for place, gold, grader in zip(places, golds, graders, strict=True):
        try:
            judges.append(make_grader(grader or guessed))
            if check:
                judges[-1].validate(gold)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None

    candidates: list[list[str]] = [[] for _ in places]
    spellings, correct = [], []
    for task, code, truncated in zip(tasks, written, (keys % 2 == 1).tolist(), strict=True):
        judge, answer = judges[task], texts[code]
        if answer and ("```" in answer if judge.name == "code" else are_replies[code]):
            answer = judge.extract(answer, truncated) or ""
        elif answer and judge.name != "code":
            answer = judge.extract(f"Answer: {answer}", False) or answer
        candidate = answer and next((known for known in candidates[task] if judge.same(known, answer)), None)
        if candidate is None:
            candidates[task].append(candidate := answer)
        spellings.append(candidate)
        correct.append(check and bool(answer) and judge.check(answer, golds[task]))
    samples = pd.DataFrame({"task_id": _each(ids, str)})
    samples["answer"] = pd.Series(np.array(spellings, object)[kinds], ids.index, object)
    samples["gold"] = _spread(golds, ids)
    return samples.assign(correct=np.array(correct)[kinds]) if check else samples


def _replies(texts: list[str], answers: pd.Series[Any], golds: list[str]) -> list[bool]:
    """Which texts are whole replies: any that states an answer or is far wordier than the golds. If most are, all."""
    most_words = max(len(_WORD.findall(gold)) for gold in set(golds)) + (3 if any(golds) else 8)
    found = np.array([bool(_STATEMENT.search(text)) or len(_WORD.findall(text)) > most_words for text in texts])
    return list(found | (found[answers.cat.codes].mean() > 0.5))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _token_counts(cells: pd.Series[Any], name: str) -> pd.Series[int]:
    counts = _each(cells, lambda text: _number(without_thousands(text)), float)
    _refuse(~counts.between(0, 1e9) | (counts % 1 != 0), cells, name, "must be a whole number of tokens, such as 1234")
    if not counts.any():
        raise InputError(f"{name}: every sample has 0 tokens. To count samples instead, fill completion_tokens with 1.")
    return counts.astype("int64")


def _refuse(bad: pd.Series[bool], cells: pd.Series[Any], name: str, problem: str) -> None:
    if bad.any():
        first = int(bad.to_numpy().argmax())
        raise InputError(f"{name}, row {cells.index[first]}: {cells.name} {str(cells.iloc[first])[:60]!r} {problem}.")
