"""When to stop warming up and when to stop sampling. docs/measuring.md gives the reasons."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from trtlab.core.collector import gc_paused
from trtlab.core.noise import median_error
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import LayerTime

#: Does one timed run, and returns its figures in ms. The first figure is the one that has to settle.
Run = Callable[[], tuple[float, ...]]

#: Stability is first checked after this many timed runs.
ENOUGH_RUNS = 100
LAYER_WARM_UP_RUNS = 2
_WARM_UP_BLOCK_SECONDS = 0.02
_MIN_RUNS = 10
_MAX_RUNS = 5000
_LAYER_PASS_MS = 50
_MIN_LAYER_RUNS = 5
_MAX_LAYER_RUNS = 30


class StoppingRule(Struct, frozen=True):
    """How steady the times must be, as shares of their median, and how long to wait for that."""

    #: Between the medians of two warm-up blocks in a row.
    max_warm_up_change: float
    min_warm_up_seconds: float
    max_warm_up_seconds: float
    #: See `median_error`.
    max_median_error: float
    #: Between the medians of the samples' quarters.
    max_quarter_spread: float
    min_seconds: float
    max_seconds: float


GPU = StoppingRule(
    max_warm_up_change=0.02,
    min_warm_up_seconds=0.06,
    max_warm_up_seconds=1.0,
    max_median_error=0.005,
    max_quarter_spread=0.01,
    min_seconds=0.1,
    max_seconds=1.0,
)
CPU = StoppingRule(
    max_warm_up_change=0.05,
    min_warm_up_seconds=0.05,
    max_warm_up_seconds=0.3,
    max_median_error=0.015,
    max_quarter_spread=0.06,
    min_seconds=0.1,
    max_seconds=1.0,
)


class WarmUp(NamedTuple):
    runs: int
    #: The last block's median.
    run_ms: float


def stopping_rule_for(settings: MeasureSettings, usual: StoppingRule) -> StoppingRule:
    """The usual rule, or one that gives up sooner if the measurement is to be brief."""
    if settings.brief:
        return replace(usual, max_warm_up_seconds=0.08, max_seconds=0.18)
    return usual


def warm_up(run: Run, rule: StoppingRule, clock: Callable[[], float] = perf_counter) -> WarmUp:
    """Run in short blocks until one block's median is close to that of the block before."""
    start = clock()
    run_count = 0
    previous_median = None
    while True:
        block = _warm_up_block(run, clock)
        run_count += len(block)
        median = statistics.median(block)
        elapsed = clock() - start
        seconds_needed = rule.max_warm_up_seconds
        if previous_median is not None and abs(median - previous_median) <= rule.max_warm_up_change * median:
            seconds_needed = rule.min_warm_up_seconds
        if elapsed >= seconds_needed:
            return WarmUp(run_count, median)
        previous_median = median


def sample(
    run: Run, rule: StoppingRule, iterations: int | None, clock: Callable[[], float] = perf_counter
) -> list[tuple[float, ...]]:
    """Time runs until the median is stable, or exactly `iterations` of them. Gives each figure's samples."""
    with gc_paused():
        rows = _timed_runs(run, rule, iterations, clock)
    columns = []
    for figure in range(len(rows[0])):
        columns.append(tuple(round(row[figure], 6) for row in rows))
    return columns


def layer_runs(iterations: int | None, run_ms: float) -> int:
    """How many runs the per-layer pass takes: about 50 ms' worth, within bounds."""
    if iterations:
        return min(iterations, _MAX_LAYER_RUNS)
    return runs_within(_LAYER_PASS_MS, run_ms, _MIN_LAYER_RUNS, _MAX_LAYER_RUNS)


def runs_within(budget_ms: float, run_ms: float, fewest: int, most: int) -> int:
    """How many runs fit in a budget, within bounds."""
    affordable = int(budget_ms / max(run_ms, 1e-3))
    return max(fewest, min(most, affordable))


def layer_times(
    runs: Iterable[Iterable[tuple[str, float]]], namesakes: Mapping[str, int]
) -> tuple[LayerTime, ...]:
    """Gather a profiler's (name, ms) reports, run by run, into each layer's samples.

    `namesakes` counts the layers that have each name. A layer that a run did not reach took 0 ms in it.
    """
    totals_by_run = [_layer_totals(reports, namesakes) for reports in runs]
    every_layer: dict[tuple[str, int], float] = {}  # Only its keys matter, in the order of first report.
    for totals in totals_by_run:
        every_layer.update(totals)

    times = []
    for name, namesake_index in every_layer:
        samples = tuple(round(totals.get((name, namesake_index), 0.0), 6) for totals in totals_by_run)
        median = round(statistics.median(samples), 7)
        average = round(statistics.fmean(samples), 7)
        times.append(LayerTime(name, median, average, samples))
    return tuple(times)


def _layer_totals(
    reports: Iterable[tuple[str, float]], namesakes: Mapping[str, int]
) -> dict[tuple[str, int], float]:
    """One run's ms for each layer, by its name and its index among the layers of that name.

    A layer in a loop reports at each iteration, and those add up. Layers that share a name take that name's
    reports in turn.
    """
    totals: dict[tuple[str, int], float] = defaultdict(float)
    report_counts: dict[str, int] = defaultdict(int)
    for name, ms in reports:
        namesake_index = report_counts[name] % (namesakes.get(name) or 1)
        totals[name, namesake_index] += ms
        report_counts[name] += 1
    return totals


def _warm_up_block(run: Run, clock: Callable[[], float]) -> list[float]:
    block = [run()[0]]
    start = clock()
    while clock() - start < _WARM_UP_BLOCK_SECONDS:
        block.append(run()[0])
    return block


def _timed_runs(
    run: Run, rule: StoppingRule, iterations: int | None, clock: Callable[[], float]
) -> list[tuple[float, ...]]:
    if iterations:
        return [run() for _ in range(iterations)]
    rows: list[tuple[float, ...]] = []
    start = clock()
    next_check = ENOUGH_RUNS
    while True:
        rows.append(run())
        elapsed = clock() - start
        if len(rows) >= _MAX_RUNS:
            return rows
        if len(rows) >= _MIN_RUNS and elapsed >= rule.max_seconds:
            return rows
        if len(rows) >= next_check and elapsed >= rule.min_seconds:
            if _is_stable([row[0] for row in rows], rule):
                return rows
            next_check = len(rows) * 5 // 4


def _is_stable(samples: Sequence[float], rule: StoppingRule) -> bool:
    """Whether the median is precise enough, and the samples' quarters agree.

    The median's interval takes runs to be independent. On a busy host they are not, and the quarters differ.
    """
    error = median_error(samples)
    size = len(samples) // 4
    quarter_medians = [statistics.median(samples[start : start + size]) for start in range(0, 4 * size, size)]
    spread = max(quarter_medians) - min(quarter_medians)
    is_precise = error is not None and error <= rule.max_median_error
    return is_precise and spread <= rule.max_quarter_spread * min(quarter_medians)
