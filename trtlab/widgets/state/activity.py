"""One piece of background work as the user sees it: its phases, its log and how it ended."""

from __future__ import annotations

import threading
from collections import deque
from time import monotonic

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.errors import TrtlabError
from trtlab.study import Study
from trtlab.widgets.state.history import BuildRequest

_MAX_LOG_LINES = 500
_MAX_LINE_LENGTH = 1000


class Activity(Listener):
    """A job's progress. The job's own thread writes it, and any thread may read it."""

    def __init__(self, title: str, study: Study | None = None, build: BuildRequest | None = None) -> None:
        self.title = title
        #: Set if it is a build from the Build tab.
        self.build = build
        #: The study that it makes or adds to, so far.
        self.study = study
        #: The phases under way, outermost first.
        self.phases: tuple[Progress, ...] = ()
        #: None while it runs, and then "done", "cancelled" or "failed".
        self.outcome: str | None = None
        self.error: TrtlabError | None = None
        self.cancelling = False
        #: Set once it has ended, the widgets show that, and the worker is free.
        self.settled = threading.Event()
        self._lines: deque[str] = deque(maxlen=_MAX_LOG_LINES)
        self._lock = threading.Lock()
        self._started = monotonic()
        self._final_seconds = 0.0

    @property
    def seconds(self) -> float:
        """How long it has been running, or how long it took."""
        if self.outcome is None:
            return monotonic() - self._started
        return self._final_seconds

    @property
    def lines(self) -> list[str]:
        """The latest lines of the log."""
        with self._lock:
            return list(self._lines)

    def progress(self, progress: Progress) -> None:
        """Start, advance or finish a phase. Starting or finishing one ends all that are at least as deep."""
        if progress.depth == 0 and not progress.finished and not self.phases:
            self.log(progress.phase)
        outer_phases = [phase for phase in self.phases if phase.depth < progress.depth]
        names = [phase.phase for phase in self.phases]
        if progress.finished:
            phases = outer_phases
        elif progress.phase in names:
            phases = list(self.phases)
            phases[names.index(progress.phase)] = progress
        else:
            phases = [*outer_phases, progress]
        self.phases = tuple(phases)

    def notice(self, text: str) -> None:
        self.log(f"Notice: {text}")

    def log(self, line: str) -> None:
        with self._lock:
            self._lines.append(f"{self.seconds:6.1f} s  {line[:_MAX_LINE_LENGTH]}")

    def wait(self, timeout: float | None) -> None:
        """Wait until it has settled."""
        started = monotonic()
        # Each wait ends as soon as the work does. On Windows, only a wait with a timeout can be interrupted.
        while not self.settled.wait(0.05):
            if timeout is not None and monotonic() - started > timeout:
                raise TimeoutError(f"The lab is still at work after {timeout} s.")

    def end(self, outcome: str, error: TrtlabError | None = None) -> None:
        self._final_seconds = self.seconds
        self.error = error
        self.phases = ()
        self.outcome = outcome  # Set last, since other threads take it to mean that the rest is final.
