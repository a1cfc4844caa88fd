"""A runner's worker process, and the second one that some checks need."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trtlab.capture.client.process import WorkerProcess
from trtlab.capture.shared.backends import Choice, Job
from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.environment import Environment
from trtlab.core.errors import CancelledError
from trtlab.core.monitor import memory_monitor


class _Untimed(Listener):
    """Passes on a second worker's progress and log, and keeps its memory out of the study's timeline."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def progress(self, progress: Progress) -> None:
        self._listener.progress(progress)

    def log(self, line: str) -> None:
        self._listener.log(line)


class Workers:
    """The first worker opens its runtime as soon as this is made, while the caller reads the model.

    One thread makes the calls, `started` first. Any thread may `close`.
    """

    def __init__(self, job: Job, listener: Listener) -> None:
        self._job, self._listener = job, listener
        self._running: list[WorkerProcess] = []
        self.closed = False
        self._first = self._launch(job, listener)

    @property
    def alive(self) -> bool:
        return self._first.alive

    def started(self) -> tuple[Choice, Environment]:
        """Wait for the runtime that the first worker chose."""
        chosen: tuple[Choice, Environment] = self._first.result()
        return chosen

    def call(self, method: str, *arguments: Any) -> Any:
        return self._first.call(method, *arguments)

    def restart(self) -> None:
        """Leave the first worker behind, and with it all the memory that it holds."""
        self._first.stop()
        self._first = self._launch(self._job, self._listener)
        self.started()

    @contextmanager
    def second(self, on_cpu: bool) -> Iterator[WorkerProcess]:
        worker = self._launch(Job("cpu") if on_cpu else self._job, _Untimed(self._listener))
        try:
            worker.result()
            yield worker
        finally:
            worker.stop()

    def close(self) -> None:
        self.closed = True
        for worker in self._running:
            worker.stop()

    def _launch(self, job: Job, listener: Listener) -> WorkerProcess:
        worker = WorkerProcess(listener, memory_monitor(job.device))
        self._running = [*(other for other in self._running if other.alive), worker]
        if self.closed:  # Checked last, since another thread may have closed this meanwhile.
            worker.stop()
            raise CancelledError("The work was cancelled.")
        worker.send("start", job)
        return worker
