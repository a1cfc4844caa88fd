"""The cells that the graph's boxes and lanes take, and the search for free ones."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

#: Boxes stay this many cells apart. A lane takes one cell.
GAP = 2


class Grid:
    """The cells that are taken in each row.

    A row is the bits of two integers, so that many rows merge with a quick OR. Bit n of the right one is cell
    n, and bit n of the left one is cell -1 - n.
    """

    def __init__(self, widths: Sequence[int], rows: Sequence[int]) -> None:
        self.widths = widths
        self.rows = rows
        self.centres: dict[int, int] = {}
        row_count = max(rows, default=0) + 1
        self._right = [0] * row_count
        self._left = [0] * row_count

    def mean_centre(self, boxes: Sequence[int]) -> float:
        """The mean centre of those of the boxes that are placed, or 0 if none is."""
        centres = [self.centres[box] for box in boxes if box in self.centres]
        if not centres:
            return 0
        return fmean(centres)

    def put(self, box: int, centre: int) -> None:
        self.centres[box] = centre
        half_width = self.widths[box] // 2
        self._take([self.rows[box]], centre - half_width, centre + half_width)

    def put_near(self, box: int, target: int) -> None:
        """Put a box in the free place of its row that is nearest to `target`."""
        clearance = self.widths[box] // 2 + GAP - 1
        self.put(box, self._nearest_free([self.rows[box]], target, clearance, prefer_left=False))

    def put_rightmost(self, box: int) -> None:
        """Put a box to the right of everything else in its row."""
        right_edge = self._right[self.rows[box]].bit_length()
        self.put(box, right_edge + 2 * GAP + self.widths[box] // 2)

    def put_lane(self, rows: range, target: int) -> int:
        """Take the cell nearest to `target` that is free in all of these rows, and return it."""
        cell = self._nearest_free(rows, target, clearance=1, prefer_left=True)
        self._take(rows, cell, cell)
        return cell

    def _take(self, rows: Sequence[int], first_cell: int, last_cell: int) -> None:
        _set_bits(self._right, rows, first_cell, last_cell)
        _set_bits(self._left, rows, -1 - last_cell, -1 - first_cell)

    def _nearest_free(self, rows: Sequence[int], target: int, clearance: int, prefer_left: bool) -> int:
        """The cell nearest to `target` with `clearance` free cells on both sides, in all of these rows."""
        left_bits = 0
        right_bits = 0
        for row in rows:
            left_bits |= self._left[row]
            right_bits |= self._right[row]

        # Write the cells from left to right as a string, with "0" for a free one, and search that.
        # The margins make sure that the target is inside it, and that there is room on either side.
        room = "0" * (2 * clearance + 1)
        margin = "0" * abs(target) + room
        left_cells = f"{margin}{left_bits:b}"
        right_cells = f"{margin}{right_bits:b}"[::-1]
        cells = left_cells + right_cells
        start = len(left_cells) + target - clearance
        to_the_right = cells.find(room, start) - start
        to_the_left = start - cells.rfind(room, 0, start + len(room))

        if to_the_left < to_the_right or (to_the_left == to_the_right and prefer_left):
            return target - to_the_left
        return target + to_the_right


def _set_bits(bits_by_row: list[int], rows: Sequence[int], low: int, high: int) -> None:
    """Set bits `low` to `high` in these rows. Negative ones are skipped, as the other side has them."""
    if high < 0:
        return
    bits = (2 << high) - (1 << max(low, 0))
    for row in rows:
        bits_by_row[row] |= bits
