"""Tables that were printed for people, as by psql, MySQL, sqlite, DuckDB, pandas, Polars or in Markdown.

Their borders, prompts and footers are dropped. A print that leaves out part of its table is refused, since
the rest would be another workload.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from trtlab.core.errors import InputError
from trtlab.formats.workload.cells import Lines

_BARS = "│┃║┆┊╎"
_AS_PLAIN_BARS = str.maketrans(_BARS, "|" * len(_BARS))
_RULE_CHARACTERS = " \t-=+|:" + "".join(map(chr, range(0x2500, 0x2580)))  # With Unicode's box drawing.
_ELLIPSIS_CHARACTERS = ".…·⋮⋯⋱"
#: A footer or a prompt shows itself within this many characters.
_LONGEST_START = 200
#: `(2 rows)`, `2 rows in set (0.01 sec)`, `[9 rows x 3 columns]`, DuckDB's, and Polars' `shape: (2, 3)`.
_ROW_COUNT = re.compile(
    r"[(\[| ]*(?P<rows>\d[\d,]{0,15}) rows?(?:\)| in set| selected| affected| [x×] \d| +\d+ col| +\(| *\|?$)"
    r"|shape: \((?P<height>\d[\d_]{0,15}), \d+\)$"
)
_SERIES_FOOTER = re.compile(r"(?:Name: (?P<name>[^,]*), )?(?:Length: \d+, )?dtype: \w+$")
_PROMPT_OR_TIMING = re.compile(
    r"[\w-]+[=-][*!]?[#>](?: |$)|(?:mysql|sqlite|MariaDB \[.*\]|>>)>|(?:\w+ )?D$"
    r"|Time: \d|Run Time|Completion time: |(?:Out|In )\[\d+\]:"
)
_ROWS_LEFT_OUT = re.compile(r"only showing top \d|\|.*\(\d+ shown\)|--More--")
#: psql's `\x`, MySQL's `\G`, and the line mode of sqlite and DuckDB.
_RECORD_START = re.compile(r"[-+─]+\[ RECORD \d|\*+ \d+\. row \*|[^\W\d]\w* = \S+$")
_DATA_TYPE = re.compile(
    r"u?(?:tiny|small|big|huge)?int(?:eger|\d+)?|[iuf]\d+|double|float|varchar|str|bool(?:ean)?|cat"
    r"|(?:decimal|date|time|list|array|struct|enum|interval|duration|uuid|json).*|.*\[\d*\]",
    re.I,
)
_EXPORT_ADVICE = "Export the whole table as CSV, as with pandas' to_csv or psql --csv."


class Print(NamedTuple):
    """A file's lines without borders, prompts and footers, and what those told."""

    lines: Lines
    #: The numbers of the lines that have a rule right below them, as a header does.
    underlined: set[int]
    #: The number of rows that a footer states, or else 0.
    stated_rows: int
    #: For the print of a pandas Series, its name, which may be empty.
    series_name: str | None


def without_decoration(name: str, lines: Lines) -> Print:
    """`name` is what a message calls the file."""
    kept = Lines([], [])
    underlined = set()
    tested_rows: set[str] = set()
    stated_rows = 0
    series_name = None
    for line, number in zip(lines.texts, lines.numbers, strict=True):
        if not line.isascii():
            line = line.translate(_AS_PLAIN_BARS)
        start = line.strip()[:_LONGEST_START]
        # Most rows start and end with a digit, or repeat an earlier row. That spares them the slower tests.
        is_plain_row = line in tested_rows or (start[:1].isdigit() and start[-1:].isdigit())
        if not is_plain_row:
            if _is_rule(line):
                underlined.update(kept.numbers[-1:])
                continue
            _check_no_rows_left_out(start, f"{name}, line {number}")
            if row_count := _ROW_COUNT.match(start):
                stated_rows = int(re.sub(r"\D", "", row_count["rows"] or row_count["height"]))
                continue
            if footer := _SERIES_FOOTER.match(start):
                series_name = footer["name"] or ""
                continue
            if _PROMPT_OR_TIMING.match(start):
                continue
            tested_rows.add(line)
        kept.texts.append(line)
        kept.numbers.append(number)
    return Print(kept, underlined, stated_rows, series_name)


def check_not_records(name: str, lines: list[str]) -> None:
    """Refuse a print with a line for each value."""
    starts = [line.strip()[:_LONGEST_START] for line in lines]
    records = [start for start in starts if _RECORD_START.match(start)]
    has_marker = any(" = " not in start for start in records)
    if has_marker or len(records) > len(lines) / 2:
        raise InputError(f"{name} has a line for each value, and not for each row. {_EXPORT_ADVICE}")


def check_whole(name: str, table: Lines, stated_rows: int) -> None:
    """Refuse a table, header first, that lacks columns or has fewer rows than its footer states."""
    words = table.texts[0].replace("|", " ").split()
    location = f"{name}, line {table.numbers[0]}"
    if any(_is_ellipsis(word) for word in words):
        raise InputError(f"{location}: this print leaves out some columns. {_EXPORT_ADVICE}")
    if any(line.split()[-1:] == ["\\"] for line in table.texts[:2]):  # pandas 2.0 marks the first row.
        raise InputError(f"{location}: this print wraps its columns into several blocks. {_EXPORT_ADVICE}")
    row_count = len(table.texts) - 1
    if row_count < stated_rows:
        raise InputError(
            f"{name} says that it has {stated_rows:,} rows, but holds {row_count:,}. {_EXPORT_ADVICE}"
        )


def bare_cells(table: Lines) -> Lines:
    """A table with bars between its cells, less its outer bars, padding, emphasis and row of data types."""
    has_outer_bars = table.texts[0].lstrip().startswith("|") and table.texts[0].rstrip().endswith("|")
    bare = Lines([], [])
    for line, number in zip(table.texts, table.numbers, strict=True):
        if line.startswith("```"):
            continue
        if has_outer_bars:
            line = line.strip().removeprefix("|").removesuffix("|")
        cells = [cell.strip(" \t*`") for cell in line.split("|")]
        if len(bare.texts) == 1 and all(_DATA_TYPE.fullmatch(cell[:_LONGEST_START]) for cell in cells):
            continue
        bare.texts.append("|".join(cells))
        bare.numbers.append(number)
    return bare


def _is_rule(line: str) -> bool:
    """A lone dash is a missing value."""
    return not line.strip(_RULE_CHARACTERS) and line.strip() != "-"


def _is_ellipsis(text: str) -> bool:
    return text not in ("", ".") and not text.strip(_ELLIPSIS_CHARACTERS)


def _check_no_rows_left_out(line: str, location: str) -> None:
    cells = re.split(r"[\s|,;]+", line.strip("|,; "))
    if all(_is_ellipsis(cell) for cell in cells) or _ROWS_LEFT_OUT.match(line):
        raise InputError(f"{location}: this print leaves out part of the table. {_EXPORT_ADVICE}")
