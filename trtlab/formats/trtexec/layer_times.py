"""Per-layer times: `--exportProfile`'s JSON, and `--dumpProfile`'s table in its three layouts."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from msgspec.structs import replace

from trtlab.core.errors import InputError
from trtlab.core.study.measurements import LayerTime
from trtlab.formats.lenient_json import parse_amount
from trtlab.formats.trtexec.record import LayerProfile, Record

_TABLE_TITLE = re.compile(r"^ *=== Profile \((\d{1,15}) iterations? ?\) ===", re.M)
#: The layer's name is the first column in TensorRT 8's tables, and the last in later ones.
_TABLE_HEADER = re.compile(
    r"^[ \t]*(?:Layer[ \t]+Time ?\(ms\)[ \t]+Avg\.|Time ?\(ms\)[ \t]+Avg\.(?=.*Layer)).*", re.M
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?|-?(?:nan|inf)\S*")


class _Row(NamedTuple):
    time: LayerTime
    total_ms: float | None
    #: Whether the average has fewer than four decimals, as up to TensorRT 7.0.
    is_rounded: bool


def read_profile(record: Record, entries: list[Any]) -> None:
    """Fill in the record from the profile JSON: a count of runs, then a row for each layer."""
    runs = None
    rows = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, dict) and "count" in entry and "name" not in entry:
            runs = parse_amount(entry["count"])
            continue
        if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
            raise InputError(
                f'Cannot read {record.label}: row {number} has no "name" that is text. Export it again.'
            )
        rows.append(LayerTime(entry["name"], parse_amount(entry.get("medianMs")), _average_ms(entry, runs)))
    if not rows:
        record.notices.append(f"{record.label} is a profile with no layers: nothing ran under the profiler.")
        return

    record.profile = LayerProfile(tuple(rows))
    if runs is not None:
        record.profile.runs = int(runs)
    unknown = sum(row.average_ms is None for row in rows)
    if unknown:
        record.notices.append(
            f'In {record.label}, "averageMs" is not a time in {unknown:,} of {len(rows):,} rows. '
            "Those count as unknown."
        )


def _average_ms(entry: dict[str, Any], runs: float | None) -> float | None:
    if "averageMs" in entry:
        return parse_amount(entry["averageMs"])
    total_ms = parse_amount(entry.get("timeMs"))
    if total_ms is None or not runs:
        return None
    return total_ms / runs


def is_torch_trace(events: list[Any]) -> bool:
    """Whether these Perfetto events are an engine's layers, unlike Torch-TensorRT's other traces."""
    return all(isinstance(event, dict) and str(event.get("pid")).endswith(" Execution") for event in events)


def read_torch_trace(record: Record, events: list[Any]) -> None:
    """Fill in the record from Torch-TensorRT's default layout, which has each layer's total microseconds."""
    entries = []
    for event in events:
        entry: dict[str, Any] = {"name": event.get("name")}
        microseconds = parse_amount(event.get("dur"))
        if microseconds is not None:
            entry["averageMs"] = microseconds / 1000
        entries.append(entry)
    read_profile(record, entries)
    record.notices.append(
        f"{record.label} sums each layer's time over all profiled runs, and does not count them. The shares "
        'are right, but the times only if the engine ran once. For averages, use profile_format="trex".'
    )


def read_profile_table(record: Record, messages: str) -> None:
    """Fill in the record from a log's last table, if it is whole: part of one gives wrong sums and shares."""
    headers = list(_TABLE_HEADER.finditer(messages))
    run_counts = _TABLE_TITLE.findall(messages)
    if not headers and not run_counts:
        return
    rows = None
    if headers:
        header = headers[-1]
        rows = _rows_above_total(header[0], messages[header.end() :].split("\n"))
    if rows is None:
        record.notices.append(
            f"The profile table in {record.label} is cut off before its Total row, so it is left out. "
            "Copy the whole log, or use --exportProfile."
        )
    elif len(rows) > 1:
        runs = None
        if run_counts:
            runs = int(run_counts[-1])
        record.profile = LayerProfile(_layer_times(record, rows[:-1], rows[-1], runs), runs)


def _layer_times(record: Record, rows: list[_Row], total: _Row, runs: int | None) -> tuple[LayerTime, ...]:
    """The rows' times. Averages of two decimals are mostly rounding, so they come from the totals."""
    rows_ms = sum(row.total_ms or 0 for row in rows)
    if total.total_ms and rows_ms < 0.999 * total.total_ms - 0.005 * (len(rows) + 1):
        record.notices.append(
            f"The rows of the profile table in {record.label} make up only {rows_ms / total.total_ms:.1%} of "
            "its Total, so some are missing or wrapped, and the shares are too high. Copy the whole log."
        )
    divisor: float | None = runs
    if total.is_rounded and not runs and total.total_ms and total.time.average_ms:
        divisor = total.total_ms / total.time.average_ms
        record.notices.append(
            f"The profile table in {record.label} has rounded averages and no number of iterations, so its "
            "times are estimates. Copy its title line too."
        )
    times = []
    for row in rows:
        if row.is_rounded and divisor and row.total_ms is not None:
            times.append(replace(row.time, average_ms=round(row.total_ms / divisor, 12)))
        else:
            times.append(row.time)
    return tuple(times)


def _rows_above_total(header: str, lines: list[str]) -> list[_Row] | None:
    """The rows after a table's header, with the Total row last, or None if there is no such row."""
    has_median = "Median" in header
    name_is_first = header.lstrip().startswith("Layer")
    rows: list[_Row] = []
    total_index = None
    for line in lines:
        row = _parse_row(line, has_median, name_is_first)
        if row is None:
            if total_index is not None:
                break
            continue  # Another thread's message can land inside the table.
        # A layer can be called "Total" too, so the last such row is the table's.
        if row.time.name.strip() == "Total":
            total_index = len(rows)
        rows.append(row)
    if total_index is None:
        return None
    return rows[: total_index + 1]


def _parse_row(line: str, has_median: bool, name_is_first: bool) -> _Row | None:
    """A row's numbers are the total, the average, the median if the table has one, and the percentage."""
    number_count = 4 if has_median else 3
    if not line.strip():
        return None
    if name_is_first:
        name, *numbers = line.strip(" \t").rsplit(None, number_count)
    else:
        *numbers, name = line.split(None, number_count)
    if len(numbers) != number_count or not all(map(_NUMBER.fullmatch, numbers)):
        return None
    median_ms = None
    if has_median:
        median_ms = parse_amount(numbers[2])
    time = LayerTime(name.strip(" \t"), median_ms, parse_amount(numbers[1]))
    _, _, decimals = numbers[1].partition(".")
    return _Row(time, parse_amount(numbers[0]), is_rounded=0 < len(decimals) < 4)
