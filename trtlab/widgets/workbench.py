"""A lab without its widgets: the history, one job at a time in the background, and one warm worker."""

from __future__ import annotations

import tempfile
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtlab.capture import notices
from trtlab.capture.events import Listener, Progress
from trtlab.capture.exploration import run_exploration
from trtlab.capture.runner import Runner
from trtlab.core.errors import CancelledError, InputError, RunError, TrtlabError, TrtlabWarning
from trtlab.core.profiles import profiles_holding, resolve_shape
from trtlab.core.shapes import Shape, format_shape
from trtlab.core.study_data import StudyData
from trtlab.study import Study
from trtlab.views.numbers import counted
from trtlab.widgets.activity import Activity
from trtlab.widgets.history import Entry, newly_measured
from trtlab.widgets.options import building, measuring
from trtlab.widgets.sources import Model, Recorded

_REDRAW_SECONDS = 0.25
_RELOADED = (
    "Some shapes were measured later, in a new process. Launch-bound times can differ between processes "
    "by 10% and more."
)
#: Running a cell again leaves its earlier lab alive and out of sight, and that one must not keep the GPU.
_BENCHES: weakref.WeakSet[Workbench] = weakref.WeakSet()


class Workbench(Listener):
    """`on_change` is called, on any thread, when there may be something new to show."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.entries: list[Entry] = []
        self.current: Entry | None = None
        self.activity: Activity | None = None
        self.closed = False
        self.on_change = on_change
        self._lock = threading.RLock()
        self._runner: Runner | None = None
        #: The entry that the runner has loaded, or that the build under way has made.
        self._loaded: Entry | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="trtlab-lab-", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        _BENCHES.add(self)

    @property
    def busy(self) -> bool:
        return self.activity is not None and self.activity.outcome is None

    @property
    def warm(self) -> Entry | None:
        """The entry whose engine a worker holds."""
        runner = self._runner
        return self._loaded if runner is not None and runner.alive else None

    def check_open(self) -> None:
        if self.closed:
            raise InputError("This lab is closed. Make another with trtlab.Lab().")

    def check_idle(self) -> None:
        self.check_open()
        if self.busy:
            raise InputError("The lab is at work. Wait for it to finish, or cancel it.")

    def add(self, recorded: Recorded) -> None:
        self._append(Entry(0, recorded.study, recorded.expression))
        self.on_change()

    def choose(self, entry: Entry) -> None:
        self.current = entry
        self.on_change()

    def build(self, model: Model, options: dict[str, Any]) -> None:
        """Start to build and measure. `options` are arguments of `trtlab.explore`."""
        self._start(Activity(model.source.name), lambda: self._explore(model, options))

    def measure(self, entry: Entry, given: Any, profile: int | None = None) -> None:
        """Start to measure one more shape. The engine is loaded again if need be, and never rebuilt."""
        if entry.model is None:
            raise InputError("This study was made elsewhere. Open its model or engine to measure more.")
        shape = resolve_shape(entry.data.inputs, given)
        profiles_holding(entry.data.profiles, shape)
        self._start(Activity(format_shape(shape), entry.study), lambda: self._extend(entry, shape, profile))

    def find_dims(self, entry: Entry) -> None:
        """Start the second build that finds the dims which the inspector left open."""
        if reason := entry.why_no_second_build:
            raise InputError(f"The tensors' dims cannot be found here. {reason}")
        self._start(
            Activity(f"the tensor dims of {entry.data.name}", entry.study), lambda: self._trace(entry)
        )

    def run_with(
        self, title: str, model: Model, options: dict[str, Any], work: Callable[[Any], None]
    ) -> None:
        """Start work on several engines in turn. It gets a function from profiles to a started runner."""

        def started(profiles: Any) -> Runner:
            runner = self._model_runner(model, options, profiles, options.get("backend", "auto"))
            _start_quietly(runner)
            return runner

        self._start(Activity(title), lambda: work(started))

    def cancel(self) -> None:
        with self._lock:
            if self.activity is not None and self.busy:
                self.activity.cancelling = True
                self._stop_worker()
        self.on_change()

    def release(self) -> None:
        """End the worker, unless it is at work."""
        with self._lock:
            if not self.busy:
                self._stop_worker()
        self.on_change()

    def close(self) -> None:
        self.closed = True
        self.cancel()
        if self.activity is not None:
            self.activity.settled.wait()
        self.release()
        self._folder.cleanup()

    def progress(self, progress: Progress) -> None:
        self._listener.progress(progress)

    def notice(self, text: str) -> None:
        self._listener.notice(text)

    def log(self, line: str) -> None:
        self._listener.log(line)

    @property
    def _listener(self) -> Listener:
        return self.activity or Listener()

    def _start(self, activity: Activity, work: Callable[[], None]) -> None:
        with self._lock:
            self.check_idle()
            self.activity = activity
            threading.Thread(
                target=self._watch, args=(activity, work), name="trtlab lab", daemon=True
            ).start()
        self.on_change()

    def _watch(self, activity: Activity, work: Callable[[], None]) -> None:
        """Redraw at a steady pace, however fast the log runs, and without holding up the work."""
        thread = threading.Thread(target=self._run, args=(activity, work), name="trtlab job", daemon=True)
        thread.start()
        try:
            while thread.is_alive():
                thread.join(_REDRAW_SECONDS)
                self.on_change()
            self.on_change()
        finally:
            thread.join()
            activity.settled.set()

    def _run(self, activity: Activity, work: Callable[[], None]) -> None:
        try:
            for other in [bench for bench in _BENCHES if bench is not self and bench.warm]:
                other.release()
            work()
        except Exception as error:  # noqa: BLE001 (nothing above this thread could report it)
            if activity.cancelling:
                failure: TrtlabError = CancelledError("The work was cancelled.")
            elif isinstance(error, TrtlabError):
                failure = error
            else:
                failure = RunError(f"{type(error).__name__}: {error}", traceback.format_exc())
            failure.study = activity.study
            # A refused shape harms nothing, but a GPU that has failed once may go on failing.
            if self._loaded is None or not isinstance(failure, InputError):
                self._stop_worker()
            activity.end("cancelled" if activity.cancelling else "failed", failure)
        else:
            activity.end("done")

    def _explore(self, model: Model, options: dict[str, Any]) -> None:
        # The lab itself says when figures are the CPU's. A warning would land in whichever cell ran last.
        warnings.filterwarnings("ignore", category=TrtlabWarning, module=__name__)
        stamp = _stamp(model.source.path)
        runner = self._model_runner(model, options, options.get("profiles"), options.get("backend", "auto"))
        runner.data = replace(runner.data, name=model.source.name)

        def update(data: StudyData) -> None:
            if self._loaded is None:
                engine = None
                if not data.environment.is_cpu:
                    engine = runner.save_engine(Path(tempfile.mkdtemp(dir=self.folder), "model.engine"))
                self._loaded = Entry(0, Study(data), None, model, options, stamp, engine, "measuring")
                self._append(self._loaded)
            self._take(self._loaded, data)

        ending: str | None = "failed"
        try:
            checks = {name: options.get(name, False) for name in ("concrete_dims", "accuracy")}
            run_exploration(runner, options.get("shapes"), measuring(options), on_update=update, **checks)
            ending = None
        finally:
            if (entry := self._loaded) is not None:
                if ending and self.activity is not None and self.activity.cancelling:
                    ending = "cancelled"
                if ending:
                    how = "was cancelled" if ending == "cancelled" else "failed"
                    runner.notice(f"Measuring {how} after {counted(len(runner.data.measurements), 'shape')}.")
                self._take(entry, runner.data)
                entry.unfinished = ending

    def _extend(self, entry: Entry, shape: Shape, profile: int | None) -> None:
        before = entry.data
        runner = self._runner if self.warm is entry and self._runner else self._reload(entry)
        self.progress(Progress(f"Measuring {format_shape(shape)}"))
        data = runner.measure(shape, profile, measuring(entry.options))
        if entry.options.get("concrete_dims") and _RELOADED not in data.notices:
            data = runner.find_dims()
        if entry.options.get("accuracy") and entry.model is not None:
            _check_unchanged(entry, entry.model.source.path)
            data = runner.check_accuracy(reference=entry.model.source.path)
        # A worker that has loaded the engine anew knows less than the study of the profiles it has not run.
        ran = {item.profile for item in data.measurements if item not in before.measurements}
        layers = [layer for layer in before.layers if layer.profile not in ran]
        layers += [layer for layer in data.layers if layer.profile in ran]
        stale = notices.about_measurements(before.measurements)
        kept = [text for text in data.notices if text not in stale]
        runner.data = replace(
            data,
            layers=tuple(sorted(layers, key=lambda layer: layer.profile)),
            # The timeline is of one process, and a later one has a clock of its own.
            timeline=before.timeline if _RELOADED in data.notices else data.timeline,
            notices=(*kept, *notices.about_measurements(data.measurements)),
        )
        entry.extended = True
        self._take(entry, runner.data)

    def _trace(self, entry: Entry) -> None:
        assert entry.model is not None
        _check_unchanged(entry, entry.model.source.path)
        runner, data = self._runner, entry.data
        if runner is None or self.warm is not entry or runner.is_engine:
            # This needs the model and not the measured engine, which is neither built nor loaded.
            runner = self._model_runner(entry.model, entry.options, data.profiles, data.environment.backend)
            runner.start()
            runner.data = data
        try:
            runner.find_dims()
            entry.options = entry.options | {"concrete_dims": True}
        finally:
            runner.data = replace(runner.data, timeline=data.timeline)
            self._take(entry, runner.data)
        if self._loaded is None:
            self._stop_worker()

    def _reload(self, entry: Entry) -> Runner:
        assert entry.model is not None
        data, path = entry.data, entry.model.source.path
        if entry.engine is None:
            _check_unchanged(entry, path)
        runner = self._new_runner(
            entry.engine or path,
            data.profiles if entry.engine is None else None,
            backend=data.environment.backend,
            device=entry.options.get("device", 0),
            plugins=entry.options.get("plugins"),
        )
        runner.open()
        runner.data = data.with_notice(_RELOADED) if data.measurements else data
        self._loaded = entry
        return runner

    def _model_runner(self, model: Model, options: dict[str, Any], profiles: Any, backend: str) -> Runner:
        given = {
            name: options[name] for name in ("device", "cache", "calibration", "plugins") if name in options
        }
        return self._new_runner(model.source.path, profiles, building(options), backend=backend, **given)

    def _new_runner(self, *arguments: Any, **keywords: Any) -> Runner:
        self._stop_worker()
        self._loaded = None
        runner = Runner(*arguments, **keywords, listener=self)
        with self._lock:
            self._runner = runner
            if self.activity is not None and self.activity.cancelling:
                raise CancelledError("The work was cancelled.")
        return runner

    def _stop_worker(self) -> None:
        with self._lock:
            if self._runner is not None:
                self._runner.close()
            self._runner = None

    def _append(self, entry: Entry) -> None:
        with self._lock:
            entry.number = len(self.entries) + 1
            self.entries = [*self.entries, entry]
            self.current = entry

    def _take(self, entry: Entry, data: StudyData) -> None:
        for item in newly_measured(entry.data, data).values():
            self.log(f"Measured {format_shape(item.shape or {})} in profile {item.profile}")
        entry.study = Study(data)
        if self.activity is not None:
            self.activity.study = entry.study


def _start_quietly(runner: Runner) -> None:
    """As in a build, the result says when it is the CPU's, and a warning would land in the wrong cell."""
    warnings.filterwarnings("ignore", category=TrtlabWarning, module=__name__)
    runner.start()


def _check_unchanged(entry: Entry, path: Path) -> None:
    if _stamp(path) != entry.stamp:
        raise InputError(f'"{path}" has changed since this study was made. Build it again.')


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None
