"""A diagnosis's charts, graph and table of tensors. They are those of its page, and run in the browser."""

from __future__ import annotations

from pathlib import Path

import anywidget
import msgspec
import traitlets

from trtlab.views.sections.bundle import widget_script
from trtlab.widgets.controls import column, set_visible
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData
from trtlab.workflows.diagnose.views.payload import diagnosis_payload

_SCRIPT = Path(__file__).parents[1] / "static" / "tensor_views.js"


class _Viewer(anywidget.AnyWidget):
    """Its styles come with the lab's `Results`."""

    #: `diagnosis_payload` as JSON, or empty.
    payload = traitlets.Bytes().tag(sync=True)

    def __init__(self, payload: bytes) -> None:
        self._esm = widget_script(_SCRIPT, [])
        super().__init__(payload=payload)

    def close(self) -> None:
        super().close()
        self.payload = b""


class TensorViews:
    """It is hidden while it has no tensors. Its script is not sent to the browser until it has some."""

    def __init__(self) -> None:
        self.widget = column([], "tensor-views")
        self._viewer: _Viewer | None = None
        self.show(None)

    def show(self, data: DiagnosisData | None) -> None:
        """The same tensors are not sent again, so the user's zoom and pick last while the job goes on."""
        payload = None if data is None else diagnosis_payload(data)
        encoded = b"" if payload is None else msgspec.json.encode(payload)
        if self._viewer is not None:
            self._viewer.payload = encoded
        elif encoded:
            self._viewer = _Viewer(encoded)
            self.widget.children = [self._viewer]
        set_visible(self.widget, bool(encoded))
