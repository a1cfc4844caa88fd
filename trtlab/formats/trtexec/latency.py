"""The whole engine's times: `--exportTimes`' trace, and the performance summary."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from trtlab.core.errors import InputError
from trtlab.core.measurements import Measurement, PrintedSummary
from trtlab.formats.lenient_json import amount
from trtlab.formats.trtexec.record import Record

DEFAULT_WARMUP_MS = 200.0

_COLUMNS = (
    "computeMs", "latencyMs", "h2dMs", "d2hMs", "startComputeMs", "startH2dMs", "endD2hMs",
    "startEnqMs", "endEnqMs",
)  # fmt: skip
#: TensorRT 7's keys. Its enqueue and input times are swapped in some releases, so neither is read.
_OLD_COLUMNS = {
    "computeMs": "computeMs", "latencyMs": "latencyMs", "h2dMs": "inMs", "d2hMs": "outMs",
    "startComputeMs": "startComputeMs", "endD2hMs": "endOutMs",
}  # fmt: skip
_NUMBER = r"(\d{1,15}(?:\.\d{1,15})?(?:e[-+]?\d{1,3})?)"
_METRIC = re.compile(r"^ *(Latency|Enqueue Time|H2D Latency|GPU Compute Time|D2H Latency): (min = .*)", re.M)
_FIGURE = re.compile(rf"(min|max|mean|median|percentile\([\d.]{{1,9}}%\)) = {_NUMBER} ms")
_OLD_METRIC = re.compile(
    r"^ *(Host [Ll]atency|Enqueue Time|GPU Compute) *\n((?: *[a-z ]{3,20}: .*\n)+)", re.M
)
_OLD_FIGURE = re.compile(rf"^ *(min|max|mean|median|percentile): {_NUMBER} ms(?: at ([\d.]{{1,9}})%)?", re.M)
_OLD_NAMES = {"host latency": "Latency", "enqueue time": "Enqueue Time", "gpu compute": "GPU Compute Time"}
_THROUGHPUT = re.compile(rf"^ *[Tt]hroughput: {_NUMBER} qps", re.M)
_QUERIES = re.compile(r"^(Timing trace has|Warmup completed) (\d{1,15}) queries", re.M)


def read_trace(record: Record, rows: list[Any]) -> None:
    """Take in the JSON, a row for each query. A column with a value that is no time is left out."""
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or amount(row.get("computeMs")) is None:
            raise InputError(
                f'Cannot read {record.label}: "computeMs" in row {number} is not a time. Export it again.'
            )
    record.trace = {}
    for column, key in (_OLD_COLUMNS if "inMs" in rows[0] else {key: key for key in _COLUMNS}).items():
        values = [value for row in rows if (value := amount(row.get(key))) is not None]
        if len(values) == len(rows):
            record.trace[column] = values
        elif key in rows[0] and "Enq" not in key:
            record.notices.append(f'In {record.label}, "{key}" is not a time in every row, and is left out.')


def sampled(trace: Mapping[str, list[float]], warmup_ms: float) -> Measurement:
    """A trace's samples, without the queries that started during the warm-up."""
    count = len(trace["computeMs"])
    starts = trace.get("startComputeMs", ())
    kept = [row for row, start in enumerate(starts) if start >= warmup_ms] or list(range(count))
    columns = {key: tuple(values[row] for row in kept) for key, values in trace.items()}
    h2d, d2h = columns.get("h2dMs", ()), columns.get("d2hMs", ())
    has_transfers = any(h2d) or any(d2h)
    first, last = columns.get("startH2dMs") or columns.get("startComputeMs"), columns.get("endD2hMs")
    seconds = (max(last) - min(first)) / 1000 if first and last else 0
    return Measurement(
        compute_ms=columns["computeMs"],
        host_latency_ms=columns.get("latencyMs", ()),
        enqueue_ms=_enqueue_times(columns.get("startEnqMs", ()), columns.get("endEnqMs", ())),
        h2d_ms=h2d if has_transfers else (),
        d2h_ms=d2h if has_transfers else (),
        warmup_rows=count - len(kept),
        throughput_qps=len(kept) / seconds if seconds > 0 else None,
    )


def read_summary(record: Record, text: str) -> None:
    """Take in a log's last performance summary: a line a metric, or in TensorRT 7 a line a value."""
    metrics: dict[str, dict[str, float | None]] = {}
    for name, lines in _OLD_METRIC.findall(text):
        metrics[_OLD_NAMES[name.lower()]] = {
            f"percentile({share}%)" if share else word: amount(value)
            for word, value, share in _OLD_FIGURE.findall(lines)
        }
    for name, line in _METRIC.findall(text):
        metrics[name] = {word: amount(value) for word, value in _FIGURE.findall(line)}
    queries = {what: int(count) for what, count in _QUERIES.findall(text)}
    throughput = _THROUGHPUT.findall(text)
    record.warmup_runs = queries.get("Warmup completed") or None
    record.summary = summary_of(metrics, amount(throughput[-1]) if throughput else None)
    if record.summary:
        record.summary = replace(record.summary, samples=queries.get("Timing trace has"))


def summary_of(
    metrics: Mapping[str, Mapping[str, float | None]], throughput: float | None
) -> PrintedSummary | None:
    """The summary of metrics and figures under trtexec's names, or None if it would be empty."""
    compute = metrics.get("GPU Compute Time", {})
    host, enqueue, h2d, d2h = (
        metrics.get(name, {}).get("median")
        for name in ("Latency", "Enqueue Time", "H2D Latency", "D2H Latency")
    )
    summary = PrintedSummary(
        median_ms=compute.get("median"),
        p90_ms=compute.get("percentile(90%)"),
        p99_ms=compute.get("percentile(99%)"),
        mean_ms=compute.get("mean"),
        min_ms=compute.get("min"),
        max_ms=compute.get("max"),
        host_latency_ms=host,
        enqueue_ms=enqueue,
        h2d_ms=h2d if h2d or d2h else None,
        d2h_ms=d2h if h2d or d2h else None,
        throughput_qps=throughput,
    )
    return None if summary == PrintedSummary() else summary


def _enqueue_times(starts: tuple[float, ...], ends: tuple[float, ...]) -> tuple[float, ...]:
    """The trace has only their starts and ends, to six digits, which is often too few to subtract."""
    if not starts or not ends:
        return ()
    times = tuple(max(round(end - start, 6), 0.0) for start, end in zip(starts, ends, strict=True))
    resolution = 10 ** (math.floor(math.log10(max(*ends, 1.0))) - 5)
    return times if statistics.median(times) >= 10 * resolution else ()
