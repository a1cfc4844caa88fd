"""One piece of background work as the user sees it: its phases, its log and how it ended."""

from __future__ import annotations

import threading
from collections import deque
from time import monotonic

from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.errors import TrtlabError
from trtlab.study import Study

_LOG_LINES = 500


class Activity(Listener):
    """Written by the thread that does the work, and read by any."""

    def __init__(self, title: str, study: Study | None = None) -> None:
        self.title = title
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
        self._lines: deque[str] = deque(maxlen=_LOG_LINES)
        self._lock = threading.Lock()
        self._began, self._took = monotonic(), 0.0

    @property
    def seconds(self) -> float:
        return monotonic() - self._began if self.outcome is None else self._took

    @property
    def lines(self) -> list[str]:
        with self._lock:
            return list(self._lines)

    def progress(self, progress: Progress) -> None:
        if progress.depth == 0 and not progress.finished and not self.phases:
            self.log(progress.phase)
        outer = tuple(phase for phase in self.phases if phase.depth < progress.depth)
        if progress.finished:
            self.phases = outer
        elif any(phase.phase == progress.phase for phase in self.phases):
            self.phases = tuple(progress if old.phase == progress.phase else old for old in self.phases)
        else:
            self.phases = (*outer, progress)

    def notice(self, text: str) -> None:
        self.log(f"Notice: {text}")

    def log(self, line: str) -> None:
        with self._lock:
            self._lines.append(f"{self.seconds:6.1f} s  {line[:1000]}")

    def end(self, outcome: str, error: TrtlabError | None = None) -> None:
        self._took, self.error, self.phases = self.seconds, error, ()
        self.outcome = outcome
