"""An engine's time at one shape, and when a difference between two is more than noise."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from trtlab.core.noise import median_error
from trtlab.core.study.measurements import Measurement
from trtlab.workflows.shared.latency import Latency

#: No median is trusted further than this share of it.
LEAST_NOISE = 0.02
#: The same for a launch-bound shape in another process, since the host's speed sets its time.
LAUNCH_BOUND_NOISE = 0.10
#: Where its memory lies has moved one engine's time by 26%. A smaller speedup must come again in new
#: processes, whose memory may lie elsewhere.
SURE_SPEEDUP = 1.3
#: A run is launch-bound if enqueueing it takes this share of its time.
_LAUNCH_BOUND_SHARE = 0.8


class Timing(Struct, frozen=True, omit_defaults=True):
    """GPU compute time at one shape, in one process."""

    latency: Latency
    #: How far the time moved with the activations in a second block of memory, as a share of it.
    placement_share: float = 0.0
    is_launch_bound: bool = False

    @property
    def median_ms(self) -> float:
        return self.latency.median_ms

    @property
    def own_noise_ms(self) -> float:
        """How far the median may be off within this process."""
        return max(self.latency.noise_ms, LEAST_NOISE * self.median_ms)

    @property
    def noise_ms(self) -> float:
        """How far it may be from the same engine's median in another process."""
        share = self.placement_share
        if self.is_launch_bound:
            share = max(share, LAUNCH_BOUND_NOISE)
        return max(self.own_noise_ms, share * self.median_ms)


def is_gain(new: Timing, old: Timing, same_process: bool = False) -> bool:
    """Whether `new` is faster by more than the noise of both could give."""
    noise_ms = math.hypot(new.noise_ms, old.noise_ms)
    if same_process:
        noise_ms = math.hypot(new.own_noise_ms, old.own_noise_ms)
    return old.median_ms - new.median_ms > noise_ms


def timing_of(rounds: Sequence[Measurement]) -> Timing:
    medians = tuple(statistics.median(measured.compute_ms) for measured in rounds)
    # One disturbed round does not move the median of the rounds, and it shows in their range if it is slow.
    error = statistics.median(median_error(measured.compute_ms) or 0.0 for measured in rounds)
    return Timing(
        Latency(medians, error * statistics.median(medians)),
        placement_share=statistics.median(_placement_shares(rounds) or [0.0]),
        is_launch_bound=any(_is_launch_bound(measured) for measured in rounds),
    )


def _placement_shares(rounds: Sequence[Measurement]) -> list[float]:
    shares = []
    for measured in rounds:
        if measured.placement is not None:
            first_ms = statistics.median(measured.placement.first_block_ms)
            second_ms = statistics.median(measured.placement.second_block_ms)
            if first_ms > 0:
                shares.append(abs(second_ms - first_ms) / first_ms)
    return shares


def _is_launch_bound(measured: Measurement) -> bool:
    if not measured.enqueue_ms:
        return False
    compute_ms = statistics.median(measured.compute_ms)
    return statistics.median(measured.enqueue_ms) >= _LAUNCH_BOUND_SHARE * compute_ms
