"""A runner's worker process, and the second one that some checks need."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from trtlab.capture.client.process import WorkerProcess
from trtlab.capture.shared.backends import Choice, Job
from trtlab.capture.shared.events import Listener, Progress, report_phase
from trtlab.capture.shared.protocol import WorkerCalls
from trtlab.core.environment import Environment
from trtlab.core.errors import CancelledError
from trtlab.core.monitor import memory_monitor

_WaitForRuntime = Callable[[], tuple[Choice, Environment]]


class _ProgressAndLogOnly(Listener):
    """Passes on a second worker's progress and log, and keeps its memory out of the study's timeline."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def progress(self, progress: Progress) -> None:
        self._listener.progress(progress)

    def log(self, line: str) -> None:
        self._listener.log(line)


class Workers:
    """The first worker begins to open its runtime as soon as this is made.

    One thread makes the calls, beginning with `wait_for_runtime`. Any thread may `close`.
    """

    def __init__(self, job: Job, listener: Listener) -> None:
        self.closed = False
        self._job = job
        self._listener = listener
        self._running: list[WorkerProcess] = []
        self._first, self._wait_for_first = self._launch(job, listener)

    @property
    def first(self) -> WorkerCalls:
        """The worker that builds and measures. It is another one after `restart`, so do not keep it."""
        return self._first.calls

    @property
    def alive(self) -> bool:
        return self._first.alive

    def wait_for_runtime(self) -> tuple[Choice, Environment]:
        """The runtime that the first worker chose."""
        return self._wait_for_first()

    def restart(self) -> None:
        """Replace the first worker with a new one, which frees all the memory that it held."""
        self._first.stop()
        self._first, self._wait_for_first = self._launch(self._job, self._listener)
        self.wait_for_runtime()

    @contextmanager
    def second(self, phase: str, on_cpu: bool = False, with_cupti: bool = False) -> Iterator[WorkerCalls]:
        """A started worker beside the first, for one phase of work. `close` ends it too."""
        job = replace(self._job, with_cupti=with_cupti)
        if on_cpu:
            job = Job("cpu")
        with report_phase(self._listener, phase):
            process, wait_for_runtime = self._launch(job, _ProgressAndLogOnly(self._listener))
            try:
                wait_for_runtime()
                yield process.calls
            finally:
                process.stop()

    def close(self) -> None:
        self.closed = True
        for process in self._running:
            process.stop()

    def _launch(self, job: Job, listener: Listener) -> tuple[WorkerProcess, _WaitForRuntime]:
        process = WorkerProcess(listener, memory_monitor(job.device))
        still_running = [other for other in self._running if other.alive]
        self._running = [*still_running, process]
        if self.closed:  # Checked last, since another thread may have closed this meanwhile.
            process.stop()
            raise CancelledError("The work was cancelled.")
        return process, process.begin(WorkerCalls.start, job)
