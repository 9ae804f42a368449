"""The `numeric` grader: which number a reply means. Units, currency and a percent sign are dropped."""

import re
from fractions import Fraction
from functools import lru_cache, partial
from typing import Annotated

from pydantic import Field

from samplemore_nb.checks import must_be
from samplemore_nb.errors import InputError
from samplemore_nb.grading.cues import REFUSAL
from samplemore_nb.grading.extract import WITHHELD, find_answer, first_sentence, from_last_sentence
from samplemore_nb.grading.grader import Grader
from samplemore_nb.grading.notation import MAX_DIGITS, NUMBER, equal_numbers, from_words, plain, spell, value_of

_OPENING = re.compile(r"(?:[^\w\\√]|_|(?:about|approximately|around|roughly|exactly|either|between|USD|Rs)\b)*", re.I)
_EXPLANATION = re.compile(
    r"[,;] (?=[a-z]{2})(?!or\b|and \W?\d|maybe|perhaps|possibly)| \(| (?:because|since|as|after|when)\b"
)
_ALTERNATIVE = re.compile(
    r"[^\d,;(]{0,30}?[,; (]*\b(?:or|otherwise|maybe|perhaps|possibly)\b"
    r"(?:[ ,]+(?:maybe|perhaps|possibly|about|even|it (?:could|might|may) be))*[ *$]*"
)
_LIST_OR_RANGE = re.compile(r"[%*$]*(?: ?[,;] ?|,? and | to |-)[*$]*")
_MEASURE = re.compile(
    r"\** ?(?:(?:y(?:ea)?r|mo(?:nth)?|week|day|h(?:ou)?r?|min(?:ute)?|s(?:ec(?:ond)?)?|dollar|euro|pound|cent"
    r"|pence|yard|yd|ft|f(?:ee|oo)t|in(?:che?)?|mile|[kcm]?m|(?:kilo|centi)?met(?:er|re)|k?g|(?:kilo)?gram|lb|oz"
    r"|ounce|stone|m?l|lit(?:er|re)|gallon|quart|pint|cup|degree)s?(?![a-z])\.?|['\"′″’”°])(?:,? and|,)? ?\**",
    re.I,
)
_UNIT = re.compile(r"[*$ ]*(%|[A-Za-z]*)")
_SYMBOL_AFTER = re.compile(
    r" ?(?:\\(?:pi|sqrt|pm|div|frac)|[π√±^]|pi\b|sqrt)|[:/.,_]\d|_\{|\.?\\overline|![/*]|[xyzni]\b"
    r"|h\d| ?(?:R|remainder) ?\d| and (?:a|one|two|three)[ -](?:quarter|third|half)"
    r"| ?[-+×÷*/x] ?\$?[\d(]| [-+×÷] [\\a-z](?![a-z]{1,9} )"
)
_SYMBOL_BEFORE = re.compile(
    r"(?:(?:sqrt|√|±|\\pm|\\div|frac|\}\{|[×÷^/]|\+ |[\w)]\+|\d ?[-*x]|\d[:.,])[ {(]*|(?<![-=])[<>≤≥] )$"
)
_NOT_A_VALUE = re.compile(r"(?:\b(?:not|isn't|(?:cannot|can't|not) be|than|instead of|step)[ *]+)$", re.I)
_CIRCUMSTANCE = re.compile(
    r"(?:\b(?:in|for|after|over|among|across|per|within|during|on|at|from|each|every|all|the|these|those|her|his|their"
    r"|with|if|since|because|when|by|into|between|out of|to \w+"
    r"|(?:after|by|before) \w+ing(?: away)?)|\() (?:the |an? )?$|\($",
    re.I,
)
# A reason that follows a claim, up to any new conclusion: "He has 46, because he had 22 and bought 24."
# One that follows "and" comes before its own claim. So may a phrase with no subject: "after eating 3 she has 15".
_CONCLUSION = r"\b(?:so|therefore|thus|hence|leaving|making|giving|resulting|which|for a total)\b|;"
_REASON = re.compile(
    r"(?<!\band )(?<!\bbut )(?<!\bthen )\b(?:"
    rf"(?:after|by|for) \w+ing\b(?:(?!{_CONCLUSION}|\b(?:he|she|they|we|I|you|there|because|since)\b).)*"
    r"|(?:because|since|(?<=, )as|calculated (?:as|by|from)|(?<=, )who|made sure"
    rf"|(?:that|which) (?:costs?|includes?|consists? of|(?:is|are) (?:comprised|made up) of))\b(?:(?!{_CONCLUSION}).)*)"
)
# Such a sentence gives the reason for a claim in the one before it.
_LOOKS_BACK = re.compile(
    r"(?:(?:This|That)(?: is|'s) |I (?:\w+ed|got|found) (?:this |that |it )?(?=by)|I (?=made sure))"
)
_LEFT_WITH = re.compile(r"\b(?:leaving|leaves|left)(?: \w+)? with [$*]*$")
_NAMING = (" is", " are", " be", " was", ":", "total of", " equals", " equal to", "resulting in", "results in")
_UNKNOWN = re.compile(r"\W*+(?:unknown|unclear|undetermined|undefined|none|n/a|no solution|impossible)\W*$", re.I)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_LIST_NUMBER = re.compile(r"^[#* ]*\d{1,2}[.)](?: |\*)")


def numeric_grader(tolerance: Annotated[float, Field(ge=0), must_be("a number, 0 or more")] = 0) -> Grader:
    equal = partial(_within, Fraction(str(tolerance)))
    return Grader("numeric", 'End with "Answer: <number>".', extract_number, equal, equal, _validate)


def extract_number(text: str, truncated: bool) -> str | None:
    return find_answer(text, truncated, read_number, conclude_number)


def conclude_number(closing: str) -> str | None:
    return from_words(closing) or from_last_sentence(closing, partial(_read_sentence, working=closing))


def _within(tolerance: Fraction, answer: str, other: str) -> bool:
    if answer == other:
        return True
    left, right = _gold_value(answer), _gold_value(other)
    if left is None or right is None:
        return False
    return abs(left - right) <= tolerance if tolerance else equal_numbers(left, right, other)


@lru_cache(maxsize=4096)
def _gold_value(gold: str) -> Fraction | None:
    """The value of one number with at most a unit after it."""
    text = plain(gold).strip(" $\r\n+") if len(gold) <= 5 * MAX_DIGITS else ""
    number = NUMBER.match(text)
    alone = number and not NUMBER.search(text, number.end()) and not _SYMBOL_AFTER.match(text, number.end())
    return value_of(number) if number and alone and len(text[number.end() :].split()) <= 3 else None


def _validate(gold: str) -> None:
    if _gold_value(gold) is None:
        raise InputError(
            f"The numeric grader cannot read the gold answer {gold[:60]!r}. Write one number, such as 1250.5 or 3/8, "
            'or choose the grader "math" or "exact".'
        )


def read_number(span: str) -> str | None:
    """The number that a statement leads with, or the result if it leads with a calculation."""
    if _INTEGER.fullmatch(span):
        return span
    text = plain(first_sentence(span)).strip()
    numbers = list(NUMBER.finditer(text))
    if not numbers:
        return from_words(text) or (WITHHELD if REFUSAL.search(text) or _UNKNOWN.match(text) else None)
    if not _OPENING.fullmatch(text, 0, numbers[0].start()):
        return WITHHELD if REFUSAL.search(text) else _read_sentence(text)
    explanation = _EXPLANATION.search(text, numbers[0].end())
    calculating = _SYMBOL_AFTER.match(text, numbers[0].end())
    equals = text.rfind("=", 0, explanation.start() if explanation and not calculating else len(text))
    result = _settle(text, numbers, next((i for i, number in enumerate(numbers) if number.start() > equals), 0))
    if not calculating and (not result or _rounds(numbers[0], result)):
        return _settle(text, numbers, 0)  # "42 = 6 * 7" and "1/3 = 0.33" lead with the answer
    return result


def _rounds(number: re.Match[str], result: str) -> bool:
    exact = value_of(number)
    return exact is not None and "." in result and abs(Fraction(result) - exact) < Fraction(1, 10)


def _read_sentence(sentence: str, working: str = "") -> str | None:
    """The number that a sentence is about: "She earns $18 in 3 days" is about 18, the more so after "6 * 3 = 18"."""
    text = _LIST_NUMBER.sub("", plain(sentence)).strip()
    numbers = list(NUMBER.finditer(text))
    equals = text.rfind("=")
    looks_back = _LOOKS_BACK.match(text)
    in_reason = _in_reasons(text, numbers, looks_back.end() if looks_back else numbers[0].end()) if numbers else []
    if looks_back and equals < 0 and all(in_reason):
        return None
    computed = _last_result(working) if len(numbers) > 1 and equals < 0 else None
    ranked = []
    for index, number in enumerate(numbers):
        before = text[max(0, number.start() - 24) : number.start()]
        after = text[number.end() : number.end() + 24]
        if not _NOT_A_VALUE.search(before) and not re.search(r"\d:$", before) and not after.startswith(" is not"):
            bold = text.count("**", 0, number.start()) % 2 == 1
            result = equals >= 0 and not text[equals + 1 : number.start()].strip(" $*") and number.start() > equals
            left_with = bool(_LEFT_WITH.search(before))
            named = left_with or before.rstrip(" $*").endswith(_NAMING) or after.startswith(" is the answer")
            bracketed = text.rfind("(", 0, number.start()) > text.rfind(")", 0, number.start())
            aside = bracketed or bool(_CIRCUMSTANCE.search(before)) or after.startswith("-")
            aside = in_reason[index] or (aside and not left_with)
            repeats = computed is not None and value_of(number) == computed
            ranked.append((bold, named and number.start() > equals, result, not aside, repeats, index))
    if not ranked:
        return WITHHELD if numbers and re.search(r"\b(?:not|than)\b|n't", text) else None
    return _settle(text, numbers, max(ranked)[-1])


def _in_reasons(text: str, numbers: list[re.Match[str]], start: int) -> list[bool]:
    reasons = [range(*reason.span()) for reason in _REASON.finditer(text, start)]
    return [any(number.start() in reason for reason in reasons) for number in numbers]


def _last_result(working: str) -> Fraction | None:
    number = NUMBER.search(plain(working.rpartition("=")[2][:40])) if "=" in working else None
    return value_of(number) if number else None


def _settle(text: str, numbers: list[re.Match[str]], index: int) -> str:
    """The chosen number, unless it is part of an expression, a list, a range or a hedge."""
    number = numbers[index]
    value = value_of(number)
    before = text[max(0, number.start() - 12) : number.start()]
    if value is None or _SYMBOL_AFTER.match(text, number.end()) or _SYMBOL_BEFORE.search(before):
        return WITHHELD
    for left, right in zip(numbers[max(0, index - 1) : index + 1], numbers[max(1, index) : index + 2], strict=False):
        if _rivals(text, left, right):
            return WITHHELD
    return spell(value)


def _rivals(text: str, left: re.Match[str], right: re.Match[str]) -> bool:
    """Whether they compete: "21 or 24" and "21 to 24" do, "0.5 or 1/2" and "120 minutes or 2 hours" do not."""
    gap = text[left.end() : right.start()]
    if value_of(left) == value_of(right):
        return False
    if _LIST_OR_RANGE.fullmatch(gap):
        lead = text[max(0, left.start() - 24) : left.start()]
        if "and" in gap and text.startswith((" are", " is", " remain"), right.end()):
            return False  # "58 and 4 are left over"
        return "from" not in lead and (gap.strip() != "," or not _CIRCUMSTANCE.search(lead))
    if not _ALTERNATIVE.fullmatch(gap):  # "2 hours 30 minutes" is neither 2 nor 30, but "$18 in 3 days" is 18
        in_two_units = _MEASURE.fullmatch(gap) and (_MEASURE.match(text, right.end()) or not text[right.end() :])
        in_two_parts = (in_two_units and gap.strip("* ") != "in") or (left["scale"] and gap == " ")
        return bool(in_two_parts and value_of(right))
    first, second = (unit[1].rstrip("s") if (unit := _UNIT.match(text, side.end())) else "" for side in (left, right))
    if "%" in (first, second):
        return (value_of(left) or 0) * (1 if first == "%" else 100) != (value_of(right) or 0) * (
            1 if second == "%" else 100
        )
    return first in ("", "or", "if", "maybe", "perhap", "possibly", second) or not second
