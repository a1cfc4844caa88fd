"""The whole job on one runner: check, build, inspect, and measure every shape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from trtlab.capture import notices
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Progress
from trtlab.core.dims.profiles import profiles_holding, resolve_shapes
from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.dims.sweep import spread
from trtlab.core.errors import ShapeRefusedError
from trtlab.core.settings import MeasureSettings
from trtlab.core.study_data import StudyData
from trtlab.network.feeds import check_feeds, numpy_dtype

_PHASE = "Measuring shapes"


def run_exploration(
    runner: Runner,
    shapes: Any = None,
    settings: MeasureSettings | None = None,
    inputs: Any = None,
    save_engine: Any = None,
    on_update: Callable[[StudyData], None] = lambda data: None,
    concrete_dims: bool = False,
    accuracy: Any = False,
) -> StudyData:
    """`on_update` gets the study once the engine is inspected, and again after each shape."""
    settings = settings or MeasureSettings()
    if not runner.is_engine:
        _plan(runner.data, shapes, inputs)
    reference = None if isinstance(accuracy, bool) else accuracy
    if accuracy:
        runner.reference_source(reference)
    runner.start()
    runner.check_settings(settings)
    runner.build(save_engine)
    on_update(runner.load())
    plan = _plan(runner.data, shapes, inputs)
    refusals = []
    try:
        for done, (index, shape) in enumerate(plan):
            runner.progress(Progress(_PHASE, done, len(plan)))
            profile = runner.data.profiles[index]
            try:
                on_update(runner.measure(shape, index, settings, inputs))
            except ShapeRefusedError as error:
                # A model need not run at every size that trtlab picked, but must at those the user named.
                named = not runner.chose_profile and shape in (profile.min, profile.opt, profile.max)
                refusals.append((shape, error))
                if shapes is not None or named or len(refusals) == len(plan):
                    raise
    finally:
        runner.progress(Progress(_PHASE, len(plan), len(plan), finished=True))
        for text in notices.about_measurements(runner.data.measurements):
            runner.notice(text)
    runner.keep_kernels()
    if refusals:
        skipped = "; ".join(format_shape(shape) for shape, _ in refusals[:5]) + "; …" * (len(refusals) > 5)
        runner.notice(f"{len(refusals)} of the chosen shapes were skipped ({skipped}). {refusals[0][1]}")
    if accuracy:
        on_update(runner.check_accuracy(inputs, reference))
    return runner.find_dims(inputs) if concrete_dims else runner.data


def _plan(data: StudyData, shapes: Any, inputs: Any) -> list[tuple[int, Shape]]:
    """Each (profile, shape) to measure, profile by profile since a switch is slow. Checks the data too."""
    for spec in data.inputs:
        numpy_dtype(spec)
    if inputs is not None and not callable(inputs):
        check_feeds(data.inputs, inputs)
    if shapes is None:
        return [
            (index, shape) for index, each in enumerate(data.profiles) for shape in spread(data.inputs, each)
        ]
    listed = resolve_shapes(data.inputs, shapes)
    pairs = [(index, shape) for shape in listed for index in profiles_holding(data.profiles, shape)]
    return sorted(pairs, key=lambda pair: pair[0])
