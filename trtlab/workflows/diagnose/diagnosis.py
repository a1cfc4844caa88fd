"""What `trtlab.diagnose` returns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from trtlab.workflows.diagnose import frames
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData
from trtlab.workflows.diagnose.views.summary import diagnosis_html, diagnosis_text

if TYPE_CHECKING:
    from trtlab.workflows.diagnose.views.plots import DiagnosisPlots


class Diagnosis:
    """Why a model is wrong in a precision or does not build, and the cure. See docs/diagnose.md."""

    def __init__(self, data: DiagnosisData, calibration: Any = None) -> None:
        """`calibration` is the user's `inputs`, where INT8 was calibrated on those."""
        self._data = data
        self._calibration = calibration

    @property
    def verdict(self) -> str:
        """The outcome. Only a real engine makes it "healthy" or "mended".

        The others are "predicted healthy", "predicted mended", "no cure", "wrong in fp32",
        "sensitive in fp32", "does not build", "unchecked" and "unfinished".
        """
        return self._data.verdict

    @property
    def causes(self) -> pd.DataFrame:
        """A row per place where error is born, the worst first."""
        return frames.causes_frame(self._data)

    @property
    def keep_fp32(self) -> list[str]:
        """The cure's nodes after any that you gave, ready for `explore`."""
        return list(self._data.keep_fp32)

    @property
    def settings(self) -> dict[str, Any]:
        """The precision and the whole cure, as arguments of `explore`.

        They may also turn TF32 off. If INT8 was calibrated on your `inputs`, those are the `calibration`.
        """
        settings = self._data.settings
        if self._data.calibrated_on_inputs and self._calibration is not None:
            settings.setdefault("calibration", self._calibration)
        return settings

    @property
    def tensors(self) -> pd.DataFrame:
        """A row per float tensor, with its range and its predicted error."""
        return frames.tensors_frame(self._data)

    @property
    def engines(self) -> pd.DataFrame:
        """The FP32, plain and mended engines: predicted error and, with a GPU, real error and latency."""
        return frames.engines_frame(self._data)

    @property
    def blockers(self) -> pd.DataFrame:
        """A row per node that stops the build."""
        return frames.blockers_frame(self._data)

    @property
    def parts(self) -> pd.DataFrame:
        """Where the model does not build: its largest modules, and whether each does."""
        return frames.parts_frame(self._data)

    @property
    def reproducer(self) -> Path | None:
        """A small ONNX model on which the builder fails, for a bug report."""
        if self._data.reproducer is None:
            return None
        return Path(self._data.reproducer)

    @property
    def notices(self) -> tuple[str, ...]:
        return self._data.notices

    @property
    def plot(self) -> DiagnosisPlots:
        """Matplotlib figures: `plot()` has each tensor's range and error, or `ranges` and `errors` one."""
        from trtlab.workflows.diagnose.views.plots import DiagnosisPlots

        return DiagnosisPlots(self._data)

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write the diagnosis as one file that opens offline, with the tensors on the model's graph."""
        from trtlab.workflows.diagnose.views.page import write_diagnosis_page

        return write_diagnosis_page(self._data, path)

    def __repr__(self) -> str:
        return diagnosis_text(self._data)

    def _repr_html_(self) -> str:
        return diagnosis_html(self._data)
