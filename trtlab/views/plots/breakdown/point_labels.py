"""Labels for the points of a scatter plot, each put where it covers nothing else."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from trtlab.views.plots.canvas import Canvas

# Lengths are in points of 1/72 inch.
#: The gaps between a marker and its label that are tried, in this order.
_GAPS = (1, 8, 16, 26, 38, 52)
_PADDING = 2
#: Degrees from the right, anticlockwise.
_DIRECTIONS = (0, 180, 315, 225, 45, 135, 270, 90, 340, 200, 290, 250, 20, 160)


class Marker(NamedTuple):
    """A point in the axes' data coordinates. One with no label only keeps others' labels away."""

    x: float
    y: float
    radius: float
    label: str = ""


class _Spot(NamedTuple):
    """A marker's centre and radius in pixels."""

    x: float
    y: float
    radius: float

    def towards(self, angle: float, gap: float) -> tuple[float, float]:
        distance = self.radius + gap
        return self.x + distance * math.cos(angle), self.y + distance * math.sin(angle)


def label_markers(canvas: Canvas, markers: Sequence[Marker]) -> None:
    """Label the markers, first come first served. A label for which there is no room is left out.

    Labels avoid the markers, the axes' lines and texts, and each other. Call it once all else is drawn.
    """
    ax = canvas.ax
    canvas.figure.draw_without_rendering()  # This settles the layout.
    pixels_per_point = canvas.figure.dpi / 72
    spots = []
    for marker in markers:
        x, y = ax.transData.transform((marker.x, marker.y))
        spots.append(_Spot(x, y, marker.radius * pixels_per_point))
    room = _Room(canvas, spots, pixels_per_point)

    for marker, spot in zip(markers, spots, strict=True):
        if not marker.label:
            continue
        style = canvas.text_style(8, fontweight="bold", ha="center", va="center", in_layout=False)
        size = _text_size(canvas, marker.label)
        found = room.take(spot, size)
        if found is None:
            continue
        box, needs_line = found
        centre = np.mean(box.get_points(), axis=0)
        offset = (centre - (spot.x, spot.y)) / pixels_per_point
        ax.annotate(marker.label, (marker.x, marker.y), tuple(offset), textcoords="offset points", **style)
        if needs_line:
            _draw_leader(canvas, marker, _nearest_in(box, spot), spot)


def _text_size(canvas: Canvas, label: str) -> tuple[float, float]:
    trial = canvas.ax.text(
        0, 0, label, transform=canvas.ax.transAxes, **canvas.text_style(8, fontweight="bold")
    )
    extent = trial.get_window_extent()
    trial.remove()
    return extent.width, extent.height


def _nearest_in(box: Bbox, spot: _Spot) -> tuple[float, float]:
    return min(max(spot.x, box.x0), box.x1), min(max(spot.y, box.y0), box.y1)


def _draw_leader(canvas: Canvas, marker: Marker, end: tuple[float, float], spot: _Spot) -> None:
    """A line from a label's edge to its marker's centre, which tells overlapping markers apart."""
    points_per_pixel = 72 / canvas.figure.dpi
    offset = ((end[0] - spot.x) * points_per_pixel, (end[1] - spot.y) * points_per_pixel)
    line = {"arrowstyle": "-", "color": canvas.ink, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 0}
    canvas.ax.annotate(
        "",
        (marker.x, marker.y),
        offset,
        textcoords="offset points",
        arrowprops=line,
        in_layout=False,
        zorder=4,
    )


class _Room:
    """The part of the axes that is still free, in pixels."""

    def __init__(self, canvas: Canvas, spots: Sequence[_Spot], pixels_per_point: float) -> None:
        ax = canvas.ax
        self._frame = ax.bbox.frozen()
        self._pixels_per_point = pixels_per_point
        self._spots = spots
        self._markers = [Bbox.from_bounds(x - r, y - r, 2 * r, 2 * r) for x, y, r in spots]
        self._texts = [text.get_window_extent() for text in ax.texts]
        self._lines = [line.get_transform().transform_path(line.get_path()) for line in ax.lines]

    def take(self, spot: _Spot, size: tuple[float, float]) -> tuple[Bbox, bool] | None:
        """Reserve the nearest free box of this size. Also say whether it needs a line to its marker."""
        is_touching = [math.dist(spot[:2], other[:2]) < spot.radius + other.radius for other in self._spots]
        apart = [box for box, touches in zip(self._markers, is_touching, strict=True) if not touches]
        # In a dense cloud the line has to cross other markers, but it never crosses a text.
        for obstacles, (gap, box) in product([apart, []], self._candidates(spot, size)):
            leader = Path([(spot.x, spot.y), _nearest_in(box, spot)])
            if self._is_free(box) and not _crosses(leader, [*self._texts, *obstacles]):
                self._texts.append(box)
                self._lines.append(leader)
                surroundings = box.padded(_GAPS[1] * self._pixels_per_point)
                is_crowded = sum(is_touching) > 1 or surroundings.count_overlaps(apart) > 0
                return box, is_crowded or gap != _GAPS[0]
        return None

    def _candidates(self, spot: _Spot, size: tuple[float, float]) -> Iterator[tuple[int, Bbox]]:
        padding = _PADDING * self._pixels_per_point
        width = size[0] + 2 * padding
        height = size[1] + padding
        for gap in _GAPS:
            for degrees in _DIRECTIONS:
                angle = math.radians(degrees)
                x, y = spot.towards(angle, gap * self._pixels_per_point)
                # The box lies beyond that point, and is centred on it only straight along an axis.
                x += width / 2 * np.sign(round(math.cos(angle), 3))
                y += height / 2 * np.sign(round(math.sin(angle), 3))
                yield gap, Bbox.from_bounds(x - width / 2, y - height / 2, width, height)

    def _is_free(self, box: Bbox) -> bool:
        if not self._frame.contains(box.x0, box.y0) or not self._frame.contains(box.x1, box.y1):
            return False
        if box.count_overlaps(self._texts) or box.count_overlaps(self._markers):
            return False
        return not any(_crosses(line, [box]) for line in self._lines)


def _crosses(line: Path, boxes: Sequence[Bbox]) -> bool:
    return any(line.intersects_bbox(box, filled=False) for box in boxes)
