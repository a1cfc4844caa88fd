"""Per-layer times: `--exportProfile`'s JSON, and `--dumpProfile`'s table in its three layouts."""

from __future__ import annotations

import re
from typing import Any

from trtlab.core.errors import InputError
from trtlab.core.measurements import LayerTime
from trtlab.formats.lenient_json import amount
from trtlab.formats.trtexec.record import LayerProfile, Record

_TITLE = re.compile(r"^ *=== Profile \((\d{1,15}) iterations? ?\) ===", re.M)
_HEADER = re.compile(
    r"^[ \t]*(?:Layer[ \t]+Time ?\(ms\)[ \t]+Avg\.|Time ?\(ms\)[ \t]+Avg\.(?=.*Layer)).*", re.M
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?|-?(?:nan|inf)\S*")


def read_profile(record: Record, items: list[Any]) -> None:
    """Take in the JSON: a count of runs, then a row for each layer."""
    runs, rows, unread = None, [], 0
    for number, item in enumerate(items, 1):
        if isinstance(item, dict) and "count" in item and "name" not in item:
            runs = amount(item["count"])
            continue
        if not isinstance(item, dict) or not isinstance(item.get("name"), str):
            raise InputError(
                f'Cannot read {record.label}: row {number} has no "name" that is text. Export it again.'
            )
        average, total = amount(item.get("averageMs")), amount(item.get("timeMs"))
        if "averageMs" not in item and total is not None and runs:
            average = total / runs
        unread += average is None
        rows.append(LayerTime(item["name"], amount(item.get("medianMs")), average))
    if rows:
        record.profile = LayerProfile(tuple(rows), None if runs is None else int(runs))
    else:
        record.notices.append(f"{record.label} is a profile with no layers: nothing ran under the profiler.")
    if unread:
        record.notices.append(
            f'In {record.label}, "averageMs" is not a time in {unread:,} of {len(rows):,} rows. '
            "Those count as unknown."
        )


def read_profile_table(record: Record, text: str) -> None:
    """Take in the last table of a log, if it is whole: part of one would give wrong sums and shares."""
    header = max(_HEADER.finditer(text), key=re.Match.start, default=None)
    titles = _TITLE.findall(text)
    if header is None and not titles:
        return
    rows = None if header is None else _rows(header[0], text[header.end() :].split("\n"))
    if rows:
        record.profile = LayerProfile(tuple(rows), int(titles[-1]) if titles else None)
    elif rows is None:
        record.notices.append(
            f"The profile table in {record.label} is cut off before its Total row, so it is left out. "
            "Copy the whole log, or use --exportProfile."
        )


def _rows(header: str, lines: list[str]) -> list[LayerTime] | None:
    count = 4 if "Median" in header else 3
    name_is_first = header.lstrip().startswith("Layer")
    rows: list[LayerTime] = []
    total = None
    for line in lines:
        cells = line.strip(" \t").rsplit(None, count) if name_is_first else line.split(None, count)
        name, numbers = (cells[:1], cells[1:]) if name_is_first else (cells[-1:], cells[:-1])
        if len(numbers) != count or not all(map(_NUMBER.fullmatch, numbers)):
            if total is not None:
                break
            continue  # Another thread's message can land inside the table.
        if name[0].strip() == "Total":
            total = len(rows)
        median = amount(numbers[2]) if count == 4 else None
        rows.append(LayerTime(name[0].strip(" \t"), median, amount(numbers[1])))
    return None if total is None else rows[:total]
