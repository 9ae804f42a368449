"""Setups, tasks and strategies as a folder records them: their keys, and how each is written and read back."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from types import CodeType
from typing import Any, Self

from samplemore_nb.grading import Grader, make_grader
from samplemore_nb.models import Model
from samplemore_nb.store.names import digest, setup_key, strategy_key
from samplemore_nb.strategies.catalogue import Strategy
from samplemore_nb.strategies.prompts import with_replacements
from samplemore_nb.strategies.question import Question
from samplemore_nb.tasks import Task, tool_data, tools_for

# Raise this when a built-in strategy, grader or tool would make something else of the same calls. Stored runs are
# then derived again before they share a table with new ones.
RULES_VERSION = 3
MAX_COLUMN_CHARACTERS = 1000
SOURCE_GRADES = "source"  # in place of a grader: each imported reply keeps the grade that its log gives
_SHOWN_CHARACTERS = 200
_JSON = (str, int, float, list, dict, type(None))


@dataclass(frozen=True)
class Setup:
    """A model with the settings and prompts that its runs are made under."""

    model: Model
    temperature: float
    prompts: Mapping[str, str]  # the replacements only
    allocation: str
    share: bool
    shares_draws: bool  # requests go out with one cap, and each run's ledger cuts the replies
    max_call_tokens: int | None
    largest_budget: int | None
    model_key: str = ""  # of all that shapes a reply to a given prompt; calls are kept under it
    revision: str = ""
    server: str | None = None  # a digest of the addresses
    parameters: float | None = None
    source: str | None = None  # the tool whose log it was imported from

    @cached_property
    def key(self) -> str:
        return setup_key({**vars(self), "model": self.model.display_name})

    @cached_property
    def all_prompts(self) -> Mapping[str, str]:
        return with_replacements(self.prompts)

    @cached_property
    def cap(self) -> int | None:
        """What every shared request is sent with."""
        return self.cap_for(self.largest_budget)

    def cap_for(self, budget: int | None) -> int | None:
        return min(filter(None, (budget, self.max_call_tokens)), default=None)

    def entry(self) -> dict[str, Any]:
        """For a manifest."""
        input_price, output_price = self.model.prices or (None, None)
        return {name: getattr(self, name) for name in _STORED_SETTINGS} | {
            "model": self.model.display_name,
            "setup_key": self.key,
            "settings": self.model.settings(),
            "logprobs": self.model.logprobs,
            "input_price": input_price,
            "output_price": output_price,
            "cached_input_price": None if input_price is None else self.model.cached_price,
            "prices_estimated": None in (self.model.input_price, self.model.output_price),
        }

    @classmethod
    def from_entry(cls, entry: Mapping[str, Any]) -> Self:
        """Enough to derive runs from stored calls. Its model has no address, and is never called."""
        prices: dict[str, Any] = {
            name: entry.get(name) for name in ("input_price", "output_price", "cached_input_price")
        }
        model = Model("ollama/stored", label=entry["model"], **prices)
        return cls(model, largest_budget=None, **{name: entry[name] for name in _STORED_SETTINGS if name in entry})


_STORED_SETTINGS = [name for name in Setup.__annotations__ if name not in ("model", "largest_budget")]


@dataclass(frozen=True)
class TaskRecord:
    """A task as it is asked and graded. Regrading changes the grader and keeps the instruction."""

    task: Task
    grader: Grader
    instruction: str
    instruction_key: str
    prompt_key: str  # leaves out gold and grader, so that fixing either keeps the calls
    source_key: str | None
    tools_key: str | None  # None for a task without tools
    tools_lost: bool = False  # it was read from a folder, which cannot hold a user's tools

    @classmethod
    def of(cls, task: Task, source_key: str | None = None) -> Self:
        grader = _grader(task.grader, task.grader_params)
        data = tool_data(task)
        tools_key = digest(data) if data or task.tools else None
        prompt_key = digest(task.id, task.prompt, *[dict(message) for message in task.messages])
        return cls(task, grader, grader.instruction, digest(grader.instruction), prompt_key, source_key, tools_key)

    @classmethod
    def from_row(cls, row: Mapping[str, Any], grader: Any = None, params: Mapping[str, Any] | None = None) -> Self:
        """With `grader`, or else with the built-in one that the row names."""
        if grader is None:
            grader, params = row["grader"], json.loads(row["grader_params"])
        about = {"category": row["category"], "group": row["group"], "messages": row["messages"] or ()}
        metadata = json.loads(row["metadata"] or "{}")
        task = Task(row["task_id"], row["prompt"], row["gold"], grader, grader_params=params or {}, **about)
        has_tools = row["phase"] == "agent"
        return cls(
            replace(task, metadata=metadata),
            _grader(grader, params),
            **{name: row[name] for name in ("instruction", "instruction_key", "prompt_key", "source_key")},
            tools_key=(row["tools_key"] or "") if has_tools else None,
            tools_lost=has_tools and row["own_tools"] is not False,
        )

    @property
    def phase(self) -> str:
        return "reasoning" if self.tools_key is None else "agent"

    @property
    def has_own_code(self) -> bool:
        return not isinstance(self.task.grader, str) or bool(self.task.tools)

    @cached_property
    def key(self) -> str:
        return digest(self._definition)

    def row(self, defined_at: float | None) -> dict[str, Any]:
        return self._definition | {"task_key": self.key, "defined_at": defined_at}

    def question(self, prompts: Mapping[str, str]) -> Question:
        task = self.task
        tools = tuple if self.tools_key is None else partial(tools_for, replace(task, answer=None))
        return Question(task.id, task.prompt, task.category, self.instruction, tools, prompts, task.messages)

    @cached_property
    def _definition(self) -> dict[str, Any]:
        task, built_in = self.task, isinstance(self.task.grader, str)
        params = _to_json(task.grader_params) if built_in else None
        code = None if built_in else _source_of(self.grader.check)
        return {
            **{name: getattr(self, name) for name in ("prompt_key", "instruction_key", "source_key", "instruction")},
            **{"task_id": task.id, "group": task.group, "category": task.category, "phase": self.phase},
            "tools_key": self.tools_key or None,
            "grading_key": digest(task.answer, name_of(task.grader), params, code, RULES_VERSION),
            "version": RULES_VERSION,
            "prompt": task.prompt,
            "messages": [dict(message) for message in task.messages],
            "gold": task.answer,
            "grader": name_of(task.grader),
            "grader_params": params,
            "own_tools": bool(task.tools) or self.tools_lost,
            "metadata": _to_json(_short_columns(task.metadata) | (tool_data(task) or {})),
        }


def _grader(grader: Any, params: Mapping[str, Any] | None) -> Grader:
    """Under the source's grades an answer only groups the replies of a vote, and any reply may be right."""
    if grader != SOURCE_GRADES:
        return make_grader(grader, params)
    auto = make_grader("auto")

    def extract(text: str, truncated: bool) -> str:
        ending = " ".join(text[-_SHOWN_CHARACTERS:].split()) or "(empty)"
        whole = ending if len(text) <= _SHOWN_CHARACTERS else f"…{ending} ({digest(text)[:6]})"
        return ("```" not in text and auto.extract(text, truncated)) or whole

    return replace(auto, name=SOURCE_GRADES, extract=extract)


def strategy_entry(strategy: Strategy, after: str = "") -> dict[str, Any]:
    """For a manifest. `after` is the key of the version of a user's strategy that this one follows."""
    entry = {
        "strategy": strategy.label,
        "name": strategy.name,
        "own": strategy.own,
        "family": strategy.traits.family,
        "params": json.loads(_to_json(strategy.parameters)),
    }
    if not strategy.own:
        return entry | {"strategy_key": strategy_key(entry)}
    code = _source_of(strategy.function)
    return entry | {"code": code, "strategy_key": digest(strategy_key(entry), code, after)}


def name_of(value: Any) -> str:
    name = value if isinstance(value, str) else getattr(value, "name", None) or getattr(value, "__name__", None)
    return str(name or type(value).__name__)


def _short_columns(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Those that results could be split by. A public file can hold megabytes of evidence beside each question."""
    plain = {str(name): value if isinstance(value, _JSON) else _plain(value, str) for name, value in metadata.items()}
    return {name: value for name, value in plain.items() if len(str(value)) <= MAX_COLUMN_CHARACTERS and value == value}


def _to_json(values: Mapping[str, Any]) -> str:
    return json.dumps(dict(values), default=_plain, skipkeys=True) if values else "{}"


def _plain(value: Any, as_text: Callable[[Any], str] = name_of) -> Any:
    return value.item() if getattr(value, "ndim", None) == 0 else as_text(value)


def _source_of(function: Any) -> str | None:
    """Tells two folders' functions of one name apart. Nothing is reused on its word: a user's code is always run."""
    while isinstance(function, partial):
        function = next(filter(callable, function.args), function.func)
    return _code_digest(getattr(function, "__code__", None))


@cache
def _code_digest(code: CodeType | None) -> str | None:
    with suppress(OSError, TypeError):
        return digest(inspect.getsource(code).split())  # type: ignore[arg-type]
    return None
