"""Runs and draws from replies that another tool paid for. The runner of a sweep makes them, with no sender."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from samplemore_nb.engine.calls import Imported
from samplemore_nb.engine.plan import Run
from samplemore_nb.engine.records import SOURCE_GRADES, Setup, TaskRecord
from samplemore_nb.engine.runs import Row, TaskRunner
from samplemore_nb.engine.sharing import RunSource, TaskCalls
from samplemore_nb.errors import CallFailed
from samplemore_nb.store import Store
from samplemore_nb.strategies.ledger import Budgeted, Prompt
from samplemore_nb.strategies.transcript import Call, Reply, Step

_FACTS = f"""
select d.model, count(*), count(distinct d.task_id),
    count(*) filter (grader = '{SOURCE_GRADES}' and correct is not null),
    count(*) filter (grader != '{SOURCE_GRADES}' and correct is not null and source_correct is not null),
    count(*) filter (correct != source_correct), count(*) filter (position >= depth),
    count(*) filter (dollars_estimated and not usage_missing)
from (select model, task_id, call_id, correct, position, depth from draw_sets where status = 'ok') d
join (
    select call_id, source_correct, dollars_estimated, usage_missing from unique_calls where source is not null
) using (call_id)
join (select task_id, grader from current_tasks) using (task_id)
group by all order by all
"""
_SPLIT = """
select distinct model from (
    select model from stored_calls where source is not null group by model, model_key, prompt_key
    having count(distinct call_id) > count(distinct position))
"""


class ImportedCalls(TaskCalls):
    """One setup's replies to one task. They are found by position alone, since the other tool wrote the prompt.

    Failed samples come last, so that a log which retried one takes its place, as a retry in a sweep does.
    """

    def __init__(self, task: TaskRecord, replies: Iterable[Imported]) -> None:
        super().__init__(task, (), senders={})
        self.keeps_grades = task.grader.name == SOURCE_GRADES
        replies = list({reply.call.id: reply for reply in replies}.values())
        if self.keeps_grades and any(reply.source_correct is not None for reply in replies):
            replies = list(map(_as_graded, replies))
        self.replies = sorted(replies, key=lambda reply: (reply.error is not None, reply.position))
        self._futures = list(map(_finished, self.replies))

    def find(self, setup: Setup, key: str, least_cap: int | None) -> "asyncio.Future[Call] | None":
        position = int(key.rpartition("-")[2])
        return self._futures[position] if position < len(self._futures) else None


def _as_graded(reply: Imported) -> Imported:
    """The source's grade stands even for a reply that was cut off, and a reply without one cannot be counted."""
    if reply.source_correct is None:
        return reply._replace(error=reply.error or "The log has no grade for this reply.")
    return reply._replace(call=replace(reply.call, completion=replace(reply.call.completion, finish="stop")))


def _finished(reply: Imported) -> "asyncio.Future[Call]":
    future: asyncio.Future[Call] = asyncio.get_running_loop().create_future()
    if reply.error is None:
        future.set_result(reply.call)
    else:
        future.set_exception(CallFailed(reply.error))
        future.exception()  # no run may reach it
    return future


class _Unbudgeted(Budgeted):
    """Without a budget, every run is charged the same for a draw. So the runs of a task share `steps`, by position."""

    def __init__(self, source: RunSource, steps: dict[int, Step]) -> None:
        super().__init__(source, "", budget=None)
        self._known = steps

    def _fetch(self, *_: Any) -> Any:
        """All replies are at hand, so none is fetched ahead."""

    async def _call(self, prompt: Prompt, position: int, *args: Any, **options: Any) -> Reply:
        if (step := self._known.get(position)) and not self.failure:
            self.spent += step.reply.tokens
            self.transcript.steps.append(step)
            return step.reply
        reply = await super()._call(prompt, position, *args, **options)
        self._known[position] = self.transcript.steps[-1]
        return reply


class ImportedRunner(TaskRunner):
    _calls: ImportedCalls

    def __init__(self, setup: Setup, task: TaskRecord, calls: ImportedCalls) -> None:
        super().__init__(setup, task, calls)
        self._has_failures = any(reply.error is not None for reply in calls.replies)
        self._grades: dict[str | None, bool | None] = {}
        self._source = RunSource(calls, setup, self.question, replicate=0, least_cap=None, shared=True)
        self._steps: dict[int, Step] = {}

    def _for_draw(self, seed: int) -> Budgeted:
        return _Unbudgeted(self._source, self._steps)

    def budgeted(self, run: Run, on_round: object = None) -> Budgeted:
        """A run fails if any draw within its reach did. Failing only those that read so far would drop hard tasks."""
        model = self._for_draw(run.seed)
        if (
            self._has_failures
            and (reach := self._calls.replies[: run.strategy.most_calls])
            and reach[-1].error is not None
        ):
            model.failure = CallFailed(reach[-1].error)
        return model

    async def is_correct(self, answer: str | None) -> bool | None:
        if answer not in self._grades:
            kept = self._calls.keeps_grades
            self._grades[answer] = self._sources_grade(answer) if kept else await super().is_correct(answer)
        return self._grades[answer]

    def _sources_grade(self, answer: str | None) -> bool | None:
        """That of the first reply that gave this answer."""
        for reply in self._calls.replies:
            if answer in (None, self._calls.extract(reply.call.completion.text, False)):
                return None if reply.source_correct is None else answer is not None and reply.source_correct
        return None

    async def _draw(self, seed: int, position: int) -> Row:
        row = await super()._draw(seed, position)
        reply = self._calls.replies[position]
        if self._calls.keeps_grades and row["status"] == "ok":
            row["correct"] = reply.source_correct
        return row | {"source": self._setup.source, "call_id": reply.call.id, "score": reply.score}


def import_cautions(store: Store) -> Iterator[str]:
    """What a reader must know about imported replies, as they are graded now. Each line begins with its model."""
    if not any(entry.get("source") for entry in store.catalog.setups):
        return
    for model, replies, tasks, kept, compared, differing, unused, without_prompt in store.rows(_FACTS):
        if kept:
            yield (
                f"{model}: {kept:,} of {replies:,} replies keep the source's grades, and were not graded again. "
                "A vote takes the grade of the first reply that gave its answer."
            )
        if differing:
            yield (
                f"{model}: the source's own grades disagree with ours on {differing:,} of {compared:,} replies "
                f"({differing / compared:.1%}). List them with results.disagreements."
                + f' To keep the source\'s, use results.regrade("{SOURCE_GRADES}").'
                * (compared == replies)
            )
        if without_prompt:
            yield (
                f"{model}: the log has no prompt tokens for {without_prompt:,} of {replies:,} replies, so they are "
                "estimated from the text. Total tokens, FLOPs and dollars rest on that estimate."
            )
        if unused and tasks > 1:
            yield (
                f"{model}: its tasks hold different numbers of replies, so {unused:,} of {replies:,} are not used. "
                "Tasks that were given more may be the harder ones, so only as many as every task holds are counted."
            )
    for (model,) in store.rows(_SPLIT) if len(store.folders) > 1 else ():
        yield (
            f"{model}: it was imported into several folders with different replies to the same tasks, and the later "
            "import is shown. To count all its replies, import its logs into one folder."
        )
