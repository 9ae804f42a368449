"""The explorer as an HTML fragment that needs no kernel and no network, with as many transcripts as fit."""

import json
from itertools import groupby
from pathlib import Path
from typing import Any

from samplemore_nb.errors import InputError
from samplemore_nb.store import Store
from samplemore_nb.views.explorer.queries import RUN_ORDER, RUNS, TASK_ORDER, TASKS, Row, choices, records
from samplemore_nb.views.explorer.transcripts import read_transcripts
from samplemore_nb.views.explorer.widget import MODULE
from samplemore_nb.views.panels import STYLE

TASK_SHARE = 0.15  # of the room, at most, goes to the task browser
_SHARED_FROM_BYTES = 40
_NOTE_BYTES = 600
_LEAST_ROW_BYTES = 150
_MAX_MISFITS = 20  # groups too large for what is left, after which the file counts as full

# Runs are held in whole groups, so that each has its A/B partners. Groups where strategies disagree come first; models,
# phases and budgets take turns, and so do tasks. `least_bytes` errs low: it only bounds how much is read.
_GROUPS = f"""
with groups as (
    select model, phase, budget, task_id, seed, count(distinct correct) = 2 as disagree,
        300 * count(*) + 100 * max(calls) + max(completion_tokens) as least_bytes
    from {RUNS} group by all having least_bytes <= $room
), turns as (
    select *,
        row_number() over (partition by disagree, model, phase, budget order by seed, hash(task_id, budget)) as turn
    from groups
), chosen as (
    select *,
        sum(least_bytes) over (order by disagree desc, turn, model, phase, budget rows unbounded preceding) as filled
    from turns qualify filled <= $room
)
select filled, run_key from {RUNS} join chosen using (model, budget, task_id, seed) order by filled, {RUN_ORDER}"""
_TASK_ROWS = f"""
from (select *, row_number() over (partition by model, budget order by {TASK_ORDER}) as rank
    from {TASKS.format(scope="true")} order by rank, model, budget limit $most)
join (select task_id, category, prompt, gold from tasks) using (task_id) order by rank, model, budget"""


def static_explorer(store: Store, max_bytes: int = 3_000_000) -> str:
    """At most `max_bytes` of UTF-8. Where not all transcripts fit, it keeps disagreements, and says so."""
    offered = choices(store)
    if not offered["runs"]:
        return "<p>These results hold no finished run yet, so there are no transcripts.</p>"
    script = MODULE + Path(__file__).with_name("offline.js").read_text(encoding="utf-8")

    def fragment(note: str, pool: str) -> str:
        return (
            f'<style>{STYLE}</style><div class="sm-offline"><p class="sm-held">{note}</p>'
            "<noscript>Reading them needs JavaScript.</noscript>"
            f'<script type="application/json">{{"choices":{_json(offered)},"pool":[{pool}]}}</script></div>'
            f'<script type="module">{script}</script>'
        )

    empty = len(fragment("", "").encode()) + _NOTE_BYTES
    if max_bytes < empty:
        raise InputError(f"max_bytes={max_bytes:,} is too small: the explorer takes {empty:,} with no transcript.")
    room, pool = max_bytes - empty, Pool()
    task_room = int(room * TASK_SHARE)
    for task in records(store, _TASK_ROWS, {"most": task_room // _LEAST_ROW_BYTES}):
        pool.add({"tasks": [task]}, task_room)
    ranked = store.rows(_GROUPS, {"room": room - pool.bytes})
    runs = {run["run_key"]: run for run in read_transcripts(store, [key for _, key in ranked])}
    held = misfits = 0
    for _, rows in groupby(ranked, lambda row: row[0]):
        group = [runs[key] for _, key in rows]
        if pool.add({"runs": group}, room):
            held += len(group)
        elif (misfits := misfits + 1) == _MAX_MISFITS:
            break
    return fragment(_note(held, offered["runs"]), ",".join(pool.entries))


def _note(held: int, total: int) -> str:
    if held == total:
        return f"This file holds all {total:,} transcripts."
    return (
        f"This file holds {held:,} of {total:,} transcripts, preferring tasks on which strategies disagree. "
        "They are not a random sample, so counts of runs and pairs here are no estimate of accuracy. "
        "To see them all, open the results folder with <code>sm.explorer(folder)</code>."
    )


class Pool:
    """JSON in which any long value (a call, a prompt, a reply quoted later) is written once, then as {"$": index}."""

    def __init__(self) -> None:
        self.entries: dict[str, int] = {}
        self.bytes = 0

    def add(self, value: Row, limit: int) -> bool:
        """Add all of `value`, or nothing if the pool would pass `limit` bytes."""
        count, size = len(self.entries), self.bytes
        self._entry(self._written(value))
        if self.bytes <= limit:
            return True
        while len(self.entries) > count:
            self.entries.popitem()
        self.bytes = size
        return False

    def _written(self, value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ",".join(f'"{name}":{self._shared(item)}' for name, item in value.items()) + "}"
        return "[" + ",".join(map(self._shared, value)) + "]" if isinstance(value, list) else _json(value)

    def _shared(self, value: Any) -> str:
        text = self._written(value)
        return text if len(text) < _SHARED_FROM_BYTES else f'{{"$":{self._entry(text)}}}'

    def _entry(self, text: str) -> int:
        if text not in self.entries:
            self.entries[text] = len(self.entries)
            self.bytes += len(text.encode()) + 1
        return self.entries[text]


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _json(value: Any) -> str:
    """With no `<`, nothing in it can end its script element."""
    return _encode(value).replace("<", "\\u003c")
