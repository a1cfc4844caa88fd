"""A lab without its widgets: the history, and one job at a time in the background."""

from __future__ import annotations

import tempfile
import threading
import traceback
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from trtlab.core.dims.profiles import profiles_holding, resolve_shape
from trtlab.core.dims.shapes import format_shape
from trtlab.core.errors import CancelledError, InputError, RunError, TrtlabError
from trtlab.formats.atomic import check_outputs
from trtlab.widgets.state import jobs
from trtlab.widgets.state.activity import Activity
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.sources import Model, Recorded
from trtlab.widgets.state.warm_worker import WarmWorker

_REDRAW_SECONDS = 0.25
#: Running a cell again leaves its earlier lab alive and out of sight, and that one must not keep the GPU.
_BENCHES: weakref.WeakSet[Workbench] = weakref.WeakSet()


class Workbench:
    """`on_change` is called, on any thread, when there may be something new to show."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.entries: list[Entry] = []
        self.current: Entry | None = None
        self.activity: Activity | None = None
        self.closed = False
        self.on_change = on_change
        self._lock = threading.RLock()
        self._worker = WarmWorker()
        self._read: list[Any] = []
        self._folder = tempfile.TemporaryDirectory(prefix="trtlab-lab-", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        _BENCHES.add(self)

    @property
    def busy(self) -> bool:
        return self.activity is not None and self.activity.outcome is None

    @property
    def warm(self) -> Entry | None:
        """The entry whose engine a worker holds."""
        return self._worker.warm

    def check_open(self) -> None:
        if self.closed:
            raise InputError("This lab is closed. Make another with trtlab.Lab().")

    def check_idle(self) -> None:
        self.check_open()
        if self.busy:
            raise InputError("The lab is at work. Wait for it to finish, or cancel it.")

    def protect(self, *read: Any) -> None:
        """Note files that the lab has read. Whatever is not a path is passed over."""
        self._read += read

    def check_output(self, path: Any) -> None:
        """Refuse a path that cannot be written, or is that of a file which the lab has read."""
        check_outputs([path], self._read)

    def add(self, recorded: Recorded) -> None:
        self._append(Entry(0, recorded.study, recorded.expression))
        self.on_change()

    def choose(self, entry: Entry) -> None:
        self.current = entry
        self.on_change()

    def build(self, model: Model, options: dict[str, Any]) -> None:
        """Start to build and measure. `options` are arguments of `trtlab.explore`."""
        self._protect_options(options)
        job = partial(jobs.explore, self._worker, model, options, self.folder, self._append)
        self._start(Activity(model.source.name), job)

    def measure(self, entry: Entry, given: Any, profile: int | None = None) -> None:
        """Start to measure one more shape. The engine is loaded again if need be, and never rebuilt."""
        if entry.model is None:
            raise InputError("This study was made elsewhere. Open its model or engine to measure more.")
        shape = resolve_shape(entry.data.inputs, given)
        profiles_holding(entry.data.profiles, shape)
        job = partial(jobs.extend, self._worker, entry, shape, profile)
        self._start(Activity(format_shape(shape), entry.study), job, self._worker.keep_kernels)

    def find_dims(self, entry: Entry) -> None:
        """Start the second build that finds the dims which the inspector left open."""
        if reason := entry.why_no_second_build:
            raise InputError(f"The tensors' dims cannot be found here. {reason}")
        job = partial(jobs.find_dims, self._worker, entry)
        self._start(Activity(f"the tensor dims of {entry.data.name}", entry.study), job)

    def run_with(
        self, title: str, model: Model, options: dict[str, Any], work: Callable[[Any], None]
    ) -> None:
        """Start work on several engines in turn. It gets a function from profiles to a started runner."""
        self._protect_options(options)
        self._start(
            Activity(title), partial(work, partial(jobs.started_runner, self._worker, model, options))
        )

    def cancel(self) -> None:
        with self._lock:
            if self.activity is not None and self.busy:
                self.activity.cancelling = True
                self._worker.stop()
        self.on_change()

    def release(self) -> None:
        """End the worker, unless it is at work."""
        with self._lock:
            if not self.busy:
                self._worker.stop()
        self.on_change()

    def close(self) -> None:
        self.closed = True
        self.cancel()
        if self.activity is not None:
            self.activity.settled.wait()
        self.release()
        self._folder.cleanup()

    def _protect_options(self, options: dict[str, Any]) -> None:
        self.protect(options.get("calibration"), *options.get("plugins", ()))

    def _append(self, entry: Entry) -> None:
        with self._lock:
            entry.number = len(self.entries) + 1
            self.entries = [*self.entries, entry]
            self.current = entry

    def _start(
        self, activity: Activity, job: Callable[[], None], once_shown: Callable[[], None] | None = None
    ) -> None:
        with self._lock:
            self.check_idle()
            arguments = (self.activity, activity, job, once_shown)
            self.activity = activity
            threading.Thread(target=self._watch, args=arguments, name="trtlab lab", daemon=True).start()
        self.on_change()

    def _watch(
        self,
        earlier: Activity | None,
        activity: Activity,
        job: Callable[[], None],
        once_shown: Callable[[], None] | None,
    ) -> None:
        """Redraw as the job ends, and until then at a steady pace that does not hold it up."""
        if earlier is not None:
            earlier.settled.wait()  # Its `once_shown` may still be driving the runner.
        thread = threading.Thread(target=self._run, args=(activity, job), name="trtlab job", daemon=True)
        thread.start()
        try:
            is_running = True
            while is_running:
                thread.join(_REDRAW_SECONDS)
                is_running = thread.is_alive()
                self.on_change()
            if once_shown is not None and activity.outcome == "done":
                once_shown()
        finally:
            thread.join()
            activity.settled.set()

    def _run(self, activity: Activity, job: Callable[[], None]) -> None:
        self._worker.activity = activity
        try:
            for other in [bench for bench in _BENCHES if bench is not self and bench.warm]:
                other.release()
            job()
        except Exception as error:  # noqa: BLE001 (nothing above this thread could report it)
            if activity.cancelling:
                failure: TrtlabError = CancelledError("The work was cancelled.")
            elif isinstance(error, TrtlabError):
                failure = error
            else:
                failure = RunError(f"{type(error).__name__}: {error}", traceback.format_exc())
            failure.study = activity.study
            # A refused shape harms nothing, but a GPU that has failed once may go on failing.
            if self._worker.entry is None or not isinstance(failure, InputError):
                self._worker.stop()
            activity.end("cancelled" if activity.cancelling else "failed", failure)
        else:
            activity.end("done")
