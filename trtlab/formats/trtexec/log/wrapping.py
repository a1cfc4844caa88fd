"""Join the lines of a log that a terminal, a pager or a mail program wrapped at some width.

A terminal breaks a line at the last column, and other programs break it between words, where `fold -s` keeps
the space and most drop it. Each way is tried, and is believed if it mends lines whose form is known, or if
several messages break at the same width.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from trtlab.formats.trtexec.log.line_starts import LineStarts

_MIN_WIDTH = 16
#: So many breaks show by their columns alone how a log was wrapped.
_TELLING_BREAKS = 8
_METRIC_LINE = re.compile(r"(?:Latency|Time): min = .*")
_FIGURE = re.compile(r"[ ,] ?(?:min|max|mean|median|percentile\([\d.]{1,9}%\)) = [\d.e+-]{1,20} ms")
_TABLE_ROW = re.compile(r"(?<!\S)\d{1,15}\.\d\d +\d{1,15}\.\d{2,4} +\d{1,15}\.\d")
#: Forms that a break destroys. Those that may hold another form only look ahead.
_KNOWN_FORMS = (
    r"Time ?\(ms\) +Avg\..{1,60}Time ?\(?%",
    r" binding for .{1,300} with dimensions [\dx]+(?: is created\.|$)",
    # Errors.
    r"Could not find any implementation for node(?= .{1,2000}\)$)",
    r"Error Code \d+: (?=[\w ]{1,40} \(.{1,4000}\)$)",
    r"While parsing node number (?=.{1,1000}\]:$)",
    # Layers.
    r"(?<!\{ )\bName: (?=.{1,4000} \}\], (?!Outputs)[A-Z])",
    r"Layer\(\w+\): (?=.{1,4000} -> [^>\n]{1,4000}[)\]]$)",
    r"\{ForeignNode\[.{1,2000}?\]\}",
    r"====== engine info (?:end )?======",
    # JSON: a profile's row, a key, an indented key with its text, and a layer's bare name.
    r'^, \{ "name" : .*\}$',
    r'"[\w /-]{1,60}(?=": )',
    r'  (?="[^"\n]{1,60}": "[^"\n]{0,4000}",?$)',
    r'^(?:\{"Layers": \[|,)"[^"\n]{0,4000}"$',
)
_KNOWN_LINE = re.compile("|".join(_KNOWN_FORMS), re.M)


class Unwrapped(NamedTuple):
    text: str
    #: None if the text was not wrapped.
    width: int | None = None


class _Attempt(NamedTuple):
    """One way to join the lines."""

    text: str
    width: int
    #: Whether so many messages break at this width that it is no accident.
    is_regular: bool


def unwrap(text: str) -> Unwrapped:
    """The text with its wrapped lines joined, or as it is if nothing shows that it is wrapped."""
    raw_lines = text.split("\n")
    lines = [line.rstrip(" ") for line in raw_lines]
    starts = LineStarts(text, lines)
    attempts = []
    if " \n" in text:
        attempts += _attempts_with_spaces(raw_lines, starts)
    for width in _possible_widths(lines, starts):
        attempts += _attempts_without_spaces(lines, starts, width)
    if not attempts:
        return Unwrapped(text)

    gains = [_gain(lines, attempt.text.split("\n")) for attempt in attempts]
    for attempt, gain in zip(attempts, gains, strict=True):
        if gain == max(gains) and (gain > 0 or (gain == 0 and attempt.is_regular)):
            return Unwrapped(attempt.text, attempt.width)
    return Unwrapped(text)


def _possible_widths(lines: list[str], starts: LineStarts) -> list[int]:
    """The longest line's length, and that among the messages alone, since prose may stand around a log.

    Some programs do not break a word that is wider than a line, so the longest of several words counts too.
    """
    widths = set()
    for part in (lines, lines[starts.message_span()]):
        longest = max(part, key=len)
        widths.add(len(longest))
        if " " not in longest.lstrip(" "):
            widths.add(max((len(line) for line in part if " " in line.lstrip(" ")), default=0))
    return sorted((width for width in widths if width >= _MIN_WIDTH), reverse=True)


def _attempts_with_spaces(raw_lines: list[str], starts: LineStarts) -> list[_Attempt]:
    """Join lines as they are, if the spaces at their breaks were kept."""
    width = max(map(len, raw_lines[starts.message_span()]))
    if width < _MIN_WIDTH or all(len(line) in (0, width) for line in raw_lines):
        return []  # A copy of a whole screen pads every line.
    full = []
    for index, line in enumerate(raw_lines[:-1]):
        following = raw_lines[index + 1]
        room = width - len(line)
        if room < 0 or not following or len(following) > width:
            continue
        if room == 0 or (line.endswith(" ") and len(following.partition(" ")[0]) >= room):
            full.append(index)
    breaks = starts.breaks_among(full)
    if not any(raw_lines[index].endswith(" ") for index in breaks):
        return []
    parts = [f"{line}\n" for line in raw_lines]
    for index in breaks:
        parts[index] = raw_lines[index]
    joined = re.sub(r"(?<! ) +$", "", "".join(parts).removesuffix("\n"), flags=re.M)
    return [_Attempt(joined, width, starts.is_regular(breaks))]


def _attempts_without_spaces(lines: list[str], starts: LineStarts, width: int) -> list[_Attempt]:
    """Join lines at the last column and between words, with the likelier way first."""
    full = _full_lines(lines, width)
    breaks = starts.breaks_among(full, with_tables=True)
    if not breaks:
        return []
    full_breaks = sorted(set(full).intersection(breaks))
    at_last_column = [index for index in breaks if len(lines[index]) == width]
    is_regular = starts.count_messages(at_last_column) >= 2 or starts.is_regular(full_breaks)
    by_column = _Attempt(_join(lines, breaks, width, between_words=False), width, is_regular)
    by_words = _Attempt(_join(lines, breaks, width, between_words=True), width, is_regular)
    # A word that is wider than a line breaks at the last column either way, and padding leaves any room.
    telling = [index for index in full_breaks if not starts.is_in_table(index)]
    telling = [index for index in telling if not _is_wide_word(lines[index], lines[index + 1], width)]
    if len(telling) >= _TELLING_BREAKS:
        share = sum(len(lines[index]) >= width - 1 for index in telling) / len(telling)
        if share > 0.8:
            return [by_column]
        if share < 0.6:
            return [by_words]
    if 2 * len(at_last_column) >= len(breaks):
        return [by_column, by_words]
    return [by_words, by_column]


def _full_lines(lines: list[str], width: int) -> list[int]:
    """The indices of the lines that had no room for the first word of the next."""
    full = []
    for index, line in enumerate(lines[:-1]):
        following = lines[index + 1]
        room = width - len(line)
        if room > len(following) or not line or not following:
            continue
        word, space, _ = following.lstrip(" ").partition(" ")
        is_too_wide = (room < 0 and " " in line.lstrip(" ")) or (len(following) > width and bool(space))
        if len(word) >= room and not is_too_wide:
            full.append(index)
    return full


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
    return _is_wide_word(line, following, width) or (line.endswith("-") and line[-2:-1].isalnum())


def _is_wide_word(line: str, following: str, width: int) -> bool:
    word = line.rpartition(" ")[2] + following.partition(" ")[0]
    return len(line) == width and len(word) > width


def _gain(lines: list[str], joined: list[str]) -> int:
    """How many more known forms are whole after joining. Only lines that changed are searched for them."""
    before = Counter(lines)
    after = Counter(joined)
    gain = _count_known_forms((after - before).elements()) - _count_known_forms((before - after).elements())
    if any("Avg." in line for line in joined):
        gain += _count_rows(joined) - _count_rows(lines)
    return gain


def _count_known_forms(lines: Iterable[str]) -> int:
    """How many figures, flags and other known forms are whole."""
    count = 0
    for line in lines:
        count += len(_KNOWN_LINE.findall(line))
        metric = _METRIC_LINE.search(line)
        if metric:
            count += len(_FIGURE.findall(metric[0]))
        if "&&&& RUNNING" in line:
            count += line.count(" --")
    return count


def _count_rows(lines: list[str]) -> int:
    """The whole rows of profile tables. One that follows another counts twice."""
    count = 0
    follows_row = False
    for line in lines:
        is_row = bool(_TABLE_ROW.search(line))
        if is_row:
            count += 1
        if is_row and follows_row:
            count += 1
        follows_row = is_row
    return count
