"""Find a workload's columns by their headings, and parse their values."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from trtlab.core.errors import InputError
from trtlab.core.workload import Floats
from trtlab.formats.workload.cells import Cells


def normalize_heading(heading: str) -> str:
    """A heading in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", heading.casefold())


class Columns:
    """Hands out each column of a table once, and keeps track of those that nobody took."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        #: The headings by their column's index.
        self.unused = {index: column.heading for index, column in enumerate(cells.columns)}

    def take(self, *names: str) -> int | None:
        """The index of the column with the first of these names that any unused column has."""
        for name in names:
            indices = self._find(name)
            if len(indices) > 1:
                raise InputError(f'{self.cells.name} has {len(indices)} columns called "{name}". Keep one.')
            if indices:
                del self.unused[indices[0]]
                return indices[0]
        return None

    def _find(self, name: str) -> list[int]:
        """The columns with exactly this name, or else with it in any case and spacing."""
        exact = [index for index, heading in self.unused.items() if heading == name]
        normalized = normalize_heading(name)
        if exact or not normalized:
            return exact
        return [index for index, heading in self.unused.items() if normalize_heading(heading) == normalized]

    def read(self, index: int, parse: Callable[[Any], Any]) -> Floats:
        """A row of numbers for each cell of a column. Each distinct value is parsed only once."""
        heading, values = self.cells.columns[index]
        codes, distinct_values = _factorize(values)
        parsed = []
        for code, value in enumerate(distinct_values):
            try:
                _check_present(value)
                parsed.append(parse(value))
            except InputError as error:
                first_row = int(np.argmax(codes == code))
                raise InputError(f'{self.cells.locate(first_row)}, "{heading}": {error}') from None
        distinct_rows = np.array(parsed, float).reshape(len(parsed), -1)
        rows: Floats = distinct_rows[codes]
        return rows


def _factorize(values: Any) -> tuple[Any, Any]:
    """Each value's index among the distinct values, and the distinct values."""
    if not isinstance(values, pd.Series):
        values = pd.Series(values, dtype=object)
    try:
        return pd.factorize(values, use_na_sentinel=False)
    except TypeError:
        # Lists, dicts and arrays cannot be hashed, so they are compared as JSON.
        codes, texts = pd.factorize(values.map(_to_json))
        return codes, [json.loads(text) for text in texts]


def _to_json(value: Any) -> str:
    return json.dumps(value, default=lambda array: np.asarray(array).tolist())


def _check_present(value: Any) -> None:
    if pd.api.types.is_scalar(value) and (pd.isna(value) or not str(value).strip()):
        raise InputError("the value is missing. Fill it in, or remove the row.")
    if isinstance(value, str) and value.rstrip().endswith(("...", "…")):
        raise InputError(f"{value[:60]!r} was cut short when it was printed. Export the table as CSV.")
