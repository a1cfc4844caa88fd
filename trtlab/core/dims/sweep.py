"""Which shapes of a profile to measure."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trtlab.core.dims.axes import Axis, find_axes, shape_at
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec

#: A size for each group of axes that move together.
_Point = tuple[int, ...]


class _Range(NamedTuple):
    """An axis's range in a profile, as values of its symbol: for `16*h`, those of `h`."""

    min: int
    opt: int
    max: int


def sweep_shapes(inputs: Sequence[TensorSpec], profile: Profile) -> list[Shape]:
    """Min, opt and max, and round sizes between them, in rising order.

    Axes with the same range move together, since they are often one quantity under two names (ids and
    their mask, height and width, a batch and the shape tensor that repeats it). One moving group gets up
    to 8 sizes and two get a grid of up to 4 by 4. With more, each moves alone while the rest stay at opt.
    Linked dims follow.
    """
    ranges = {axis: _axis_range(axis, profile) for axis in find_axes(inputs)}
    groups: list[_Range] = []
    for axis_range in ranges.values():
        if axis_range.min < axis_range.max and axis_range not in groups:
            groups.append(axis_range)

    # Where two of the profile's own shapes fall on one point, opt wins, and then max.
    shape_by_point = {
        tuple(group.min for group in groups): profile.min,
        tuple(group.max for group in groups): profile.max,
        tuple(group.opt for group in groups): profile.opt,
    }
    for point in _sweep_points(groups):
        if point not in shape_by_point:
            size_by_group = dict(zip(groups, point, strict=True))
            shape_by_point[point] = _shape_with(inputs, ranges, size_by_group)

    # A profile that overrules a decoder's links may leave out shapes that follow them, and add others.
    swept = [shape_by_point[point] for point in sorted(shape_by_point)]
    shapes = [shape for shape in swept if shape in profile]
    for shape in (profile.min, profile.opt, profile.max):
        if shape not in swept and shape not in shapes:
            shapes.append(shape)
    return shapes


def _axis_range(axis: Axis, profile: Profile) -> _Range:
    place = axis.places[0]
    return _Range(
        min=axis.line.symbol_at(place.size_in(profile.min)),
        opt=axis.line.symbol_at(place.size_in(profile.opt)),
        max=axis.line.symbol_at(place.size_in(profile.max)),
    )


def _sweep_points(groups: Sequence[_Range]) -> list[_Point]:
    if len(groups) == 1:
        return [(size,) for size in _pick_sizes(groups[0], 8)]
    if len(groups) == 2:
        return list(itertools.product(_pick_sizes(groups[0], 4), _pick_sizes(groups[1], 4)))
    points = []
    for index, moving in enumerate(groups):
        point = [group.opt for group in groups]
        for size in _pick_sizes(moving, 4):
            point[index] = size
            points.append(tuple(point))
    return points


def _shape_with(
    inputs: Sequence[TensorSpec], ranges: Mapping[Axis, _Range], size_by_group: Mapping[_Range, int]
) -> Shape:
    """The shape in which each moving axis has its group's size, and each other axis its only one."""
    sizes = {}
    for axis, axis_range in ranges.items():
        symbol_value = size_by_group.get(axis_range, axis_range.min)
        sizes[axis.name] = axis.line.size_at(symbol_value)
    return shape_at(inputs, sizes)


def _pick_sizes(size_range: _Range, limit: int) -> list[int]:
    """Up to `limit` sizes: the range's own three, and round ones that fill the widest gaps on a log scale.

    Added sizes keep the largest power of two, up to 32, that divides all three, because models that
    halve their input several times run only at such multiples.
    """
    chosen = set(size_range)
    if size_range.min < 0:
        return sorted(chosen)
    # The roundest sizes come first: powers of two, then 3 times one, then 5 or 7 times one.
    for factors in ((1,), (3,), (5, 7)):
        candidates = sorted(_round_sizes(size_range, factors) - chosen)
        while candidates and len(chosen) < limit:
            farthest = max(candidates, key=lambda size: _log_distance(size, chosen))
            chosen.add(farthest)
            candidates.remove(farthest)
        if len(chosen) >= min(limit, 5):
            break
    return sorted(chosen)


def _round_sizes(size_range: _Range, factors: Sequence[int]) -> set[int]:
    """The sizes inside a range that are one of the factors times a power of two, and keep its alignment."""
    alignment = math.gcd(32, *size_range)
    sizes = set()
    for factor in factors:
        for exponent in range(size_range.max.bit_length()):
            size = factor * 2**exponent
            if size_range.min < size < size_range.max and size % alignment == 0:
                sizes.add(size)
    return sizes


def _log_distance(size: int, others: set[int]) -> float:
    """How far a size is from the nearest of the others on a log scale, on which 0 counts as 0.5."""
    return min(abs(math.log(size / max(other, 0.5))) for other in others)
