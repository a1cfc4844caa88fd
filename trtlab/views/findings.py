"""Findings and accuracy as text, which the terminal, the notebook, the report and the lab each lay out."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.views.names import clip, layer_labels, printable
from trtlab.views.numbers import MISSING, number, percent, size
from trtlab.views.tables import Column, Summary, Table, figures, table

_IN_SUMMARY = 4
COST_NOTE = "A cost is the most that a change could save, not a predicted gain."


def worded(summary: Summary, most_layers: int = 200) -> dict[str, Any]:
    """The findings with their costs and places in words, and what to say beneath or in place of them."""
    items = []
    for row in summary["findings"]:
        named = [
            (order, name, ()) for order, name in zip(row["orders"], row["layers"][:most_layers], strict=False)
        ]
        links = zip(row["orders"], layer_labels(named, 60), strict=False)
        where = f"profile {row['profile']}" + (f" at {clip(row['label'], 60)}" if row["label"] else "")
        items.append({
            **{key: printable(row[key]) for key in ("kind", "title", "evidence", "advice")},
            "profile": row["profile"], "measurement": row["measurement"], "cost": _cost(row),
            "where": printable(where),
            "layers": [{"order": order, "label": label} for order, label in links],
            "layer_count": len(row["layers"]),
            "is_fault": row["kind"] in ("nonfinite_output", "low_accuracy"),
        })  # fmt: skip
    gaps = f"Not checked: {'; '.join(summary['unchecked'])}." if summary["unchecked"] else ""
    has_costs = any(row["share"] is not None for row in summary["findings"])
    lead = COST_NOTE if has_costs else "" if items else "No findings."
    return {"found": items, "note": f"{lead} {gaps}".strip()}


def _cost(row: Mapping[str, Any]) -> str:
    if row["cost_ms"] is not None:
        return f"up to {number(row['cost_ms'])} ms ({percent(row['share'])})"
    return "" if row["cost_bytes"] is None else f"up to {size(row['cost_bytes'])}"


def findings_table(summary: Summary) -> Table:
    """The first few findings, a line each."""
    every = worded(summary, 0)["found"]
    rows = every[:_IN_SUMMARY]
    more = f"{len(rows)} of {len(every)}. " if len(rows) < len(every) else ""
    columns = [
        Column("profile", [str(row["profile"]) for row in rows], True),
        Column("finding", [clip(row["title"], 66) for row in rows]),
        Column("cost", [row["cost"] or MISSING for row in rows]),
    ]
    return table(columns, f"{more}study.findings and `trtlab findings` have the evidence and what to try.")


def error_text(value: float | None) -> str:
    return MISSING if value is None else "0" if value == 0 else re.sub(r"(?<=e[-+])0", "", f"{value:.1e}")


def cosine_text(value: float | None) -> str:
    return MISSING if value is None else f"{value:.6f}"


def accuracy_table(summary: Summary, most: int = 8) -> Table:
    """Each output at the shape where it is worst, the worst output first. It has no columns if unchecked."""
    worst: dict[str, Mapping[str, Any]] = {}
    for row in sorted(summary["accuracy"], key=_badness, reverse=True):
        worst.setdefault(row["output"], row)
    rows: Sequence[Mapping[str, Any]] = list(worst.values())[:most]
    columns = [
        Column("output", [clip(printable(row["output"]), 24) for row in rows]),
        Column("profile", [str(row["profile"]) for row in rows], True),
        Column("worst shape", [clip(printable(row["label"]), 32) for row in rows]),
        *figures(rows, error_text, {"rel_error": "rel. error", "max_abs_error": "max abs"}),
        *figures(rows, cosine_text, {"cosine": "cosine"}),
        *figures(
            rows,
            lambda count: MISSING if count is None else f"{count:,}",
            {"nan_count": "NaN", "inf_count": "Inf"},
        ),
        Column("", ["" if row["same_dims"] else "other dims" for row in rows]),
    ]
    more = f"{len(rows)} of {len(worst)} outputs. " if len(rows) < len(worst) else ""
    return table(columns, f"{more}study.accuracy has each output at each shape.")


def _badness(row: Mapping[str, Any]) -> tuple[bool, int, float]:
    return not row["same_dims"], row["extra_nonfinite"], row["rel_error"] or 0


def findings_payload(summary: Summary) -> dict[str, Any]:
    """What findings.js draws."""
    accuracy = [
        {key: printable(value) if isinstance(value, str) else value for key, value in row.items()}
        for row in summary["accuracy"]
    ]
    return {"findings": worded(summary), "accuracy": accuracy}
