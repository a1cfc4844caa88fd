"""Split a table whose columns are lined up with spaces, as pandas, R and sqlite print it.

Splitting at spaces is not enough: an index has no heading, a heading or a time may hold a space, and pandas
leaves an index's repeated values blank. `pandas.read_fwf` gets the last two wrong.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from trtlab.core.errors import InputError
from trtlab.formats.workload.cells import NO_HEADING, Cells, Column, Lines

_WORD = re.compile(r"\S+")
_HEADING = re.compile(r"\S+(?: \S+)*")
#: pandas puts at least this many spaces between a Series' index and its values.
_SERIES_GAP = 3


def read_aligned(name: str, table: Lines, line_above: str, series_name: str | None) -> Cells | None:
    """The cells of a table whose header comes first, or None if its columns are not lined up.

    pandas prints the names of an index below the other headings, so `line_above` may belong to the header.
    """
    header, *rows = [line.rstrip() for line in table.texts]
    numbers = table.numbers[1:]
    if line_above and table.texts[0].endswith(" " * len(line_above.strip())):
        # The padding shows where the line above belongs, even if it was copied without its indent.
        line_above = line_above.strip().rjust(len(table.texts[0]))
    index_names = ""
    if rows and lies_left_of(rows[0], header):
        index_names = rows.pop(0)
        numbers = numbers[1:]
    elif lies_left_of(header, line_above):
        index_names = header
        header = line_above.rstrip()
    if not rows:
        return None

    if index_names:
        header = index_names + header[len(index_names) :]
    elif _is_series(name, header, rows, series_name):
        index_names = header
        if len(_HEADING.findall(header)) == 1:
            # The name of a single index is printed with no regard to the columns' widths.
            rows = [row.replace(" ", " " * len(header), 1) for row in rows]
    elif _lost_its_indent(header, rows):
        header = header.rjust(len(rows[0]))
    elif _has_one_word_for_each_heading(header, rows):
        return None

    spans = _column_spans(header, rows)
    columns = [Column(header[span].strip(), [row[span].strip() for row in rows]) for span in spans]
    if header == index_names:
        columns[-1] = Column(series_name or NO_HEADING, columns[-1].values)
    if len(columns) < 2 or not all(column.heading for column in columns[1:]) or _holds_two_numbers(columns):
        return None
    index_columns = [column for column, span in zip(columns, spans, strict=True) if index_names[span].strip()]
    for column in index_columns[:-1]:
        _fill_down(column.values)
    return Cells(name, columns, "line", numbers, comma_groups=False)


def lies_left_of(left: str, right: str) -> bool:
    """Whether two lines are one header, each being blank where the other has its headings."""
    indent = len(right) - len(right.lstrip())
    return len(left.rstrip()) < indent and not any(word.isdigit() for word in left.split())


def _is_series(name: str, header: str, rows: Sequence[str], series_name: str | None) -> bool:
    """Whether the headings name an index, and are followed by values with no heading."""
    heading_starts = {heading.start() for heading in _HEADING.finditer(header)}
    for row in rows:
        *levels, value = _WORD.finditer(row)
        if not levels or any(level.start() not in heading_starts for level in levels):
            return False
        index_end = levels[-1].end()
        if len(heading_starts) > 1:
            index_end = len(header)
        if value.start() < index_end + _SERIES_GAP:
            return False
    if series_name is None and _lost_its_indent(header, rows):
        raise InputError(
            f"{name} has more columns than headings, and either its first or its last may be the one with "
            "none. Give each column a heading."
        )
    return True


def _lost_its_indent(header: str, rows: Sequence[str]) -> bool:
    """Whether a frame was copied from its first heading on, so that the header lies too far left."""
    width = len(rows[0])
    indent = width - len(header.lstrip())
    if width <= len(header) or any(len(row) != width for row in rows):
        return False
    heading_ends = {heading.end() for heading in _HEADING.finditer(header.rjust(width))}
    for row in rows:
        word_ends = [word.end() for word in _WORD.finditer(row)]
        if word_ends[0] >= indent or not heading_ends.issubset(word_ends):
            return False
    return True


def _has_one_word_for_each_heading(header: str, rows: Sequence[str]) -> bool:
    """Lines of one length are lined up, and there an index and a heading of two words can cancel out."""
    if all(len(row) == len(header) for row in rows):
        return False
    word_count = len(header.split())
    return all(len(row.split()) == word_count for row in rows)


def _column_spans(header: str, rows: Sequence[str]) -> list[slice]:
    """Columns lie between the places that are blank in every line."""
    outlines = {re.sub(r", |\S", lambda found: "x" * len(found[0]), row) for row in set(rows)}
    filled = [" "] * max(len(line) for line in (header, *outlines))
    for outline in outlines:
        for word in _WORD.finditer(outline):
            filled[word.start() : word.end()] = word[0]
    values = "".join(filled)
    for word in _WORD.finditer(header):
        filled[word.start() : word.end()] = word[0]

    spans: list[slice] = []
    for word in _WORD.finditer("".join(filled)):
        span = slice(word.start(), word.end())
        if spans and _are_one_column(spans[-1], span, header, values):
            span = slice(spans.pop().start, span.stop)
        spans.append(span)
    return spans


def _are_one_column(left: slice, right: slice, header: str, values: str) -> bool:
    """Whether a single space only divides a heading, as in `batch size`, or a value, such as a time."""
    if right.start - left.stop > 1:
        return False
    if not values[left].strip():
        return True
    if not values[right].strip():
        # Unless this word begins the next heading.
        return not header[right.stop : right.stop + 2].strip()
    if not header[left].strip():
        return bool(left.start)  # The first column is the index.
    # Unless this word begins the next value.
    return not header[right].strip() and not values[right.stop : right.stop + 2].strip()


def _holds_two_numbers(columns: Sequence[Column]) -> bool:
    """Columns that are not lined up run into one."""
    for column in columns:
        for value in set(column.values):
            words = value.split()
            if len(words) > 1 and all(word.isdigit() for word in words):
                return True
    return False


def _fill_down(values: list[str]) -> None:
    for row in range(1, len(values)):
        values[row] = values[row] or values[row - 1]
