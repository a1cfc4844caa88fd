"""A lab's one worker process, which keeps the last engine loaded."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Listener, Progress
from trtlab.core.errors import CancelledError, TrtlabError
from trtlab.widgets.state.activity import Activity
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.options import building, picked
from trtlab.widgets.state.sources import Model

RELOADED = (
    "Some shapes were measured later, in a new process. Launch-bound times can differ between processes "
    "by 10% and more."
)
_LOADER_OPTIONS = ("device", "cache", "plugins")


class WarmWorker(Listener):
    """The job's thread makes runners, each of which ends the one before. Any thread may `stop` it."""

    def __init__(self) -> None:
        #: The job under way or last ended, which hears what the runner says.
        self.activity = Activity("")
        #: The entry that the runner has loaded, or that the build under way has made.
        self.entry: Entry | None = None
        self._runner: Runner | None = None
        self._lock = threading.Lock()

    @property
    def warm(self) -> Entry | None:
        """The entry whose engine a live process holds."""
        runner = self._runner
        return self.entry if runner is not None and runner.alive else None

    def holding(self, entry: Entry) -> Runner | None:
        return self._runner if self.warm is entry else None

    def for_model(self, model: Model, options: Mapping[str, Any], profiles: Any) -> Runner:
        """A runner that is not yet started. `options` are arguments of `trtlab.explore`."""
        given = picked(options, (*_LOADER_OPTIONS, "backend", "calibration"))
        return self._new(model.source.path, profiles, building(options), **given)

    def reload(self, entry: Entry) -> Runner:
        """A runner with the entry's own engine, or on the CPU its model, and its study so far."""
        data, given = entry.data, picked(entry.options, _LOADER_OPTIONS)
        source = (
            (entry.unchanged_model().source.path, data.profiles) if entry.engine is None else (entry.engine,)
        )
        runner = self._new(*source, backend=data.environment.backend, **given)
        runner.open()
        runner.data = data.with_notice(RELOADED) if data.measurements else data
        self.entry = entry
        return runner

    def keep_kernels(self) -> None:
        """Save what the runtime has compiled. The lab may be closed meanwhile, and that loses only time."""
        if (runner := self._runner) is not None:
            with suppress(TrtlabError):
                runner.keep_kernels()

    def stop(self) -> None:
        with self._lock:
            if self._runner is not None:
                self._runner.close()
            self._runner = None

    def progress(self, progress: Progress) -> None:
        self.activity.progress(progress)

    def notice(self, text: str) -> None:
        self.activity.notice(text)

    def log(self, line: str) -> None:
        self.activity.log(line)

    def _new(self, *arguments: Any, **keywords: Any) -> Runner:
        self.stop()
        self.entry = None
        runner = Runner(*arguments, **keywords, listener=self)
        with self._lock:
            self._runner = runner
            if self.activity.cancelling:
                raise CancelledError("The work was cancelled.")
        return runner
