"""The whole engine's times: the trace that `--exportTimes` writes, and a log's performance summary."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from trtlab.core.errors import InputError
from trtlab.core.study.measurements import Measurement, PrintedSummary
from trtlab.formats.lenient_json import parse_amount
from trtlab.formats.trtexec.record import Record

DEFAULT_WARMUP_MS = 200.0

#: One metric's figures in ms under trtexec's names, such as "median" and "percentile(99%)".
Figures = dict[str, float | None]

_TRACE_COLUMNS = (
    "computeMs",
    "latencyMs",
    "h2dMs",
    "d2hMs",
    "startComputeMs",
    "startH2dMs",
    "endD2hMs",
    "startEnqMs",
    "endEnqMs",
)
#: TensorRT 7's key for each column. Some of its releases swap the enqueue and input timestamps, so neither
#: is read.
_TRT7_TRACE_KEYS = {
    "computeMs": "computeMs",
    "latencyMs": "latencyMs",
    "h2dMs": "inMs",
    "d2hMs": "outMs",
    "startComputeMs": "startComputeMs",
    "endD2hMs": "endOutMs",
}

_NUMBER = r"(\d{1,15}(?:\.\d{1,15})?(?:e[-+]?\d{1,3})?)"
#: From TensorRT 8, a metric is one line: `Latency: min = 1.2 ms, max = 1.9 ms, ...`.
_METRIC = re.compile(r"^ *(Latency|Enqueue Time|H2D Latency|GPU Compute Time|D2H Latency): (min = .*)", re.M)
_FIGURE = re.compile(rf"(min|max|mean|median|percentile\([\d.]{{1,9}}%\)) = {_NUMBER} ms")
#: In TensorRT 7, a metric is a heading, then a line for each figure.
_TRT7_METRIC = re.compile(
    r"^ *(Host [Ll]atency|Enqueue Time|GPU Compute) *\n((?: *[a-z ]{3,20}: .*\n)+)", re.M
)
_TRT7_FIGURE = re.compile(rf"^ *(min|max|mean|median|percentile): {_NUMBER} ms(?: at ([\d.]{{1,9}})%)?", re.M)
_TRT7_METRIC_NAMES = {
    "host latency": "Latency",
    "enqueue time": "Enqueue Time",
    "gpu compute": "GPU Compute Time",
}
_THROUGHPUT = re.compile(rf"^ *[Tt]hroughput: {_NUMBER} qps", re.M)
#: All that TensorRT 6 prints of the times. Later releases print such lines before the summary.
_RUNNING_AVERAGE = re.compile(r"^ *Average (?:over \d+ runs is|on \d+ runs - GPU latency:) \d", re.M)
_QUERY_COUNT = re.compile(r"^(Timing trace has|Warmup completed) (\d{1,15}) queries", re.M)


def read_trace(record: Record, rows: list[Any]) -> None:
    """Fill in the record from the times JSON, which has a row for each query.

    A column is left out unless every row has a time in it.
    """
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or parse_amount(row.get("computeMs")) is None:
            raise InputError(
                f'Cannot read {record.label}: "computeMs" in row {number} is not a time. Export it again.'
            )
    keys = {column: column for column in _TRACE_COLUMNS}
    if "inMs" in rows[0]:
        keys = _TRT7_TRACE_KEYS
    record.trace = {}
    for column, key in keys.items():
        values = [parse_amount(row.get(key)) for row in rows]
        times = [value for value in values if value is not None]
        if len(times) == len(rows):
            record.trace[column] = times
        elif key in rows[0] and "Enq" not in key:
            record.notices.append(f'In {record.label}, "{key}" is not a time in every row, and is left out.')


def measurement_from_trace(trace: Mapping[str, list[float]], warmup_ms: float) -> Measurement:
    """A trace's samples, without the queries that started during the warm-up, unless all of them did."""
    row_count = len(trace["computeMs"])
    starts = trace.get("startComputeMs", ())
    timed_rows = [row for row, start in enumerate(starts) if start >= warmup_ms]
    if not timed_rows:
        timed_rows = list(range(row_count))
    columns = {}
    for column, values in trace.items():
        columns[column] = tuple(values[row] for row in timed_rows)

    measurement = Measurement(
        compute_ms=columns["computeMs"],
        host_latency_ms=columns.get("latencyMs", ()),
        enqueue_ms=_enqueue_times(columns.get("startEnqMs", ()), columns.get("endEnqMs", ())),
        warmup_rows=row_count - len(timed_rows),
        throughput_qps=_throughput(columns),
    )
    h2d = columns.get("h2dMs", ())
    d2h = columns.get("d2hMs", ())
    if any(h2d) or any(d2h):
        return replace(measurement, h2d_ms=h2d, d2h_ms=d2h)
    return measurement


def _throughput(columns: Mapping[str, tuple[float, ...]]) -> float | None:
    """Queries a second from the first query's start to the last one's end, as trtexec computes it."""
    starts = columns.get("startH2dMs") or columns.get("startComputeMs")
    ends = columns.get("endD2hMs")
    if not starts or not ends:
        return None
    seconds = (max(ends) - min(starts)) / 1000
    if seconds <= 0:
        return None
    return len(ends) / seconds


def _enqueue_times(starts: tuple[float, ...], ends: tuple[float, ...]) -> tuple[float, ...]:
    """Each query's enqueue time, or none if rounding would swamp them.

    The trace has only their starts and ends, to six digits, which is often too few to subtract.
    """
    if not starts or not ends:
        return ()
    times = tuple(max(round(end - start, 6), 0.0) for start, end in zip(starts, ends, strict=True))
    latest = max(*ends, 1.0)
    resolution = 10 ** (math.floor(math.log10(latest)) - 5)
    if statistics.median(times) < 10 * resolution:
        return ()
    return times


def read_summary(record: Record, messages: str) -> None:
    """Fill in the record from a log's last performance summary."""
    metrics = {}
    for heading, lines in _TRT7_METRIC.findall(messages):
        metrics[_TRT7_METRIC_NAMES[heading.lower()]] = _parse_trt7_figures(lines)
    for metric, line in _METRIC.findall(messages):
        metrics[metric] = {name: parse_amount(value) for name, value in _FIGURE.findall(line)}

    if any(not line.endswith(" ms") or "median" not in line for _, line in _METRIC.findall(messages)):
        record.notices.append(
            f"Lines of the performance summary in {record.label} are cut short or wrapped, so some of its "
            "figures may be missing. Redirect trtexec's output to a file."
        )

    throughput = None
    throughputs = _THROUGHPUT.findall(messages)
    if throughputs:
        throughput = parse_amount(throughputs[-1])

    query_counts = {phrase: int(count) for phrase, count in _QUERY_COUNT.findall(messages)}
    record.warmup_runs = query_counts.get("Warmup completed") or None
    summary = make_summary(metrics, throughput)
    if summary:
        record.summary = replace(summary, samples=query_counts.get("Timing trace has"))
    elif _RUNNING_AVERAGE.search(messages):
        record.notices.append(
            f"{record.label} has averages of a few runs each but no performance summary, so no latency is "
            "read from it. Copy the log to its end, from TensorRT 7 or later."
        )


def _parse_trt7_figures(lines: str) -> Figures:
    figures = {}
    for name, value, percent in _TRT7_FIGURE.findall(lines):
        if percent:
            name = f"percentile({percent}%)"
        figures[name] = parse_amount(value)
    return figures


def make_summary(metrics: Mapping[str, Figures], throughput: float | None) -> PrintedSummary | None:
    """A summary from metrics under trtexec's names, or None if it would be empty."""
    medians = {metric: figures.get("median") for metric, figures in metrics.items()}
    compute = metrics.get("GPU Compute Time", {})
    summary = PrintedSummary(
        median_ms=compute.get("median"),
        p90_ms=compute.get("percentile(90%)"),
        p99_ms=compute.get("percentile(99%)"),
        mean_ms=compute.get("mean"),
        min_ms=compute.get("min"),
        max_ms=compute.get("max"),
        host_latency_ms=medians.get("Latency"),
        enqueue_ms=medians.get("Enqueue Time"),
        throughput_qps=throughput,
    )
    h2d = medians.get("H2D Latency")
    d2h = medians.get("D2H Latency")
    # With transfers off, trtexec prints 0 for both.
    if h2d or d2h:
        summary = replace(summary, h2d_ms=h2d, d2h_ms=d2h)
    if summary == PrintedSummary():
        return None
    return summary
