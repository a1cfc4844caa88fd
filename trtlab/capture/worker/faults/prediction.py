"""The outputs that an engine would give, and those of its reference, both worked out on the CPU."""

from __future__ import annotations

from pathlib import Path

from trtlab.capture.shared.model_changes import HALF_PRECISIONS, change_model, choose_types
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.cpu.errors import OUT_OF_MEMORY, plain_message
from trtlab.capture.worker.faults.statistics import is_numeric
from trtlab.capture.worker.faults.trials import Endless, StepCounter
from trtlab.core.errors import InputError, quoted
from trtlab.network.feeds import Feeds
from trtlab.network.rounding.kernels import NodeFailed
from trtlab.network.rounding.program import Program
from trtlab.network.rounding.stepping import Arithmetic, Run


class Prediction:
    """The model is pruned and quantized as for a build. Both sides draw the same random numbers."""

    def __init__(self, request: BuildRequest, reference: Path) -> None:
        choices = choose_types(request.model, request.settings)
        unscaled = [name for name, data_type in choices.io_types.items() if data_type == "INT8"]
        if unscaled:
            raise InputError(f"The engine would hold {quoted(unscaled)} as INT8, at a scale of its own.")
        changed = change_model(request, choices, strongly_typed=False).path
        self._lowered = Program(changed)
        self._reference = self._lowered
        if reference != changed:
            self._reference = Program(reference)
        precision = "fp32"
        if request.settings.precision in HALF_PRECISIONS:
            precision = request.settings.precision
        self._arithmetic = Arithmetic(self._lowered.plan(precision, choices.kept_nodes, choices.io_types))

    @property
    def is_random(self) -> bool:
        return any(step.kernel and step.kernel.is_random for step in self._lowered.steps)

    def outputs(self, feeds: Feeds, reference_feeds: Feeds) -> tuple[Feeds, Feeds]:
        """The predicted outputs, and the reference's."""
        counter = StepCounter()
        expected = _finish(Run(self._reference, reference_feeds, Arithmetic(), counter), "in FP32")
        limit = StepCounter(max(counter.count, len(self._lowered.steps)))
        got = _finish(Run(self._lowered, feeds, self._arithmetic, limit), "once its tensors are rounded")
        return got, expected


def _finish(run: Run, how: str) -> Feeds:
    """The numeric outputs of a run."""
    try:
        for _ in run.steps():
            pass
    except Endless:
        raise InputError(f"A loop of the model does not end {how}. Diagnose the model.") from None
    except NodeFailed as failure:
        assert isinstance(failure.__cause__, Exception)
        reason = plain_message(failure.__cause__)
        if OUT_OF_MEMORY.search(reason):
            raise MemoryError from None
        raise InputError(f"ONNX Runtime cannot run {failure} {how}: {reason[:300]}") from None
    return {name: value for name, value in run.outputs().items() if is_numeric(value)}
