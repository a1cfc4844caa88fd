"""Checks of shapes already measured. Each uses a second worker, and leaves the first one's memory alone."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from trtlab.capture.passes.traced_dims import lacks_dims, with_traced_dims
from trtlab.capture.shared.output_error import output_error
from trtlab.capture.source import Source
from trtlab.core.dims.shapes import format_shape
from trtlab.core.errors import InputError, quoted
from trtlab.network.feeds import numpy_dtype

if TYPE_CHECKING:
    from trtlab.capture.runner import Runner

_UNSCALED = "Accuracy was not checked: the engine holds {} as INT8, and does not tell the scale."


def find_dims(runner: Runner, inputs: Any) -> None:
    """Add the real dims that the inspector left at -1, from a second build that runs at each shape."""
    lacking = [item for item in runner.data.measurements if lacks_dims(runner.data, item)]
    if not lacking or runner.data.environment.is_cpu:
        return
    if runner.is_engine or not runner.call("can_trace"):
        need = "the ONNX model" if runner.is_engine else "a later TensorRT, with unfused debug tensors"
        runner.notice(f"Some tensors' dims stay unknown: finding them takes a second build, and so {need}.")
        return
    request = runner.build_request()
    request = replace(request, traced=True, target=Path(request.target).with_stem("traced"))
    with runner.second_worker("Finding the tensors' dims with a second build") as tracer:
        runner.builds.build(tracer.call, request, runner.data.environment)
        layers = tracer.call("load_tracer", request.target)
        for item in lacking:
            seen = tracer.call("trace", runner.data.inputs, *runner.prepare(item.shape, item.profile, inputs))
            runner.data = with_traced_dims(runner.data, item, layers, seen)


def check_accuracy(runner: Runner, reference: Source, inputs: Any) -> None:
    """Add each output's error against an ONNX model on ONNX Runtime, at the shapes that lack it."""
    if runner.data.environment.is_cpu:
        runner.notice("Accuracy was not checked, since the CPU backend is the reference itself.")
        return
    if {spec.name for spec in reference.inputs} != {spec.name for spec in runner.data.inputs}:
        theirs = quoted(spec.name for spec in reference.inputs)
        runner.notice(
            f'Accuracy was not checked: "{reference.name}" has other inputs ({theirs}) than the engine.'
        )
        return
    floats = {spec.name for spec in reference.inputs if numpy_dtype(spec).kind == "f"}
    if scaled := [spec.name for spec in runner.data.inputs if spec.dtype == "INT8" and spec.name in floats]:
        runner.notice(_UNSCALED.format(quoted(scaled)))
        return
    # Both sides must generate the same data, so it follows the model's graph and dims and not the engine's.
    types = {spec.name: spec.dtype for spec in runner.data.inputs}
    specs = tuple(replace(spec, dtype=types[spec.name]) for spec in reference.inputs)
    with runner.second_worker("Checking the outputs against ONNX Runtime", on_cpu=True) as worker:
        for item in [item for item in runner.data.measurements if not item.accuracy]:
            profile, shape, given = runner.prepare(item.shape, item.profile, inputs)
            try:
                expected = worker.call("reference", reference.path, reference.inputs, shape, given)
            except InputError as error:
                runner.notice(f"Accuracy was not checked from {format_shape(shape)} on. {error}")
                return
            got = runner.call("infer", specs, profile, shape, given)
            if scaled := [
                name for name in expected if name in got and _lacks_scale(got[name], expected[name])
            ]:
                runner.notice(_UNSCALED.format(quoted(scaled)))
                return
            errors = tuple(output_error(name, got[name], expected[name]) for name in got if name in expected)
            if len(errors) < len(got):
                runner.notice(
                    f'"{reference.name}" lacks the outputs {quoted(sorted(got.keys() - expected))}.'
                )
            runner.data = runner.data.with_measurement(replace(item, accuracy=errors))
    if inputs is None:
        runner.notice("Accuracy was checked on generated data. Give inputs from your own task to judge it.")


def _lacks_scale(got: Any, expected: Any) -> bool:
    return bool(got.dtype.name == "int8" and expected.dtype.kind == "f")
