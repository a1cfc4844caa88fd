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

_BURST_MS, _BURSTS = 10, 5


class Bursts(NamedTuple):
    #: The runs in each.
    length: int
    #: The timed runs from one to the next.
    gap: int
    fewest: int

    def is_due(self, place: int) -> bool:
        """Whether one comes before the timed run at that place."""
        return place % self.gap == self.gap // 2


def plan_bursts(run_ms: float) -> Bursts:
    """Long runs need no repeats, and a gap has at least twice the runs of a burst."""
    run_ms = max(run_ms, 1e-3)
    length = max(3, min(500, int(_BURST_MS / run_ms)))
    fewest = max(1, min(_BURSTS, round(_BURSTS * _BURST_MS / (length * run_ms))))
    return Bursts(length, max(2 * length, ENOUGH_RUNS // fewest), fewest)


class Throughput:
    def __init__(self, burst: Callable[[int], float], run_ms: float) -> None:
        """`burst` queues that many runs back to back, and gives the ms that they took."""
        self._burst, self._plan = burst, plan_bursts(run_ms)
        self._spans: list[float] = []

    def among(self, run: Run) -> Run:
        """The same run, with a burst before it now and then."""
        places, plan = itertools.count(), self._plan

        def slipped() -> tuple[float, ...]:
            if plan.is_due(next(places)):
                self._spans.append(self._burst(plan.length))
            return run()

        return slipped

    def finish(self) -> float:
        """Runs a second, in the median burst, since one stall of the host spoils a whole one."""
        while len(self._spans) < self._plan.fewest:
            self._spans.append(self._burst(self._plan.length))
        return round(self._plan.length * 1000 / statistics.median(self._spans), 3)
