"""How far the median of some timing samples can be trusted."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

#: A result is noisy past any of these shares of its median.
MEDIAN_ERROR_LIMIT = 0.02
DRIFT_LIMIT = 0.05
SPREAD_LIMIT = 0.15


def median_error(samples: Sequence[float]) -> float | None:
    """Half the width of the median's distribution-free 95% interval, as a share of the median.

    None with under 8 samples, which give no such interval.
    """
    count = len(samples)
    if count < 8:
        return None
    ordered = sorted(samples)
    low = max(math.floor(count / 2 - 0.98 * math.sqrt(count)) - 1, 0)
    median = statistics.median(ordered)
    return (ordered[count - 1 - low] - ordered[low]) / 2 / median if median > 0 else None


def drift(samples: Sequence[float]) -> float:
    """How far the second half's median is from the first half's, as a share of the whole median."""
    half, median = len(samples) // 2, statistics.median(samples)
    if half == 0 or median <= 0:
        return 0.0
    return abs(statistics.median(samples[half:]) - statistics.median(samples[:half])) / median


def is_noisy(samples: Sequence[float]) -> bool:
    """Whether the samples are too few, drift, or scatter too widely to rely on their median."""
    error = median_error(samples)
    if error is None or error > MEDIAN_ERROR_LIMIT or drift(samples) > DRIFT_LIMIT:
        return True
    first, median, third = statistics.quantiles(samples, n=4, method="inclusive")
    return (third - first) / median > SPREAD_LIMIT
