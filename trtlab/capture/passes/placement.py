"""Whether a shape's time depends on which block of the GPU's memory holds its activations."""

from __future__ import annotations

from msgspec.structs import replace

from trtlab.capture.shared.bound_shape import BoundShape, ShapePass
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement


def measure_placement(bound: BoundShape, settings: MeasureSettings, measurement: Measurement) -> Measurement:
    if not settings.kernel_trace:
        return measurement
    return replace(measurement, placement=bound.time_in_two_blocks(settings))


PASS = ShapePass(measure_placement)
