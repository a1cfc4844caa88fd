"""A layered layout that leans on execution order, which is already a topological one.

Boxes go in rows. An edge that passes rows runs down a straight lane beside them, which it shares with the
other edges of its writer. So an attention mask that every block reads is one line, and no edge needs a
dummy box in each row that it passes, which is what makes general layouts slow on deep networks.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

Link = tuple[int, int]

#: Widths and places are in cells. A lane takes one, and boxes stay this many apart.
_GAP = 2
#: A box has this many sources in the row above it, and the rest in the rows above that.
_SOURCES_IN_ROW = 6


class Layout(NamedTuple):
    rows: list[int]
    #: The middle of each box.
    centres: list[int]
    #: The lane of each link that does not lead to the next row.
    lanes: dict[Link, int]


def lay_out(widths: Sequence[int], links: Sequence[Link], minor: Collection[int] = ()) -> Layout:
    """Place boxes of even widths, given in execution order. Those in `minor` make way for the others.

    A box with no links goes to the side, level with the box that runs before it.
    """
    parents: list[list[int]] = [[] for _ in widths]
    children: list[list[int]] = [[] for _ in widths]
    for start, end in links:
        if start < end:
            parents[end].append(start)
            children[start].append(end)
    linked = {box for link in links for box in link}
    rows, lowered = _rows(parents, children, linked)
    aside = lowered | (linked & set(minor))
    grid = _Grid(widths, rows)

    by_row: dict[int, list[int]] = defaultdict(list)
    for box in sorted(linked - aside):
        by_row[rows[box]].append(box)
    for _, boxes in sorted(by_row.items()):
        wishes = {box: grid.mean(parents[box]) if len(boxes) > 1 else 0.0 for box in boxes}
        boxes.sort(key=wishes.__getitem__)
        spread = _spread([wishes[box] for box in boxes], [widths[box] for box in boxes])
        for box, centre in zip(boxes, spread, strict=True):
            grid.put(box, centre)
    for box in sorted(aside, key=lambda box: -rows[box] if children[box] else rows[box]):
        nearest = min((rows[child] for child in children[box]), default=None)
        beside = [child for child in children[box] if rows[child] == nearest] or parents[box]
        grid.put_near(box, round(grid.mean(beside)))

    lanes = _lanes(grid, links, parents, children)
    for box in range(len(widths)):
        if box not in linked:
            grid.put_right(box)
    return Layout(rows, [grid.centres[box] for box in range(len(widths))], lanes)


def in_reading_order(widths: Sequence[int], groups: Sequence[int], columns: int) -> Layout:
    """For boxes with no links at all: groups of the given sizes, each starting a row."""
    rows: list[int] = []
    centres: list[int] = []
    step = max(widths, default=0) + _GAP
    for size in groups:
        top = rows[-1] + 1 if rows else 0
        rows += [top + index // columns for index in range(size)]
        centres += [index % columns * step - (min(size, columns) - 1) * step // 2 for index in range(size)]
    return Layout(rows, centres, {})


def _rows(
    parents: Sequence[list[int]], children: Sequence[list[int]], linked: set[int]
) -> tuple[list[int], set[int]]:
    """Each box's row, and the boxes that were moved down to sit just above their first reader."""
    rows: list[int] = []
    for above in parents:
        rows.append(max((rows[parent] + 1 for parent in above), default=0))
    lowered = set()
    sources: Counter[int] = Counter()
    for box in reversed(range(len(rows))):
        if children[box]:
            reader = min(children[box], key=rows.__getitem__)
            row = rows[reader] - 1
            if not parents[box]:
                row -= sources[reader] // _SOURCES_IN_ROW
                sources[reader] += 1
            if row != rows[box]:
                lowered.add(box)
                rows[box] = row
    # A lowered box says little about where the run has got to, so it does not place an unlinked one.
    row = min(rows, default=0)
    top, crowd = row, 0
    for box in range(len(rows)):
        if box not in linked:
            rows[box], crowd = row + crowd // 2, crowd + 1
        elif box not in lowered:
            row, crowd = rows[box], 0
    return [row - top for row in rows], lowered


def _spread(wishes: Sequence[float], widths: Sequence[int]) -> list[int]:
    """The centres nearest to the sorted wishes at which boxes do not touch, by pooling those that would."""
    offsets, edge = [], 0
    for width in widths:
        offsets.append(edge + width // 2)
        edge += width + _GAP
    pools: list[tuple[float, int]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        total, count = wish - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            more, others = pools.pop()
            total, count = total + more, count + others
        pools.append((total, count))
    shifts = [round(total / count) for total, count in pools for _ in range(count)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]


def _lanes(
    grid: _Grid, links: Sequence[Link], parents: Sequence[list[int]], children: Sequence[list[int]]
) -> dict[Link, int]:
    rows = grid.rows
    bundles: dict[tuple[str, int], list[Link]] = defaultdict(list)
    for start, end in links:
        if rows[end] <= rows[start]:
            bundles["back from", start].append((start, end))
        elif rows[end] - rows[start] > 1:
            is_private = not parents[start] and len(children[start]) == 1
            bundles[("to", end) if is_private else ("from", start)].append((start, end))

    def passed(bundle: list[Link]) -> range:
        ends = [row for start, end in bundle for row in (rows[start] + 1, rows[end])]
        return range(min(ends), max(ends))

    lanes = {}
    # Short lanes go first, so that longer ones pass outside them.
    for bundle in sorted(bundles.values(), key=lambda bundle: len(passed(bundle))):
        lane = grid.lane(passed(bundle), round(grid.mean(bundle[0])))
        lanes.update(dict.fromkeys(bundle, lane))
    return lanes


class _Grid:
    """The cells taken in each row, as two integers' bits: from cell 0 rightwards, and from -1 leftwards."""

    def __init__(self, widths: Sequence[int], rows: Sequence[int]) -> None:
        self.widths, self.rows = widths, rows
        self.centres: dict[int, int] = {}
        self._right = [0] * (max(rows, default=0) + 1)
        self._left = list(self._right)

    def mean(self, boxes: Sequence[int]) -> float:
        return fmean([self.centres[box] for box in boxes if box in self.centres] or [0])

    def put(self, box: int, centre: int) -> None:
        self.centres[box] = centre
        half, row = self.widths[box] // 2, self.rows[box]
        self._take(range(row, row + 1), centre - half, centre + half)

    def put_near(self, box: int, wish: int) -> None:
        row = self.rows[box]
        self.put(box, self._free(range(row, row + 1), wish, self.widths[box] // 2 + _GAP - 1))

    def put_right(self, box: int) -> None:
        self.put(box, self._right[self.rows[box]].bit_length() + 2 * _GAP + self.widths[box] // 2)

    def lane(self, rows: range, wish: int) -> int:
        cell = self._free(rows, wish, 1, prefer=-1)
        self._take(rows, cell, cell)
        return cell

    def _take(self, rows: range, first: int, last: int) -> None:
        for side, low, high in ((self._right, first, last), (self._left, ~last, ~first)):
            if high >= 0:
                bits = (2 << high) - (1 << max(low, 0))
                for row in rows:
                    side[row] |= bits

    def _free(self, rows: range, wish: int, reach: int, prefer: int = 1) -> int:
        """The cell nearest to `wish` with `reach` free cells on both sides of it, in all of these rows."""
        left = right = 0
        for row in rows:
            left |= self._left[row]
            right |= self._right[row]
        free = "0" * (2 * reach + 1)
        margin = "0" * abs(wish) + free
        before = f"{margin}{left:b}"
        cells = before + f"{margin}{right:b}"[::-1]
        start = len(before) + wish - reach
        steps = (cells.find(free, start) - start, cells.rfind(free, 0, start + len(free)) - start)
        return wish + min(steps, key=lambda step: (abs(step), -prefer * step))
