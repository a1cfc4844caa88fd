"""A workload from a frame, a list or a file: which column means what."""

from __future__ import annotations

import dataclasses
import json
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from trtlab.core.dims.axes import Axis, find_axes
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError, quoted
from trtlab.core.workload import Floats, Workload, tally
from trtlab.formats.workload.table import Cells, read_cells, record_cells
from trtlab.formats.workload.values import (
    read_axis_size,
    read_input_sizes,
    read_shape_sizes,
    read_share,
    read_whole,
)

_SHAPES = ("shape", "shapes", "inputshape", "inputshapes")
_COUNTS = (
    "count", "counts", "requests", "requestcount", "numrequests", "nrequests", "cnt", "freq", "frequency",
    "hits", "calls", "occurrences", "n",
)  # fmt: skip
_SHARES = ("share", "weight", "fraction", "proportion", "probability", "percent", "percentage", "qps")
_SYNONYMS = (
    ("batch", "batchsize", "bs"),
    ("sequence", "sequencelength", "seq", "seqlen", "seqlength", "length", "len"),
    ("height", "h"),
    ("width", "w"),
)


def read_workload(given: Any, inputs: Sequence[TensorSpec]) -> Workload:
    """Check a workload against a model's inputs."""
    axes = find_axes(inputs)
    if not axes:
        raise InputError(
            "This model has no dynamic dims, so it has no profiles to choose. Export it with dynamic axes."
        )
    names = [*(axis.name for axis in axes), *(spec.name for spec in inputs), *_SHAPES, *_COUNTS, *_SHARES]
    known = {spelling for name in names for spelling in _spellings(name)} - {""}
    cells = _cells(given, lambda heading: heading in names or _plain(heading) in known)
    columns, notices = _Columns(cells), list[str]()
    sizes = _sizes(columns, inputs, axes, notices)
    counted, counts = columns.take(*_COUNTS), None
    if counted is not None:
        counts = columns.read(counted, partial(read_whole, comma_groups=cells.comma_groups))[:, 0]
    elif (shared := columns.take(*_SHARES)) is not None:
        counts = columns.read(shared, partial(read_share, comma_groups=cells.comma_groups))[:, 0]
    if counts is not None and counts.min() < 0:
        raise InputError(f"{cells.where(int(counts.argmin()))}: a count cannot be negative.")
    if counts is not None and not counts.any():
        raise InputError(f"Every count in {cells.name} is 0. Give the requests that production sees.")
    if unused := [heading for heading in columns.unused.values() if heading]:
        each = "" if counts is not None else ' Each row is one request; a column of counts is called "count".'
        notices.append(f"These columns of the workload were not used: {quoted(unused)}.{each}")
    workload = tally(inputs, sizes.astype(np.int64), counts)
    requests = None if counted is None and counts is not None else workload.requests
    return dataclasses.replace(workload, requests=requests, notices=tuple(notices))


class _Columns:
    """Hands out each column once, and reads each of its distinct values once."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.unused = dict(enumerate(heading for heading, _ in cells.columns))

    def take(self, *names: str) -> int | None:
        """The column with the first of these names, spelled exactly or else in any case and spacing."""
        for name in names:
            found = [at for at, heading in self.unused.items() if heading == name]
            found = found or [at for at, text in self.unused.items() if _plain(text) == _plain(name) != ""]
            if len(found) > 1:
                raise InputError(f'{self.cells.name} has {len(found)} columns called "{name}". Keep one.')
            if found:
                del self.unused[found[0]]
                return found[0]
        return None

    def read(self, column: int, parse: Callable[[Any], Any]) -> Floats:
        """A row of numbers for each cell."""
        heading, values = self.cells.columns[column]
        series = values if isinstance(values, pd.Series) else pd.Series(values, dtype=object)
        try:
            codes, distinct = pd.factorize(series, use_na_sentinel=False)
        except TypeError:
            texts = series.map(lambda cell: json.dumps(cell, default=lambda item: np.asarray(item).tolist()))
            codes, distinct = pd.factorize(texts)
            distinct = pd.Index(list(map(json.loads, distinct)), dtype=object, tupleize_cols=False)
        parsed = []
        for code, cell in enumerate(distinct):
            try:
                if pd.api.types.is_scalar(cell) and (pd.isna(cell) or not str(cell).strip()):
                    raise InputError("the value is missing. Fill it in, or remove the row.")
                parsed.append(parse(cell))
            except InputError as error:
                where = self.cells.where(int(np.argmax(codes == code)))
                raise InputError(f'{where}, "{heading}": {error}') from None
        return np.array(parsed, float).reshape(len(parsed), -1)[codes]


def _cells(given: Any, is_known: Callable[[str], bool]) -> Cells:
    name = "The workload"
    if isinstance(given, str | os.PathLike):
        return read_cells(given, is_known)
    if isinstance(given, pd.Series):
        has_sizes = any(is_known(str(level)) for level in given.index.names)
        given = given.to_frame("count" if has_sizes else given.name or "shape")
    if isinstance(given, pd.DataFrame):
        levels = [level for level in given.index.names if level is not None and level not in given.columns]
        frame = given.reset_index(levels) if levels else given
        return Cells(name, [(str(heading), values) for heading, values in frame.items()], "row", given.index)
    if isinstance(given, list | tuple):
        return record_cells(name, given, "item", range(len(given)))
    raise InputError(
        f"A workload cannot be a {type(given).__name__}. Give a DataFrame, the path of a CSV or JSON Lines "
        'file, or a list of shapes such as [{"batch": 8, "count": 100}].'
    )


def _sizes(
    columns: _Columns, inputs: Sequence[TensorSpec], axes: Sequence[Axis], notices: list[str]
) -> Floats:
    """A row for each of the table's, and a column for each axis."""
    cells = columns.cells
    own: Sequence[Axis]
    readers: list[tuple[int | None, Sequence[Axis], Callable[[Any], Any]]] = []
    for axis in axes:
        column = columns.take(axis.name)
        readers.append((column, [axis], partial(read_axis_size, inputs, axis, cells.comma_groups)))
    for spec in inputs:
        if own := [axis for axis in axes if any(name == spec.name for name, _ in axis.places)]:
            readers.append(
                (columns.take(spec.name, f"{spec.name} shape"), own, partial(read_input_sizes, spec, own))
            )
    readers.append((columns.take(*_SHAPES), axes, partial(read_shape_sizes, inputs, axes)))
    given = {axis.name for column, own, _ in readers if column is not None for axis in own}
    missing = []
    for axis, (_, own, parse) in zip(axes, readers[: len(axes)], strict=True):
        if axis.name in given:
            continue
        if (column := columns.take(*_spellings(axis.name))) is None:
            missing.append(axis.name)
        else:
            readers.append((column, own, parse))
            notices.append(f'The column "{cells.columns[column][0]}" was taken for the dim "{axis.name}".')
    if missing and cells.columns:
        raise InputError(
            f"{cells.name} gives no size for {quoted(missing)}: its columns are "
            f"{quoted(heading[:40] for heading, _ in cells.columns)}. Give a column for each dynamic dim "
            f'({quoted(axis.name for axis in axes)}), or one called "shape" with values like ids:8x64.'
        )
    if not len(cells.numbers) or missing:
        raise InputError(f"{cells.name} has no requests. Give a row for each request, or for each shape.")
    found: dict[str, Floats] = {}
    for column, own, parse in readers:
        if column is None:
            continue
        for axis, values in zip(own, columns.read(column, parse).T, strict=True):
            if (differs := found.setdefault(axis.name, values) != values).any():
                row = int(differs.argmax())
                raise InputError(
                    f'{cells.where(row)}: "{axis.name}" is both {found[axis.name][row]:.0f} and '
                    f"{values[row]:.0f}. The model gives those dims one name, so they must be equal."
                )
    return np.column_stack([found[axis.name] for axis in axes])


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _spellings(name: str) -> tuple[str, ...]:
    return next((family for family in _SYNONYMS if _plain(name) in family), (_plain(name),))
