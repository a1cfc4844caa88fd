"""The report: one HTML file that needs no network and no JavaScript."""

from __future__ import annotations

import base64
import os
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from trtlab.analysis.scaling import growth_frame, moving_dims
from trtlab.analysis.selection import measurements_of
from trtlab.analysis.summary import summarize
from trtlab.core.study_data import StudyData
from trtlab.formats.atomic import atomic_write, check_writable
from trtlab.views import report_tables
from trtlab.views.canvas import png
from trtlab.views.names import layer_labels
from trtlab.views.pages import render
from trtlab.views.plots import Plots
from trtlab.views.privacy import scrubbed
from trtlab.views.tables import Summary, profile_lines, warnings_of

#: Each figure takes a few tenths of a second, so only so many profiles and dims get their own.
_PLOTTED_PROFILES, _PLOTTED_DIMS = 4, 2
_DPI = 160


class _Image(NamedTuple):
    alt: str
    base64: str
    width: int
    height: int


def write_report(data: StudyData, path: str | os.PathLike[str]) -> Path:
    target = check_writable(path)
    page = _page(scrubbed(data)).encode()
    with atomic_write(path) as file:
        file.write(page)
    return target


def _page(data: StudyData) -> str:
    summary, plots = summarize(data), Plots(data)
    named = [(row["order"], row["name"], row["onnx_nodes"]) for row in summary["slowest"]]
    lines = profile_lines(summary)
    return render(
        "report.html",
        summary=summary,
        version=data.trtlab_version,
        caution=warnings_of(summary["headline"]) if summary["headline"] else "",
        extremes=_extremes(summary),
        slowest=list(zip(layer_labels(named, 90), summary["slowest"], strict=True)),
        profiles_table=report_tables.profiles_table(data),
        latency_table=report_tables.latency_table(summary),
        memory_table=report_tables.memory_table(summary),
        latency_image=_image(plots.latency()),
        memory_image=_image(plots.memory()),
        profiles=[
            {"ranges": ranges, **_profile(data, profile["index"], is_plotted=place < _PLOTTED_PROFILES)}
            for place, (profile, (_, ranges)) in enumerate(zip(summary["profiles"], lines, strict=True))
        ],
        method=report_tables.method_facts(data, summary),
    )


def _extremes(summary: Summary) -> dict[str, Any]:
    """The measurements with the least and the most latency, and with the most memory. None if not known."""
    timed = [row for row in summary["shapes"] if row["median_ms"] is not None]
    sized = [row for row in summary["shapes"] if row["total_bytes"] is not None]
    return {
        "fastest": min(timed, key=lambda row: row["median_ms"], default=None),
        "slowest": max(timed, key=lambda row: row["median_ms"], default=None),
        "largest": max(sized, key=lambda row: row["total_bytes"], default=None),
    }


def _profile(data: StudyData, index: int, is_plotted: bool) -> dict[str, Any]:
    plots, figures = Plots(data), []
    timed = [item for item in measurements_of(data, index) if item.layer_times]
    if is_plotted and timed:
        figures.append(plots.layer_latency(index, top=15))
    if is_plotted and len(timed) > 1:
        figures.append(plots.heatmap(index, top=20))
        names = [dim.columns[0] for dim in moving_dims(data, timed)][:_PLOTTED_DIMS]
        figures += [plots.growth(index, dim, top=10) for dim in names if len(growth_frame(data, index, dim))]
    return {
        "index": index,
        "images": [_image(figure) for figure in figures],
        "timings": report_tables.timings_table(data, index),
        "layers": report_tables.layers_table(data, index),
        "tensors": report_tables.tensors_table(data, index),
    }


def _image(figure: Figure) -> _Image:
    width, height = (round(inches * _DPI) for inches in figure.get_size_inches())
    alt = ". ".join(text.get_text().replace("\n", " ") for text in figure.texts[:2])
    return _Image(alt, base64.b64encode(png(figure, _DPI)).decode(), width, height)
