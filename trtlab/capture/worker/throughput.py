"""Throughput, from bursts of back-to-back runs that are spread among the timed ones.

A shared host's speed changes in spells of milliseconds to seconds. Bursts taken after the samples can fall in
another spell than they did, and the throughput then contradicts the median.
"""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable
from typing import NamedTuple

from trtlab.capture.worker.sampling import ENOUGH_RUNS, Run

#: The aim is at least this many bursts, each about this long.
_BURST_COUNT = 5
_BURST_MS = 10
_MIN_BURST_LENGTH = 3
_MAX_BURST_LENGTH = 500


class BurstPlan(NamedTuple):
    #: The runs in each burst.
    length: int
    #: The timed runs from one burst to the next.
    gap: int
    #: The least number of bursts to take.
    fewest: int

    def is_due(self, run_index: int) -> bool:
        """Whether a burst comes before this timed run."""
        return run_index % self.gap == self.gap // 2


def plan_bursts(run_ms: float) -> BurstPlan:
    """Plan the bursts. Long runs need fewer, and a gap has at least twice the runs of a burst."""
    run_ms = max(run_ms, 1e-3)
    length = _clamp(int(_BURST_MS / run_ms), _MIN_BURST_LENGTH, _MAX_BURST_LENGTH)
    affordable = round(_BURST_COUNT * _BURST_MS / (length * run_ms))
    fewest = _clamp(affordable, 1, _BURST_COUNT)
    gap = max(2 * length, ENOUGH_RUNS // fewest)
    return BurstPlan(length, gap, fewest)


class Throughput:
    """Takes the bursts of one measurement."""

    def __init__(self, burst: Callable[[int], float], run_ms: float) -> None:
        """`burst` queues a number of runs back to back, and returns the ms that they took."""
        self._burst = burst
        self._plan = plan_bursts(run_ms)
        self._bursts_ms: list[float] = []

    def interleave_with(self, run: Run) -> Run:
        """The same run, with a burst before it now and then."""
        run_indices = itertools.count()
        plan = self._plan

        def run_with_bursts() -> tuple[float, ...]:
            if plan.is_due(next(run_indices)):
                self._bursts_ms.append(self._burst(plan.length))
            return run()

        return run_with_bursts

    def finish(self) -> float:
        """Take any bursts that are still owed, and return the runs a second.

        The median burst counts, since one stall of the host spoils a whole one.
        """
        while len(self._bursts_ms) < self._plan.fewest:
            self._bursts_ms.append(self._burst(self._plan.length))
        return round(self._plan.length * 1000 / statistics.median(self._bursts_ms), 3)


def _clamp(value: int, low: int, high: int) -> int:
    return max(low, min(high, value))
