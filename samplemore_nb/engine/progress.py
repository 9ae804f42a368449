"""How far a sweep is: printed, logged, and left in its folder for a monitor in any process."""

import asyncio
import contextlib
import itertools
import json
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from samplemore_nb.engine.limits import Cost
from samplemore_nb.engine.plan import Plan
from samplemore_nb.models import Completion
from samplemore_nb.store.folder import write_json

STALLED_AFTER_SECONDS = 30  # without a reply, a rate no longer says anything
KILLED_AFTER_SECONDS = 30  # a running sweep that has not written for this long was killed
MAX_LOGGED_ERRORS = 20


@dataclass
class Counts:
    """What workers have done so far."""

    runs: int = 0  # stored
    charged_tokens: int = 0
    paid_tokens: int = 0
    dollars: float = 0.0
    tasks: int = 0  # finished in this stage
    runs_in_open_tasks: Counter[str] = field(default_factory=Counter)
    paid_in_open_tasks: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)  # of errors, in order of appearance
    last_reply_at: float | None = None
    loading: str = ""  # the model that its server must load before it can reply

    @property
    def paid(self) -> Cost:
        return Cost(self.paid_tokens, self.dollars)

    def add_call(self, task: str, completion: Completion) -> None:
        self.paid_tokens += completion.completion_tokens
        self.paid_in_open_tasks[task] += completion.completion_tokens
        self.dollars += completion.dollars or 0
        self.last_reply_at, self.loading = time.time(), ""

    def add_run(self, task: str, strategy: str, row: Mapping[str, Any]) -> None:
        self.runs_in_open_tasks[task] += 1
        if row["status"] == "ok":
            self.charged_tokens += row["completion_tokens"]
        else:
            self.causes[f"Error in {strategy}: {row['error']}"] += 1

    def finish_task(self, task: str) -> None:
        self.tasks += 1
        self.runs += self.runs_in_open_tasks.pop(task, 0)
        self.paid_in_open_tasks.pop(task, None)

    def absorb(self, other: "Counts") -> None:
        for name in ("runs", "charged_tokens", "paid_tokens", "dollars", "tasks", "causes"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.last_reply_at = other.last_reply_at or self.last_reply_at


@dataclass(frozen=True)
class Progress:
    state: str  # "running", "finished", "stopped" or "failed"
    stage: str
    runs_done: int
    runs_total: int
    errors: int
    charged_tokens: int
    paid_tokens: int
    dollars: float | None  # None when a price is unknown
    max_cost: float | None
    tokens_per_second: float
    eta_seconds: float | None  # of this stage
    updated_at: float
    paid_before: int = 0  # the part of `paid_tokens` that the folder already held
    last_reply_at: float | None = None  # or when this sweep began, until the first reply
    loading: str = ""  # the model that is being loaded
    # Under `until`: each look's number of `tasks`, and its `questions` with their name, delta, low, high and state.
    looks: list[dict[str, Any]] = field(default_factory=list)
    ending: str = ""  # why such a sweep ended

    @property
    def time_left(self) -> str:
        if (seconds := self.eta_seconds) is None:
            return "unknown"
        if seconds < 90:
            return f"{max(seconds, 1):.0f} s"
        return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

    def __str__(self) -> str:
        paid = f"{self.paid_tokens - self.paid_before:,} tokens paid"
        paid += f" ({self.paid_tokens:,} with earlier calls)" if self.paid_before else ""
        parts = [f"{self.stage}: {self.runs_done:,}/{self.runs_total:,} runs", paid]
        parts += [f"${self.dollars:,.2f} in all"] if self.dollars is not None else []
        parts += [f"{self.errors:,} errors"] if self.errors else []
        waited = self.updated_at - (self.last_reply_at or self.updated_at)
        if self.state == "running" and self.loading:
            parts += [f"loading {self.loading} and waiting for its first reply ({waited:.0f} s)"]
        elif self.state == "running" and (waited > STALLED_AFTER_SECONDS or not self.tokens_per_second):
            parts += [f"no reply for {waited:.0f} s"]
        elif self.state == "running":
            parts += [f"{self.tokens_per_second:,.0f} tokens/s", f"ETA {self.time_left}"]
        return ", ".join(parts)


def read_progress(folder: Path | str) -> Progress | None:
    try:
        fields = json.loads((Path(folder) / "progress.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    if fields["state"] == "running" and time.time() - fields["updated_at"] > KILLED_AFTER_SECONDS:
        fields |= {"state": "stopped", "stage": "No word from the sweep"}
    return Progress(**fields)


class Reporter:
    """`counts` starts from what the folder already holds."""

    def __init__(self, plan: Plan, counts: Counts, echo: bool) -> None:
        self.counts = counts
        self._plan, self._folder, self._echo = plan, plan.settings.folder, echo
        self._already_paid, self._causes_said = counts.paid_tokens, 0
        self.looks: list[dict[str, Any]] = []
        self.ending = ""
        counts.last_reply_at = time.time()
        self.begin("Starting", 0)

    def begin(self, stage: str, tasks: int) -> None:
        self._stage, self._tasks = stage, tasks
        self._began, self._paid_before = time.monotonic(), self.counts.paid_tokens
        self.counts.tasks = 0

    async def keep_reporting(self) -> None:
        started = spoke = time.monotonic()
        while True:
            progress = self._write("running")
            now = time.monotonic()
            if now - spoke > min(max(5, (now - started) / 8), 120):
                self.say(str(progress))
                spoke = now
            await asyncio.sleep(1)

    def end(self, state: str, stage: str, detail: str = "") -> None:
        self._stage = stage
        self.say(f"{self._write(state)}. {detail}".strip(), aloud=state != "failed")  # a failure is raised too

    def say(self, line: str, aloud: bool = True) -> None:
        if self._echo and aloud:
            print(line, flush=True)
        with contextlib.suppress(OSError), (self._folder / "sweep.log").open("a", encoding="utf-8") as log:
            log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}\n")

    def _write(self, state: str) -> Progress:
        counts = self.counts
        for cause in itertools.islice(counts.causes, self._causes_said, MAX_LOGGED_ERRORS):
            self._causes_said += 1
            self.say(cause)
        seconds, paid = time.monotonic() - self._began, counts.paid_tokens - self._paid_before
        done = self._fraction_done(paid)
        progress = Progress(
            state=state,
            stage=self._stage,
            runs_done=counts.runs + (counts.runs_in_open_tasks.total() if state == "running" else 0),
            errors=counts.causes.total(),
            charged_tokens=counts.charged_tokens,
            paid_tokens=counts.paid_tokens,
            dollars=counts.dollars if self._plan.priced else None,
            tokens_per_second=paid / max(seconds, 1e-3),
            eta_seconds=seconds * max(1 / done - 1, 0) if done and state == "running" else None,
            updated_at=time.time(),
            runs_total=self._plan.run_count,
            max_cost=self._plan.settings.max_cost,
            paid_before=self._already_paid,
            last_reply_at=counts.last_reply_at,
            loading=counts.loading,
            looks=self.looks,
            ending=self.ending,
        )
        with contextlib.suppress(OSError):  # a full disk is reported by the store
            write_json(self._folder / "progress.json", vars(progress))
        return progress

    def _fraction_done(self, paid: int) -> float:
        """By what the finished tasks cost, or 0 until one has finished."""
        counts = self.counts
        in_finished = paid - counts.paid_in_open_tasks.total()
        if counts.tasks and in_finished > 0:
            # Quick tasks finish first, so what the open ones have paid can pass this estimate of the whole.
            return min(paid / (in_finished / counts.tasks * self._tasks), (counts.tasks / self._tasks + 1) / 2)
        return 0
