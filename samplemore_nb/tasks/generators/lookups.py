"""Tool tasks on linked records, kept as files or as JSON. Each record names the next, so calls depend on each other.

Level 1 follows one link and level 2 two, written as whole paths. Level 3 follows three links that are bare ids.
Level 4 must first find where to start, and ends with a product. At level 5 one record on the way has been replaced.
"""

import itertools
import random
import string
from functools import partial
from typing import Any

from samplemore_nb.tasks.generators.template import Templates, draft
from samplemore_nb.tasks.task import Task

Records = dict[str, dict[str, dict[str, Any]]]  # by kind, then by id

# Each kind of record, with the number that it holds; a record links to one of the next kind.
_THEMES = {
    "shop": {"order": "quantity", "product": "price", "supplier": "fee", "warehouse": "capacity"},
    "school": {"student": "credits", "course": "hours", "teacher": "extension", "room": "seats"},
    "freight": {"parcel": "weight", "truck": "mileage", "driver": "wage", "depot": "area"},
    "computing": {"job": "runtime", "service": "port", "server": "memory", "rack": "power"},
    "library": {"loan": "fine", "book": "pages", "author": "royalty", "publisher": "staff"},
    "farm": {"crate": "weight", "field": "area", "well": "depth", "pump": "flow"},
}
_RECORDS = 14  # of each kind: too many for one search or one json_get to show


def _records(rng: random.Random, theme: dict[str, str], kinds: list[str]) -> Records:
    numbers = iter(rng.sample(range(101, 1000), _RECORDS * len(kinds)))
    codes = (rng.choice(string.ascii_lowercase) + str(n) for n in rng.sample(range(10, 100), _RECORDS * len(kinds)))
    records: Records = {kind: {next(codes): {theme[kind]: next(numbers)} for _ in range(_RECORDS)} for kind in kinds}
    for kind, following in zip(kinds, [*kinds[1:], None], strict=True):
        for record in records[kind].values():
            record["status"] = "current"
            record["year"] = rng.randint(2001, 2024)
            if following:
                record[following] = rng.choice(list(records[following]))
    return records


def _lookup(rng: random.Random, level: int, theme: dict[str, str], store: str) -> Task:
    def path(kind: str, code: str) -> str:
        return f"{kind}s/{code}.txt" if store == "file" else f"{kind}s.{code}"

    length = (2, 3, 4, 3, 3)[level - 1]
    offset = rng.randint(0, len(theme) - length)
    kinds = list(theme)[offset : offset + length]
    records, first, last = _records(rng, theme, kinds), kinds[0], kinds[-1]
    start = rng.choice(list(records[first]))
    chain = [records[first][start]]
    for kind in kinds[1:]:
        code = chain[-1][kind]
        if level == 5 and kind == kinds[1]:
            old, code = records[kind][code], rng.choice([other for other in records[kind] if other != code])
            old["status"] = f"replaced by {code}"
            old[last] = rng.choice([other for other in records[last] if other != records[kind][code][last]])
        chain.append(records[kind][code])
    answer = chain[-1][theme[last]]

    extra: dict[str, str] = {}
    if level <= 2:
        for kind, following in itertools.pairwise(kinds):
            for record in records[kind].values():
                record[following] = path(following, record[following])
        links = "".join(f" Then read the {kind} path that it gives." for kind in kinds[1:])
        opening = f'Read "{path(first, start)}" with {"read_file" if store == "file" else "json_get"}.'
        prompt = f'{opening}{links} What is the {last}\'s "{theme[last]}" number?'
    else:
        target = " of the ".join(reversed(kinds[1:]))
        layout = f"Records are kept at paths like {path(first, 'ID')}."
        if level == 3:
            prompt = f'{layout} What is the "{theme[last]}" number of the {target} of {first} {start}?'
        else:
            queue = rng.choice(["queue", "inbox", "backlog", "pending", "review"]) + str(rng.randint(10, 99))
            entries = [start, *rng.sample([code for code in records[first] if code != start], 5)]
            priorities = sorted(rng.sample(range(1, 100), 6), reverse=True)
            lines = [f"{first} {code} has priority {n}" for code, n in zip(entries, priorities, strict=True)]
            queue += ".txt" if store == "file" else ""
            extra[queue] = "\n".join(rng.sample(lines, len(lines)))
            answer *= chain[0][theme[first]]
            prompt = (
                f"{layout} Of the {first}s listed in {queue}, take the one with the largest priority number. Multiply "
                f'its "{theme[first]}" number by the "{theme[last]}" number of the {last} of its {kinds[1]}. '
                + ("Where a record has been replaced, use its replacement. " if level == 5 else "")
                + "What is the result?"
            )

    if store == "json":
        data = {f"{kind}s": table for kind, table in records.items()}
        return draft(prompt, answer, tool_kind="json", data=data | {k: v.splitlines() for k, v in extra.items()})
    files = {
        path(kind, code): "\n".join(f"{field}: {value}" for field, value in record.items())
        for kind, table in records.items()
        for code, record in table.items()
    }
    return draft(prompt, answer, tool_kind="file", files=files | extra)


def _templates(store: str) -> Templates:
    return {
        level: {name: partial(_lookup, level=level, theme=theme, store=store) for name, theme in _THEMES.items()}
        for level in range(1, 6)
    }


FILE_TEMPLATES, JSON_TEMPLATES = _templates("file"), _templates("json")
