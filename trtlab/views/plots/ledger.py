"""The parts of the GPU's memory at each shape, against what the driver says is in use."""

from __future__ import annotations

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trtlab.analysis.memory.ledger import ledger_origins, ledger_record
from trtlab.analysis.selection import measurements_of
from trtlab.core.study_data import StudyData
from trtlab.views.memory_account import LEDGER_PARTS, NO_LEDGER
from trtlab.views.numbers import size
from trtlab.views.plots.canvas import Canvas
from trtlab.views.plots.memory import profiles_named, shape_rows

_TITLE = "Memory ledger"
_COLUMNS = {
    "in use": "driver_bytes",
    "unexplained": "unexplained_bytes",
    "with a default\ncontext": "deployed_bytes",
}


def plot_ledger(data: StudyData, profile: int | None, ax: Axes | None) -> Figure:
    items = measurements_of(data, profile)
    records, origin = [ledger_record(data, item) for item in items], ledger_origins(data, items)
    in_use = {row: record["driver_bytes"] for row, record in enumerate(records) if record["driver_bytes"]}
    canvas = Canvas(data, ax)
    if not in_use:
        return canvas.nothing(_TITLE, f"{NO_LEDGER} study.plot.memory() draws the parts that are known.")
    high = max(*in_use.values(), *(record["accounted_bytes"] or 0 for record in records))
    unit, ends = canvas.bytes_scale(canvas.ax.xaxis, high), [0.0] * len(records)
    legend: list[tuple[Artist, str]] = []
    for key, (label, colour) in LEDGER_PARTS.items():
        # Growth can be negative, as when the driver gives pages back. Such a part has no bar.
        widths = [max(record[key] or 0, 0) / unit for record in records]
        if any(widths):
            bars = canvas.ax.barh(range(len(records)), widths, 0.66, left=ends, color=colour, label=label)
            legend.append((bars[0], label))
            ends = [end + width for end, width in zip(ends, widths, strict=True)]
    (marks,) = canvas.ax.plot(
        [count / unit for count in in_use.values()], list(in_use), "|", color=canvas.ink, markersize=14,
        markeredgewidth=1.8, label="Driver",
    )  # fmt: skip
    shape_rows(canvas, data, items)
    canvas.height += 0.3
    canvas.ax.set_xlim(0, 1.03 * high / unit)
    canvas.legend([*legend, (marks, "Driver's figure")])
    for heading, key in _COLUMNS.items():
        if any(record[key] is not None for record in records):
            canvas.column(heading, [size(record[key]) for record in records])
    detail = f"{profiles_named(items)}: what was in use while each shape was measured"
    if data.memory.context_bytes is not None:
        detail += (
            f"; a default context reserves {size(data.memory.context_bytes)} of activations at any shape"
        )
    notes = (
        f"In use: {origin['driver_bytes']}. I/O is computed from the dims and types, and each other part is "
        "measured on its own. With a default context: computed, for a deployment that has one."
    )
    return canvas.finish(_TITLE, detail, notes)
