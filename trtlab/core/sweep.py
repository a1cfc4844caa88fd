"""Which shapes of a profile to measure."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from trtlab.core.axes import find_axes, shape_at
from trtlab.core.profiles import Profile
from trtlab.core.shapes import Shape, TensorSpec

_Range = tuple[int, int, int]


def spread(inputs: Sequence[TensorSpec], profile: Profile) -> list[Shape]:
    """Min, opt and max, and round sizes between them, in rising order.

    Axes with the same range move together, since they are often one quantity under two names (ids and
    their mask, height and width, a batch and the shape tensor that repeats it). One moving group gets up
    to 8 sizes and two get a grid of up to 4 by 4. With more, each moves alone while the rest stay at opt.
    """
    ranges: dict[str, _Range] = {}
    for axis in find_axes(inputs):
        name, index = axis.places[0]
        ranges[axis.name] = (profile.min[name][index], profile.opt[name][index], profile.max[name][index])
    groups = list(dict.fromkeys(span for span in ranges.values() if span[0] < span[2]))
    points = {tuple(span[end] for span in groups) for end in range(3)}
    if len(groups) <= 2:
        points.update(itertools.product(*(sizes(span, 8 if len(groups) == 1 else 4) for span in groups)))
    else:
        opt = [span[1] for span in groups]
        for index, span in enumerate(groups):
            points.update((*opt[:index], size, *opt[index + 1 :]) for size in sizes(span, 4))
    return [
        shape_at(
            inputs,
            {name: point[groups.index(span)] if span in groups else span[0] for name, span in ranges.items()},
        )
        for point in sorted(points)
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
