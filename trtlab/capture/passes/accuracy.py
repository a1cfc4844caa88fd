"""Each output's error against an ONNX model that ONNX Runtime runs on the same data.

The CPU backend has no engine to run, so there the error of a lower precision is predicted.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.capture import notices
from trtlab.capture.passes.check import Check, CheckContext, CheckResults
from trtlab.capture.planning import SampleShape, checked_samples, run_request, sample_shapes
from trtlab.capture.shared.events import Progress
from trtlab.capture.shared.output_error import output_error, with_sample
from trtlab.capture.shared.prediction import predicted_precision, predicting_options, why_unpredictable
from trtlab.capture.shared.protocol import BuildRequest, RunRequest, WorkerCalls
from trtlab.capture.source import Source, open_source
from trtlab.core.dims.shapes import TensorSpec, format_shape
from trtlab.core.errors import CancelledError, InputError, ShapeRefusedError, quoted
from trtlab.core.study.accuracy import OutputError
from trtlab.core.study.measurements import AS_GIVEN, Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.network.data.checked_samples import CheckedSamples
from trtlab.network.feeds import Feeds, numpy_dtype

_UNSCALED = "Accuracy was not checked: the engine holds {} as INT8, and does not tell the scale."
_SAMPLES_PHASE = "Checking the samples"


class _CannotGoOnError(Exception):
    """No further output can be checked. The message is the notice."""


class _Comparer:
    """Runs the engine and the reference on the same data."""

    def __init__(self, context: CheckContext, reference: Source, cpu_worker: WorkerCalls) -> None:
        self._context = context
        self._reference = reference
        self._cpu_worker = cpu_worker
        self._engine_inputs = _with_engine_types(reference.inputs, context.data.inputs)
        #: Until then, a failure is more likely the model's than the data's.
        self.has_compared = False
        self._predicted_for: str | None = None
        #: To give once there are errors for them to be about.
        self._first_notices: list[str] = []

    def use_prediction(self) -> None:
        """Compare what the CPU predicts of the engine, in place of an engine."""
        builder = self._context.builder
        request = builder.prediction_request(self._context.data)
        try:
            is_random = self._cpu_worker.load_prediction(request, self._reference.path)
        except InputError as error:
            raise _CannotGoOnError(f"Accuracy was not predicted. {error}") from None
        self._predicted_for = predicted_precision(request)
        has_calibration = "calibration" in builder.options_given()
        self._first_notices = notices.about_prediction(request, has_calibration, is_random)

    def errors(self, request: RunRequest) -> tuple[OutputError, ...]:
        """Each output's error. It is an InputError if either side refuses the data."""
        reference = self._reference
        outputs, expected = self._run_both(request)
        unscaled = _unscaled_outputs(outputs, expected)
        if unscaled:
            raise _CannotGoOnError(_UNSCALED.format(quoted(unscaled)))
        listener = self._context.listener
        if outputs.keys() - expected.keys():
            listener.notice(
                f'"{reference.name}" lacks the outputs {quoted(sorted(outputs.keys() - expected.keys()))}.'
            )
        if expected.keys() - outputs.keys():
            listener.notice(
                f"The engine lacks the outputs {quoted(sorted(expected.keys() - outputs.keys()))}."
            )
        if not self.has_compared:
            notices.tell(listener, self._first_notices)
        self.has_compared = True
        errors = [output_error(name, outputs[name], expected[name]) for name in outputs if name in expected]
        return tuple(replace(error, predicted_for=self._predicted_for) for error in errors)

    def _run_both(self, request: RunRequest) -> tuple[Feeds, Feeds]:
        """The engine's outputs, and the reference's."""
        reference = self._reference
        engine_request = replace(request, inputs=self._engine_inputs)
        if self._predicted_for is not None:
            return self._cpu_worker.predict(engine_request, reference.inputs)
        expected = self._cpu_worker.reference(reference.path, replace(request, inputs=reference.inputs))
        return self._context.workers.first.infer(engine_request), expected


def check_accuracy(context: CheckContext) -> CheckResults:
    """Compare the outputs for every sample at its own shape, and at each other measured shape.

    What the study has errors for already is not compared again.
    """
    data = context.data
    reference = open_reference(context)
    obstacle = _why_not_comparable(data, reference)
    if obstacle is None and data.environment.is_cpu:
        obstacle = _why_not_predicted(context.builder.prediction_request(data), reference)
    if obstacle is not None:
        context.listener.notice(obstacle)
        return

    checked = checked_samples(data, context.options.inputs)
    own = []
    if checked is not None and (checked.has_shapes or not checked.samples.is_single):
        own = sample_shapes(data, checked)
    with context.workers.second("Checking the outputs against ONNX Runtime", on_cpu=True) as cpu_worker:
        comparer = _Comparer(context, reference, cpu_worker)
        try:
            if data.environment.is_cpu:
                comparer.use_prediction()
            if checked is not None:
                yield from _check_samples(context, comparer, checked, own)
            yield from _check_other_shapes(context, comparer, own)
        except _CannotGoOnError as obstacle_met:
            context.listener.notice(str(obstacle_met))
            return
    if context.options.inputs is None:
        context.listener.notice(
            f"Accuracy was {_how(data)} on generated data. Give inputs from your own task to judge it."
        )


def _check_other_shapes(
    context: CheckContext, comparer: _Comparer, own: Sequence[SampleShape]
) -> CheckResults:
    """The measured shapes that no sample has."""
    for measurement in context.data.measurements:
        is_own = any(
            (entry.profile, entry.shape) == (measurement.profile, measurement.shape) for entry in own
        )
        if measurement.accuracy or is_own:
            continue
        request = run_request(context.data, measurement.shape, measurement.profile, context.options.inputs)
        try:
            errors = comparer.errors(request)
        except InputError as error:
            raise _CannotGoOnError(
                f"Accuracy was not checked from {format_shape(request.shape)} on. {error}"
            ) from None
        yield replace(measurement, accuracy=errors)


def _check_samples(
    context: CheckContext, comparer: _Comparer, checked: CheckedSamples, own: Sequence[SampleShape]
) -> CheckResults:
    """Give each of the samples' shapes the errors of its worst sample, output by output."""
    data = context.data
    timed = {_key(entry): entry for entry in data.measurements}
    earlier = {
        _key(entry): entry.accuracy for entry in (*data.accuracy_only, *data.measurements) if entry.accuracy
    }
    total = sum(len(entry.indices) for entry in own)
    done = 0
    refused: dict[int, InputError] = {}
    all_errors: list[OutputError] = []
    try:
        for entry in own:
            errors = earlier.get(_key(entry))
            if errors is None:
                errors = _worst_errors(
                    context, comparer, checked, entry, refused, Progress(_SAMPLES_PHASE, done, total)
                )
            done += len(entry.indices)
            all_errors += errors
            if errors and _key(entry) in timed:
                yield replace(timed[_key(entry)], accuracy=errors)
            elif errors and _key(entry) not in earlier:
                yield Measurement(entry.profile, entry.shape, accuracy=errors, input_data=AS_GIVEN)
    finally:
        context.listener.progress(Progress(_SAMPLES_PHASE, total, total, finished=True))

    samples = checked.samples
    if refused:
        names = quoted((samples.name(index) for index in refused), 5)
        first_error = next(iter(refused.values()))
        context.listener.notice(
            f"{len(refused):,} of the samples could not be run and checked: {names}. {first_error}"
        )
    if all_errors and not samples.is_single and not earlier:
        indices = {index for entry in own for index in entry.indices}
        checked_count = len(indices - refused.keys())
        context.listener.notice(_about_worst(all_errors, checked_count, len(samples), _how(data)))


def _worst_errors(
    context: CheckContext,
    comparer: _Comparer,
    checked: CheckedSamples,
    entry: SampleShape,
    refused: dict[int, InputError],
    progress: Progress,
) -> tuple[OutputError, ...]:
    """Each output's error for the sample of one shape at which it is worst. It adds to `refused`."""
    samples = checked.samples
    worst: dict[str, OutputError] = {}
    for count, index in enumerate(entry.indices):
        context.listener.progress(Progress(progress.phase, progress.done + count, progress.total))
        request = RunRequest(context.data.inputs, entry.profile, entry.shape, checked.feeds(index))
        try:
            errors = comparer.errors(request)
        except InputError as error:
            if not comparer.has_compared and not isinstance(error, ShapeRefusedError):
                where = format_shape(entry.shape) if samples.is_single else f"sample {samples.name(index)}"
                raise _CannotGoOnError(f"Accuracy was not checked from {where} on. {error}") from None
            refused[index] = error
            continue
        if samples.is_single:
            return errors
        for output in errors:
            worst[output.name] = with_sample(worst.get(output.name), output, samples.name(index))
    return tuple(worst.values())


def _about_worst(errors: Sequence[OutputError], checked_count: int, sample_count: int, how: str) -> str:
    worst = max(errors, key=lambda error: error.severity)
    if worst.extra_nonfinite:
        fault = "NaN or infinite values"
    elif not worst.same_dims:
        fault = "other dims than the reference"
    elif worst.rel_error is not None:
        fault = f"a relative error of {worst.rel_error:.2g}"
    else:
        fault = "no relative error to give"
    return (
        f"Accuracy was {how} on {checked_count:,} of {sample_count:,} samples, each at its own shape. "
        f'The worst is sample {worst.worst_sample}, where "{worst.name}" has {fault}.'
    )


def _how(data: StudyData) -> str:
    if data.environment.is_cpu:
        return "predicted"
    return "checked"


def _key(entry: Measurement | SampleShape) -> tuple[int, str]:
    return entry.profile, format_shape(entry.shape or {}, wildcards=False)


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


def _why_not_predicted(request: BuildRequest, reference: Source) -> str | None:
    """For the CPU backend: a notice of why there is no error to predict, or None if there is one."""
    reason = why_unpredictable(request.settings, request.quantized, request.calibration_cache is not None)
    if reason is not None:
        return f"Accuracy was not checked. {reason}"
    is_rounded = predicting_options(request) or request.half_types
    if is_rounded or reference.path != request.model:
        return None
    way_out = "Give a lower precision to have its error predicted."
    if request.quantized:
        way_out = "To see what its own Q/DQ nodes cost, give its FP32 export as accuracy=, or diagnose it."
    return f"Accuracy was not checked, since the CPU backend is the reference itself. {way_out}"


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
