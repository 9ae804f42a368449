"""One question, in a script or a notebook: `solve` it with one strategy, or `compare` several."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from samplemore_nb.checks import as_list, checked
from samplemore_nb.errors import InputError
from samplemore_nb.grading import Grader, make_grader
from samplemore_nb.models import Model, connect
from samplemore_nb.strategies.catalogue import Strategy, StrategySpec, make_strategies
from samplemore_nb.strategies.transcript import Round, Step
from samplemore_nb.sweep.entry import ModelSpec
from samplemore_nb.sweep.identity import Fingerprints
from samplemore_nb.sweep.job import TaskRunner
from samplemore_nb.sweep.loop import all_or_none, run_to_end
from samplemore_nb.sweep.plan import KeyedTask, Setup, check_strategies
from samplemore_nb.sweep.purse import Cost
from samplemore_nb.sweep.sender import Sender
from samplemore_nb.sweep.settings import RunSettings
from samplemore_nb.tasks import Task, load_tasks

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY = ("strategy", "answer", "correct", "confidence", "samples", "tokens", "stop_reason")


@dataclass(frozen=True)
class Solution:
    strategy: str
    answer: str | None
    correct: bool | None  # None without gold
    confidence: float | None  # the leader's share of the vote; None where there was no vote
    samples: int
    tokens: int
    stop_reason: str
    rounds: Sequence[Round] = field(repr=False)
    steps: Sequence[Step] = field(repr=False)

    def _repr_html_(self) -> str:
        from samplemore_nb.views.templating import render

        return render("solutions", "solution", self)


class Comparison(dict[str, Solution]):
    """Solutions by strategy. `paid_tokens` is less than their sum where they shared draws."""

    paid_tokens: int

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([{name: getattr(solution, name) for name in _SUMMARY} for solution in self.values()])

    def _repr_html_(self) -> str:
        from samplemore_nb.views.templating import render

        return render("solutions", "comparison", self)


def solve(
    question: str | Task,
    model: ModelSpec,
    strategy: StrategySpec = "adaptive",
    *,
    on_round: Callable[[Round], object] | None = None,
    **options: Any,
) -> Solution:
    """Answer one question. `on_round` is called after each round. The other options are those of `compare`."""
    if unknown := options.keys() - inspect.signature(compare).parameters.keys():
        name = min(unknown)
        raise InputError(
            f'solve has no option {name!r}. Give a strategy its parameters as {{"name": ..., "{name}": ...}}.'
        )
    callback = (lambda _, round: on_round(round)) if on_round else None
    [solution] = compare(question, model, [strategy], on_round=callback, **options).values()
    return solution


def compare(
    question: str | Task,
    model: ModelSpec,
    strategies: Sequence[StrategySpec] = ("fixed_1", "fixed_4", "fixed_8", "adaptive"),
    *,
    gold: str | float | None = None,
    grader: Any = None,
    budget: int | None = None,
    max_call_tokens: int | None = None,
    allocation: Literal["natural", "sliced"] = "natural",
    temperature: float = 0.7,
    prompts: Mapping[str, str] | None = None,
    seed: int = 0,
    on_round: Callable[[str, Round], object] | None = None,
    should_stop: Callable[[], bool] = bool,
) -> Comparison:
    """Answer one question with each strategy, from the same draws. Nothing is stored; another `seed` draws others.

    Without `grader`, the kind of answer follows from `gold`, and without either it may be a word or a number.
    """
    shaping = {"allocation": allocation, "temperature": temperature, "max_call_tokens": max_call_tokens}
    settings = checked(RunSettings, {**shaping, "prompts": prompts, "budgets": [budget], "share": True}, "solve")
    made = make_strategies(as_list(strategies))
    check_strategies(made, settings)
    task = _task(question, gold, grader)
    graded = gold is not None or isinstance(question, Task)
    setup = Setup(Model.of(model), "", settings)
    paid: list[int] = []

    async def solve_one(runner: TaskRunner, strategy: Strategy) -> Solution:
        callback = (lambda round: on_round(strategy.label, round)) if on_round else None
        run = runner.budgeted(strategy, budget, seed, callback, own_caps=True)
        answer = await strategy.run(runner.question, run)
        correct = await runner.is_correct(answer) if graded else None
        confidence, done = run.last_vote.confidence if run.last_vote else None, run.transcript
        return Solution(
            strategy.label,
            answer,
            correct,
            confidence,
            done.samples,
            run.spent,
            done.stop_reason,
            done.rounds,
            done.steps,
        )

    async def solve_all() -> list[Solution]:
        async with (
            connect(setup.model, setup.model.default_concurrency, budget) as client,
            Sender(setup, client, lambda _, row: paid.append(row["completion_tokens"]), Cost(), False) as sender,
        ):
            runner = TaskRunner(sender, KeyedTask.of(task, Fingerprints()))
            return await all_or_none(solve_one(runner, strategy) for strategy in made)

    comparison = Comparison({solution.strategy: solution for solution in run_to_end(solve_all(), should_stop)})
    comparison.paid_tokens = sum(paid)
    return comparison


def _task(question: str | Task, gold: str | float | None, grader: Any) -> Task:
    if isinstance(question, Task):
        task = replace(
            question, answer=question.answer if gold is None else str(gold), grader=grader or question.grader
        )
        return load_tasks([task])[0]
    if not isinstance(question, str) or not question.strip():
        raise InputError("The question is empty. Give its text, or a Task.")
    if gold is None:
        return Task("question", question, "(unknown)", grader or _word_or_number())
    row = {"id": "question", "prompt": question, "answer": str(gold)}
    return load_tasks([row | {"grader": grader} if grader else row])[0]


def _word_or_number() -> Grader:
    """With no gold to tell the kind of answer: a stated answer without digits is a word, anything else a number."""
    words, numbers = make_grader("exact"), make_grader("numeric")

    def extract(text: str, truncated: bool) -> str | None:
        stated = words.extract(text, truncated)
        return stated if stated and not any(map(str.isdigit, stated)) else numbers.extract(text, truncated) or stated

    return replace(words, extract=extract)
