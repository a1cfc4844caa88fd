"""The list of layers as text, for a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trtlab.formats.spreadsheets import plain_records
from trtlab.views.names import printable
from trtlab.views.numbers import MISSING, number, percent, size
from trtlab.views.tables import Column, Row, figures, table
from trtlab.views.text.summary import table_lines

if TYPE_CHECKING:
    import pandas as pd


def layer_list_text(frame: pd.DataFrame) -> str:
    """A table for each profile of `timed_layers_frame`. Names come last and whole, for grep."""
    blocks = [printable(frame.attrs["source"])]
    for profile, layers in frame.groupby("profile"):
        rows = plain_records(layers)
        heading = f"Profile {profile}"
        if rows[0]["shape"]:
            heading += f" at {printable(rows[0]['shape'])}"
        blocks.append("\n".join([heading, *_layer_lines(rows)]))
    return "\n\n".join(blocks)


def _layer_lines(rows: Sequence[Row]) -> list[str]:
    columns = [
        *figures(rows, str, {"order": "#"}),
        *figures(rows, number, {"average_ms": "average ms", "median_ms": "median ms"}),
        *figures(rows, percent, {"share": "share"}),
        Column("type", [row["type"] or MISSING for row in rows]),
        Column("precision", [row["precision"] or MISSING for row in rows]),
        Column("device", [printable(row["device"] or MISSING) for row in rows]),
        *figures(rows, size, {"weights_bytes": "weights"}),
    ]
    lines = table_lines(table(columns))
    width = max(len(line) for line in lines)
    names = ["name"] + [printable(row["name"]) for row in rows]
    return [f"{line:<{width}}  {name}" for line, name in zip(lines, names, strict=True)]
