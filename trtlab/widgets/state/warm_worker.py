"""A lab's one worker process, which keeps the last engine loaded."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from trtlab.analysis.accuracy import predicted_for
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Listener, Progress
from trtlab.capture.shared.loading_options import loaded_as
from trtlab.core.errors import CancelledError, TrtlabError
from trtlab.core.options.conflicts import check_building
from trtlab.widgets.state.activity import Activity
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.options import LOADER_OPTIONS, options_named
from trtlab.widgets.state.sources import Model
from trtlab.workflows.shared.runners import Runners

RELOADED = (
    "Some shapes were measured later, in a new process. Launch-bound times can differ between processes "
    "by 10% and more."
)


class WarmWorker(Listener):
    """Holds one runner, or a workflow's. Only the job's thread makes them, but any thread may `stop`."""

    def __init__(self) -> None:
        #: The job under way or last ended, which hears what the runner says.
        self.activity = Activity("")
        #: The entry that the runner has loaded, or that the build under way has made.
        self.entry: Entry | None = None
        self._runner: Runner | None = None
        self._workflow_runners: Runners | None = None
        self._lock = threading.Lock()

    @property
    def warm(self) -> Entry | None:
        """The entry whose engine a live process holds."""
        runner = self._runner
        if runner is None or not runner.alive:
            return None
        return self.entry

    def holding(self, entry: Entry) -> Runner | None:
        """The runner, if it has this entry's engine loaded."""
        if self.warm is not entry:
            return None
        return self._runner

    def for_model(self, model: Model, options: Mapping[str, Any], profiles: Any) -> Runner:
        """A runner that is not yet started. `options` are arguments of `trtlab.explore`."""
        settings, given = check_building(options)
        if settings.part is not None and model.export is not None:
            settings = replace(settings, part=model.export.arguments["part"])
            given["calibration"] = model.export.arguments.get("calibration")  # The part's own.
        return self._replace_runner(model.source.path, profiles, settings, inputs=model.samples, **given)

    def reload(self, entry: Entry) -> Runner:
        """A runner with the entry's own engine, or on the CPU its model, and its study so far."""
        data = entry.data
        options = options_named(entry.options, LOADER_OPTIONS)
        # The CPU predicts each new shape's error from the build's options.
        predicts = predicted_for(data) is not None
        if predicts:
            options = entry.options
        settings, given = check_building(options)
        given["backend"] = data.environment.backend
        if entry.model is not None:
            given["inputs"] = entry.model.samples
        if entry.engine is None:
            path = entry.unchanged_model().source.path
            runner = self._replace_runner(path, data.profiles, settings, **given)
        else:
            runner = self._replace_runner(entry.engine, None, settings, **given)
        runner.open(loaded_as(data), checks_accuracy=predicts)
        if data.measurements:
            data = data.with_notice(RELOADED)
        runner.resume(data)
        self.entry = entry
        return runner

    def hand_over_to(self, runners: Runners) -> Runners:
        """For a workflow that opens its own runners. It gets the GPU to itself, and `stop` cancels it."""
        self.stop()
        self.entry = None
        with self._lock:
            self._workflow_runners = runners
            if self.activity.cancelling:
                raise CancelledError("The work was cancelled.")
        return runners

    def keep_kernels(self) -> None:
        """Save what the runtime has compiled. The lab may be closed meanwhile, and that loses only time."""
        runner = self._runner
        if runner is not None:
            with suppress(TrtlabError):
                runner.keep_kernels()

    def stop(self) -> None:
        with self._lock:
            if self._runner is not None:
                self._runner.close()
            if self._workflow_runners is not None:
                self._workflow_runners.close()
            self._runner = None
            self._workflow_runners = None

    def progress(self, progress: Progress) -> None:
        self.activity.progress(progress)

    def notice(self, text: str) -> None:
        self.activity.notice(text)

    def log(self, line: str) -> None:
        self.activity.log(line)

    def _replace_runner(self, *arguments: Any, **keywords: Any) -> Runner:
        self.stop()
        self.entry = None
        runner = Runner(*arguments, **keywords, listener=self)
        with self._lock:
            self._runner = runner
            if self.activity.cancelling:
                raise CancelledError("The work was cancelled.")
        return runner
