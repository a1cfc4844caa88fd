"""Each output's error against an ONNX model that ONNX Runtime runs on the same data."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.capture.passes.check import Check, CheckContext, CheckResults
from trtlab.capture.planning import run_request
from trtlab.capture.shared.output_error import output_error
from trtlab.capture.source import Source, open_source
from trtlab.core.dims.shapes import TensorSpec, format_shape
from trtlab.core.errors import CancelledError, InputError, quoted
from trtlab.core.study.study_data import StudyData
from trtlab.network.feeds import Feeds, numpy_dtype

_UNSCALED = "Accuracy was not checked: the engine holds {} as INT8, and does not tell the scale."


def check_accuracy(context: CheckContext) -> CheckResults:
    """Compare the outputs at each measured shape that has no errors yet."""
    data = context.data
    listener = context.listener
    reference = open_reference(context)
    obstacle = _why_not_comparable(data, reference)
    if obstacle is not None:
        listener.notice(obstacle)
        return

    engine_inputs = _with_engine_types(reference.inputs, data.inputs)
    unchecked = [measurement for measurement in data.measurements if not measurement.accuracy]
    with context.workers.second("Checking the outputs against ONNX Runtime", on_cpu=True) as cpu_worker:
        for measurement in unchecked:
            request = run_request(data, measurement.shape, measurement.profile, context.options.inputs)
            try:
                expected = cpu_worker.reference(reference.path, replace(request, inputs=reference.inputs))
            except InputError as error:
                listener.notice(f"Accuracy was not checked from {format_shape(request.shape)} on. {error}")
                return
            outputs = context.workers.first.infer(replace(request, inputs=engine_inputs))

            unscaled = _unscaled_outputs(outputs, expected)
            if unscaled:
                listener.notice(_UNSCALED.format(quoted(unscaled)))
                return
            missing = sorted(outputs.keys() - expected.keys())
            if missing:
                listener.notice(f'"{reference.name}" lacks the outputs {quoted(missing)}.')
            shared = [name for name in outputs if name in expected]
            errors = tuple(output_error(name, outputs[name], expected[name]) for name in shared)
            yield replace(measurement, accuracy=errors)

    if context.options.inputs is None:
        listener.notice("Accuracy was checked on generated data. Give inputs from your own task to judge it.")


def open_reference(context: CheckContext) -> Source:
    """The ONNX model to compare with: the one that the user named, or else the one being explored."""
    if context.workers.closed:
        raise CancelledError("The work was cancelled.")
    if isinstance(context.options.accuracy, bool):
        reference = context.builder.source
    else:
        reference = open_source(context.options.accuracy, context.builder.scratch, "reference")
    if reference.is_engine:
        raise InputError(
            f'"{reference.name}" is an engine. To check accuracy, give the path of its ONNX model.'
        )
    return reference


def _why_not_comparable(data: StudyData, reference: Source) -> str | None:
    """A notice of why the engine cannot be compared with the reference, or None if it can."""
    if data.environment.is_cpu:
        return "Accuracy was not checked, since the CPU backend is the reference itself."
    names = [spec.name for spec in reference.inputs]
    if set(names) != {spec.name for spec in data.inputs}:
        return (
            f'Accuracy was not checked: "{reference.name}" has other inputs ({quoted(names)}) '
            "than the engine."
        )
    floats = {spec.name for spec in reference.inputs if numpy_dtype(spec).kind == "f"}
    unscaled = [spec.name for spec in data.inputs if spec.dtype == "INT8" and spec.name in floats]
    if unscaled:
        return _UNSCALED.format(quoted(unscaled))
    return None


def _with_engine_types(
    model_inputs: Sequence[TensorSpec], engine_inputs: Sequence[TensorSpec]
) -> tuple[TensorSpec, ...]:
    """Both sides must generate the same data, so it follows the model's graph and dims on both."""
    types = {spec.name: spec.dtype for spec in engine_inputs}
    return tuple(replace(spec, dtype=types[spec.name]) for spec in model_inputs)


def _unscaled_outputs(outputs: Feeds, expected: Feeds) -> list[str]:
    """The outputs that the engine gives as INT8 and the model as floats."""
    shared = [name for name in expected if name in outputs]
    return [
        name for name in shared if outputs[name].dtype.name == "int8" and expected[name].dtype.kind == "f"
    ]


PASS = Check(is_wanted=lambda options: bool(options.accuracy), run=check_accuracy, validate=open_reference)
