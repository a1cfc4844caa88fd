"""A comparison's sentences and tables, which a terminal, a notebook, the lab and the report each lay out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from trtlab.views.names import clip_apart, layer_labels, printable
from trtlab.views.numbers import MISSING, counted, number, percent, size
from trtlab.views.tables import Column, Table, figures, table
from trtlab.workflows.compare import frames
from trtlab.workflows.compare.frames import Row
from trtlab.workflows.compare.head_to_head import SIDES, Contest

#: The parts of the memory that do not depend on the shape.
FIXED_PARTS = {
    "weights": "weights",
    "engine": "engine file",
    "context_activation": "activations reserved by a context",
}
_PARTS = FIXED_PARTS | {"activation": "activations", "io": "I/O", "total": "total"}
_TIMES = {"baseline_ms": "baseline ms", "candidate_ms": "candidate ms"}


def signed(share: float | None) -> str:
    return MISSING if share is None else f"{share:+.1%}" if abs(share) >= 0.0005 else "0.0%"


def signed_ms(ms: float | None) -> str:
    return f"+{number(ms)}" if ms and ms > 0 else number(ms)


def headline(contest: Contest) -> str:
    """Such as `Faster at 3 of 4 shapes (-52.0% to -31.5%), within noise at 1.`"""
    if contest.obstacle:
        return f"Not comparable: {contest.obstacle}"
    counts = Counter(item.verdict for item in contest.judgements if item.verdict)
    parts: list[str] = []
    for verdict in filter(counts.get, ("slower", "faster", "within noise")):
        changes = sorted(item.change or 0 for item in contest.judgements if item.verdict == verdict)
        span = " to ".join(dict.fromkeys(map(signed, (changes[0], changes[-1]))))
        whole = "" if parts else f" of {counted(counts.total(), 'shape')}"
        parts.append(f"{verdict} at {counts[verdict]}{whole} ({span})")
    summed = any(item.basis == "layer_sum" for item in contest.judgements)
    return ", ".join(parts).capitalize() + (", by summed layer times." if summed else ".")


def time_kind(contests: Sequence[Contest]) -> str:
    """What the compared times are."""
    bases = {item.basis for contest in contests for item in contest.judgements}
    on_cpu = {side.data.environment.is_cpu for each in contests for side in (each.baseline, each.candidate)}
    whole = "Time" if len(on_cpu) > 1 else "CPU latency" if True in on_cpu else "GPU compute time"
    if "layer_sum" not in bases:
        return whole
    return f"{whole} or summed layer times" if "latency" in bases else "Summed layer times"


def latency_table(contest: Contest) -> Table:
    rows = frames.latency_rows(contest)
    noise = [MISSING if row["noise"] is None else f"±{row['noise']:.1%}" for row in rows]
    mixed = len({row["basis"] for row in rows}) > 1
    return table(
        [
            _shapes(rows),
            *figures(rows, number, _TIMES),
            *figures(rows, signed, {"change": "change"}),
            Column("noise", noise, True),
            Column("verdict", [row["verdict"] or MISSING for row in rows]),
            Column("noise from", [(row["noise_cause"] or "").removeprefix("steady") for row in rows]),
            Column("", ["summed layers" if mixed and row["basis"] == "layer_sum" else "" for row in rows]),
        ]
    )


def memory_table(contest: Contest, index: int | None = None) -> Table:
    """The parts that do not depend on the shape, then every part at one shape, or at each."""
    every = frames.memory_rows(contest)
    fixed = {row["part"]: row for row in every if row["part"] in FIXED_PARTS}
    rows = [row for row in every if row["part"] not in fixed]
    if index is not None:
        rows = [row for row in rows if row["label"] == contest.labels[index]]
    rows = [row | {"label": "any"} for row in fixed.values()] + rows
    return table(
        [
            _shapes(rows),
            Column("part", [_PARTS[row["part"]] for row in rows]),
            *figures(rows, size, {"baseline_bytes": "baseline", "candidate_bytes": "candidate"}),
            *figures(rows, signed, {"change": "change"}),
        ]
    )


def accuracy_table(contest: Contest) -> Table:
    rows = frames.accuracy_rows(contest)

    def both(key: str, heading: str, write: Callable[[Any], str]) -> Column:
        values = [[row[f"{side}_{key}"] for side in SIDES] for row in rows]
        cells = [" → ".join(MISSING if value is None else write(value) for value in two) for two in values]
        return Column(heading, cells, True)

    return table(
        [
            _shapes(rows),
            Column("output", clip_apart([printable(row["output"]) for row in rows], 30)),
            both("max_abs_error", "max abs error", "{:.1e}".format),
            both("rel_error", "relative error", "{:.1e}".format),
            both("cosine", "cosine", "{:.6f}".format),
            both("nonfinite_count", "NaN and Inf", str),
        ],
        "Baseline → candidate, each against ONNX Runtime in FP32.",
    )


def folded_layers(contest: Contest, index: int, top: int | None, width: int) -> list[Row]:
    """The `top` largest changes, then rows for all the rest, so that each side still adds up."""
    rows = contest.layer_rows(index)
    shown, rest = rows[:top], rows[len(rows[:top]) :]
    labels = layer_labels([(None, row["name"], row["onnx_nodes"]) for row in shown], width)
    found = [row | {"label": label} for row, label in zip(shown, labels, strict=True)]
    for is_matched, noun in ((True, "other matched group"), (False, "other unmatched layer")):
        if part := [row for row in rest if bool(row["matched_by"]) == is_matched]:
            found.append(_summed(part, counted(len(part), noun)))
    return found


def layers_table(contest: Contest, index: int, top: int | None, width: int) -> Table:
    rows = folded_layers(contest, index, top, width)
    if not rows:
        return Table([])
    rows.append(_summed(rows, "Sum of all layers"))
    return table(
        [
            Column("layers", [row["label"] for row in rows]),
            Column("count", [layer_counts(row) for row in rows], True),
            *figures(rows, number, _TIMES),
            *figures(rows, signed_ms, {"change_ms": "change ms"}),
            *figures(rows, signed, {"change": "change"}),
            Column("verdict", [_layer_verdict(row) for row in rows]),
            Column("", ["by neighbours" if row.get("matched_by") == "neighbours" else "" for row in rows]),
        ],
        matched_line(contest, index),
    )


def _layer_verdict(row: Row) -> str:
    if row.get("matched_by", True):
        return str(row.get("verdict") or "")
    return "only in baseline" if row["candidate_ms"] is None else "only in candidate"


def matched_line(contest: Contest, index: int) -> str:
    ours, theirs = map(percent, contest.matched_shares[index])
    return f"Matched: {ours} of the baseline's layer time, and {theirs} of the candidate's."


def _summed(rows: Sequence[Row], label: str) -> Row:
    found: Row = {"label": label}
    for key in (*_TIMES, "change_ms"):
        known = [row[key] for row in rows if row[key] is not None]
        found[key] = math.fsum(known) if known else None
    for side in SIDES:
        found[f"{side}_layers"] = [name for row in rows for name in row[f"{side}_layers"]]
    is_known = found["baseline_ms"] and found["candidate_ms"] and found["change_ms"] is not None
    return found | {"change": found["change_ms"] / found["baseline_ms"] if is_known else None}


def layer_counts(row: Row) -> str:
    return " → ".join(str(len(row[f"{side}_layers"])) for side in SIDES)


def _shapes(rows: Sequence[Row]) -> Column:
    return Column("shape", clip_apart([printable(row["label"]) for row in rows], 48))
