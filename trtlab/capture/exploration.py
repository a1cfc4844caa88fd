"""The whole job on one runner: build, inspect, measure every shape, and run the checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from trtlab.capture import notices
from trtlab.capture.passes import model_graph
from trtlab.capture.passes.all_passes import wanted_checks
from trtlab.capture.passes.check import CheckOptions
from trtlab.capture.planning import ChosenShapes, PlannedShape, plan_shapes
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Progress
from trtlab.core.dims.shapes import Shape
from trtlab.core.errors import ShapeRefusedError
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.study_data import StudyData
from trtlab.formats.samples.reading import open_samples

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
    """`on_update` gets the study once the engine is inspected, and again after each shape and check."""
    inputs = runner.inputs if inputs is None else open_samples(inputs)
    options = CheckOptions(settings or MeasureSettings(), inputs, concrete_dims, accuracy)
    checks = wanted_checks(options)

    # Refuse mistakes before the slow build. An engine's inputs are known only once it is loaded.
    if not runner.is_engine:
        plan = plan_shapes(runner.data, shapes, inputs, sweep=not runner.follows_samples)
        notices.tell(runner.listener, plan.notices)
    for check in checks:
        runner.validate_check(check, options)
    runner.start(checks_accuracy=bool(accuracy))
    runner.check_settings(options.settings)

    runner.build(save_engine)
    runner.load()
    # The graph is stored before any shape, so that a study which is cut short has it too.
    on_update(runner.run_check(model_graph.PASS, options))

    plan = plan_shapes(runner.data, shapes, inputs, sweep=not runner.follows_samples)
    notices.tell(runner.listener, plan.notices)
    listed_by_user = shapes is not None and not isinstance(shapes, ChosenShapes)
    refusals = _measure_shapes(runner, plan.shapes, options, on_update, listed_by_user)
    runner.keep_kernels()
    notices.tell(runner.listener, notices.about_skipped_shapes(refusals))

    for check in checks:
        on_update(runner.run_check(check, options))
    return runner.data


def _measure_shapes(
    runner: Runner,
    plan: Sequence[PlannedShape],
    options: CheckOptions,
    on_update: Callable[[StudyData], None],
    listed_by_user: bool,
) -> list[tuple[Shape, ShapeRefusedError]]:
    """Measure the plan, and give the shapes that were skipped.

    A model need not run at every shape that trtlab picked, but must at one, and at all that the user named.
    """
    refusals = []
    try:
        for done, planned in enumerate(plan):
            runner.listener.progress(Progress(_PHASE, done, len(plan)))
            try:
                on_update(runner.measure(planned.shape, planned.profile, options.settings, options.inputs))
            except ShapeRefusedError as error:
                refusals.append((planned.shape, error))
                if listed_by_user or _is_in_users_profile(runner, planned) or len(refusals) == len(plan):
                    raise
    finally:
        runner.listener.progress(Progress(_PHASE, len(plan), len(plan), finished=True))
        notices.tell(runner.listener, notices.about_measurements(runner.data.measurements))
    return refusals


def _is_in_users_profile(runner: Runner, planned: PlannedShape) -> bool:
    """Whether the user wrote this very shape, as a profile's min, opt or max."""
    if runner.chose_profile:
        return False
    profile = runner.data.profiles[planned.profile]
    return planned.shape in (profile.min, profile.opt, profile.max)
