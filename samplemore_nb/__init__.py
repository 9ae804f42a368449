"""Find the best way to spend a token budget: sample and vote, self-critique, or stop early."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, SamplemoreError, ServerUnusable, StoreError
from .grading import Grader, grade
from .models import Model
from .presets import load_preset
from .results import Results, load
from .strategies.ledger import Budgeted, CutOff
from .strategies.question import Question
from .sweep import compare, solve, start, sweep
from .tasks import Task, Tool, generate_tasks, load_tasks

if TYPE_CHECKING:
    from .analysis.calibrate import calibrate
    from .analysis.pools import load_pool
    from .analysis.replay import replay
    from .analysis.statistics import paired_delta
    from .views.explorer import explorer, transcript_text
    from .views.monitor import monitor
    from .views.playground import playground

__all__ = [
    "Budgeted",
    "CutOff",
    "Grader",
    "InputError",
    "Model",
    "Question",
    "Results",
    "SamplemoreError",
    "ServerUnusable",
    "StoreError",
    "Task",
    "Tool",
    "calibrate",
    "compare",
    "explorer",
    "generate_tasks",
    "grade",
    "load",
    "load_pool",
    "load_preset",
    "load_tasks",
    "monitor",
    "paired_delta",
    "playground",
    "replay",
    "solve",
    "start",
    "sweep",
    "transcript_text",
]

# These need pandas, SciPy or widgets, which a sweep should not wait for.
_ON_FIRST_USE = {
    "calibrate": "analysis.calibrate",
    "explorer": "views.explorer",
    "load_pool": "analysis.pools",
    "monitor": "views.monitor",
    "paired_delta": "analysis.statistics",
    "playground": "views.playground",
    "replay": "analysis.replay",
    "transcript_text": "views.explorer",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_ON_FIRST_USE[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
