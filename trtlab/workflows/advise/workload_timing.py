"""Timing an engine at a workload's shapes, and timing its switches of profile."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from trtlab.capture import notices
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Progress
from trtlab.core.dims.profiles import profiles_holding
from trtlab.core.dims.shapes import Shape
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement
from trtlab.workflows.advise.timed_workload import SampledShape, TimedWorkload

_SWITCH_ROUNDS = 4


class _Step(NamedTuple):
    """A sampled shape, in the first profile that holds it."""

    profile: int
    #: Its place in the sample.
    position: int
    shape: Shape
    share: float


def warm(runner: Runner, sample: Sequence[SampledShape], inputs: Any = None) -> None:
    """Run each shape once. Kernels are compiled and profiles are set up only the first time."""
    phase = "Running each shape once"
    try:
        for done, step in enumerate(_steps_by_profile(runner, sample)):
            runner.listener.progress(Progress(phase, done, len(sample)))
            runner.infer(step.shape, step.profile, inputs)
    finally:
        runner.listener.progress(Progress(phase, finished=True))


def time_workload(
    runner: Runner, sample: Sequence[SampledShape], iterations: int | None = None, inputs: Any = None
) -> TimedWorkload:
    """Time a runner that `warm` has been through, so that no first run here compiles anything."""
    steps = _steps_by_profile(runner, sample)
    switches = _profile_switches(steps)
    total = len(steps) + len(switches)
    phase = "Measuring shapes"
    if switches:
        phase = "Measuring shapes and switches"

    timed: dict[int, Measurement] = {}
    after_switch: list[Measurement] = []
    try:
        for done, step in enumerate(steps):
            runner.listener.progress(Progress(phase, done, total))
            timed[step.position] = _measure(runner, step, iterations, inputs)
        data = runner.data  # The switches' single runs replace measurements, so they stay out of the study.
        for done, step in enumerate(switches, start=len(steps)):
            runner.listener.progress(Progress(phase, done, total))
            after_switch.append(_measure(runner, step, 1, inputs))
    finally:
        runner.listener.progress(Progress(phase, finished=True))

    data = replace(data, notices=(*data.notices, *notices.about_measurements(data.measurements)))
    in_sample_order = tuple(timed[position] for position in range(len(sample)))
    return TimedWorkload(data, in_sample_order, tuple(after_switch))


def _steps_by_profile(runner: Runner, sample: Sequence[SampledShape]) -> list[_Step]:
    steps = []
    for position, sampled in enumerate(sample):
        profile = profiles_holding(runner.data.profiles, sampled.shape)[0]
        steps.append(_Step(profile, position, sampled.shape, sampled.share))
    return sorted(steps, key=lambda step: step.profile)


def _profile_switches(steps: Sequence[_Step]) -> list[_Step]:
    """Some rounds through the profiles, each at its most frequent shape. One profile needs no switch."""
    most_frequent: dict[int, _Step] = {}
    for step in steps:
        if step.profile not in most_frequent or step.share >= most_frequent[step.profile].share:
            most_frequent[step.profile] = step
    if len(most_frequent) < 2:
        return []
    return list(most_frequent.values()) * _SWITCH_ROUNDS


def _measure(runner: Runner, step: _Step, iterations: int | None, inputs: Any) -> Measurement:
    settings = MeasureSettings(iterations=iterations, layer_timing=False, kernel_trace=False)
    data = runner.measure(step.shape, step.profile, settings, inputs)
    in_profile = [measurement for measurement in data.measurements if measurement.profile == step.profile]
    (measured,) = [measurement for measurement in in_profile if measurement.shape == step.shape]
    return measured
