"""Read a workload from a frame, a list or a file, by working out what each of its columns means."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trtlab.core.dims.axes import Axis, find_axes
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError, quoted
from trtlab.core.workload import Floats, Workload, workload_from_rows
from trtlab.formats.workload.cells import NO_HEADING, Cells, Column, cells_from_records
from trtlab.formats.workload.columns import Columns, normalize_heading
from trtlab.formats.workload.table import read_cells
from trtlab.formats.workload.values import (
    read_axis_size,
    read_input_sizes,
    read_shape_sizes,
    read_share,
    read_whole_number,
)

_SHAPE_HEADINGS = ("shape", "shapes", "inputshape", "inputshapes")
_COUNT_HEADINGS = (
    "count",
    "counts",
    "countstar",
    "count1",
    "requests",
    "requestcount",
    "numrequests",
    "nrequests",
    "cnt",
    "freq",
    "frequency",
    "hits",
    "calls",
    "occurrences",
    "n",
    NO_HEADING,
)
_SHARE_HEADINGS = ("share", "weight", "fraction", "proportion", "probability", "percent", "percentage", "qps")
_DIM_SYNONYMS = (
    ("batch", "batchsize", "bs"),
    ("sequence", "sequencelength", "seq", "seqlen", "seqlength", "length", "len"),
    ("height", "h"),
    ("width", "w"),
)
#: What a message calls a workload that is not a file.
_NAME = "The workload"


class _SizeColumn(NamedTuple):
    """A column that gives the sizes of some dynamic dims."""

    column: int
    axes: Sequence[Axis]
    #: Turns one cell into a size for each of the axes.
    parse: Callable[[Any], Any]


def read_workload(
    given: Any, inputs: Sequence[TensorSpec], defaults: Mapping[str, int] | None = None
) -> Workload:
    """Read a DataFrame, a Series, a list of shapes or a file, and check it against a model's inputs.

    `defaults` has a size for each axis that the workload may leave out, as long as it gives another.
    """
    defaults = defaults or {}
    axes = find_axes(inputs)
    if not axes:
        raise InputError(
            "This model has no dynamic dims, so it has no profiles to choose. Export it with dynamic axes."
        )
    columns = Columns(_to_cells(given, _known_heading_test(inputs, axes)))
    size_columns, notices = _take_size_columns(columns, inputs, axes, defaults)
    sizes = _read_sizes(columns, size_columns, axes, defaults)

    counts = _read_weights(columns, _COUNT_HEADINGS, read_whole_number, notices)
    shares = None
    if counts is None:
        shares = _read_weights(columns, _SHARE_HEADINGS, read_share, notices)
    notices += _unused_column_notices(columns, has_weights=counts is not None or shares is not None)

    if shares is None:
        workload = workload_from_rows(inputs, sizes, counts)
    else:
        # Shares do not tell how many requests there were.
        workload = dataclasses.replace(workload_from_rows(inputs, sizes, shares), requests=None)
    return dataclasses.replace(workload, notices=tuple(notices))


def _spellings(name: str) -> tuple[str, ...]:
    """The normalized headings that mean the same as `name`."""
    normalized = normalize_heading(name)
    for synonyms in _DIM_SYNONYMS:
        if normalized in synonyms:
            return synonyms
    return (normalized,)


def _known_heading_test(inputs: Sequence[TensorSpec], axes: Sequence[Axis]) -> Callable[[str], bool]:
    """A function that tells whether a heading means something for this model."""
    names = [axis.name for axis in axes]
    names += [spec.name for spec in inputs]
    names += [*_SHAPE_HEADINGS, *_COUNT_HEADINGS, *_SHARE_HEADINGS]
    spellings: set[str] = set()
    for name in names:
        spellings.update(_spellings(name))
    spellings.discard("")

    def is_known_heading(heading: str) -> bool:
        return heading in names or normalize_heading(heading) in spellings

    return is_known_heading


def _to_cells(given: Any, is_known_heading: Callable[[str], bool]) -> Cells:
    if isinstance(given, str | os.PathLike):
        return read_cells(given, is_known_heading)
    if isinstance(given, pd.Series):
        # A series that is indexed by sizes, as from value_counts, holds counts.
        if any(is_known_heading(str(level)) for level in given.index.names):
            return _frame_cells(given.to_frame("count"))
        return _frame_cells(given.to_frame(given.name or "shape"))
    if isinstance(given, pd.DataFrame):
        return _frame_cells(given)
    if isinstance(given, list | tuple):
        return cells_from_records(_NAME, given, "item", range(len(given)))
    raise InputError(
        f"A workload cannot be a {type(given).__name__}. Give a DataFrame, the path of a CSV or JSON Lines "
        'file, or a list of shapes such as [{"batch": 8, "count": 100}].'
    )


def _frame_cells(frame: pd.DataFrame) -> Cells:
    """The named levels of the frame's index count as columns."""
    row_labels = frame.index
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    columns = [Column(str(heading), values) for heading, values in frame.items()]
    return Cells(_NAME, columns, "row", row_labels)


def _take_size_columns(
    columns: Columns, inputs: Sequence[TensorSpec], axes: Sequence[Axis], defaults: Mapping[str, int]
) -> tuple[list[_SizeColumn], list[str]]:
    """The columns that give the dynamic dims, and a notice for each that was known only by a synonym."""
    cells = columns.cells
    size_columns = _take_columns_by_name(columns, inputs, axes)
    covered: set[str] = set()
    for size_column in size_columns:
        covered.update(axis.name for axis in size_column.axes)

    notices = []
    missing = []
    for axis in axes:
        if axis.name in covered:
            continue
        index = columns.take(*_spellings(axis.name))
        if index is None:
            missing.append(axis.name)
            continue
        size_columns.append(_axis_column(index, axis, inputs, cells))
        notices.append(f'The column "{cells.columns[index].heading}" was taken for the dim "{axis.name}".')

    if size_columns:
        for name in [name for name in missing if name in defaults]:
            missing.remove(name)
            notices.append(f'The workload gives no "{name}", so it is {defaults[name]} in every request.')
    if missing and cells.columns:
        headings = [column.heading[:40] for column in cells.columns]
        cause = f"its columns are {quoted(headings)}"
        if all(heading.isdigit() for heading in headings):
            cause = f"it has no header, and starts with {quoted(headings)}"
        raise InputError(
            f"{cells.name} gives no size for {quoted(missing)}: {cause}. Give a column for each dynamic dim "
            f'({quoted(axis.name for axis in axes)}), or one called "shape" with values like ids:8x64.'
        )
    if missing or len(cells.row_labels) == 0:
        raise InputError(f"{cells.name} has no requests. Give a row for each request, or for each shape.")
    return size_columns, notices


def _take_columns_by_name(
    columns: Columns, inputs: Sequence[TensorSpec], axes: Sequence[Axis]
) -> list[_SizeColumn]:
    """The columns that are named after a dynamic dim, after an input, or "shape"."""
    size_columns = []
    for axis in axes:
        index = columns.take(axis.name)
        if index is not None:
            size_columns.append(_axis_column(index, axis, inputs, columns.cells))
    for spec in inputs:
        input_axes = [axis for axis in axes if _is_axis_of(axis, spec)]
        if not input_axes:
            continue
        index = columns.take(spec.name, f"{spec.name} shape")
        if index is not None:
            size_columns.append(_SizeColumn(index, input_axes, partial(read_input_sizes, spec, input_axes)))
    index = columns.take(*_SHAPE_HEADINGS)
    if index is not None:
        size_columns.append(_SizeColumn(index, axes, partial(read_shape_sizes, inputs, axes)))
    return size_columns


def _is_axis_of(axis: Axis, spec: TensorSpec) -> bool:
    return any(name == spec.name for name, _ in axis.places)


def _axis_column(index: int, axis: Axis, inputs: Sequence[TensorSpec], cells: Cells) -> _SizeColumn:
    return _SizeColumn(index, [axis], partial(read_axis_size, inputs, axis, cells.comma_groups))


def _read_sizes(
    columns: Columns, size_columns: Sequence[_SizeColumn], axes: Sequence[Axis], defaults: Mapping[str, int]
) -> Any:
    """An array of integers with a row for each of the table's, and a column for each axis."""
    sizes_by_axis: dict[str, Floats] = {}
    for size_column in size_columns:
        table = columns.read(size_column.column, size_column.parse)
        for axis, sizes in zip(size_column.axes, table.T, strict=True):
            earlier_sizes = sizes_by_axis.setdefault(axis.name, sizes)
            differs = earlier_sizes != sizes
            if differs.any():
                row = int(differs.argmax())
                raise InputError(
                    f'{columns.cells.locate(row)}: "{axis.name}" is both {earlier_sizes[row]:.0f} and '
                    f"{sizes[row]:.0f}. The model gives those dims one name, so they must be equal."
                )
    for name, size in defaults.items():
        sizes_by_axis.setdefault(name, np.full(len(columns.cells.row_labels), float(size)))
    return np.column_stack([sizes_by_axis[axis.name] for axis in axes]).astype(np.int64)


def _read_weights(
    columns: Columns, headings: Sequence[str], parse: Callable[[Any, bool], float], notices: list[str]
) -> Floats | None:
    """Each row's count or share, if a column has one of these headings. All but the first add a notice."""
    index = columns.take(*headings)
    if index is None:
        return None
    cells = columns.cells
    heading = cells.columns[index].heading
    meaning = headings[0]
    if not normalize_heading(heading).startswith(meaning):
        notices.append(f'The column "{heading}" was taken for each row\'s {meaning} of requests.')
    weights = columns.read(index, lambda cell: parse(cell, cells.comma_groups))[:, 0]
    if weights.min() < 0:
        raise InputError(f"{cells.locate(int(weights.argmin()))}: a count cannot be negative.")
    if not weights.any():
        raise InputError(f"Every count in {cells.name} is 0. Give the requests that production sees.")
    return weights


def _unused_column_notices(columns: Columns, has_weights: bool) -> list[str]:
    unused = [heading for heading in columns.unused.values() if heading]
    if not unused:
        return []
    notice = f"These columns of the workload were not used: {quoted(unused)}."
    if not has_weights:
        notice += ' Each row is one request; a column of counts is called "count".'
    return [notice]
