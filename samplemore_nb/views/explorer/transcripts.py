"""A run with its task and calls, as the explorer shows it and as plain text."""

import json
from collections.abc import Sequence

from samplemore_nb.store import Store
from samplemore_nb.strategies.catalogue import traits_of
from samplemore_nb.views.explorer.queries import RUN_COLUMNS, RUNS, Row, flag_list, records

_MAX_LISTED = 200  # a short list of values lets DuckDB skip most of a Parquet file; a long one is quicker as a join


def read_transcripts(store: Store, run_keys: Sequence[str], longest: int | None = None) -> list[Row]:
    """In the order asked for, without unknown keys. A text of over `longest` characters loses its middle."""

    def short(column: str) -> str:
        if longest is None:
            return column
        gap = f"format('\n[… {{:,}} characters are left out here …]\n', len({column}) - {longest})"
        ends = f"left({column}, {longest // 2}) || {gap} || right({column}, {longest // 2})"
        return f"if(len({column}) > {longest}, {ends}, {column})"

    columns = f"{RUN_COLUMNS}, answer, error, stop_reason, confidence, votes, rounds, steps, {flag_list(store)} flags"
    runs = _look_up(store, f"select {columns} from {RUNS}", "run_key", run_keys)
    task_ids = [run["task_id"] for run in runs.values()]
    tasks = _look_up(
        store, f"select task_id, {short('prompt')} as prompt, {short('gold')} as gold from tasks", "task_id", task_ids
    )
    calls = _look_up(
        store,
        f"""select call_id, {short("text")} as text, {short("thinking")} as thinking, tool_calls, finish, cap,
            completion_tokens, usage_missing, source,
            hash([(m.role, coalesce(m.key, m.content)) for m in messages]) as prompt_hash
        from unique_calls""",
        "call_id",
        [step["call_id"] for run in runs.values() for step in run["steps"]],
    )
    # All the draws of a task have one prompt, which may be long, so it is read for only one of them.
    readers = {call["prompt_hash"]: call_id for call_id, call in calls.items()}
    shortened = f"[{{'role': m.role, 'content': {short('m.content')}}} for m in messages]"
    query = f"""select call_id, {shortened} from prompts(from_json(?, '["VARCHAR"]'))"""
    prompts = dict(store.rows(query, [json.dumps(list(readers.values()))]))
    for call in calls.values():
        call["messages"] = prompts.get(readers[call.pop("prompt_hash")], [])
    allocations = dict(store.rows("select model, allocation from setups"))
    strategies = store.rows("select strategy, name, own from strategies")
    capping = {label for label, name, own in strategies if own or traits_of(name, own).continues_replies}
    for run in runs.values():
        sliced = allocations.get(run["model"]) == "sliced"
        run |= {"task": tasks[run["task_id"]], "rounds": run["rounds"] or [], "votes": _tally(run)}
        samples = 0
        for step in run["steps"]:
            if step["label"] == "sample":
                step["label"] += f" {(samples := samples + 1)}"
            step["call"] = calls.get(step.pop("call_id"))
            step["unseen"], step["note"] = _what_happened(step, sliced, run["strategy"] in capping)
    return [runs[key] for key in run_keys if key in runs]


def _look_up(store: Store, query: str, column: str, values: Sequence[str]) -> dict[str, Row]:
    wanted = list(set(values))
    if 0 < len(wanted) <= _MAX_LISTED:
        among = ", ".join("?" * len(wanted))
    else:
        among, wanted = """select unnest(from_json(?, '["VARCHAR"]'))""", [json.dumps(wanted)]
    return {row[column]: row for row in records(store, f"{query} where {column} in ({among})", wanted)}


def _tally(run: Row) -> list[Row]:
    """Largest first. Samples without an answer never vote, but they count in the leader's share, so they are shown."""
    votes = sorted(run["votes"] or [], key=lambda vote: -vote["count"])
    silent = round(votes[0]["count"] / run["confidence"]) - sum(vote["count"] for vote in votes) if votes else 0
    return [*votes, {"answer": "(no answer)", "count": silent}] if silent else votes


def _what_happened(step: Row, sliced: bool, sets_caps: bool) -> tuple[bool, str]:
    """Whether the reply was kept from the strategy, and what a reader must know about the call."""
    call, notes = step["call"], []
    if call is None:
        return False, "This call is missing from the results folder."
    written = call["completion_tokens"]
    too_long = step["cap"] is not None and written > step["cap"]
    unseen = step["cut"] and (too_long or not (sliced or sets_caps))
    if call["finish"] == "context":
        notes.append("The prompt overflowed the model's context, so nothing was generated.")
    elif unseen:
        notes.append(f"Cut off at {step['charged']:,} tokens: the strategy saw none of this reply.")
        if too_long:
            notes.append(f"The stored call runs on to {written:,} tokens.")
    elif step["cut"] and sliced:
        notes.append(f"Cut off at {step['charged']:,} tokens, and passed on as it is (sliced allocation).")
    elif step["cut"]:
        notes.append(f"Cut off at {step['charged']:,} tokens. A strategy sees this if it set the call's cap itself.")
    if call["cap"] is not None and written > call["cap"]:
        notes.append(f"The server overshot the request's cap of {call['cap']:,}.")
    if call["usage_missing"] and call["source"]:
        notes.append("The imported log has no token count, so it was estimated from the text.")
    elif call["usage_missing"]:
        notes.append("The server gave no token count, so the whole cap was charged.")
    return unseen, " ".join(notes)


def as_text(run: Row) -> str:
    lines = [
        f"# {run['strategy']} on {run['task_id']}: {run['outcome']}",
        f"{run['model']}, seed {run['seed']}, {_tokens(run['completion_tokens'], run['budget'])}",
        f"Task: {run['task']['prompt']}",
        f"Gold: {run['task']['gold'] or '(none)'}",
        f"Error: {run['error']}" if run["error"] else f"Answer: {run['answer'] or '(none)'}",
        f"Stopped: {run['stop_reason']}",
    ]
    if run["votes"]:
        lines.append("Votes: " + ", ".join(f"{vote['answer']} ×{vote['count']}" for vote in run["votes"]))
    for step in run["steps"]:
        lines.append(f"\n## {step['label']}: {_tokens(step['charged'], step['cap'])}")
        parts = [("note", step["note"])]
        if call := step["call"]:
            parts += [(message["role"], message["content"]) for message in call["messages"]]
            parts += [("thinking", call["thinking"]), ("unseen reply" if step["unseen"] else "reply", call["text"])]
            parts += [("tool call", f"{tool['name']} {tool['arguments']}") for tool in call["tool_calls"]]
        lines += [f"[{name}]\n{text}" for name, text in [*parts, ("extracted answer", step["answer"])] if text]
    return "\n".join(lines) + "\n"


def _tokens(spent: int, limit: int | None) -> str:
    return f"{spent:,} of {limit:,} tokens" if limit else f"{spent:,} tokens"
