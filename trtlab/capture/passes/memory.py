"""The memory that a shape takes: inputs, outputs and activations, and the driver's own figure."""

from __future__ import annotations

from msgspec.structs import replace

from trtlab.capture.shared.bound_shape import BoundShape, ShapePass
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement


def measure_memory(bound: BoundShape, settings: MeasureSettings, measurement: Measurement) -> Measurement:
    use = bound.memory_use()
    return replace(
        measurement,
        input_bytes=use.input_bytes,
        output_bytes=use.output_bytes,
        activation_bytes=use.activation_bytes,
        driver=use.driver,
    )


PASS = ShapePass(measure_memory)
