"""Running the whole model on the CPU, and keeping the tensors that flow into a part."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from trtlab.capture import notices
from trtlab.capture.parts.runs import Run
from trtlab.capture.shared.events import Listener, Progress
from trtlab.capture.shared.protocol import RunRequest, WorkerCalls
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError, ShapeRefusedError
from trtlab.formats.samples.arrays import sample_bytes
from trtlab.formats.samples.derived import DerivedSample
from trtlab.formats.samples.reading import MAX_SAMPLE_BYTES
from trtlab.formats.samples.spool import Spool
from trtlab.network.parts.dims import Observation, describe_tensor

_PHASE = "Running the model on the CPU, up to the part"


class Recorded(NamedTuple):
    run: Run
    observation: Observation
    #: None if its tensors were not kept.
    sample: DerivedSample | None


class Recording:
    """Each run is made once and kept, since a model that draws random numbers would not repeat it."""

    def __init__(self, inputs: tuple[TensorSpec, ...], keeps_samples: bool) -> None:
        self.spool = Spool()
        self.results: list[Recorded] = []
        self.notices: list[str] = []
        self._inputs = inputs
        self._keeps_samples = keeps_samples
        self._kept_bytes = 0

    def record(self, worker: WorkerCalls, model: Path, runs: Sequence[Run], listener: Listener) -> None:
        """`model` has the part's inputs as its outputs."""
        refusals: list[tuple[Shape, Exception]] = []
        try:
            for done, run in enumerate(runs):
                listener.progress(Progress(_PHASE, done, len(runs)))
                try:
                    self._record_one(worker, model, run)
                except ShapeRefusedError as error:
                    if run.is_required:
                        raise
                    if run.kind != "probe":
                        refusals.append((run.shape, error))
        finally:
            listener.progress(Progress(_PHASE, len(runs), len(runs), finished=True))
        self.notices += notices.about_skipped_shapes(refusals)

    def _record_one(self, worker: WorkerCalls, model: Path, run: Run) -> None:
        data = run.data()
        tensors = worker.run_on_cpu(model, RunRequest(self._inputs, 0, run.shape, data.given))
        seen = {name: describe_tensor(name, array) for name, array in tensors.items()}
        if run.is_timed:
            self.notices += data.notices

        sample = None
        is_first = not self.results  # The part itself may have to run once, to show its outputs' ranks.
        if (
            is_first
            or run.is_timed
            or run.kind == "calibration"
            or (run.kind == "sample" and self._keeps_samples)
        ):
            self._kept_bytes += sample_bytes(dict(tensors.items()))
            if self._kept_bytes > MAX_SAMPLE_BYTES:
                raise InputError(
                    f"The data that flows into the part passes the limit of {MAX_SAMPLE_BYTES >> 30} GiB "
                    f"after {len(self.spool):,} runs. Give fewer samples, shapes or calibration batches."
                )
            sample = DerivedSample(len(self.spool), run.name, data.change)
            self.spool.append(dict(tensors.items()))
        self.results.append(Recorded(run, Observation(run.shape, seen), sample))
