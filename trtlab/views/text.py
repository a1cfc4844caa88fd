"""A study's summary as text, for a terminal."""

from __future__ import annotations

import textwrap

from trtlab.views.names import clip, printable
from trtlab.views.tables import Summary, Table, fact_lines, overview_table, slowest_table

_WIDTH = 100


def summary_text(summary: Summary) -> str:
    facts = [_wrapped(text, f"{label:<10} ") for label, text in fact_lines(summary)]
    blocks = [[printable(summary["name"]), printable(summary["source"])], facts]
    if summary["shapes"]:
        heading = "CPU latency" if summary["is_cpu"] else "GPU compute time"
        blocks.append([f"{heading} and memory by shape", *_lines(overview_table(summary))])
    else:
        blocks.append(["Nothing was measured. trtlab.explore measures latency and memory at each shape."])
    if summary["slowest"]:
        at = summary["headline"]
        heading = f"Slowest layers in profile {at['profile']} at {clip(printable(at['label']), 60)}"
        blocks.append([f"{heading} (timed in a separate pass)", *_lines(slowest_table(summary, 80))])
    if summary["notices"]:
        blocks.append(["Notices", *(_wrapped(notice, "  - ") for notice in summary["notices"])])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _wrapped(text: str, lead: str) -> str:
    return textwrap.fill(
        printable(" ".join(text.split())), _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def _lines(table: Table) -> list[str]:
    padded = []
    for heading, cells, numeric in table.columns:
        texts = [heading, *map(printable, cells)]
        width = max(map(len, texts))
        padded.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return [f"  {line}" for line in (*lines, table.note) if line]
