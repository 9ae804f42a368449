import re


def extract_text(text: str, truncated: bool) -> str | None:
    found = re.findall(r"(?i)answer(?: is|:) *(.+)", text)
    return found[-1].strip(" .") if found else None


def extract_number(text: str, truncated: bool) -> str | None:
    found = re.findall(r"-?\d+(?:\.\d+)?", extract_text(text, truncated) or ("" if truncated else text))
    return found[-1] if found else None
