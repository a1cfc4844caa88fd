"""Timing an engine at a workload's shapes, and timing its switches of profile."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from trtlab.capture import notices
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Progress
from trtlab.core.dims.profiles import profiles_holding
from trtlab.core.dims.shapes import Shape
from trtlab.core.measurements import Measurement
from trtlab.core.settings import MeasureSettings
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload

_SWITCH_ROUNDS = 4


def warm(runner: Runner, visits: Sequence[SampledShape], inputs: Any = None) -> None:
    """Run each shape once. Kernels are compiled and profiles are set up only the first time."""
    phase = "Running each shape once"
    try:
        for done, (profile, at) in enumerate(_by_profile(runner, visits)):
            runner.progress(Progress(phase, done, len(visits)))
            runner.infer(visits[at].shape, profile, inputs)
    finally:
        runner.progress(Progress(phase, finished=True))


def time_workload(
    runner: Runner, visits: Sequence[SampledShape], iterations: int | None = None, inputs: Any = None
) -> TimedWorkload:
    """Time a runner that `warm` has been through, so that every first run here is that of a revisit."""
    plan = _by_profile(runner, visits)
    busiest = dict(sorted(plan, key=lambda step: visits[step[1]].share))
    switches = sorted(busiest.items()) * _SWITCH_ROUNDS if len(busiest) > 1 else []
    steps = itertools.count()
    phase = "Measuring shapes and switches" if switches else "Measuring shapes"

    def measure(profile: int, shape: Shape, runs: int | None) -> Measurement:
        runner.progress(Progress(phase, next(steps), len(plan) + len(switches)))
        data = runner.measure(shape, profile, MeasureSettings(iterations=runs, layer_timing=False), inputs)
        return next(item for item in data.measurements if (item.profile, item.shape) == (profile, shape))

    try:
        timed = {at: measure(profile, visits[at].shape, iterations) for profile, at in plan}
        data = runner.data
        returns = tuple(measure(profile, visits[at].shape, 1) for profile, at in switches)
    finally:
        runner.progress(Progress(phase, finished=True))
    data = replace(data, notices=(*data.notices, *notices.about_measurements(data.measurements)))
    return TimedWorkload(data, tuple(timed[at] for at in range(len(visits))), returns)


def _by_profile(runner: Runner, visits: Sequence[SampledShape]) -> list[tuple[int, int]]:
    """Each visit's profile and its place in the sample."""
    profiles = runner.data.profiles
    return sorted((profiles_holding(profiles, visit.shape)[0], at) for at, visit in enumerate(visits))
