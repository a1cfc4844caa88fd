"""How far the median of some timing samples can be trusted."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

#: A result is noisy past any of these shares of its median.
MEDIAN_ERROR_LIMIT = 0.02
DRIFT_LIMIT = 0.05
SPREAD_LIMIT = 0.15
#: Two blocks of activation memory disagree when the slower one takes this share longer than the faster.
PLACEMENT_LIMIT = 0.05


def median_error(samples: Sequence[float]) -> float | None:
    """Half the width of the median's distribution-free 95% interval, as a share of the median.

    None with under 8 samples, which give no such interval.
    """
    count = len(samples)
    if count < 8:
        return None
    ordered = sorted(samples)
    median = statistics.median(ordered)
    if not median > 0:
        return None
    # The median's rank has a standard deviation of sqrt(count) / 2, and 95% is 1.96 of those each way.
    low_index = max(math.floor(count / 2 - 0.98 * math.sqrt(count)) - 1, 0)
    high_index = count - 1 - low_index
    return (ordered[high_index] - ordered[low_index]) / 2 / median


def drift(samples: Sequence[float]) -> float:
    """How far the second half's median is from the first half's, as a share of the whole median."""
    half = len(samples) // 2
    median = statistics.median(samples)
    if half == 0 or median <= 0:
        return 0.0
    early_median = statistics.median(samples[:half])
    late_median = statistics.median(samples[half:])
    return abs(late_median - early_median) / median


def disturbance(samples: Sequence[float]) -> float:
    """How far the median lies above the fastest tenth of the runs, as a share of their time.

    Other work on the machine only ever adds time, so this is about how much it may have added to the median.
    """
    fast = sorted(samples)[len(samples) // 10]
    if not fast > 0:
        return 0.0
    return statistics.median(samples) / fast - 1


def is_noisy(samples: Sequence[float]) -> bool:
    """Whether the samples are too few, drift, or scatter too widely to rely on their median."""
    error = median_error(samples)
    if error is None or error > MEDIAN_ERROR_LIMIT:
        return True
    if drift(samples) > DRIFT_LIMIT:
        return True
    lower_quartile, median, upper_quartile = statistics.quantiles(samples, n=4, method="inclusive")
    return (upper_quartile - lower_quartile) / median > SPREAD_LIMIT


def is_placement_sensitive(first_block_ms: Sequence[float], second_block_ms: Sequence[float]) -> bool:
    """Whether a shape's time depends on which block of memory holds its activations.

    Every round in one block must be slower than every round in the other, and the medians over 5% apart.
    """
    if not first_block_ms or not second_block_ms:
        return False
    faster, slower = sorted((first_block_ms, second_block_ms), key=statistics.median)
    if min(slower) <= max(faster):
        return False
    return statistics.median(slower) > statistics.median(faster) * (1 + PLACEMENT_LIMIT)
