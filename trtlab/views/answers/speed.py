"""How fast is it?"""

from __future__ import annotations

from collections.abc import Sequence

from trtlab.views.answers.answer import Answer, at_shape, part_sentence
from trtlab.views.numbers import number
from trtlab.views.tables import Row, Summary

_QUESTION = "How fast is it?"
_MOST_PROFILES = 3
#: The columns that cast doubt on a shape's time, with what they mean.
_DOUBTS = {
    "noisy": "the times were noisy",
    "other_processes": "another process was on the GPU",
    "throttled": "the GPU held its clocks down",
    "placement_sensitive": "the time depends on where the activations lie",
}


def speed_answer(summary: Summary) -> Answer:
    """The median at each profile's opt, and the range over all shapes."""
    timed = [row for row in summary["shapes"] if row["median_ms"] is not None]
    if not timed:
        return Answer("speed", _QUESTION, "Not measured", [_why_untimed(summary)])

    typical = [row for row in timed if row["is_typical"]] or timed[:1]
    value = _range_text(timed)
    if len(timed) > len(typical) and all(_is_opt(row) for row in typical):
        value = f"{_range_text(typical)} at opt"
    if summary["is_cpu"]:
        value += ", on the CPU"
    details = [part_sentence(summary)]
    details += [_shape_sentence(summary, row) for row in typical[:_MOST_PROFILES]]
    if len(typical) > _MOST_PROFILES:
        details.append(f"Those are {_MOST_PROFILES} of {len(typical)} profiles.")
    if len(timed) > len(typical):
        slowest = max(timed, key=lambda row: row["median_ms"])
        details.append(
            f"All {len(timed):,} measured shapes take {_range_text(timed)}, "
            f"the longest{at_shape(summary, slowest)}."
        )
    details.append(_origin_sentence(summary))
    return Answer("speed", _QUESTION, value, details, _doubts_sentence(timed))


def _is_opt(row: Row) -> bool:
    return "opt" in (row["point"] or "")


def _why_untimed(summary: Summary) -> str:
    if summary["is_imported"]:
        return "These files hold no time of a whole run."
    return "No whole run was timed."


def _range_text(rows: Sequence[Row]) -> str:
    least = number(min(row["median_ms"] for row in rows))
    most = number(max(row["median_ms"] for row in rows))
    if least == most:
        return f"{most} ms"
    return f"{least} to {most} ms"


def _shape_sentence(summary: Summary, row: Row) -> str:
    """Such as `Median 1.21 ms at batch=8 (opt): p99 1.24 ms, 833 runs/s.`"""
    text = f"Median {number(row['median_ms'])} ms{at_shape(summary, row)}"
    if not row["shape"]:
        text += " at a shape that was not recorded"
    elif _is_opt(row) and row["label"] != "opt" and len(summary["shapes"]) > 1:
        text += " (opt)"
    figures = []
    if row["p99_ms"] is not None:
        figures.append(f"p99 {number(row['p99_ms'])} ms")
    if row["throughput_qps"] is not None:
        figures.append(f"{number(row['throughput_qps'])} runs/s")
    if row["with_transfers_ms"] is not None:
        figures.append(f"{number(row['with_transfers_ms'])} ms with the copies to and from the GPU")
    if figures:
        text += f": {', '.join(figures)}"
    return f"{text}."


def _origin_sentence(summary: Summary) -> str:
    if summary["is_cpu"]:
        return "Measured with ONNX Runtime, which does not predict TensorRT's speed."
    if summary["is_imported"]:
        return "GPU compute time, measured by trtexec."
    return "GPU compute time, measured."


def _doubts_sentence(timed: Sequence[Row]) -> str:
    doubts = []
    for column, words in _DOUBTS.items():
        count = sum(bool(row[column]) for row in timed)
        if count and len(timed) == 1:
            doubts.append(words)
        elif count:
            doubts.append(f"{words} at {count:,} of {len(timed):,} shapes")
    if not doubts:
        return ""
    return f"Caution: {'; '.join(doubts)}."
