"""The latency with the copies to and from the GPU, for the pages that show it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from trtlab.core.study.measurements import Measurement


def with_transfers_ms(measurement: Measurement, row: Mapping[str, Any]) -> float | None:
    """The `host_latency_ms` of the measurement's row in the summary, or None if no copies were timed.

    trtexec prints a latency even with transfers off, and it is then only the compute time again.
    """
    latency_ms: float | None = row["host_latency_ms"]
    if measurement.method is not None and not measurement.method.transfers:
        return None
    if row["h2d_ms"] is None and latency_ms == row["median_ms"]:
        return None
    return latency_ms
