"""When to stop warming up and when to stop sampling. docs/measuring.md gives the reasons."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from trtlab.core.collector import collector_paused
from trtlab.core.measurements import LayerTime
from trtlab.core.noise import median_error
from trtlab.core.settings import MeasureSettings

#: One timed run, in ms. The first figure is the one that has to settle.
Run = Callable[[], tuple[float, ...]]

ENOUGH_RUNS = 100
LAYER_WARM_UP_RUNS = 2
_BLOCK_SECONDS = 0.02
_FEWEST_RUNS = 10
_MOST_RUNS = 5000
_LAYER_MS = 50
_LAYER_RUNS = 30
_FEWEST_LAYER_RUNS = 5


class Patience(Struct, frozen=True):
    """How steady is steady enough, as shares of the median, and how long to wait for it."""

    warm_change: float
    least_warm_seconds: float
    most_warm_seconds: float
    error: float
    #: Between the medians of the samples' quarters.
    wander: float
    least_seconds: float
    most_seconds: float


GPU = Patience(0.02, 0.06, 1.0, error=0.005, wander=0.01, least_seconds=0.1, most_seconds=1.0)
CPU = Patience(0.05, 0.05, 0.3, error=0.015, wander=0.06, least_seconds=0.1, most_seconds=1.0)


def patience_for(settings: MeasureSettings, usual: Patience) -> Patience:
    return replace(usual, most_warm_seconds=0.08, most_seconds=0.18) if settings.brief else usual


class Warm(NamedTuple):
    runs: int
    #: The last block's median.
    run_ms: float


def warm_up(run: Run, patience: Patience, clock: Callable[[], float] = perf_counter) -> Warm:
    """Run until one block's median is close to that of the block before."""
    start, count, previous = clock(), 0, None
    while True:
        block, block_start = [run()[0]], clock()
        while clock() - block_start < _BLOCK_SECONDS:
            block.append(run()[0])
        count += len(block)
        median, elapsed = statistics.median(block), clock() - start
        steady = previous is not None and abs(median - previous) <= patience.warm_change * median
        if elapsed >= (patience.least_warm_seconds if steady else patience.most_warm_seconds):
            return Warm(count, median)
        previous = median


def sample(
    run: Run, patience: Patience, iterations: int | None, clock: Callable[[], float] = perf_counter
) -> list[tuple[float, ...]]:
    """Time runs until the median is stable, or exactly `iterations` of them. Gives a column per figure."""
    with collector_paused():
        rows = [run() for _ in range(iterations)] if iterations else _until_stable(run, patience, clock)
    return [tuple(round(value, 6) for value in column) for column in zip(*rows, strict=True)]


def layer_runs(iterations: int | None, run_ms: float) -> int:
    """How many runs the per-layer pass takes: about 50 ms' worth, within bounds."""
    if iterations:
        return min(iterations, _LAYER_RUNS)
    return max(_FEWEST_LAYER_RUNS, min(_LAYER_RUNS, int(_LAYER_MS / max(run_ms, 1e-3))))


def layer_times(
    runs: Iterable[Iterable[tuple[str, float]]], namesakes: Mapping[str, int]
) -> tuple[LayerTime, ...]:
    """Gather a profiler's (name, ms) reports, run by run, into each layer's samples.

    A layer in a loop reports at each turn, and its turns add up. Layers that share a name, as counted in
    `namesakes`, take that name's reports in turn. A layer that a run did not reach took 0 ms in it.
    """
    totals: list[dict[tuple[str, int], float]] = []
    for reports in runs:
        seen: dict[str, int] = defaultdict(int)
        totals.append(defaultdict(float))
        for name, ms in reports:
            totals[-1][name, seen[name] % (namesakes.get(name) or 1)] += ms
            seen[name] += 1
    times = []
    for key in dict.fromkeys(key for run in totals for key in run):
        samples = tuple(round(run.get(key, 0.0), 6) for run in totals)
        median, average = statistics.median(samples), statistics.fmean(samples)
        times.append(LayerTime(key[0], round(median, 7), round(average, 7), samples))
    return tuple(times)


def _until_stable(run: Run, patience: Patience, clock: Callable[[], float]) -> list[tuple[float, ...]]:
    rows: list[tuple[float, ...]] = []
    start, target = clock(), ENOUGH_RUNS
    while True:
        rows.append(run())
        elapsed = clock() - start
        if len(rows) >= _MOST_RUNS or (len(rows) >= _FEWEST_RUNS and elapsed >= patience.most_seconds):
            return rows
        if len(rows) >= target and elapsed >= patience.least_seconds:
            if _is_stable([row[0] for row in rows], patience):
                return rows
            target = len(rows) * 5 // 4


def _is_stable(samples: Sequence[float], patience: Patience) -> bool:
    """The median's interval takes runs to be independent. A busy host's are not, and its quarters differ."""
    error, size = median_error(samples), len(samples) // 4
    quarters = [statistics.median(samples[start : start + size]) for start in range(0, 4 * size, size)]
    wander = max(quarters) - min(quarters)
    return error is not None and error <= patience.error and wander <= patience.wander * min(quarters)
