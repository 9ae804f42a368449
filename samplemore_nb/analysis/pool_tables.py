"""A table of samples, as a user or Best-of-Infinity wrote it, checked and graded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from samplemore_nb.errors import InputError
from samplemore_nb.grading import Grader, make_grader
from samplemore_nb.tasks.records import grader_for
from samplemore_nb.tasks.tables import cell_text

NOT_ANSWERS = ("", "unextractable")
MISSING_MARKS = ("NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "None")  # how programs write an empty cell
VERDICTS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def from_best_of_infinity(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Its authors compare answers as strings, and so do we, so that figures can be set beside theirs."""

    def unpack() -> Iterator[tuple[Any, ...]]:
        for row, task_id, pairs, gold in table[["task_id", "answer", "gold_answer"]].itertuples():
            if not (pairs and isinstance(pairs, list) and all(isinstance(p, list) and len(p) == 2 for p in pairs)):
                raise InputError(f"{name}, row {row}: all_answers must be a list of [answer, tokens] pairs.")
            for answer, tokens in pairs:
                answer = str(cell_text(answer))
                yield row, task_id, "" if answer in NOT_ANSWERS else answer, tokens, gold

    _refuse(table["task_id"].duplicated(), table["task_id"], name, "is on an earlier row too. Keep one model to a file")
    columns = ["row", "task_id", "answer", "completion_tokens", "gold"]
    samples = pd.DataFrame(unpack(), columns=columns).set_index("row")
    correct = (samples["answer"] == samples["gold"]) & (samples["answer"] != "")
    return samples.assign(completion_tokens=_token_counts(samples["completion_tokens"], name), correct=correct)


def from_long_table(table: pd.DataFrame, name: str, grader: str | Grader | None) -> pd.DataFrame:
    def text(*names: str) -> pd.Series[str]:
        cells = next((table[each].tolist() for each in names if each in table), None)
        return pd.Series([str(cell).strip() for cell in cells] if cells else "", table.index, object, names[0])

    if "completion_tokens" not in table and "tokens" not in table:
        raise InputError(f"{name} needs a completion_tokens column. To count samples instead, fill it with 1.")
    samples = pd.concat([text("task_id"), text("answer"), text("gold", "gold_answer"), text("grader")], axis=1)
    _refuse(samples["task_id"] == "", samples["task_id"], name, "is empty. Give every row its task")
    samples["completion_tokens"] = _token_counts(text("completion_tokens", "tokens"), name)
    golds = {gold.lower() for gold in samples["gold"].unique()}
    blanks = [*NOT_ANSWERS, *(mark for mark in MISSING_MARKS if mark.lower() not in golds)]
    samples["answer"] = samples["answer"].mask(samples["answer"].isin(blanks), "")

    # Gold may be written on only one row of a task.
    gold = samples["gold"].mask(samples["gold"] == "").groupby(samples["task_id"]).transform("first").fillna("")
    differs = (samples["gold"] != "") & (samples["gold"] != gold)
    _refuse(differs, samples["gold"], name, "differs from the gold on an earlier row of its task. Make them agree")
    samples["gold"] = gold
    if ((stated := text("correct")) != "").any():
        verdicts = stated.str.lower().map(VERDICTS).mask(samples["answer"] == "", False)
        _refuse(verdicts.isna(), stated, name, "must be true or false")
        samples["correct"] = verdicts.astype(bool)
    elif (gold != "").any():
        _refuse(gold == "", gold, name, "is missing for this task. Fill it in, or drop the column for all tasks")

    samples = samples.iloc[np.argsort(pd.factorize(samples["task_id"])[0], kind="stable")]
    return _graded(samples, name, grader).drop(columns="grader")


def _graded(samples: pd.DataFrame, name: str, grader: str | Grader | None) -> pd.DataFrame:
    """Give equivalent answers one spelling, as a live vote does, and check them unless the table already has."""
    check = "correct" not in samples and bool((samples["gold"] != "").any())
    all_answers, golds, graders = (samples[column].tolist() for column in ("answer", "gold", "grader"))
    tasks = samples.groupby("task_id", sort=False).indices
    guessed = "" if grader else _guess_grader(samples[samples["grader"] == ""], name)
    spellings: list[str] = []
    correct: list[bool] = []
    for task_id, rows in tasks.items():
        answers, gold = [all_answers[row] for row in rows], golds[rows[0]]
        try:
            judge = make_grader(grader or graders[rows[0]].lower() or guessed)
            if check:
                judge.validate(gold)
        except InputError as error:
            raise InputError(f"{name}, task {task_id}: {error}") from None
        candidates: list[str] = []
        spelling, right = {"": ""}, {"": False}
        for written in filter(None, dict.fromkeys(answers)):
            answer = (judge.name != "code" and judge.extract(f"Answer: {written}", False)) or written
            candidate = next((known for known in candidates if judge.same(known, answer)), None)
            if candidate is None:
                candidates.append(candidate := answer)
            spelling[written], right[written] = candidate, check and bool(judge.check(answer, gold))
        spellings += map(spelling.__getitem__, answers)
        correct += map(right.__getitem__, answers)
    return samples.assign(answer=spellings, **({"correct": correct} if check else {}))


def _guess_grader(samples: pd.DataFrame, name: str) -> str:
    """The grader that a task file with these golds would get. A task's commonest answer stands in for missing gold."""
    examples = samples["gold"].mask(samples["gold"] == "", samples["answer"])
    commonest = samples.assign(example=examples)[examples != ""].value_counts(["task_id", "example"]).reset_index()
    pairs = commonest.drop_duplicates("task_id")[["task_id", "example"]].to_numpy()
    return grader_for([(f"{name}, task {task_id}", example) for task_id, example in pairs])


def _token_counts(cells: pd.Series[Any], name: str) -> pd.Series[int]:
    # 1,234 and 1 234 can only be thousands. 1.234 could be a mean, so it is refused.
    plain = {cell: re.sub(r"(?<=\d)[,'’\s](?=\d{3}(?!\d))", "", cell) for cell in set(map(str, cells.tolist()))}
    counts = cells.astype(str).map(pd.to_numeric(pd.Series(plain), errors="coerce"))
    bad = ~counts.between(0, 1e9) | (counts % 1 != 0)
    _refuse(bad, cells, name, "must be a whole number of tokens, such as 1234")
    if not counts.any():
        raise InputError(f"{name}: every sample has 0 tokens. To count samples instead, fill completion_tokens with 1.")
    return counts.astype("int64")


def _refuse(bad: pd.Series[bool], cells: pd.Series[Any], name: str, problem: str) -> None:
    if bad.any():
        first = int(bad.to_numpy().argmax())
        raise InputError(f"{name}, row {cells.index[first]}: {cells.name} {str(cells.iloc[first])[:60]!r} {problem}.")
