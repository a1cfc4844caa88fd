"""The figures of several steps together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trtlab.analysis.breakdown.steps import Step
from trtlab.core.dtypes import sum_bytes


class Totals(NamedTuple):
    """The figures of several steps together."""

    time_ms: float
    flops: int | None
    traffic_bytes: int | None
    floor_ms: float | None
    bound: str | None
    efficiency: float | None
    counted_share: float | None


def totals_of(steps: Sequence[Step]) -> Totals:
    """Add steps up. If the FLOPs of one are not known, nor are the FLOPs, the traffic or the floor of all.

    A step of unknown size that TensorRT added, such as a copy, has no FLOPs of its own. It is only left out
    of the traffic and the floor. `bound` is what bounds the largest part of the floor.
    """
    time_ms = sum([step.time_ms for step in steps], 0.0)
    if any(step.flops is None for step in steps):
        return Totals(time_ms, None, None, None, None, None, None)
    flops = sum(step.flops or 0 for step in steps)
    working = [step for step in steps if step.flops or step.traffic_bytes is not None]
    working_ms = sum(step.time_ms for step in working)
    traffic = sum_bytes(*[step.traffic_bytes for step in working])
    if time_ms > 0 and not working_ms > 0:
        traffic = None
    if traffic is None or any(step.floor_ms is None for step in working):
        return Totals(time_ms, flops, traffic, None, None, None, None)

    floor_by_bound: dict[str | None, float] = defaultdict(float)
    for step in working:
        floor_by_bound[step.bound] += step.floor_ms or 0.0
    floor_ms = sum(floor_by_bound.values(), 0.0)
    bound = max(floor_by_bound, key=floor_by_bound.__getitem__, default=None)
    return Totals(
        time_ms,
        flops,
        traffic,
        floor_ms,
        bound,
        share_of(floor_ms, working_ms),
        share_of(working_ms, time_ms),
    )


def share_of(part: float, whole: float) -> float | None:
    """`part` as a share of `whole`, or None if that is nothing."""
    if not whole > 0:
        return None
    return part / whole
