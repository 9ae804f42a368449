"""Plan a sweep that ends when its question is answered: which tasks come next, and which configurations still run.

All that it knows is in `history`, which the manifest stores as `looks`. So a resumed sweep plans the same waves.
"""

import bisect
import copy
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pandas as pd

from samplemore_nb.analysis.frontier import find_both
from samplemore_nb.analysis.leaderboard import read_scopes
from samplemore_nb.analysis.looks import next_look, sides_of
from samplemore_nb.analysis.scope import Scope, Study
from samplemore_nb.analysis.scores import Scores
from samplemore_nb.analysis.settling import OPEN, VERDICTS, Question, ask, free_beside
from samplemore_nb.analysis.wording import count, delta_text, points_text
from samplemore_nb.engine.manifest import with_look
from samplemore_nb.engine.plan import Job, Plan, Run
from samplemore_nb.engine.records import Setup, TaskRecord
from samplemore_nb.engine.topup import TopUp
from samplemore_nb.errors import InputError
from samplemore_nb.store import Store, names
from samplemore_nb.store.folder import Manifest, tasks_seen
from samplemore_nb.tasks.task import short_hash

MOST_LINES = 16  # printed for a look


class Planner:
    def __init__(self, plan: Plan, manifest: Manifest) -> None:
        _check(plan, manifest)
        settings = plan.settings
        self._plan, self.ending = plan, ""
        self._configurations = {
            _name(setup, phase, run): run
            for setup, phase in itertools.product(plan.setups, {task.phase for task in plan.tasks})
            for run in plan.runs[phase]
        }
        source = len(plan.tasks) + manifest["tasks_left"]  # so that a larger `limit` finds some of alpha unspent
        new = {"study": manifest["id"], "horizon": source * settings.seeds, "taken": [], "closed": [], "stopped": {}}
        earlier = manifest["looks"] or new
        asked = names.digest(manifest["id"], settings.until, settings.margin)
        self.history: Manifest = earlier | {"until": settings.until, "margin": settings.margin, "waiting": True}
        if earlier.get("asked") != asked:
            has_more_seeds = earlier["taken"] and settings.seeds > earlier["taken"][-1]["seeds"]
            matched = list(self._configurations) if settings.needs_voting_curve else []
            self.history |= {"asked": asked, "next": None, "ending": "", "matched": matched}
            self.history |= {"stopped": {}} if has_more_seeds else {}
        self._order, self._ends = _in_order(plan.tasks, tasks_seen(earlier))

    @property
    def looks(self) -> list[dict[str, Any]]:
        """As `Progress` has them."""
        return [
            {"tasks": look["size"], "questions": look["questions"]} for look in self.history["taken"] if "size" in look
        ]

    def note_for_bill(self) -> str:
        if ending := self.history["ending"]:
            return f"These figures are for running every task, but this sweep has ended already. {ending}"
        return "These figures are for running every task. With `until`, the sweep may stop far sooner."

    def next_tasks(self, finished: Collection[str]) -> list[TaskRecord]:
        """All tasks of the next look, or none if the sweep has ended. Those that are `finished` already are free."""
        if self.ending:
            return []
        seen, size = tasks_seen(self.history), self.history["next"]
        if not size or size < sum(task.prompt_key in seen for task in self._order):
            held = itertools.takewhile(lambda task: task.prompt_key in seen or task.key in finished, self._order)
            # A study that goes on first brings its last look up to date, which may answer the question for nothing.
            size = max(len(list(held)), 0 if seen else self._first_look())
            self.history = self.history | {"next": (size := self._whole_groups(size))}
        return self._order[:size]

    def jobs(self, tasks: Sequence[TaskRecord]) -> list[Job]:
        """A configuration that was dropped keeps the tasks that it had. One that is needed again catches up."""
        seen, stopped = tasks_seen(self.history), self.history["stopped"]
        looks = len(self.history["taken"])
        jobs = {(job.setup.key, job.task.key): job for job in self._plan.jobs()}
        found = []
        for task, setup in itertools.product(tasks, self._plan.setups):
            job, look = jobs[setup.key, task.key], seen.get(task.prompt_key, looks)
            runs = [run for run in job.runs if look <= stopped.get(_name(setup, task.phase, run), look)]
            found.append(job._replace(runs=runs))
        return found

    def top_up(self) -> TopUp:
        running = self._configurations.keys() - self.history["stopped"].keys()
        return TopUp(self._plan, running, running if self._plan.settings.top_up else self.history["matched"])

    def look(self, store: Store, done: int) -> list[str]:
        """Judge the first tasks, which `store` holds whole, and plan the next look. Returns what to tell the user."""
        size = self._ends[bisect.bisect_right(self._ends, done) - 1]
        if size < self.history["next"] and size <= max(len(tasks_seen(self.history)), self._with_every_phase() - 1):
            return []  # the spending limit allowed nothing new
        before = {each["name"]: each["state"] for look in self.looks[-1:] for each in look["questions"]}
        history = with_look(self.history, self._order[:size], self._plan.settings.seeds)
        store = copy.copy(store)
        store.sweeps = [sweep | {"looks": history} for sweep in store.sweeps]
        scopes = read_scopes(store)
        questions = ask(scopes, history["until"], history["margin"])
        *earlier, last = history["taken"]
        self.history = history | {"taken": [*earlier, last | {"size": size, "questions": list(map(_shown, questions))}]}
        self._plan_for(questions, scopes)

        is_open = any(question.state == OPEN for question in questions)
        behind = {name for name, look in history["stopped"].items() if look < len(earlier)}
        if is_open and (size < len(self._order) or behind - self.history["stopped"].keys()):
            self.history |= {"next": self._whole_groups(next_look(size, len(self._order))), "ending": ""}
        else:
            self.ending = self._why_it_ended(questions, size)
            self.history |= {"next": None, "ending": self.ending, "waiting": False}
        return list(_describe(questions, before, f"Look {len(earlier) + 1}, after {count(size, 'task')}"))

    def _plan_for(self, questions: Sequence[Question], scopes: Sequence[Scope]) -> None:
        """Record which comparisons are closed, which configurations stop, and whose cost the curve must reach."""
        sides = sides_of(scopes[0].store, pd.concat([scope.board for scope in scopes]))
        look = len(self.history["taken"]) - 1
        named = {side: name for name, side in sides.items() if name in self._configurations or isinstance(side, tuple)}
        setups = {setup.key: setup for setup in self._plan.setups}
        needed, matched = set(), []
        for question in (question for question in questions if question.state == OPEN):
            first = question.sides[0]
            needed |= {side for side in question.sides if not isinstance(side, tuple)}
            if isinstance(curve := question.sides[-1], tuple):
                [own] = [scope for scope in scopes if first in scope.board.index]
                [voter] = [scope for scope in scopes if (scope.model, scope.phase) == (curve[0], own.phase)]
                if voter is own and self._plan.tops_up(setups[own.study.setups["setup"][own.model]]):
                    matched.append(named[first])
                else:  # no draws are made for this comparison, so it has only those that the plain votes make
                    needed |= {name for name, traits in voter.traits.items() if traits.plain_vote}
        needed |= {name for scope in scopes for name in free_beside(scope, needed)}

        closed = {frozenset(each["sides"]): each for each in self.history["closed"]}
        for question in questions:
            key = frozenset(named[side] for side in question.sides)
            if question.state not in VERDICTS:
                closed.pop(key, None)
            elif closed.get(key, {}).get("verdict") != question.state:
                closed[key] = {"sides": sorted(key), "look": look, "verdict": question.state}
        stopped = {name: look for side, name in named.items() if name in self._configurations} | self.history["stopped"]
        stopped = {name: last for name, last in stopped.items() if sides.get(name) not in needed}
        self.history |= {"closed": list(closed.values()), "stopped": stopped, "matched": matched}

    def _why_it_ended(self, questions: Sequence[Question], size: int) -> str:
        states, total = [question.state for question in questions], len(self._order)
        after = f"after {size:,} of {count(total, 'task')}"
        if self.history["until"] == "recommended":
            near = f"within {points_text(self.history['margin'])} of the best"
            if OPEN in states:
                return f"All {count(total, 'task')} were run, and no configuration is shown to be {near}."
            return f"It ended {after}, because a configuration is shown to be {near}."
        if OPEN in states:
            return f"All {count(total, 'task')} were run, and {_are_open(states, 'comparison')}."
        if unjudged := states.count("no verdict"):
            return f"It ended {after}. No comparison is open, but {unjudged} can get no verdict: see results.deltas()."
        return f"It ended {after}, because {'every comparison is settled' if states else 'it has nothing to compare'}."

    def _first_look(self) -> int:
        return max(next_look(0, len(self._order)), self._with_every_phase())

    def _with_every_phase(self) -> int:
        """How many tasks it takes for each kind to have one with gold."""
        places = {task.phase: at for at, task in reversed([*enumerate(self._order)]) if task.task.answer is not None}
        return max(places.values()) + 1

    def _whole_groups(self, size: int) -> int:
        return self._ends[bisect.bisect_left(self._ends, size)]


def _name(setup: Setup, phase: str, run: Run) -> str:
    """A configuration's name in the manifest. Those in the tables can change when another joins the folder."""
    return f"{setup.key} {phase} {run.strategy_key} {run.budget or 0}"


def _in_order(tasks: Sequence[TaskRecord], seen: dict[str, int]) -> tuple[list[TaskRecord], list[int]]:
    """Those that earlier looks saw, then the rest in a seeded order of their groups. Also, where each group ends."""

    def place(task: TaskRecord) -> tuple[float, str]:
        return seen.get(task.prompt_key, float("inf")), short_hash(task.task.group or task.task.id)

    order = sorted(tasks, key=place)
    return order, [0, *itertools.accumulate(len(list(group)) for _, group in itertools.groupby(order, place))]


def _check(plan: Plan, manifest: Manifest) -> None:
    """Refuse a question that the sweep could never answer, before anything is paid."""
    if all(task.task.answer is None for task in plan.tasks):
        raise InputError("`until` compares accuracy, and these tasks have no gold answers. Leave it out.")
    until, strategies = plan.settings.until, plan.strategies
    if until == "recommended" and len(plan.setups) * len(strategies) * len(plan.budgets) == 1:
        raise InputError('until="recommended" needs a choice. Add a model, a strategy or a budget.')
    meets_curve = plan.setups[0].shares_draws and not strategies[0].traits.plain_vote
    if until == "settled" and len(plan.setups) * len(strategies) == 1 and not meets_curve:
        raise InputError('until="settled" needs something to compare. Add a model or a strategy.')
    if isinstance(until, list):
        scopes = list(_planned_scopes(plan, manifest))
        has_plain_vote = any(strategy.traits.plain_vote and strategy.traits.needs for strategy in strategies)
        for pair in until:
            try:
                (own, first), (other, second) = find_both(scopes, *pair)
            except InputError as error:
                raise InputError(f"until: {error}") from None
            if first is not None and second is not None and first.equals(second):
                raise InputError(f"until: both sides of {pair} name the same configuration.")
            if (first is None or second is None) and own is not other and not has_plain_vote:
                raise InputError(
                    f"until: {pair} needs a voting curve that reaches the other model's cost. "
                    'Add a vote that is large enough, such as "fixed_8", to the strategies.'
                )


def _planned_scopes(plan: Plan, manifest: Manifest) -> Iterator[Scope]:
    """Scopes that hold nothing but the names of the configurations to come."""
    models = names.name_setups(names.setups_in([manifest]), ()).values()
    labels = tuple(strategy.label for strategy in plan.strategies)
    for model, phase in itertools.product(models, {task.phase for task in plan.tasks}):
        rows = [(model, phase, run.strategy.label, run.budget) for run in plan.runs[phase] if run.seed == 0]
        board = pd.DataFrame(rows, columns=["model", "phase", "strategy", "budget"])
        yield Scope(model, phase, board, Scores(pd.DataFrame()), Study(None), labels)  # type: ignore[arg-type]


def _shown(question: Question) -> dict[str, Any]:
    found = question.found
    figures = {name: found and float(getattr(found, name)) for name in ("delta", "low", "high")}
    return {"name": question.name, **figures, "state": question.state}


def _describe(questions: Sequence[Question], before: dict[str, str], title: str) -> Iterator[str]:
    """The open questions, and those that this look changed."""
    is_choice = any(len(question.sides) == 1 for question in questions)
    tally = _are_open([each.state for each in questions], "configuration" if is_choice else "comparison")
    yield f"{title}: {tally}.{' Each gap is from the one that leads.' * is_choice}"
    news = [each for each in questions if each.state == OPEN or each.state != before.get(each.name)]
    for each in news[:MOST_LINES]:
        figures = f"{delta_text(each.found)}, " if each.found else ""
        yield f"  {each.name}: {figures}{each.state}".replace("−", "-")  # older Windows consoles cannot print it
    if len(news) > MOST_LINES:
        yield f"  and {len(news) - MOST_LINES} more"


def _are_open(states: list[str], noun: str) -> str:
    return f"{states.count(OPEN)} of {count(len(states), noun)} {'is' if states.count(OPEN) == 1 else 'are'} open"
