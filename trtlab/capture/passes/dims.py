"""The real dims of the tensors that the inspector leaves at -1.

They come from a second build, with its unfused tensors marked as debug tensors, which runs at each shape.
"""

from __future__ import annotations

from msgspec.structs import replace

from trtlab.capture.passes.check import Check, CheckContext, CheckResults
from trtlab.capture.passes.traced_dims import lacks_dims, traced_tensor_dims
from trtlab.capture.planning import run_request
from trtlab.capture.shared.loading_options import loaded_as

_STAY_UNKNOWN = "Some tensors' dims stay unknown: finding them takes a second build, and so {}."


def find_dims(context: CheckContext) -> CheckResults:
    data = context.data
    lacking = [measurement for measurement in data.measurements if lacks_dims(data, measurement)]
    if not lacking or data.environment.is_cpu:
        return
    if context.builder.source.is_engine:
        context.listener.notice(_STAY_UNKNOWN.format("the ONNX model"))
        return
    if not context.workers.first.can_trace():
        context.listener.notice(_STAY_UNKNOWN.format("a later TensorRT, with unfused debug tensors"))
        return

    with context.workers.second("Finding the tensors' dims with a second build") as tracer:
        plan = context.builder.build_traced(tracer, data)
        traced_layers = tracer.load_tracer(plan, loaded_as(data))
        for measurement in lacking:
            request = run_request(data, measurement.shape, measurement.profile, context.options.inputs)
            seen = tracer.trace(request)
            dims = traced_tensor_dims(data.layers, traced_layers, measurement.profile, seen)
            yield replace(measurement, tensor_dims=dims | measurement.tensor_dims)


PASS = Check(is_wanted=lambda options: options.concrete_dims, run=find_dims)
