"""TensorRT's warnings and errors, as the browser's Findings section lists them."""

from __future__ import annotations

from typing import Any

from trtlab.views.names import printable
from trtlab.views.tables import Row, Summary, messages_headline


def messages_payload(summary: Summary) -> dict[str, Any]:
    return {
        "headline": messages_headline(summary),
        "has_failed": summary["status"] == "FAILED",
        "groups": [_group(row) for row in summary["messages"]],
    }


def _group(row: Row) -> dict[str, Any]:
    return {
        "severity": printable(row["severity"]),
        "source": printable(row["source"] or ""),
        "count": row["count"],
        "routine": row["routine"],
        "text": _printable_lines(row["text"]),
        "variants": [_printable_lines(text) for text in row["variants"]],
    }


def _printable_lines(text: str) -> str:
    return "\n".join(printable(line.expandtabs(4)) for line in text.splitlines())
