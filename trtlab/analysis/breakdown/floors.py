"""The least time that some work can take on a GPU, given the peak rates that were measured on it."""

from __future__ import annotations

from trtlab.core.dtypes import BITS
from trtlab.core.peaks import Peaks

#: Only weights are held in these, and a product with them is computed in a wider type.
_WEIGHT_ONLY = frozenset({"INT4"})


def peak_flops_per_s(peaks: Peaks, precision: str | None) -> float | None:
    """The highest rate at which work in this precision can run, or None if no measured peak bounds it."""
    rates = {name: rate for name, rate in peaks.flops_per_s.items() if rate > 0}
    if precision == "FP32" and "TF32" in rates:
        return max(rates["TF32"], rates.get("FP32", 0))
    if precision in rates:
        return rates[precision]
    if precision is None or precision in _WEIGHT_ONLY:
        return max(rates.values(), default=None)
    # A type is no faster than one that is as narrow, or narrower.
    no_slower = [rate for name, rate in rates.items() if BITS.get(name, 32) <= BITS.get(precision, 0)]
    return min(no_slower, default=None)


def floor_and_bound(
    flops: int, flops_per_s: float | None, traffic_bytes: int, bytes_per_s: float | None, launches_ms: float
) -> tuple[float | None, str | None]:
    """The largest of the three lower bounds in ms, and its name. Both are None if a peak is missing."""
    if bytes_per_s is None or not bytes_per_s > 0:
        return None, None
    compute_ms = 0.0
    if flops:
        if flops_per_s is None:
            return None, None
        compute_ms = 1000 * flops / flops_per_s
    memory_ms = 1000 * traffic_bytes / bytes_per_s
    floor_ms = max(compute_ms, memory_ms, launches_ms)
    if floor_ms == 0:
        return 0.0, None
    if floor_ms == compute_ms:
        return floor_ms, "compute"
    if floor_ms == memory_ms:
        return floor_ms, "memory"
    return floor_ms, "launches"
