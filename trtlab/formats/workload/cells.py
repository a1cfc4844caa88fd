"""A workload's table before its values are read, in one form for frames, lists and files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

#: Stands for the heading of a printed Series' values, if it has no name.
NO_HEADING = "(no heading)"
#: A spreadsheet's error, such as #DIV/0!, is a bad value and no comment.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#+(?:[,;\t]|$))|//|```")


class Lines(NamedTuple):
    """A file's lines that are not empty, and the number of each in the file."""

    texts: list[str]
    numbers: list[int]

    def starting_at(self, index: int) -> Lines:
        return Lines(self.texts[index:], self.numbers[index:])


class Column(NamedTuple):
    heading: str
    #: A list or a pandas Series.
    values: Any


@dataclass(frozen=True)
class Cells:
    #: What a message calls the table.
    name: str
    columns: list[Column]
    #: What a message calls a row: "row", "line" or "item".
    row_word: str
    #: The number or the index label of each row.
    row_labels: Any
    #: Whether a comma in a number can only be a thousands separator.
    comma_groups: bool = True

    def locate(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, {self.row_word} {self.row_labels[row]}"


def is_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def cells_from_records(name: str, records: Sequence[Any], row_word: str, row_labels: Sequence[int]) -> Cells:
    """A table from dicts, or from shapes as trtexec writes them. A key that a record lacks gives None."""
    rows = []
    keys: dict[Any, Any] = {}  # An ordered set.
    for record in records:
        if not isinstance(record, dict):
            record = {"shape": record}
        rows.append(record)
        keys.update(record)
    columns = []
    for key in keys:
        columns.append(Column(str(key), [row.get(key) for row in rows]))
    return Cells(name, columns, row_word, row_labels)
