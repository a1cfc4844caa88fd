"""An engine's latency over several rounds of timing, and how far it can be trusted."""

from __future__ import annotations

import math
import statistics

from msgspec import Struct


class Latency(Struct, frozen=True):
    """GPU compute time at one shape."""

    #: Each round's median.
    round_ms: tuple[float, ...]
    #: Half the width of a round's median's 95% interval.
    median_error_ms: float = 0.0

    @property
    def median_ms(self) -> float:
        return statistics.median(self.round_ms)

    @property
    def noise_ms(self) -> float:
        """How far the median may be off, either way: by the spread of the rounds, or that within one."""
        half_range = (max(self.round_ms) - min(self.round_ms)) / 2
        return max(half_range, self.median_error_ms)


def is_faster(candidate: Latency, baseline: Latency) -> bool:
    """Whether the gain is more than the noise of both could give."""
    return baseline.median_ms - candidate.median_ms > math.hypot(baseline.noise_ms, candidate.noise_ms)
