"""Gold answers as files write them, and the grader that suits them."""

import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

from samplemore_nb.errors import InputError
from samplemore_nb.grading import accepted, any_of, is_quantity
from samplemore_nb.tasks.cells import cell_text, is_blank, json_safe, parsed, text_of

_MAX_SHORT_ANSWER = 400
_MAX_BOXED = 2000

_NUMBER = re.compile(r"[-+−]?[$€£]? ?[-+−]?(\d[\d,.' \u00a0\u202f]*|\.\d+)([eE][-+]?\d+|/\d+)? ?[%€]?")
_NOT_A_NUMBER = re.compile(r"\d+(\.\d{1,2})(\.\d+)+|\d+(,\d{1,2}){2,}|.*, .*|.*\d \d{1,2}( .*)?")  # versions and lists
_DECIMAL_COMMA = re.compile(r"\D*([\d. \u00a0\u202f]*\d,(\d{1,2}|\d{4,})|(0|\d{4,}|[\d.]*\.\d{3}),\d+)\D*")
_EITHER_COMMA = re.compile(r"[-+−]?\d{1,3},(?!000)\d{3}")
_EITHER_POINT = re.compile(r"[-+−]?[1-9]\d{0,2}\.\d{3}")
MISSING = re.compile(r"nan|n/?a|null|-?inf|#.+[!?]|#n/a", re.I)  # what programs write for a number that they lack
_CODE = re.compile(r"0\d+|\d+(\.\d+){2,}")  # digits that are text: 007, or a version
_LETTER = re.compile(r"\(?[A-Ja-j][).]?|\([A-Z]\)")
_FORMULA = re.compile(r"\\[a-zA-Z]+|\^|sqrt|[√π]|^\$.+\$$")
# A worked solution in GSM8K's layout. Some copies of it keep only a part of the marker before the number.
_WORKED = re.compile(r"^(?:####|#+(?= +-?[\d.,]+\Z)) *(.+)\Z", re.MULTILINE)
_ASSERT = re.compile(r"^[ \t]*assert\b", re.MULTILINE)
_BOXED = r"(?s)\\(?:boxed|fbox)(?: *(\{((?:[^{}\\]|\\.|(?1))*+)\})| +([^\s${]+))"


def holds_json(cells: Sequence[Any]) -> bool:
    """Whether a column's golds are JSON values. Lists of texts alone are accepted answers instead."""
    if not all(isinstance(parsed(cell), list | dict) or is_blank(cell) for cell in cells):
        return False
    return any(not is_blank(cell) and _alternatives(parsed(cell)) is None for cell in cells)


def refuse_known_objects(cell: Any, grader: Any) -> None:
    """Refuse the objects that public files hold in place of a gold, which would pass for JSON to be matched."""
    fields = value.keys() if grader in ("", "code") and isinstance(value := parsed(cell), dict) else set()
    if {"inputs", "outputs"} <= fields:
        raise InputError(
            "the answer holds a program's standard input and output, which no built-in grader runs. "
            "Ask for a function, and write its tests as assert statements."
        )
    if "spans" in fields:
        raise InputError(
            'the answer is an object with spans, as in DROP. Name the field to use, as in columns={"answer": '
            '"answer.spans"}, or pass grader="json" if the model must write the whole object.'
        )


def read_gold(cell: Any, grader: Any) -> tuple[str, Any]:
    """A cell as a gold, and its grader: the one given, or one that the cell calls for, or else ""."""
    if isinstance(cell, str) and not cell.lstrip().startswith(("[", "{")):
        return _final_answer(cell.strip(), grader)
    value = parsed(cell) if grader in ("", "json", "numeric", "exact", "auto", "label", "choice") else cell
    if grader == "json" and isinstance(value, list | dict | bool):
        return json.dumps(json_safe(value), ensure_ascii=False), grader
    if isinstance(value, list) and value and all(isinstance(test, str) and _ASSERT.match(test) for test in value):
        return "\n".join(value), grader
    if isinstance(value, list) and grader == "code":
        return "\n".join(map(str, value)), grader
    texts = _alternatives(value) if not isinstance(cell, str) or re.search("['\"]", cell) else None
    if texts is None and isinstance(cell, list) and grader in ("numeric", "math"):
        texts = [text_of(item, "an answer") for item in cell]
    if texts is not None:
        return ", ".join(texts) if grader == "choice" or not texts else any_of(texts), grader
    if isinstance(cell, list | dict):
        return json.dumps(json_safe(cell), ensure_ascii=False), grader or "json"
    return _final_answer(text_of(cell, "the answer"), grader)


def _alternatives(value: Any) -> list[str] | None:
    """The accepted answers in a list, or in SQuAD's or TriviaQA's object. None for any other value."""
    if isinstance(value, dict) and "answer_start" in value:
        value = value.get("text")
    elif isinstance(value, dict):
        fields = {str(key).lower(): item for key, item in value.items()}
        is_trivia = "value" in fields and isinstance(fields.get("aliases"), list)
        value = [fields["value"], *fields["aliases"]] if is_trivia else None
    if not isinstance(value, list):
        return None
    items = [item.get("text") if isinstance(item, dict) and "answer_start" in item else item for item in value]
    texts = [cell_text(item) for item in items]
    if all(isinstance(text, str) for text in texts) and (len(items) < 2 or any(isinstance(x, str) for x in items)):
        return [text.strip() for text in texts if text.strip()]
    return None


def _final_answer(gold: str, grader: Any) -> tuple[str, Any]:
    """The result of a worked solution."""
    if grader in ("", "numeric", "math") and (worked := _WORKED.search(gold)):
        return worked[1], grader
    if grader in ("", "numeric", "math") and ("\\boxed" in gold or "\\fbox" in gold):
        import regex  # unlike `re`, it can match nested braces

        if boxed := regex.search(_BOXED, gold[max(gold.rfind("\\boxed"), gold.rfind("\\fbox")) :][:_MAX_BOXED]):
            return (boxed[2] or boxed[3] or "").strip(), grader or "math"
    return gold, grader


def _is_number(gold: str) -> bool:
    return len(gold) <= _MAX_SHORT_ANSWER and bool(_NUMBER.fullmatch(gold)) and not _NOT_A_NUMBER.fullmatch(gold)


def refuse_continental_numbers(golds: list[tuple[str, str]], separator: str) -> None:
    """Refuse a number whose comma may be a decimal one, or whose point may mark thousands."""
    numbers = [(where, gold) for where, gold in golds if not gold.isdigit() and _is_number(gold)]
    pointed = (gold for _, gold in numbers if "." in gold)
    points_may_group = separator == ";" and all(map(_EITHER_POINT.fullmatch, pointed))  # 2.5 would settle it
    for where, gold in numbers:
        if _DECIMAL_COMMA.fullmatch(gold) or (separator == ";" and _EITHER_COMMA.fullmatch(gold)):
            raise InputError(
                f"{where}: the comma in the answer {gold!r} may be a decimal comma. "
                'Write decimals with a point and thousands with no separator, or set the grader to "exact".'
            )
        if points_may_group and _EITHER_POINT.fullmatch(gold):
            raise InputError(
                f"{where}: the point in the answer {gold!r} may mark thousands, since the file has semicolons. "
                f"Write {gold.replace('.', '')}, or for a decimal, {gold}0."
            )


def grader_for(placed: list[tuple[str, str]]) -> str:
    """One grader for all the rows that name none, since a lone `1.10` could be a number or a version."""
    golds = [(where, each) for where, gold in placed for each in accepted(gold) if each]
    if all(_ASSERT.search(gold) for _, gold in golds):
        return "code" if golds else "auto"
    for where, gold in golds:
        if "\n" in gold or len(gold) > _MAX_SHORT_ANSWER:
            raise InputError(
                f"{where}: the answer is too long to match. Give only the final answer, "
                'name the column that holds it in columns={"answer": ...}, or name a grader.'
            )
    # Competitions pad their answers to three digits. Longer runs of digits with a leading zero are codes.
    padded = all(gold.isdigit() for _, gold in golds) and any(gold[0] != "0" for _, gold in golds)
    codes = [(where, gold) for where, gold in golds if _CODE.fullmatch(gold) and not (padded and len(gold) <= 3)]
    others = [gold for _, gold in golds if not _is_number(gold)]
    if not others and not codes:
        return "numeric"
    # Where nine golds in ten are of one kind, the rest are likely slips, and the grader refuses each by its row.
    if sum(not _LETTER.fullmatch(gold) for _, gold in golds) * 10 <= len(golds):
        return "choice"
    if others and sum(bool(_FORMULA.search(gold)) for gold in others) * 3 >= len(others):
        return "math"
    if codes:
        if len(others) < len(golds):
            warnings.warn(
                f"{codes[0][0]}: {codes[0][1]!r} is not a plain number, so every answer without a grader is compared "
                'as text, and 5.0 will not match 5. To compare numbers, pass grader="numeric" or add a grader column.',
                stacklevel=2,
            )
        return "exact"
    if len(others) < len(golds) and all(map(MISSING.fullmatch, others)):
        return "numeric"
    if len(others) * 10 <= len(golds) <= len(placed):
        return "numeric"
    if len(others) * 2 < len(golds) <= len(placed):
        where, gold = next(pair for pair in golds if pair[1] == others[0])
        warnings.warn(f"{where}: {gold!r} is not a plain number, as most answers are. Check it.", stacklevel=2)
    return "auto" if len(others) < len(golds) or any(map(is_quantity, others)) else "exact"
