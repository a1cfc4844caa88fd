"""What a line of shapes is called in the legends of plots and charts."""

from __future__ import annotations

from collections.abc import Sequence

from trtlab.analysis.time.scaling import Dim, sizes_label
from trtlab.core.study.measurements import Measurement


def line_label(held_dims: Sequence[Dim], measurement: Measurement) -> str:
    """What the shapes on this measurement's line share, such as `sequence=128, CUDA graph on`."""
    parts = [sizes_label(held_dims, measurement), measurement.run_settings]
    return ", ".join(part for part in parts if part)
