"""A layered layout that leans on execution order, which is already a topological one.

Boxes go in rows. An edge that passes rows runs down a straight lane beside them, which it shares with the
other edges of its writer. So an attention mask that every block reads is one line, and no edge needs a
dummy box in each row that it passes, which is what makes general layouts slow on deep networks.

A box is known by its index in execution order. Widths and places across a row are in cells.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from trtlab.views.sections.graph_grid import GAP, Grid

#: The box that writes a tensor, and one that reads it.
Link = tuple[int, int]

#: A box has this many sources, such as constants, in the row above it, and the rest in the rows above that.
_SOURCES_IN_ROW = 6
_UNLINKED_IN_ROW = 2


class Layout(NamedTuple):
    #: The row of each box.
    rows: list[int]
    #: The middle of each box.
    centres: list[int]
    #: The lane of each link that does not lead to the next row.
    lanes: dict[Link, int]


class _Graph:
    """Each box's neighbours. Links that lead backwards, as a loop's do, make no parents or children."""

    def __init__(self, box_count: int, links: Sequence[Link]) -> None:
        self.parents: list[list[int]] = [[] for _ in range(box_count)]
        self.children: list[list[int]] = [[] for _ in range(box_count)]
        for start, end in links:
            if start < end:
                self.parents[end].append(start)
                self.children[start].append(end)
        #: The boxes with a link in either direction.
        self.linked = {box for link in links for box in link}


def lay_out(widths: Sequence[int], links: Sequence[Link], minor: Collection[int] = ()) -> Layout:
    """Place boxes whose widths are even numbers. Those in `minor` make way for the others.

    A box with no links goes to the side, level with the box that runs before it.
    """
    graph = _Graph(len(widths), links)
    rows, lowered = _assign_rows(graph)
    side_boxes = lowered | (graph.linked & set(minor))
    grid = Grid(widths, rows)
    _place_main_boxes(grid, graph, graph.linked - side_boxes)
    _place_side_boxes(grid, graph, side_boxes)
    lanes = _place_lanes(grid, graph, links)
    for box in range(len(widths)):
        if box not in graph.linked:
            grid.put_rightmost(box)
    return Layout(rows, [grid.centres[box] for box in range(len(widths))], lanes)


def in_reading_order(widths: Sequence[int], group_sizes: Sequence[int], columns: int) -> Layout:
    """Place boxes that have no links at all from left to right. Each group is centred, and starts a row."""
    rows: list[int] = []
    centres: list[int] = []
    step = max(widths, default=0) + GAP
    for size in group_sizes:
        first_row = max(rows, default=-1) + 1
        half_width = (min(size, columns) - 1) * step // 2
        for index in range(size):
            row, column = divmod(index, columns)
            rows.append(first_row + row)
            centres.append(column * step - half_width)
    return Layout(rows, centres, {})


def _assign_rows(graph: _Graph) -> tuple[list[int], set[int]]:
    """Each box's row, and the boxes that were moved down to sit just above their first reader."""
    rows: list[int] = []
    for parents in graph.parents:
        rows.append(max((rows[parent] + 1 for parent in parents), default=0))
    lowered = _lower_to_readers(graph, rows)
    # A crowd of sources can reach above row 0.
    top_row = min(rows, default=0)
    _level_unlinked(graph, rows, lowered, top_row)
    return [row - top_row for row in rows], lowered


def _lower_to_readers(graph: _Graph, rows: list[int]) -> set[int]:
    """Move each box to just above its first reader, and return those that moved."""
    lowered = set()
    source_counts: Counter[int] = Counter()
    for box in reversed(range(len(rows))):
        children = graph.children[box]
        if not children:
            continue
        reader = min(children, key=rows.__getitem__)
        row = rows[reader] - 1
        if not graph.parents[box]:
            row -= source_counts[reader] // _SOURCES_IN_ROW
            source_counts[reader] += 1
        if row != rows[box]:
            lowered.add(box)
            rows[box] = row
    return lowered


def _level_unlinked(graph: _Graph, rows: list[int], lowered: set[int], top_row: int) -> None:
    """Move each unlinked box to the row of the box that runs before it. A crowd spills downwards."""
    current_row = top_row
    unlinked_count = 0
    for box in range(len(rows)):
        if box not in graph.linked:
            rows[box] = current_row + unlinked_count // _UNLINKED_IN_ROW
            unlinked_count += 1
        elif box not in lowered:  # A lowered box says little about where the run has got to.
            current_row = rows[box]
            unlinked_count = 0


def _place_main_boxes(grid: Grid, graph: _Graph, main_boxes: set[int]) -> None:
    """Row by row, put a lone box in the middle, and several as near below their parents as they fit."""
    boxes_by_row: dict[int, list[int]] = defaultdict(list)
    for box in sorted(main_boxes):
        boxes_by_row[grid.rows[box]].append(box)
    for row in sorted(boxes_by_row):
        boxes = boxes_by_row[row]
        if len(boxes) == 1:
            grid.put(boxes[0], 0)
            continue
        targets = {box: grid.mean_centre(graph.parents[box]) for box in boxes}
        boxes.sort(key=targets.__getitem__)
        centres = _spread([targets[box] for box in boxes], [grid.widths[box] for box in boxes])
        for box, centre in zip(boxes, centres, strict=True):
            grid.put(box, centre)


def _spread(targets: Sequence[float], widths: Sequence[int]) -> list[int]:
    """The centres nearest to the sorted targets at which boxes do not touch.

    The boxes are packed side by side, and each then wants a shift to its target. Where a box wants less of
    a shift than the one on its left, the two would overlap, so they are pooled and share their mean shift.
    """
    packed_centres = []
    left_edge = 0
    for width in widths:
        packed_centres.append(left_edge + width // 2)
        left_edge += width + GAP

    # Each pool is the sum of its boxes' shifts, and their count.
    pools: list[tuple[float, int]] = []
    for target, centre in zip(targets, packed_centres, strict=True):
        total = target - centre
        count = 1
        while pools:
            left_total, left_count = pools[-1]
            if left_total / left_count <= total / count:
                break
            pools.pop()
            total += left_total
            count += left_count
        pools.append((total, count))

    shifts = []
    for total, count in pools:
        shifts += [round(total / count)] * count
    return [centre + shift for centre, shift in zip(packed_centres, shifts, strict=True)]


def _place_side_boxes(grid: Grid, graph: _Graph, side_boxes: set[int]) -> None:
    """Put each box in the free place nearest to its first readers, or if it has none, to its parents."""
    rows = grid.rows

    def placing_order(box: int) -> int:
        """Boxes with readers go from the bottom up, and then the rest from the top down."""
        if graph.children[box]:
            return -rows[box]
        return rows[box]

    for box in sorted(side_boxes, key=placing_order):
        children = graph.children[box]
        if children:
            first_row = min(rows[child] for child in children)
            neighbours = [child for child in children if rows[child] == first_row]
        else:
            neighbours = graph.parents[box]
        grid.put_near(box, round(grid.mean_centre(neighbours)))


def _place_lanes(grid: Grid, graph: _Graph, links: Sequence[Link]) -> dict[Link, int]:
    """Find a lane for each link that does not lead to the next row."""
    bundles = [(_rows_passed(bundle, grid.rows), bundle) for bundle in _bundle_links(graph, links, grid.rows)]
    # Short lanes go first, so that longer ones pass outside them.
    bundles.sort(key=lambda pair: len(pair[0]))
    lanes = {}
    for rows_passed, bundle in bundles:
        lane = grid.put_lane(rows_passed, round(grid.mean_centre(bundle[0])))
        for link in bundle:
            lanes[link] = lane
    return lanes


def _bundle_links(graph: _Graph, links: Sequence[Link], rows: Sequence[int]) -> list[list[Link]]:
    """Group the links that share a lane: those from one writer, or those from one reader's own sources."""
    bundles: dict[tuple[str, int], list[Link]] = defaultdict(list)
    for start, end in links:
        if rows[end] == rows[start] + 1:
            continue
        if rows[end] <= rows[start]:
            key = ("back from", start)
        elif not graph.parents[start] and len(graph.children[start]) == 1:
            key = ("to", end)
        else:
            key = ("from", start)
        bundles[key].append((start, end))
    return list(bundles.values())


def _rows_passed(bundle: Sequence[Link], rows: Sequence[int]) -> range:
    """The rows that a lane runs beside. A link leaves below its writer, and arrives above its reader."""
    ends = []
    for start, end in bundle:
        ends += [rows[start] + 1, rows[end]]
    return range(min(ends), max(ends))
