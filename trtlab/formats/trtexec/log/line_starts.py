"""Tell the lines that start something in a wrapped log from those that go on with the line before."""

from __future__ import annotations

import re
from functools import cached_property

from trtlab.formats.trtexec.log.prefixes import outer_prefix

_MESSAGE_START = re.compile(
    r"&&&& |\[\d\d/\d\d/\d{4}-|\d{4}-\d\d-\d\d[T ]\d\d:|\[(?:[VIWEF!]|TRT|TensorRT)\](?: |$)"
    r"|[IWEF]\d{4} \d\d:\d\d:|(?:DEBUG|INFO|WARNING|ERROR|CRITICAL):| {1,8}\[[VIWEF]\] \[TRT\]"
    r"|[\w.-]{1,80} {1,40}\|(?! Local Function)(?: |$)"
)
_JSON_START = re.compile(r', \{ "|,\{?"| {2,80}"|\{"Layers"| *"[\w/ ]{1,40}":(?: |$)')
#: How other lines start that never have a timestamp or a tag.
_BARE_START = re.compile(
    r"Traceback \(most|Segmentation fault|Aborted|Killed|terminate called|Cuda failure| *[\[\]{}][\[\]{}, ]*$"
)
_LAYER_START = re.compile(r"Name:(?: |$)|Layer\(\w+\):(?: |$)")
#: Within a layer, `Name:` follows these.
_BEFORE_INNER_NAME = ("{", "Tactic", "Plugin")
#: How lines start in a log that has lost its tags.
_UNTAGGED_START = re.compile(r"=== \w|Throughput: |[A-Z][\w -]{0,25}: min = ")
_TABLE_START = re.compile(r"=== Profile \(\d|Time ?\(ms\)|Avg\.(?:\(ms\)| Time|$)")
#: What padding follows in a table, and what follows padding. A row's last figure has one decimal.
_BEFORE_PADDING = re.compile(r"(?:\.\d\d+|\(ms\)|\(%\)|\[I\]|Layer|^|(?:^|\] )[\d. ]+)$")
_AFTER_PADDING = re.compile(r" |$|\d+\.\d|\d+$")
_TOTAL_ROW = re.compile(r"(?<!\S)Total(?!\S)")
_MAX_EXCERPT_LINES = 40


class LineStarts:
    """What the form of each line of one run shows. `lines` are the text's, without spaces at their ends."""

    def __init__(self, text: str, lines: list[str]) -> None:
        self._text = text
        self._lines = lines
        self._has_tags = "[I]" in text
        self._message_start = _MESSAGE_START
        prefix = outer_prefix(text)
        # A prefix was on every line before they were wrapped, so it alone marks a start.
        if prefix is not None and len(re.findall(f"(?m)^{prefix}", text)) >= max(text.count("] [I]"), 3):
            self._message_start = re.compile(prefix)

    def message_span(self) -> slice:
        """The lines from the first message to the last."""
        indices = range(len(self._lines))
        first = next(filter(self._is_message, indices), 0)
        last = next(filter(self._is_message, reversed(indices)), 0)
        return slice(first, last + 1)

    def breaks_among(self, full: list[int], with_tables: bool = False) -> list[int]:
        """Of these full lines, those that the next line goes on with.

        `with_tables` adds the broken rows of profile tables, which look short once their padding is dropped.
        """
        candidates = set(full)
        if with_tables:
            candidates.update(filter(self._ends_in_padding, self._table_lines))
        breaks: list[int] = []
        is_in_layer = False
        for index in sorted(candidates):
            if not breaks or breaks[-1] != index - 1:
                is_in_layer = bool(_LAYER_START.match(self._lines[index]))
            if not self._starts_anew(index + 1, is_in_layer):
                breaks.append(index)
        return breaks

    def is_in_table(self, index: int) -> bool:
        return index in self._table_lines

    def is_regular(self, breaks: list[int]) -> bool:
        """Whether these breaks are too many to be an accident. In a short excerpt, two are."""
        if self.count_messages(breaks) >= 4:
            return True
        if len(breaks) < 2 or len(self._lines) > _MAX_EXCERPT_LINES:
            return False
        if not any(self._message_start.match(self._lines[index]) for index in breaks):
            return False
        loose_lines = sum(map(self._is_loose, range(1, len(self._lines))))
        return 2 * len(breaks) > loose_lines

    def count_messages(self, breaks: list[int]) -> int:
        """How many different messages break. Those that differ only in their numbers count as one."""
        broken = set(breaks)
        texts = set()
        is_message = False
        for index in breaks:
            if index - 1 not in broken:
                is_message = self._starts_anew(index, is_in_layer=False)
            if is_message:
                texts.add(re.sub(r"\d", "", self._lines[index]))
        return len(texts)

    def _is_loose(self, index: int) -> bool:
        return bool(self._lines[index]) and not self._starts_anew(index, is_in_layer=False)

    def _ends_in_padding(self, index: int) -> bool:
        return bool(
            _BEFORE_PADDING.search(self._lines[index]) or _AFTER_PADDING.match(self._lines[index + 1])
        )

    def _is_message(self, index: int) -> bool:
        line = self._lines[index]
        return bool(self._message_start.match(line) or _JSON_START.match(line))

    def _starts_anew(self, index: int, is_in_layer: bool) -> bool:
        line = self._lines[index]
        if self._message_start.match(line):
            return True
        if self._message_start is not _MESSAGE_START or self.is_in_table(index - 1):
            return False
        if _LAYER_START.match(line):
            return not (is_in_layer and self._lines[index - 1].endswith(_BEFORE_INNER_NAME))
        if not is_in_layer and (_JSON_START.match(line) or _BARE_START.match(line)):
            return True
        return not self._has_tags and bool(_UNTAGGED_START.match(line))

    @cached_property
    def _table_lines(self) -> set[int]:
        """The lines from each table's title to its Total row. Only tags show where its rows start."""
        if not self._has_tags or "Avg." not in self._text:
            return set()
        indices: set[int] = set()
        start = None
        message = 0
        has_total = False
        for index, line in enumerate(self._lines):
            if self._message_start.match(line):
                message = index
                if start is not None and (has_total or "&&&& " in line):
                    indices.update(range(start, index))
                    start = None
            if start is None and _TABLE_START.search(line):
                start = message
                has_total = False
            if start is not None and _TOTAL_ROW.search(line):
                has_total = True
        if start is not None:
            indices.update(range(start, self._end_of_last_row(message)))
        return indices

    def _end_of_last_row(self, row: int) -> int:
        """In a log that ends with its table, only figures and the word Total go on with the last row."""
        end = row
        while end + 1 < len(self._lines) and re.fullmatch(r"[\d. ]*(?:Total)?[\d. ]*", self._lines[end + 1]):
            end += 1
        while end > row and not self._lines[end]:
            end -= 1
        return end
