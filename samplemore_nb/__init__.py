"""Find the best way to spend a token budget: sample and vote, self-critique, or stop early."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from samplemore_nb.errors import InputError, SamplemoreError, ServerUnusable, StoreError
from samplemore_nb.grading import Grader, grade
from samplemore_nb.models import Model
from samplemore_nb.policy import Policy, load_policy
from samplemore_nb.presets import load_preset, notebook_arguments
from samplemore_nb.results import Results, load
from samplemore_nb.solving import compare, solve
from samplemore_nb.strategies.ledger import Budgeted, CutOff
from samplemore_nb.strategies.question import Question
from samplemore_nb.sweeping import start, sweep
from samplemore_nb.task_list import load_tasks
from samplemore_nb.tasks import Task, Tool, generate_tasks

if TYPE_CHECKING:
    from samplemore_nb.analysis.replay import confident_mistakes, pool_curve
    from samplemore_nb.analysis.statistics import paired_delta
    from samplemore_nb.importing import import_logs
    from samplemore_nb.pools import calibrate, load_pool, replay
    from samplemore_nb.views import charts
    from samplemore_nb.widgets import lab
    from samplemore_nb.widgets.explorer import explorer, transcript_text
    from samplemore_nb.widgets.monitor import monitor
    from samplemore_nb.widgets.playground import playground

__all__ = [
    "Budgeted",
    "CutOff",
    "Grader",
    "InputError",
    "Model",
    "Policy",
    "Question",
    "Results",
    "SamplemoreError",
    "ServerUnusable",
    "StoreError",
    "Task",
    "Tool",
    "calibrate",
    "charts",
    "compare",
    "confident_mistakes",
    "explorer",
    "generate_tasks",
    "grade",
    "import_logs",
    "lab",
    "load",
    "load_policy",
    "load_pool",
    "load_preset",
    "load_tasks",
    "monitor",
    "notebook_arguments",
    "paired_delta",
    "playground",
    "pool_curve",
    "replay",
    "solve",
    "start",
    "sweep",
    "transcript_text",
]

# These need pandas, SciPy or widgets, which a sweep should not wait for.
_ON_FIRST_USE = {
    "calibrate": "pools:calibrate",
    "charts": "views.charts:",
    "confident_mistakes": "analysis.replay:confident_mistakes",
    "explorer": "widgets.explorer:explorer",
    "import_logs": "importing:import_logs",
    "lab": "widgets.lab:",
    "load_pool": "pools:load_pool",
    "monitor": "widgets.monitor:monitor",
    "paired_delta": "analysis.statistics:paired_delta",
    "playground": "widgets.playground:playground",
    "pool_curve": "analysis.replay:pool_curve",
    "replay": "pools:replay",
    "transcript_text": "widgets.explorer:transcript_text",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_ON_FIRST_USE[name]}")


def __dir__() -> list[str]:
    return __all__
