"""The one list of sections. Each is a part of the report, with a link to it, and a tab of the lab."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from trtlab.core.study.study_data import StudyData
from trtlab.views.findings import findings_payload
from trtlab.views.sections.time_payload import peaks_payload
from trtlab.views.tables import Summary
from trtlab.views.timeline import timeline_series

JS = Path(__file__).parent / "js"


class Section(NamedTuple):
    #: Its id in the report, and the key of its data.
    name: str
    title: str
    #: The ES module that draws it. js/viewer/viewer.js describes the `mount` that it must export.
    module: Path
    #: Makes what the module reads as `view.data[name]`: JSON-safe values, with untrusted text `printable`.
    data: Callable[[StudyData, Summary], Any] | None = None
    has_tab: bool = True
    #: The lab's tabs are sorted by this. Those that leave it out come last, in the order of the list.
    tab_order: int = 100
    #: A section that covers every profile and shape stands above the report's picker, and has no link in it.
    is_above_picker: bool = False
    #: The lab's tab that it shares: a section's name, or "answers". Within a tab they keep the list's order.
    shares_tab: str | None = None


def _findings_data(data: StudyData, summary: Summary) -> dict[str, Any]:
    return findings_payload(summary)


def _memory_data(data: StudyData, summary: Summary) -> dict[str, Any]:
    return {"timeline": timeline_series(data)}


def _time_data(data: StudyData, summary: Summary) -> dict[str, Any]:
    return {"peaks": peaks_payload(data)}


#: In the report's order.
SECTIONS = [
    Section(
        "findings", "Findings", JS / "findings.js", _findings_data, is_above_picker=True, shares_tab="answers"
    ),
    Section("latency", "Latency", JS / "latency.js", tab_order=1),
    Section("memory", "Memory", JS / "memory.js", _memory_data, tab_order=4),
    Section("time", "Time", JS / "time.js", _time_data, tab_order=2, shares_tab="layers"),
    Section("layers", "Layers", JS / "layers.js", tab_order=2),
    Section("graph", "Graph", JS / "graph.js", tab_order=3),
    Section("tensors", "Tensors", JS / "tensors.js", has_tab=False),
]
