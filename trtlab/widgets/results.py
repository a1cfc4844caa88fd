"""The tab bar and the result tabs. The browser does all the browsing, so they answer while a cell runs."""

from __future__ import annotations

from importlib.resources import files
from time import monotonic
from typing import Any

import anywidget
import msgspec
import traitlets

from trtlab.core.dims.axes import find_axes, shape_at
from trtlab.core.dims.shapes import Shape
from trtlab.core.errors import TrtlabError
from trtlab.core.study_data import StudyData
from trtlab.views.names import printable
from trtlab.views.sections.bundle import viewer_script, viewer_style
from trtlab.views.sections.payload import measurements_payload, study_payload
from trtlab.widgets.state.history import Entry, newly_measured
from trtlab.widgets.state.workbench import Workbench

_STATIC = files("trtlab.widgets") / "static"
#: While shapes arrive, at most one part in this many of the time goes on sending them.
_REST = 5


def _static(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)


class Results(anywidget.AnyWidget):
    _esm = viewer_script() + _static("measure_row.js", "tabs.js")
    _css = viewer_style() + _static("lab.css")

    #: The two halves of the viewer's payload, as JSON. The first is large and seldom changes.
    engine = traitlets.Bytes().tag(sync=True)
    measured = traitlets.Bytes().tag(sync=True)
    busy = traitlets.Bool().tag(sync=True)
    #: Whether the Build tab has something newer to show than the other tabs.
    wants_build_tab = traitlets.Bool(True).tag(sync=True)

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self._bench = bench
        #: The tab that the browser last turned to.
        self.showing = "build"
        self._shown: tuple[Entry, StudyData] | None = None
        self._rest_until = 0.0
        self.add_class("lab-results")
        self.on_msg(self._on_request)

    def show_build_tab(self) -> None:
        self.wants_build_tab = True
        self.send({"tab": "build"})

    def close(self) -> None:
        super().close()
        self.engine, self.measured, self._shown = b"", b"", None

    def refresh(self) -> None:
        entry, busy = self._bench.current, self._bench.busy
        with self.hold_sync():
            self.busy = busy
            if entry is None:
                return
            study = entry.study
            data = study._data
            before = self._shown[1] if self._shown is not None and self._shown[0] is entry else None
            if data is before or (before is not None and busy and monotonic() < self._rest_until):
                return
            began = monotonic()
            if before is not None and before.layers == data.layers:
                payload = measurements_payload(data, summary=study._summary)
            else:
                payload = study_payload(data, summary=study._summary)
                self.engine = msgspec.json.encode(payload.pop("engine"))
            self.measured = msgspec.json.encode(payload | _about(entry, data, before))
            self.wants_build_tab = self.wants_build_tab and before is not None
            self._shown = (entry, data)
            self._rest_until = began + _REST * (monotonic() - began)

    def _on_request(self, _: object, request: dict[str, Any], __: object) -> None:
        """The browser tells its tab, as {showing}, or asks for a shape, as {entry, profile, sizes}."""
        if "showing" in request:
            self.showing = request["showing"]
            self._bench.on_change()
        if "sizes" not in request:
            return
        entry = self._bench.entries[request["entry"] - 1]
        inputs = entry.data.inputs
        sizes = dict(zip((axis.name for axis in find_axes(inputs)), request["sizes"], strict=True))
        try:
            self._bench.measure(entry, shape_at(inputs, sizes), request["profile"])
        except TrtlabError as error:
            self.send({"mistake": printable(str(error))})


def _about(entry: Entry, data: StudyData, before: StudyData | None) -> dict[str, Any]:
    """What the lab's own part of the page needs, beside the viewer's payload."""
    axes = find_axes(data.inputs) if entry.model is not None else ()

    def sizes(shape: Shape | None) -> list[int]:
        return [(shape or {})[name][index] for name, index in (axis.places[0] for axis in axes)]

    added = newly_measured(before, data) if before is not None and entry.extended else {}
    return {
        "entry": entry.number,
        "source": printable(data.environment.label),
        "notices": [printable(" ".join(text.split())) for text in data.notices],
        "can_measure": entry.model is not None,
        "axes": [printable(axis.name) for axis in axes],
        "ranges": [[sizes(end) for end in (each.min, each.opt, each.max)] for each in data.profiles],
        "sizes": [sizes(item.shape) for item in data.measurements],
        "added": next(iter(added), None),
    }
