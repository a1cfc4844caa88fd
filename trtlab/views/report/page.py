"""The report: one HTML file that needs no network, and shows its main figures without JavaScript."""

from __future__ import annotations

import base64
import gzip
import os
from pathlib import Path
from typing import Any

import msgspec

from trtlab.analysis.selection import measurements_of, select
from trtlab.analysis.summary import summarize
from trtlab.analysis.time.scaling import dims_of, lines_along, shape_labels
from trtlab.core.collector import collector_paused
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.formats.atomic import atomic_write, check_writable
from trtlab.views.findings import accuracy_table, worded
from trtlab.views.memory_account import Account, every_account
from trtlab.views.names import layer_labels
from trtlab.views.pages import render
from trtlab.views.plots.liveness import draw_liveness
from trtlab.views.plots.study_plots import Plots
from trtlab.views.report import tables as report_tables
from trtlab.views.report.embedding import image_of, inlined
from trtlab.views.report.memory_tables import static_account
from trtlab.views.report.privacy import scrubbed
from trtlab.views.sections.bundle import viewer_script, viewer_style
from trtlab.views.sections.payload import Payload, study_payload
from trtlab.views.tables import Summary, profile_lines, warnings_of

#: Each figure takes a few tenths of a second, so only so many profiles get their own.
_PLOTTED_PROFILES = 4


def write_report(data: StudyData, path: str | os.PathLike[str]) -> Path:
    target = check_writable(path)
    with collector_paused():
        page = _page(scrubbed(data)).encode()
    with atomic_write(path) as file:
        file.write(page)
    return target


def _page(data: StudyData) -> str:
    summary, plots = summarize(data), Plots(data)
    named = [(row["order"], row["name"], row["onnx_nodes"]) for row in summary["slowest"]]
    lines, extremes = profile_lines(summary), _extremes(summary)
    accounts, has_ledger = every_account(data), any(item.driver for item in data.measurements)
    return render(
        "trtlab.views.report",
        "report.html",
        summary=summary,
        version=data.trtlab_version,
        caution=warnings_of(summary["headline"]) if summary["headline"] else "",
        extremes=extremes,
        findings=worded(summary, 4),
        accuracy_table=accuracy_table(summary),
        slowest=list(zip(layer_labels(named, 90), summary["slowest"], strict=True)),
        profiles_table=report_tables.profiles_table(data),
        latency_table=report_tables.latency_table(summary),
        memory_table=report_tables.memory_table(summary),
        latency_image=image_of(plots.latency()) if extremes["slowest"] else None,
        memory_image=image_of(plots.ledger() if has_ledger else plots.memory()),
        timeline_image=image_of(plots.memory_timeline()) if data.timeline else None,
        accounts=[
            _account(data, profile["index"], accounts, is_plotted=place < _PLOTTED_PROFILES)
            for place, profile in enumerate(summary["profiles"])
        ],
        profiles=[
            {"ranges": ranges, **_profile(data, profile["index"], is_plotted=place < _PLOTTED_PROFILES)}
            for place, (profile, (_, ranges)) in enumerate(zip(summary["profiles"], lines, strict=True))
        ],
        method=report_tables.method_facts(data, summary),
        payload=_packed(study_payload(data, accounts, summary)),
        script=inlined(viewer_script(), "trtlab.views.report", "report.js"),
        style=inlined(viewer_style(), "trtlab.views.report", "report.css"),
    )


def _packed(payload: Payload) -> str:
    """The components' data, gzipped since raw JSON repeats itself, and in base64, which holds no markup."""
    return base64.b64encode(gzip.compress(msgspec.json.encode(payload), 6, mtime=0)).decode()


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
    plots, figures, heatmap = Plots(data), [], None
    timed = [item for item in measurements_of(data, index) if item.layer_times]
    if is_plotted and timed:
        figures.append(plots.layer_latency(index, top=15))
    if is_plotted and len(timed) > 1:
        heatmap = image_of(plots.heatmap(index, top=20))
        dims = dims_of(data, timed)
        if any(len(line) > 1 for dim in dims for line in lines_along(dim, dims, timed)):
            figures.append(plots.growth(index, top=10))
    return {
        "index": index,
        "images": [image_of(figure) for figure in figures],
        "heatmap": heatmap,
        "timings": report_tables.timings_table(data, index),
        "layers": report_tables.layers_table(data, index),
        "tensors": report_tables.tensors_table(data, index),
    }


def _account(data: StudyData, index: int, accounts: list[Account], is_plotted: bool) -> dict[str, Any]:
    """A profile's memory at its default shape."""
    if measurements_of(data, index):
        item = select(data, index)
        account = accounts[data.measurements.index(item)]
    else:
        item, account = Measurement(index), next(each for each in accounts if each["profile"] == index)
    is_drawn = is_plotted and account["live"]["curve"]
    return static_account(account) | {
        "index": index,
        "label": None if item.shape is None else shape_labels(data, [item])[0],
        "image": image_of(draw_liveness(data, item, account)) if is_drawn else None,
    }
