"""The list of layers as text, for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtlab.formats.spreadsheets import plain_records
from trtlab.views.names import printable
from trtlab.views.numbers import MISSING, number, percent, size
from trtlab.views.tables import Column, figures, table
from trtlab.views.text.summary import table_lines

if TYPE_CHECKING:
    import pandas as pd


def layer_list_text(frame: pd.DataFrame) -> str:
    """A table for each profile of `timed_layers_frame`. Names come last and whole, for grep."""
    blocks = [printable(frame.attrs["source"])]
    for profile, part in frame.groupby("profile"):
        rows = plain_records(part)
        columns = [
            *figures(rows, str, {"order": "#"}),
            *figures(rows, number, {"average_ms": "average ms", "median_ms": "median ms"}),
            *figures(rows, percent, {"share": "share"}),
            *(Column(key, [row[key] or MISSING for row in rows]) for key in ("type", "precision")),
            *figures(rows, size, {"weights_bytes": "weights"}),
        ]
        known = table(columns)
        cells = table_lines(known)
        width = max(map(len, cells))
        names = ["name", *(printable(row["name"]) for row in rows)]
        lines = [f"{line:<{width}}  {name}" for line, name in zip(cells, names, strict=True)]
        at = f" at {printable(rows[0]['shape'])}" if rows[0]["shape"] else ""
        blocks.append("\n".join([f"Profile {profile}{at}", *lines]))
    return "\n\n".join(blocks)
