"""ONNX Runtime's outputs in FP32, worked out once, and any number of engines' errors against them."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import cast

import numpy as np

from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Listener, Progress
from trtlab.capture.shared.output_error import output_error, with_sample
from trtlab.capture.shared.protocol import RunRequest
from trtlab.capture.source import Source
from trtlab.core.errors import InputError, quoted
from trtlab.core.study.accuracy import OutputError
from trtlab.formats.samples.arrays import Sample
from trtlab.formats.samples.spool import Spool
from trtlab.network.feeds import Feeds
from trtlab.workflows.shared.cases import Case
from trtlab.workflows.shared.runners import Runners


class IncomparableError(InputError):
    """An engine runs, but its outputs cannot be held against the model's."""


class Reference:
    """The outputs wait in a temporary file, so memory holds one case's at a time.

    Making one is an InputError if ONNX Runtime cannot run the model, or if it draws random numbers.
    """

    def __init__(self, source: Source, cases: Sequence[Case], runners: Runners) -> None:
        self._source = source
        self._cases = cases
        self._listener = runners.listener
        self._outputs = Spool()
        steps = _with_progress(cases, "Running the FP32 model on the CPU", self._listener)
        with runners.cpu_worker() as (worker, _), closing(steps):
            for case in steps:
                request = RunRequest(source.inputs, case.profile, case.shape, case_arrays(source, case))
                self._outputs.append(cast(Sample, worker.reference(source.path, request)))

    @property
    def outputs(self) -> Iterator[Feeds]:
        """Each case's, in order."""
        return (cast(Feeds, self._outputs[index]) for index in range(len(self._cases)))

    def errors(self, runner: Runner) -> tuple[OutputError, ...]:
        """Each output's error at its worst case. It may raise IncomparableError."""
        with closing(_with_progress(self._cases, f"Checking {runner.data.name}", self._listener)) as steps:
            return worst_errors(runner, self._source, steps, self.outputs)


def worst_errors(
    runner: Runner, source: Source, cases: Iterable[Case], expected_outputs: Iterable[Feeds]
) -> tuple[OutputError, ...]:
    """Each output's error at its worst case. It may raise IncomparableError."""
    worst: dict[str, OutputError] = {}
    for case, expected in zip(cases, expected_outputs, strict=True):
        outputs = engine_outputs(runner, source, case)
        _check_comparable(outputs, expected)
        for name in expected:
            error = output_error(name, outputs[name], expected[name])
            worst[name] = with_sample(worst.get(name), error, case.name)
    return tuple(worst.values())


def engine_outputs(runner: Runner, source: Source, case: Case) -> Feeds:
    """One run of a loaded engine, which casts the case's data to its own input types."""
    engine_inputs = {spec.name for spec in runner.data.inputs}
    given = {name: array for name, array in case_arrays(source, case).items() if name in engine_inputs}
    return runner.infer(case.shape, case.profile, given or None)


def has_nonfinite(outputs: Feeds) -> bool:
    return not all(np.isfinite(np.asarray(array).astype(np.float64)).all() for array in outputs.values())


def case_arrays(source: Source, case: Case) -> Feeds:
    """A shape tensor's values are in the shape, and may not be given as data too."""
    return {spec.name: case.feeds[spec.name] for spec in source.inputs if not spec.is_shape_tensor}


def _check_comparable(outputs: Feeds, expected: Feeds) -> None:
    missing = [name for name in expected if name not in outputs]
    if missing:
        raise IncomparableError(f"The engine lacks the outputs {quoted(missing)}.")
    floats = [name for name in expected if expected[name].dtype.kind == "f"]
    unscaled = [name for name in floats if outputs[name].dtype.name == "int8"]
    if unscaled:
        raise IncomparableError(f"The engine holds {quoted(unscaled)} as INT8, and does not tell the scale.")


def _with_progress(cases: Sequence[Case], phase: str, listener: Listener) -> Generator[Case, None, None]:
    try:
        for done, case in enumerate(cases):
            listener.progress(Progress(phase, done, len(cases)))
            yield case
    finally:
        listener.progress(Progress(phase, len(cases), len(cases), finished=True))
