"""Per-layer times: `--exportProfile`'s JSON, and `--dumpProfile`'s table in its three layouts."""

from __future__ import annotations

import re
from typing import Any

from trtlab.core.errors import InputError
from trtlab.core.measurements import LayerTime
from trtlab.formats.lenient_json import parse_amount
from trtlab.formats.trtexec.record import LayerProfile, Record

_TABLE_TITLE = re.compile(r"^ *=== Profile \((\d{1,15}) iterations? ?\) ===", re.M)
#: The layer's name is the first column in TensorRT 8's tables, and the last in later ones.
_TABLE_HEADER = re.compile(
    r"^[ \t]*(?:Layer[ \t]+Time ?\(ms\)[ \t]+Avg\.|Time ?\(ms\)[ \t]+Avg\.(?=.*Layer)).*", re.M
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?|-?(?:nan|inf)\S*")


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
    elif rows:
        record.profile = LayerProfile(tuple(rows))
        if run_counts:
            record.profile.runs = int(run_counts[-1])


def _rows_above_total(header: str, lines: list[str]) -> list[LayerTime] | None:
    """The layers' rows in the lines after a table's header, or None if there is no Total row."""
    has_median = "Median" in header
    name_is_first = header.lstrip().startswith("Layer")
    rows: list[LayerTime] = []
    total_index = None
    for line in lines:
        row = _parse_row(line, has_median, name_is_first)
        if row is None:
            if total_index is not None:
                break
            continue  # Another thread's message can land inside the table.
        # A layer can be called "Total" too, so the last such row is the table's.
        if row.name.strip() == "Total":
            total_index = len(rows)
        rows.append(row)
    if total_index is None:
        return None
    return rows[:total_index]


def _parse_row(line: str, has_median: bool, name_is_first: bool) -> LayerTime | None:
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
    return LayerTime(name.strip(" \t"), median_ms, parse_amount(numbers[1]))
