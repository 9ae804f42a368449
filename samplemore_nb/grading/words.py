"""The graders for answers in words: `exact`, `choice` and `regex`."""

import re
import unicodedata
from functools import partial

from pydantic import StrictBool

from samplemore_nb.errors import InputError
from samplemore_nb.grading.extract import MAX_ANSWER, REFUSAL, WITHHELD, find_answer, first_sentence, from_last_sentence
from samplemore_nb.grading.grader import Grader, GraderFailed, require_gold
from samplemore_nb.grading.phrase import extract_phrase, read_phrase, unwrap

MATCH_SECONDS = 1  # of CPU time

_DECORATION = re.compile(r"\\(?:text\w*|math\w+|mbox)|\\[()\[\] ]|[*_`$\"{}<>]")
_LEADING = re.compile(
    r"(?:(?i:either|option|choice|letter):? )*"
    r"(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])(?=\)|[.,:;!]?$|[.,:;] | [-–—(]|,? (?:or|and|because|since)\b|/[A-Z]\b)"
    r"|([B-HJ-Z])(?= )|(A)(?= is\b))"
)
_RIVAL = re.compile(
    r"(?:[^.;]{0,60}?\b(?:or|maybe|perhaps|possibly) |\)? ?(?:[,/&]|,? ?and) ?)(?i:option |choice )?"
    r"(?:\([A-Za-z]\)|(?!I [a-z])[A-Z]\b)(?! (?:is|are|was|does|fails|breaks|cannot|would)\b)"
)
_MENTION = re.compile(
    r"(?<!not )(?<!\w)\(([A-Z])\)|(?<!not )\b(?i:option|choice) \(?([A-Z])\b"
    r"|\b(?:is|it's|be|choose|pick|select|with|(?i:option|choice):):? ([A-Z])(?=[.,)!]|$| or )"
    r"|^([A-Z]) is (?:the )?(?:correct|right|best)"
)
_REJECTION = re.compile(r"\b(?:not|wrong|incorrect|rules? out|ruled out|eliminat\w+|fails|breaks|contradicts)\b|n't")
_LISTED = re.compile(r"^[-* ]*\(?[A-Z][).] ", re.M)


def exact_grader() -> Grader:
    return Grader("exact", same=_same_words, check=_same_words, validate=_validate_phrase)


def choice_grader() -> Grader:
    instruction = 'End with "Answer: <letter>", the letter of the right option.'
    return Grader("choice", instruction, _extract_letter, check=_is_letter, validate=_validate_letter)


def regex_grader(ignore_case: StrictBool = False) -> Grader:
    return Grader(
        "regex",
        extract=_extract_line,
        same=_same_words if ignore_case else str.__eq__,
        check=partial(_matches, ignore_case),
        validate=_validate_pattern,
        blocking=True,
    )


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(unwrap(text).split())).casefold().replace("’", "'").replace(", ", ",")


def _same_words(answer: str, other: str) -> bool:
    return answer == other or _fold(answer) == _fold(other)


def _validate_phrase(gold: str) -> None:
    require_gold(gold)
    read = extract_phrase("Answer: " + " ".join(gold.split()), False)
    if read is None or not _same_words(read, gold):
        raise InputError(
            f"No reply could match the gold answer {gold[:60]!r}: the exact grader reads it as {read!r}. "
            'Shorten it to one phrase, without an explanation or alternatives, or choose the grader "regex".'
        )


def _extract_letter(text: str, truncated: bool) -> str | None:
    return find_answer(text, truncated, _read_letter, _conclude_letter)


def _read_letter(span: str) -> str | None:
    text = " ".join(_DECORATION.sub("", span).split())
    if leading := _LEADING.match(text):
        return WITHHELD if _RIVAL.match(text, leading.end()) else leading[leading.lastindex or 0].upper()
    return WITHHELD if REFUSAL.search(text) else _mentioned_letter(first_sentence(text))


def _mentioned_letter(sentence: str) -> str | None:
    letters = {mention[mention.lastindex or 0] for mention in _MENTION.finditer(sentence)}
    if len(letters) != 1:
        return WITHHELD if letters else None
    return WITHHELD if re.search(r"\bor \(?[A-Z]\b", sentence) else letters.pop()


def _conclude_letter(closing: str) -> str | None:
    """A last line that is an option, or a last sentence that names one option and does not reject it."""
    text = _DECORATION.sub("", re.sub(r"\*\*([A-Z])\*\*", r"(\1)", closing)).strip()
    last = text.rpartition("\n")[2].strip()
    if _LISTED.match(last) and len(_LISTED.findall(text)) > 1:
        return WITHHELD  # it ends in a list of the options
    if (len(last) <= 4 or _LISTED.match(last)) and not _REJECTION.search(last) and (letter := _read_letter(last)):
        return letter
    return from_last_sentence(text, _endorsed_letter)


def _endorsed_letter(sentence: str) -> str | None:
    clause = re.split(r"\b(?:so|therefore|thus|hence|leaving|leaves)\b", sentence)[-1]
    return None if _REJECTION.search(re.sub(r",? not \(?[A-Z]\b\)?", "", clause)) else _mentioned_letter(clause)


def _letter(text: str) -> str | None:
    letter = re.fullmatch(r"\(?([A-Za-z])[).]?", text.strip())
    return letter[1].upper() if letter else None


def _is_letter(answer: str, gold: str) -> bool:
    return _letter(answer) == _letter(gold)


def _validate_letter(gold: str) -> None:
    if not _letter(gold):
        raise InputError(f'The choice grader needs a letter, such as "C" or "(C)", as its gold; got {gold[:60]!r}.')


def _extract_line(text: str, truncated: bool) -> str | None:
    """A pattern may describe a whole sentence, so nothing is cut from the answer's line."""
    return find_answer(text, truncated, _read_line, partial(from_last_sentence, read=_read_line))


def _read_line(span: str) -> str | None:
    return read_phrase(span) and unwrap(span)


def _matches(ignore_case: bool, answer: str, pattern: str) -> bool:
    import regex  # unlike `re`, it can give up

    flags = regex.IGNORECASE if ignore_case else 0
    try:
        return bool(regex.search(pattern, answer, flags, timeout=MATCH_SECONDS, concurrent=True))
    except TimeoutError:
        raise GraderFailed(
            f"The pattern {pattern[:60]!r} took over {MATCH_SECONDS} s on one answer. Remove its nested repetition."
        ) from None


def _validate_pattern(pattern: str) -> None:
    require_gold(pattern)
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"The gold {pattern[:60]!r} is not a regular expression: {error}.") from None
    if any(int(count) > MAX_ANSWER for count in re.findall(r"(?<!\\)\{(\d+)[,}]", pattern)):
        raise InputError(f"The pattern {pattern[:60]!r} asks for more than the {MAX_ANSWER} characters of an answer.")
