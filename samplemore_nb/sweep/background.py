"""A sweep that leaves the notebook's kernel free."""

import contextlib
import inspect
import threading
from collections.abc import Callable
from typing import Any

from samplemore_nb.results import Results
from samplemore_nb.sweep.entry import prepare, sweep
from samplemore_nb.sweep.loop import Stopped


class BackgroundSweep:
    def __init__(self, work: Callable[[Callable[[], bool]], Results]) -> None:
        self.error: Exception | None = None
        self.results: Results | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[work])
        self._thread.start()

    def _run(self, work: Callable[[Callable[[], bool]], Results]) -> None:
        def should_stop() -> bool:
            return self._stop.is_set() or not threading.main_thread().is_alive()

        try:
            with contextlib.suppress(Stopped):
                self.results = work(should_stop)
        except Exception as error:
            self.error = error

    def __repr__(self) -> str:
        state = "running" if self.running else "finished" if self.results else "stopped"
        return f"<Sweep in the background: {f'failed. {self.error}' if self.error else state}>"

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        """Ask it to stop, and return at once. Starting the same sweep again resumes."""
        self._stop.set()

    def wait(self) -> Results | None:
        """Its results, or None if it was stopped. Raises what ended it, if it failed."""
        self._thread.join()
        if self.error:
            raise self.error
        return self.results


def start(*args: Any, **arguments: Any) -> BackgroundSweep:
    """Check the arguments, then begin `sweep(...)` in the background. It stops when the program does."""
    given = inspect.signature(sweep).bind(*args, **{"progress": False, **arguments})
    given.apply_defaults()
    return BackgroundSweep(prepare(given.arguments))
