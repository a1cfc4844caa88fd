"""The list of layers as text, for a terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from trtlab.formats.spreadsheets import plain_records
from trtlab.views.names import printable
from trtlab.views.numbers import MISSING, number, percent, size, whole_percent
from trtlab.views.tables import Column, Row, figures, table
from trtlab.views.text.summary import table_lines

if TYPE_CHECKING:
    import pandas as pd


def layer_list_text(frame: pd.DataFrame, pieces: Mapping[tuple[int, int | None], Sequence[Row]]) -> str:
    """A table for each profile of `timed_layers_frame`. Names come last and whole, for grep.

    The `myelin_pieces` follow their layer, with their names indented.
    """
    blocks = [printable(frame.attrs["source"])]
    for profile, layers in frame.groupby("profile"):
        rows = []
        for row in plain_records(layers):
            rows.append(row)
            for piece in pieces.get((row["profile"], row["order"]), ()):
                rows.append(
                    {**dict.fromkeys(row), **piece} | {"order": row["order"], "name": f"  {piece['name']}"}
                )
        heading = f"Profile {profile}"
        if rows[0]["shape"]:
            heading += f" at {printable(rows[0]['shape'])}"
        if any(row["kernel_ms"] is not None for row in rows):
            heading += " (shares are of kernel time, measured with CUPTI)"
        elif any(row["share"] is not None for row in rows):
            heading += " (timed by the profiler)"
        blocks.append("\n".join([heading, *_layer_lines(rows)]))
    return "\n\n".join(blocks)


def _layer_lines(rows: Sequence[Row]) -> list[str]:
    columns = [
        *figures(rows, str, {"order": "#"}),
        *_time_columns(rows),
        *figures(rows, whole_percent, {"efficiency": "efficiency"}),
        Column("bound by", [row["bound"] or MISSING for row in rows]),
        Column("type", [row["type"] or MISSING for row in rows]),
        Column("precision", [row["precision"] or MISSING for row in rows]),
        Column("device", [printable(row["device"] or MISSING) for row in rows]),
        *figures(rows, size, {"weights_bytes": "weights"}),
    ]
    lines = table_lines(table(columns))
    width = max(len(line) for line in lines)
    names = ["name"] + [printable(row["name"]) for row in rows]
    return [f"{line:<{width}}  {name}" for line, name in zip(lines, names, strict=True)]


def _time_columns(rows: Sequence[Row]) -> list[Column]:
    if all(row["kernel_ms"] is None for row in rows):
        return [
            *figures(rows, number, {"average_ms": "average ms", "median_ms": "median ms"}),
            *figures(rows, percent, {"share": "share"}),
        ]
    return [
        *figures(rows, number, {"kernel_ms": "kernel ms"}),
        *figures(rows, percent, {"kernel_share": "share"}),
        *figures(rows, number, {"median_ms": "profiler ms"}),
    ]
