"""A study's summary as text, for a terminal."""

from __future__ import annotations

import textwrap

from trtlab.views.findings import accuracy_table, findings_table
from trtlab.views.names import clip, printable
from trtlab.views.tables import Summary, Table, fact_lines, overview_table, slowest_table

_WIDTH = 100


def summary_text(summary: Summary) -> str:
    facts = [wrapped(text, f"{label:<10} ") for label, text in fact_lines(summary)]
    blocks = [[printable(summary["name"]), printable(summary["source"])], facts]
    if summary["shapes"]:
        heading = "CPU latency" if summary["is_cpu"] else "GPU compute time"
        blocks.append([f"{heading} and memory by shape", *table_lines(overview_table(summary))])
    else:
        nothing = "These files hold no timings" if summary["is_imported"] else "Nothing was measured"
        blocks.append([f"{nothing}. trtlab.explore measures latency and memory at each shape."])
    if summary["slowest"]:
        at = summary["headline"]
        timed_how = "timed by trtexec's profiler" if summary["is_imported"] else "timed in a separate pass"
        heading = f"Slowest layers in profile {at['profile']} at {clip(printable(at['label']), 60)}"
        blocks.append([f"{heading} ({timed_how})", *table_lines(slowest_table(summary, 80))])
    if summary["accuracy"]:
        blocks.append(["Accuracy against ONNX Runtime in FP32", *table_lines(accuracy_table(summary))])
    if summary["findings"]:
        blocks.append(["Findings", *table_lines(findings_table(summary))])
    if summary["notices"]:
        blocks.append(["Notices", *(wrapped(notice, "  - ") for notice in summary["notices"])])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def wrapped(text: str, lead: str) -> str:
    return textwrap.fill(
        printable(" ".join(text.split())), _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def table_lines(table: Table) -> list[str]:
    padded = []
    for heading, cells, numeric in table.columns:
        texts = [heading, *map(printable, cells)]
        width = max(map(len, texts))
        padded.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return [f"  {line}" for line in (*lines, table.note) if line]
