"""Start, stop and watch a sweep. All that it shows comes from the sweep's folder, so any process may be the writer."""

import threading
import time
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from samplemore_nb.analysis.leaderboard import leaderboard
from samplemore_nb.errors import InputError
from samplemore_nb.presets import load_preset, preset_names
from samplemore_nb.results import PathName
from samplemore_nb.store import Store, has_results
from samplemore_nb.sweep import sweep
from samplemore_nb.sweep.background import BackgroundSweep
from samplemore_nb.sweep.progress import Progress, duration, read_progress
from samplemore_nb.views.markup import LEADERBOARD, TEMPLATES
from samplemore_nb.views.panels import bar, dress, problem, row, span

POLL_SECONDS = 0.5
BOARD_PAUSE = 20  # times what the last leaderboard took, so that reading never starves the sweep
LOG_LINES = 8
_LOG_BYTES = 8192
_OWN = "(your arguments)"
_COLUMNS = {"strategy", "budget", "accuracy", "completion_tokens", "samples", "error_rate", "dollars", "runs"}
_BOARD = TEMPLATES.from_string(
    """{% from "parts.html" import table %}<style>{% include "parts.css" %}</style>
{% for (model, phase), rows in board.groupby(["model", "phase"], sort=false) %}
<h4>{{ model }}, {{ phase }} tasks</h4>{{ table(rows, columns) }}
{% endfor %}"""
)
# By folder, so that running the cell again does not lose the means to stop a sweep.
_started: dict[Path, BackgroundSweep] = {}


class Monitor(widgets.VBox):  # type: ignore[misc]
    def __init__(self, preset: str | None, watch: PathName | None, overrides: dict[str, Any]) -> None:
        super().__init__()
        self._watch, self._overrides = watch, overrides
        self._arguments: dict[str, Any] | None = None  # None until they have passed a dry run
        self._folder: Path | None = None
        self._billed: float | None = None  # when the folder last changed before its bill; None asks for a new one
        self._board_of: tuple[Path, float] | None = None
        self._board_due = 0.0
        self._closed, self._lock = threading.Event(), threading.RLock()

        names = list(dict.fromkeys([*preset_names(), *filter(None, [preset])]))
        self.preset = widgets.Dropdown(options=names, value=preset, description="Preset", disabled=preset == _OWN)
        self.start = widgets.Button(description="Start", icon="play", button_style="primary", disabled=True)
        self.stop = widgets.Button(description="Stop", icon="stop", disabled=True)
        self.bill, self.status, self.board, self.tail = (widgets.HTML() for _ in range(4))
        self.preset.observe(self._forget_bill, "value")
        self.start.on_click(self._start)
        self.stop.on_click(self._stop)
        controls = [] if watch else [row(self.preset, self.start, self.stop), self.bill]
        dress(self, [*controls, self.status, self.board, self.tail])
        threading.Thread(target=self._poll, name="samplemore monitor").start()

    def close(self) -> None:
        """Stop watching. A sweep goes on."""
        self._closed.set()
        super().close()

    def _forget_bill(self, _: object) -> None:
        with self._lock:
            self._arguments, self._billed, self._board_due, self.start.disabled = None, None, 0, True

    def _start(self, _: object) -> None:
        with self._lock:
            if self._arguments and self._folder and not self.start.disabled:
                self.start.disabled, self.stop.disabled = True, False
                _started[self._folder] = BackgroundSweep(**self._arguments)

    def _stop(self, _: object) -> None:
        if self._folder in _started:
            _started[self._folder].stop()

    def _poll(self) -> None:
        # Not a daemon thread: one that Python's exit catches inside DuckDB aborts the process.
        while not self._closed.is_set() and threading.main_thread().is_alive():
            try:
                self._refresh()
            except Exception as error:  # a damaged folder, say; the next look may succeed
                self.status.value = problem(error)
            self._closed.wait(POLL_SECONDS)

    def _refresh(self) -> None:
        if self._watch:
            self._folder = Path(self._watch).expanduser().resolve()
        elif self._billed is None:
            self._make_bill()
        if (folder := self._folder) is None:
            self.status.value = self.board.value = self.tail.value = ""
            return
        with self._lock:
            handle = _started.get(folder)
            ours, progress = bool(handle and handle.running), read_progress(folder)
            running = ours or bool(progress and progress.state == "running")
            self.start.disabled, self.stop.disabled = running or self._arguments is None, not ours
            self.start.description = "Resume" if progress else "Start"
        changed = progress.updated_at if progress else 0
        if not running and changed != self._billed:
            self._billed = None
        self.bill.layout.display = "none" if running else None
        if ours and changed == self._billed and not (progress and progress.state == "running"):
            self.status.value = '<p role="status"><b>Starting…</b> The first use of a local model downloads it.</p>'
        else:
            failure = problem(handle.error) if handle and handle.error and not running else ""
            self.status.value = failure + _status_html(folder, progress, ours, bool(self._watch))
        self.tail.value = _log_html(folder / "sweep.log")
        if (folder, changed) != self._board_of and (not running or time.monotonic() > self._board_due):
            began = time.monotonic()
            self.board.value = _board_html(folder, progress)
            self._board_of, self._board_due = (folder, changed), began + BOARD_PAUSE * (time.monotonic() - began)

    def _make_bill(self) -> None:
        """It may download tasks, so it runs on the polling thread."""
        preset, arguments, folder, progress = self.preset.value, None, None, None
        self.bill.value = f"<p>{span('Working out the bill…', 'muted')}</p>"
        try:
            given = {"out": "outputs/sweep", **self._overrides}
            given = given if preset == _OWN else load_preset(preset, self._overrides)
            folder = Path(given["out"]).expanduser().resolve()
            progress = read_progress(folder)
            html = f'<p class="sm-log sm-verbatim">{escape(str(sweep(**given, dry_run=True)))}</p>'
            arguments = given
        except Exception as error:
            html = problem(error)
        with self._lock:
            if preset == self.preset.value:
                self._arguments, self._folder, self.bill.value = arguments, folder, html
                self._billed = progress.updated_at if progress else 0


def monitor(preset: PathName | None = None, *, watch: PathName | None = None, **arguments: Any) -> Monitor:
    """Controls for a preset or a YAML file, with `arguments` of `sweep` on top. Nothing is called until Start.

    With models, strategies and tasks and no preset, the arguments are the whole sweep. `watch` only follows a folder.
    """
    if watch and (preset or arguments):
        raise InputError("watch= only follows a folder. Leave out the preset and the sweep's arguments, or `watch`.")
    if preset is None:
        names = preset_names()
        whole = {"models", "strategies", "tasks"} <= arguments.keys()
        preset = _OWN if whole else "demo" if "demo" in names else names[0]
    return Monitor(str(preset), watch, arguments)


def _status_html(folder: Path, progress: Progress | None, ours: bool, watching: bool) -> str:
    if progress is None:
        advice = (
            "Run `samplemore run PRESET --set out=FOLDER`, and it will appear here." if watching else "Press Start."
        )
        return f"<p>{span(f'No sweep has written to {folder} yet. {advice}', 'muted')}</p>"
    running = progress.state == "running"
    title = f"Running{'' if ours else ' in another process'}: {progress.stage}" if running else progress.stage
    saved = progress.charged_tokens - progress.paid_tokens
    dollars = "unknown" if progress.dollars is None else f"${progress.dollars:,.{2 if progress.dollars >= 1 else 4}f}"
    cap = f"of a ${progress.max_cost:,g} cap" if progress.max_cost else "no cap"
    eta = "–" if not running else "…" if progress.eta_seconds is None else duration(progress.eta_seconds)
    figures = [
        ("Runs", f"{progress.runs_done:,}", f"of {progress.runs_total:,}"),
        ("Time left", eta, "in this stage"),
        ("Tokens a second", f"{progress.tokens_per_second:,.0f}" if running else "–", "mean of this stage"),
        ("Tokens paid", f"{progress.paid_tokens:,}", f"{progress.charged_tokens:,} charged to runs"),
        (
            "Tokens saved",
            f"{max(saved, 0):,}",
            "by sharing draws" if saved >= 0 else f"{-saved:,} more paid than charged",
        ),
        ("Dollars", dollars, "the model has no prices" if progress.dollars is None else cap),
        ("Errors", f"{progress.errors:,}", "retried on resume"),
    ]
    cards = "".join(
        f'<div class="sm-card">{span(name, "muted")}{span(figure, "figure")}{span(detail, "muted")}</div>'
        for name, figure, detail in figures
    )
    return (
        f'<p><b class="sm-stage">{escape(title)}</b> &nbsp;{span(folder, "muted")}</p>'
        f'{bar(progress.runs_done / max(progress.runs_total, 1))}<div class="sm-cards">{cards}</div>'
    )


def _board_html(folder: Path, progress: Progress | None) -> str:
    if not has_results(folder) or (board := leaderboard(Store([folder]))).empty:
        return ""
    caution = "Provisional: short runs finish first, and rows cover different tasks."
    unfinished = progress is not None and progress.runs_done < progress.runs_total
    table = _BOARD.render(board=board, columns=[column for column in LEADERBOARD if column.name in _COLUMNS])
    return table + (f"<p>{span(caution, 'muted')}</p>" if unfinished else "")


def _log_html(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - _LOG_BYTES))
        lines = log.read().decode("utf-8", "replace").splitlines()[-LOG_LINES:]
    return f'<h4>Log</h4><div class="sm-log sm-verbatim">{escape(chr(10).join(lines))}</div>'
