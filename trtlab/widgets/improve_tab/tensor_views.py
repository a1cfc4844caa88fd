"""A diagnosis's charts, graph and table of tensors. They are those of its page, and run in the browser."""

from __future__ import annotations

from pathlib import Path

import anywidget
import msgspec
import traitlets

from trtlab.views.sections.bundle import viewer_script
from trtlab.widgets.controls import set_visible
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData
from trtlab.workflows.diagnose.views.payload import diagnosis_payload

_SCRIPT = Path(__file__).parents[1] / "static" / "tensor_views.js"


class TensorViews(anywidget.AnyWidget):
    """It is hidden while it has no tensors. Its styles come with the lab's `Results`."""

    #: `diagnosis_payload` as JSON, or empty.
    payload = traitlets.Bytes().tag(sync=True)

    def __init__(self) -> None:
        self._esm = viewer_script(_SCRIPT, [])
        super().__init__()
        self.add_class("lab-tensor-views")
        self.show(None)

    def show(self, data: DiagnosisData | None) -> None:
        """The same tensors are not sent again, so the user's zoom and pick last while the job goes on."""
        payload = None if data is None else diagnosis_payload(data)
        self.payload = b"" if payload is None else msgspec.json.encode(payload)
        set_visible(self, payload is not None)

    def close(self) -> None:
        super().close()
        self.payload = b""
