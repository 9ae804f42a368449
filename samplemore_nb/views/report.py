"""One HTML file that holds its own scripts, charts and transcripts."""

from __future__ import annotations

import pprint
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import pandas as pd
import vl_convert
from boltons.fileutils import atomic_save
from platformdirs import user_cache_path

from samplemore_nb.analysis.audit import Finding, audit
from samplemore_nb.analysis.deltas import CURVE, across_setups, default_baselines, deltas
from samplemore_nb.analysis.frontier import choose_cost
from samplemore_nb.analysis.headline import settled
from samplemore_nb.analysis.recommend import recommend
from samplemore_nb.analysis.scope import COSTS, Scope, by_phase, margin_of
from samplemore_nb.analysis.settling import answers
from samplemore_nb.analysis.spending import spending, spending_text
from samplemore_nb.analysis.wording import budget_label
from samplemore_nb.store import Store
from samplemore_nb.views import figures, setup_figures, theme
from samplemore_nb.views.explorer import static_explorer
from samplemore_nb.views.marks import NothingToDraw, Spec
from samplemore_nb.views.markup import page_html
from samplemore_nb.views.palette import ON_DARK, strategy_colours

TRANSCRIPT_BYTES = 2_000_000  # deflated
_GRID = ("models", "strategies", "tasks", "budgets", "seeds")


def report_html(store: Store, scopes: list[Scope]) -> str:
    sections = {scope: _section(scope) for scope in scopes}
    overviews = [_overview(rivals, [sections[scope]["deltas"] for scope in rivals]) for rivals in by_phase(scopes)]
    return page_html(
        "report",
        overviews=overviews,
        sections=[sections[scope] for overview in overviews for scope in overview["scopes"]],
        models=list(dict.fromkeys(scope.model for scope in scopes)),
        phases=[overview["phase"] for overview in overviews],
        runs=sum(int(scope.board["runs"].sum()) for scope in scopes),
        colours=strategy_colours(scopes[0].all_strategies if scopes else ()),
        spending=spending_text(spending(store)),
        sweeps=[_describe(store, sweep) for sweep in store.sweeps],
        explorer=static_explorer(store, TRANSCRIPT_BYTES, scopes) if scopes else "",
        look={"config": theme.CONFIG, "dark": ON_DARK},
        vega=_vega_bundle(),
        written=_date(datetime.now(UTC).timestamp()),
    )


def _vega_bundle() -> str:
    """Making it takes as long as the rest of a small report, so it is kept."""
    kept = user_cache_path("samplemore") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        with atomic_save(str(kept), part_file=f"{kept.name}.{uuid4().hex}") as file:
            file.write(bundle.encode())
    return bundle


def _overview(rivals: list[Scope], own_deltas: list[pd.DataFrame]) -> dict[str, Any]:
    """What opens the report on one phase. The recommended setup comes first in `scopes`, so the page opens on it."""
    advice = recommend(rivals) if any(scope.has_gold for scope in rivals) else None
    scopes = sorted(rivals, key=lambda scope: advice is not None and scope.model != advice.model)
    across = across_setups(rivals, margin_of(rivals))
    compared = pd.concat([table for table in (across, *own_deltas) if len(table)] or [across])
    present = sorted({name for scope in rivals for name in scope.board["strategy"]})
    costs = {cost: COSTS[cost] for cost in COSTS if all(cost in scope.costs for scope in rivals)}
    strategies = {name: name for name in sorted(set(across["strategy"]))}
    return {
        "phase": rivals[0].phase,
        "scopes": scopes,
        "budgeted": any(any(scope.budgets) for scope in rivals),
        "advice": advice,
        "cautions": advice and _cautions(scopes[0], advice),
        "answers": answers(rivals),
        "settled": settled(compared.sort_values("p_holm", kind="stable")),
        "comparisons": len(compared),
        "frontier": _figure(
            partial(setup_figures.frontier, rivals, advice=advice), "cost", costs, choose_cost(rivals, None)[0]
        ),
        "setups": _figure(
            partial(setup_figures.setup_forest, rivals, across), "under", strategies, advice and advice.strategy
        ),
        "strategies": {name: rivals[0].study.strategies["traits"][name].summary for name in present},
    }


def _cautions(scope: Scope, advice: Any) -> list[Finding]:
    """The audit's findings that bear on the recommended configuration. The advice itself speaks of looks."""
    board = scope.board
    [chosen] = board.index[(board["strategy"] == advice.strategy) & (board["budget"].fillna(0) == (advice.budget or 0))]
    return [finding for finding in audit(scope) if chosen in finding.cells and finding.kind != "Early stopping"]


def _section(scope: Scope) -> dict[str, Any]:
    table = deltas([scope])
    sides = zip(table["baseline"], table["cost"], strict=True)
    cap = ", same cap" * any(scope.budgets)
    against = [f"voting, same {COSTS[cost]}" if name == CURVE else name + cap for name, cost in sides]
    return {
        "scope": scope,
        "figures": _figures(scope),
        "deltas": table.assign(against=against),
        "audit": audit(scope),
    }


def _figures(scope: Scope) -> dict[str, dict[str, Any]]:
    costs = {cost: COSTS[cost] for cost in scope.costs}
    spends = {cost: label for cost, label in costs.items() if cost in ("completion_tokens", "dollars")}
    budgets = {budget or 0: budget_label(budget) for budget in scope.budgets}
    drawn = {
        "spend": _figure(partial(figures.spend_deltas, scope), "spend", spends),
        "cap": _figure(
            partial(figures.cap_deltas, scope), "baseline", {name: name for name in default_baselines(scope)}
        ),
        "curves": _figure(partial(figures.budget_curves, scope), "cost", costs | {"budget": "budget"}),
    }
    main = figures.main_budget(scope)
    for draw in (figures.accuracy, figures.categories, figures.flips, figures.confidence, figures.stop_points):
        drawn[draw.__name__] = _figure(partial(draw, scope), "budget", budgets, main)
    return drawn | {"pass_rates": _figure(partial(figures.pass_rates, scope), "", {None: ""})}


def _figure(draw: Callable[..., Spec], choice: str, labels: dict[Any, str], start: Any = None) -> dict[str, Any]:
    """A specification for each value of `choice` that the reader can switch to, or else why there is none."""
    specs, reason = {}, ""
    for value in labels:
        try:
            specs[value] = draw(value)
        except NothingToDraw as lack:
            reason = str(lack)
    shown = start if start in specs else next(iter(specs), None)
    return {"choice": choice, "labels": labels, "specs": specs, "start": shown, "reason": reason}


def _describe(store: Store, sweep: dict[str, Any]) -> dict[str, Any]:
    """What a manifest says about a sweep's settings, and how to run it again."""
    # Some models refuse a temperature. Imported calls, and those in the first format, do not say which was sent.
    query = "select setup_key from paid_calls where sweep_id = ? group by all having count(temperature) = 0"
    recorded = sweep["format"] > 1 and "function" not in sweep
    unsent = {key for (key,) in store.rows(query, [sweep["id"]])} if recorded else set()
    models = []
    for each in sweep["models"]:
        temperature = "the provider's own" if each["setup_key"] in unsent else each["temperature"]
        settings = {**each["settings"], "temperature": temperature, "revision": each["revision"]}
        models.append(f"{each['model']} ({_settings(settings)})")
    strategies = [
        f"{each['strategy']} ({_settings(each['params'])})".removesuffix(" ()") for each in sweep["strategies"]
    ]
    sampling = ("seeds", "allocation", "share", "max_call_tokens")
    arguments = [
        f"    {name}={pprint.pformat(value, width=88, compact=True, sort_dicts=False)},".replace("\n", "\n        ")
        for name, value in sorted(sweep["arguments"].items(), key=lambda item: item[0] not in _GRID)
        if value not in (None, {}) or name == "budgets"
    ]
    return {
        "date": _date(sweep["started_at"]),
        "planned_runs": sweep["planned_runs"],
        "until": sweep["arguments"].get("until"),
        "facts": {
            "Models": "; ".join(models),
            "Strategies": "; ".join(strategies),
            "Budgets": ", ".join(str(budget or "none") for budget in sweep["budgets"]),
            "Settings": _settings({name: sweep[name] for name in sampling}),
            "Versions": ", ".join(f"{name} {version}" for name, version in sweep["versions"].items()),
        },
        "command": sweep["command"],
        "call": "\n".join(["import samplemore_nb as sm", "", f"sm.{sweep.get('function', 'sweep')}(", *arguments, ")"]),
    }


def _settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items() if value not in (None, ""))


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()
