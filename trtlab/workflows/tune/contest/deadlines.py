"""Work that stops at a time of day, or when its job is cancelled."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from trtlab.capture.shared.events import Listener
from trtlab.core.errors import CancelledError
from trtlab.workflows.shared.runners import Runners


class StopSign:
    """Tells whether some runners have been closed, for work that waits for no worker."""

    def __init__(self, runners: Runners) -> None:
        self._is_closed = False
        runners.adopt(self)

    def close(self) -> None:
        self._is_closed = True

    def check(self) -> None:
        if self._is_closed:
            raise CancelledError("The work was cancelled.")


class _LogOnly(Listener):
    def __init__(self, listener: Listener) -> None:
        self.verbose = listener.verbose
        self._listener = listener

    def log(self, line: str) -> None:
        self._listener.log(line)

    def detail(self, text: str) -> None:
        self._listener.detail(text)


@contextmanager
def runners_until(deadline: float, parent: Runners | None) -> Iterator[Runners]:
    """Runners that are closed at `deadline`, or with `parent`. Their work then raises CancelledError.

    The parent hears their log, and neither their progress nor their notices.
    """
    runners = Runners(Listener())
    if parent is not None:
        runners = parent.adopt(Runners(_LogOnly(parent.listener)))
    if time.time() >= deadline:
        runners.close()
    timer = threading.Timer(deadline - time.time(), runners.close)
    timer.daemon = True
    timer.start()
    try:
        with runners:
            yield runners
    finally:
        timer.cancel()
