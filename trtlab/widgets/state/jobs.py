"""What a lab does in the background. Each job reports to its worker's activity."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtlab.capture import notices
from trtlab.capture.exploration import run_exploration
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Progress
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.errors import TrtlabWarning
from trtlab.core.study_data import StudyData
from trtlab.study import Study
from trtlab.views.numbers import counted
from trtlab.widgets.state.history import Entry, newly_measured, stamp_of
from trtlab.widgets.state.options import measuring, picked
from trtlab.widgets.state.sources import Model
from trtlab.widgets.state.warm_worker import RELOADED, WarmWorker


def explore(
    worker: WarmWorker, model: Model, options: dict[str, Any], folder: Path, on_entry: Callable[[Entry], None]
) -> None:
    """Build and measure. `on_entry` gets the new entry once its engine is loaded, and kept under `folder`."""
    _mute_warnings()
    stamp = stamp_of(model.source.path)
    runner = worker.for_model(model, options, options.get("profiles"))
    runner.data = replace(runner.data, name=model.source.name)

    def update(data: StudyData) -> None:
        if worker.entry is None:
            engine = None
            if not data.environment.is_cpu:
                engine = runner.save_engine(Path(tempfile.mkdtemp(dir=folder), "model.engine"))
            worker.entry = Entry(0, Study(data), None, model, options, stamp, engine, "measuring")
            on_entry(worker.entry)
        _take(worker, worker.entry, data)

    ending: str | None = "failed"
    try:
        checks = picked(options, ("concrete_dims", "accuracy"))
        run_exploration(runner, options.get("shapes"), measuring(options), on_update=update, **checks)
        ending = None
    finally:
        if (entry := worker.entry) is not None:
            if ending and worker.activity.cancelling:
                ending = "cancelled"
            if ending:
                how = "was cancelled" if ending == "cancelled" else "failed"
                runner.notice(f"Measuring {how} after {counted(len(runner.data.measurements), 'shape')}.")
            _take(worker, entry, runner.data)
            entry.unfinished = ending


def extend(worker: WarmWorker, entry: Entry, shape: Shape, profile: int | None) -> None:
    """Measure one more shape. It is the entry's before the slower checks that the build asked for begin."""
    before = entry.data
    runner = worker.holding(entry) or worker.reload(entry)
    worker.progress(Progress(f"Measuring {format_shape(shape)}"))
    data = runner.measure(shape, profile, replace(measuring(entry.options), brief=True))
    # A worker that has loaded the engine anew knows less than the study of the profiles it has not run.
    ran = {item.profile for item in newly_measured(before, data).values()}
    layers = [layer for layer in before.layers if layer.profile not in ran]
    layers += [layer for layer in data.layers if layer.profile in ran]
    stale = notices.about_measurements(before.measurements)
    kept = [text for text in data.notices if text not in stale]
    is_reloaded = RELOADED in data.notices
    runner.data = replace(
        data,
        layers=tuple(sorted(layers, key=lambda layer: layer.profile)),
        # The timeline is of one process, and a later one has a clock of its own.
        timeline=before.timeline if is_reloaded else data.timeline,
        notices=(*kept, *notices.about_measurements(data.measurements)),
    )
    entry.extended = True
    _take(worker, entry, runner.data)
    if entry.options.get("concrete_dims") and not is_reloaded:
        _follow_up(worker, entry, runner, runner.find_dims)
    if entry.options.get("accuracy"):
        reference = entry.unchanged_model().source.path
        _follow_up(worker, entry, runner, lambda: runner.check_accuracy(reference=reference))


def find_dims(worker: WarmWorker, entry: Entry) -> None:
    """Make the second build that finds the dims which the inspector left open."""
    model, runner, data = entry.unchanged_model(), worker.holding(entry), entry.data
    if runner is None or runner.is_engine:
        # This needs the model and not the measured engine, which is neither built nor loaded.
        runner = worker.for_model(model, entry.options | {"backend": data.environment.backend}, data.profiles)
        runner.start()
        runner.data = data
    _follow_up(worker, entry, runner, runner.find_dims)
    entry.options = entry.options | {"concrete_dims": True}
    if worker.entry is None:
        worker.stop()


def started_runner(worker: WarmWorker, model: Model, options: dict[str, Any], profiles: Any) -> Runner:
    _mute_warnings()
    runner = worker.for_model(model, options, profiles)
    runner.start()
    return runner


def _follow_up(worker: WarmWorker, entry: Entry, runner: Runner, check: Callable[[], object]) -> None:
    """Keep what a check of measured shapes finds, even if it is cut short. The timeline stays as it is."""
    timeline = entry.data.timeline
    try:
        check()
    finally:
        runner.data = replace(runner.data, timeline=timeline)
        _take(worker, entry, runner.data)


def _take(worker: WarmWorker, entry: Entry, data: StudyData) -> None:
    for item in newly_measured(entry.data, data).values():
        worker.log(f"Measured {format_shape(item.shape or {})} in profile {item.profile}")
    worker.activity.study = entry.study = Study(data)


def _mute_warnings() -> None:
    """The lab itself says when figures are the CPU's. A warning would land in whichever cell ran last."""
    warnings.filterwarnings("ignore", category=TrtlabWarning, module=r"trtlab\.widgets\.")
