"""Join the lines of a log that a terminal, a pager or a mail program wrapped at some width.

A terminal breaks a line at the last column, and other programs break it between words. Each way is tried,
and is believed if it mends lines whose form is known, or if several messages break at the same width.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

_MIN_WIDTH = 16
#: The padding in a table's row, which is lost where it ends a line.
_MAX_PADDING = 16
_MESSAGE_START = re.compile(
    r"&&&& |\[\d\d/\d\d/\d{4}-|\d{4}-\d\d-\d\d[T ]\d\d:|\[(?:[VIWEF]|TRT|TensorRT)\] |, \{ \"| *\"\w+\": "
    r"|[\w.-]{1,80} {1,40}\| \[\d\d/"
)
#: How the lines start that never have a timestamp or a tag.
_BARE_START = re.compile(
    r"Name: [^{}]{0,400}?, LayerType: |Layer\(\w+\): |Traceback \(most| *[\[\]{}][\[\]{}, ]*$"
)
#: How lines start in a log that has lost its tags.
_UNTAGGED_START = re.compile(r"=== \w|Throughput: |[A-Z][\w -]{0,25}: min = ")
#: What padding follows in a table.
_TABLE_CELL = re.compile(r"(?:\d\.\d+|\(ms\)|\(%\)|\[I\])$")
_METRIC_LINE = re.compile(r"(?:Latency|Time): min = .*")
_FIGURE = re.compile(r"[ ,] ?(?:min|max|mean|median|percentile\([\d.]{1,9}%\)) = [\d.e+-]{1,20} ms")
_TABLE_ROW = re.compile(r"(?<!\S)\d{1,15}\.\d\d +\d{1,15}\.\d{2,4} +\d{1,15}\.\d")
_KNOWN_LINE = re.compile(
    r"Time ?\(ms\) +Avg\..{1,60}Time ?\(?%| binding for .{1,300} with dimensions [\dx]+(?: is created\.|$)"
    r'|^, \{ "name" : .*\}$|Could not find any implementation for node(?= .{1,2000}\)$)'
    r"|^Name: (?=.{1,4000} \}\], (?!Outputs)[A-Z])|\{ForeignNode\[.{1,2000}?\]\}",
    re.M,
)


class Unwrapped(NamedTuple):
    text: str
    #: None if the text was not wrapped.
    width: int | None = None


def unwrap(text: str) -> Unwrapped:
    """The text with its wrapped lines joined, or as it is if nothing shows that it is wrapped."""
    lines = [line.rstrip(" ") for line in text.split("\n")]
    for width in _possible_widths(lines):
        breaks = _find_breaks(lines, width)
        if not breaks:
            continue
        at_last_column = [index for index in breaks if len(lines[index]) == width]
        by_column = _join(lines, breaks, width, between_words=False)
        by_words = _join(lines, breaks, width, between_words=True)
        if 2 * len(at_last_column) >= len(breaks):
            joined = max(by_column, by_words, key=_count_known_forms)
        else:
            joined = max(by_words, by_column, key=_count_known_forms)
        gain = _count_known_forms(joined) - _count_known_forms(text)
        is_regular = _count_messages(lines, at_last_column) >= 2 or _count_messages(lines, breaks) >= 4
        if gain > 0 or (gain == 0 and is_regular):
            return Unwrapped(joined, width)
    return Unwrapped(text)


def _possible_widths(lines: list[str]) -> list[int]:
    """The longest line's length, and that among the messages alone, since prose may stand around a log."""
    first = next((index for index, line in enumerate(lines) if _MESSAGE_START.match(line)), 0)
    last = next((index for index in reversed(range(len(lines))) if _MESSAGE_START.match(lines[index])), 0)
    widths = {max(map(len, lines)), max(map(len, lines[first : last + 1]))}
    return sorted(width for width in widths if width >= _MIN_WIDTH)


def _find_breaks(lines: list[str], width: int) -> list[int]:
    """The indices of the lines that are full, and that the next line goes on with."""
    has_tags = any("[I] " in line for line in lines)
    breaks = []
    for index, (line, following) in enumerate(pairwise(lines)):
        room = width - len(line)
        if room < 0 or room > len(following) + _MAX_PADDING or not line or not 0 < len(following) <= width:
            continue
        is_full = len(following.lstrip(" ").partition(" ")[0]) >= room
        is_in_padding = room <= _MAX_PADDING and has_tags and _TABLE_CELL.search(line[-30:])
        if not (is_full or is_in_padding) or _MESSAGE_START.match(following):
            continue
        if not _BARE_START.match(following) and (has_tags or not _UNTAGGED_START.match(following)):
            breaks.append(index)
    return breaks


def _join(lines: list[str], breaks: list[int], width: int, between_words: bool) -> str:
    parts = [f"{line}\n" for line in lines]
    for index in breaks:
        line = lines[index]
        if not between_words:
            parts[index] = line.ljust(width)
        elif _ends_inside_word(line, lines[index + 1], width):
            parts[index] = line
        else:
            parts[index] = f"{line} "
    return "".join(parts).removesuffix("\n")


def _ends_inside_word(line: str, following: str, width: int) -> bool:
    """Wrapping between words still breaks one that is wider than a line, and may break at a hyphen."""
    word = line.rpartition(" ")[2] + following.partition(" ")[0]
    return (len(line) == width and len(word) > width) or (line.endswith("-") and line[-2:-1].isalnum())


def _count_messages(lines: list[str], breaks: list[int]) -> int:
    """How many different messages break. Those that differ only in their numbers count as one."""
    broken = set(breaks)
    texts = set()
    is_message = False
    for index in breaks:
        if index - 1 not in broken:
            is_message = bool(_MESSAGE_START.match(lines[index]) or _BARE_START.match(lines[index]))
        if is_message:
            texts.add(re.sub(r"\d", "", lines[index]))
    return len(texts)


def _count_known_forms(text: str) -> int:
    """How many figures, flags, rows of a table and other known lines are whole."""
    count = len(_KNOWN_LINE.findall(text))
    follows_row = False
    for line in text.split("\n"):
        metric = _METRIC_LINE.search(line)
        if metric:
            count += len(_FIGURE.findall(metric[0]))
        if "&&&& RUNNING" in line:
            count += line.count(" --")
        is_row = bool(_TABLE_ROW.search(line))
        if is_row:
            count += 1
        if is_row and follows_row:
            count += 1
        follows_row = is_row
    return count
