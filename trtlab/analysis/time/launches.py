"""Whether launching kernels, and not running them, sets a measurement's time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.analysis.time.latency import latency_figures
from trtlab.core.layers import Layer
from trtlab.core.study_data import StudyData

#: Once enqueueing takes this share of a run, the host's speed sets the time more than the GPU's does.
_MIN_ENQUEUE_SHARE = 0.9
#: The longest that launching takes, for one layer and for an engine whose layers cannot be counted.
#: If enqueueing takes longer, it was waiting for the GPU.
_MAX_LAYER_LAUNCH_MS = 0.05
_MAX_ENGINE_LAUNCH_MS = 5.0
#: The layers at which the host waits for a result, as for a data-dependent shape or a branch.
_HOST_WAITS = re.compile(r"DeviceToShapeHost|TrainStation|trainStation|^cjmp$|^copy_d2h")


def figures_with_launches(data: StudyData) -> list[dict[str, Any]]:
    """Each measurement's `latency_figures`, with `launch_bound` added.

    Enqueueing also takes the whole run when it only waits for the GPU, and that is not launch-bound.
    """
    limits_ms = {profile: _max_launch_ms(layers) for profile, layers in layers_by_profile(data).items()}
    timed_with_profiler = _profiles_timed_with_profiler(data)
    rows = []
    for measurement in data.measurements:
        figures = latency_figures(measurement)
        limit_ms = limits_ms.get(measurement.profile, _MAX_ENGINE_LAUNCH_MS)
        if measurement.profile in timed_with_profiler:
            figures["launch_bound"] = False
        else:
            figures["launch_bound"] = _is_launch_bound(
                figures["enqueue_ms"], figures.get("median_ms"), limit_ms
            )
        rows.append(figures)
    return rows


def _is_launch_bound(enqueue_ms: float | None, median_ms: float | None, limit_ms: float) -> bool:
    if not enqueue_ms or not median_ms:
        return False
    return bool(enqueue_ms >= _MIN_ENQUEUE_SHARE * median_ms and median_ms <= limit_ms)


def _profiles_timed_with_profiler(data: StudyData) -> set[int]:
    """The profiles that trtexec timed with its profiler attached, which makes enqueueing wait for the GPU."""
    if data.imported is None or data.imported.options.get("Separate profiling") != "Disabled":
        return set()
    return {measurement.profile for measurement in data.measurements if measurement.layer_times}


def _max_launch_ms(layers: Sequence[Layer]) -> float:
    """The longest run that launching these layers can explain. It is 0 if the host waits at one of them."""
    if any(_HOST_WAITS.search(layer.type or "") or _HOST_WAITS.search(layer.name) for layer in layers):
        return 0
    if any(layer.is_opaque for layer in layers):
        return _MAX_ENGINE_LAUNCH_MS
    return _MAX_LAYER_LAUNCH_MS * len(layers)
