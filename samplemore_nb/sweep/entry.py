"""`sweep`: the one call that runs a study."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from samplemore_nb.checks import checked
from samplemore_nb.models import Model
from samplemore_nb.results import Results
from samplemore_nb.store import Store, hold_folder
from samplemore_nb.strategies.catalogue import StrategySpec
from samplemore_nb.sweep.bill import make_bill
from samplemore_nb.sweep.conductor import Conductor, identify
from samplemore_nb.sweep.loop import run_to_end
from samplemore_nb.sweep.plan import make_plan
from samplemore_nb.sweep.settings import Settings

ModelSpec = str | Mapping[str, Any] | Model


def sweep(
    models: ModelSpec | Sequence[ModelSpec],
    strategies: StrategySpec | Sequence[StrategySpec],
    tasks: Any,
    *,
    limit: int | None = None,
    categories: str | Sequence[str] | None = None,
    budgets: int | Sequence[int | None] | None = None,
    seeds: int = 1,
    out: str | os.PathLike[str] = "outputs/sweep",
    concurrency: int | None = None,
    allocation: Literal["natural", "sliced"] = "natural",
    temperature: float = 0.7,
    max_call_tokens: int | None = None,
    prompts: Mapping[str, str] | None = None,
    share: bool = True,
    top_up: bool | None = None,
    max_cost: float | None = None,
    max_tokens: int | None = None,
    check_cap: bool = True,
    cluster: Any = None,
    dry_run: bool = False,
    progress: bool = True,
    should_stop: Callable[[], bool] = bool,
) -> Any:
    """Run every model, strategy, task, budget and replicate, and return the `Results`. The same call again resumes.

    tasks: a suite's name, a file or folder, a DataFrame, or a list of Task; `limit` takes a seeded subset.
    budgets: completion tokens for each run; None lets strategies with a natural end reach it.
    seeds: how many replicates.
    concurrency: calls in flight at once; the default suits the model's kind of server.
    max_call_tokens: a ceiling on each call, for all strategies alike.
    prompts: replacements for the built-in prompts, by name.
    share: False pays for every run on its own.
    top_up: draw what the voting curve needs; the default is to do so when draws are shared.
    max_cost, max_tokens: stop before all calls in `out` could pass these dollars, or these completion tokens.
    check_cap: first make one tiny call, to see that the server honours a token cap.
    cluster: a Dask scheduler's address, or a client.
    dry_run: return the `Bill` instead, without any call.
    should_stop: polled while the sweep runs; `start` uses it.
    """
    return prepare(locals())(should_stop)


def prepare(arguments: Mapping[str, Any]) -> Callable[[Callable[[], bool]], Any]:
    """Check all of `sweep`'s arguments and plan it. What it returns does the work, until `should_stop` says so."""
    plan = make_plan(checked(Settings, {name: arguments[name] for name in Settings.model_fields}, "sweep"))
    if arguments["dry_run"]:
        return lambda _: make_bill(plan)

    async def run() -> str:
        setups = await identify(plan)
        with hold_folder(plan.folder):
            conductor = Conductor(plan, setups, arguments["cluster"], arguments["progress"])
            await conductor.run()
        return conductor.sweep_id

    return lambda should_stop: Results(Store([plan.folder], run_to_end(run(), should_stop)))
