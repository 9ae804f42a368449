"""Decide whose stored calls each setup may use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from samplemore_nb.engine.calls import completion_of
from samplemore_nb.engine.plan import need_logprobs
from samplemore_nb.engine.records import Setup
from samplemore_nb.models import Model
from samplemore_nb.models.address import addresses
from samplemore_nb.models.client import MOST_CONTRADICTIONS
from samplemore_nb.models.probe import ignored_setting
from samplemore_nb.store import Store
from samplemore_nb.store.names import digest
from samplemore_nb.store.sql import literal
from samplemore_nb.strategies.catalogue import Strategy


def with_model_keys(
    setups: Sequence[Setup],
    earlier: Sequence[Mapping[str, Any]],
    strategies: Iterable[Strategy] = (),
    store: Store | None = None,
) -> list[Setup]:
    """`earlier` holds the folder's entries for models, oldest first.

    A model keeps its calls when its server moves, or when its label changes. If both differ, and no revision says
    that the weights are the same, it is another model.

    Strategies that need log-probabilities use no calls of a model key under which any were made without them. So a
    key whose calls all have them goes on asking for them.
    """
    known, keyed, needed = list(earlier), [], need_logprobs(strategies)
    lacking = {entry["model_key"] for entry in earlier if not entry.get("logprobs")}
    rows = store.rows("select distinct model_key from stored_calls where logprob_mean is not null") if store else []
    gave_logprobs = {key for (key,) in rows}
    for setup in setups:
        model = setup.model
        plain_key = digest(model.settings(), setup.revision, setup.temperature)
        urls = [] if model.provider == "local" else addresses(model.provider, model.urls, model.api_key)
        server = digest(sorted(address.url for address in urls))
        alike = [e for e in reversed(known) if digest(e["settings"], e["revision"], e["temperature"]) == plain_key]
        same = [entry for entry in alike if entry["model"] == model.display_name] or [
            entry for entry in alike if setup.revision or entry.get("server", None if model.urls else server) == server
        ]
        # Of a model with both kinds of key, other strategies keep the earlier one, which holds their stored runs.
        same.sort(key=lambda entry: (entry["model_key"] in lacking) == needed)
        key = same[0]["model_key"] if same else digest(plain_key, model.display_name) if alike else plain_key
        while store and _settings_did_not_apply(model, key, earlier, store):
            key = digest(key, "as set")
        if needed and key in lacking:
            key = digest(key, "logprobs")
        elif key in gave_logprobs and key not in lacking:
            setup = replace(setup, model=replace(model, logprobs=True))
        keyed.append(replace(setup, model_key=key, server=server))
        known.append(keyed[-1].entry())
    return keyed


def _settings_did_not_apply(model: Model, key: str, earlier: Sequence[Mapping[str, Any]], store: Store) -> bool:
    """Whether this key's calls lacked a temperature that is now sent, or came from a server that ignored `think`."""
    # In format 1, whose entries name no server, `takes_temperature` said whether a temperature was sent.
    sent = [e["settings"]["takes_temperature"] for e in earlier if e["model_key"] == key and "server" not in e]
    if model.sends_temperature and not all(sent):
        return True
    if model.thinking is None:
        return False
    first = store.records(f"""
        from stored_calls where model_key = {literal(key)} and finish = 'stop'
        order by finished_at limit {MOST_CONTRADICTIONS}""")
    plain = replace(model, logprobs=False)
    return sum(bool(ignored_setting(plain, completion_of(row))) for row in first) == MOST_CONTRADICTIONS
