"""Which shapes of a profile to measure."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from trtlab.core.dims.axes import find_axes, shape_at
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec

_Range = tuple[int, int, int]


def spread(inputs: Sequence[TensorSpec], profile: Profile) -> list[Shape]:
    """Min, opt and max, and round sizes between them, in rising order.

    Axes with the same range move together, since they are often one quantity under two names (ids and
    their mask, height and width, a batch and the shape tensor that repeats it). One moving group gets up
    to 8 sizes and two get a grid of up to 4 by 4. With more, each moves alone while the rest stay at opt.
    Linked dims follow.
    """
    ends, axes = (profile.min, profile.opt, profile.max), find_axes(inputs)
    ranges: dict[str, _Range] = {}
    for axis in axes:
        (name, index), (_, step, offset) = axis.places[0], axis.line
        low, middle, high = ((end[name][index] - offset) // step for end in ends)
        ranges[axis.name] = (low, middle, high)
    groups = list(dict.fromkeys(span for span in ranges.values() if span[0] < span[2]))
    named = {tuple(span[at] for span in groups): ends[at] for at in (0, 2, 1)}
    points = set(named)
    if len(groups) <= 2:
        points.update(itertools.product(*(sizes(span, 8 if len(groups) == 1 else 4) for span in groups)))
    else:
        opt = [span[1] for span in groups]
        for index, span in enumerate(groups):
            points.update((*opt[:index], size, *opt[index + 1 :]) for size in sizes(span, 4))

    def shape(point: tuple[int, ...]) -> Shape:
        counts = [point[groups.index(span)] if span in groups else span[0] for span in ranges.values()]
        sized = {axis.name: n * axis.line[1] + axis.line[2] for axis, n in zip(axes, counts, strict=True)}
        return shape_at(inputs, sized)

    shapes = [named.get(point) or shape(point) for point in sorted(points)]
    # A profile that overrules a decoder's links may leave out shapes that follow them, and add others.
    return [each for each in shapes if each in profile] + [
        end for at, end in enumerate(ends) if end not in shapes and end not in ends[:at]
    ]


def sizes(span: _Range, most: int) -> list[int]:
    """Up to `most` sizes: the range's own three, and round ones that fill the widest gaps on a log scale.

    Added sizes keep the largest power of two, up to 32, that divides all three, because models that
    halve their input several times run only at such multiples.
    """
    low, _, high = span
    chosen = set(span)
    if low < 0:
        return sorted(chosen)
    step = math.gcd(32, *span)
    powers = [2**exponent for exponent in range(high.bit_length())]
    for factors in ((1,), (3,), (5, 7)):
        round_sizes = {factor * power for factor in factors for power in powers}
        candidates = sorted(size for size in round_sizes - chosen if low < size < high and size % step == 0)
        while candidates and len(chosen) < most:
            best = max(candidates, key=lambda size: min(abs(math.log(size / (c or 0.5))) for c in chosen))
            chosen.add(best)
            candidates.remove(best)
        if len(chosen) >= min(most, 5):
            break
    return sorted(chosen)
