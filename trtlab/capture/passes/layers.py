"""Each layer's time, from the runtime's profiler, and the dims that the runtime reports for its tensors.

The profiler adds overhead to every layer, so these runs are apart from those that give the latency.
"""

from __future__ import annotations

from msgspec.structs import replace

from trtlab.capture.shared.bound_shape import BoundShape, ShapePass
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement


def measure_layers(bound: BoundShape, settings: MeasureSettings, measurement: Measurement) -> Measurement:
    profiled = bound.profile_layers(settings)
    return replace(measurement, layer_times=profiled.times, tensor_dims=profiled.tensor_dims)


PASS = ShapePass(measure_layers)
