"""Whether launching kernels, and not running them, sets a measurement's time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.analysis.time.latency import is_launch_bound, latency_figures
from trtlab.core.layers import Layer
from trtlab.core.study_data import StudyData

#: No launch takes longer than the first, nor a whole engine's than the second. Then enqueueing was waiting.
_LAUNCH_MS, _ALL_LAUNCHES_MS = 0.05, 5.0
#: The layers at which the host waits for a result, as for a data-dependent shape or a branch.
_HOST_WAITS = re.compile(r"DeviceToShapeHost|TrainStation|trainStation|^cjmp$|^copy_d2h")


def figures_with_launches(data: StudyData) -> list[dict[str, Any]]:
    """Each measurement's `latency_figures`, and `launch_bound`.

    Enqueueing also takes the whole run when it only waits for the GPU, and that is not launch-bound.
    """
    options = data.imported.options if data.imported else {}
    shares_profiler = options.get("Separate profiling") == "Disabled"
    # The profiler makes enqueueing wait, so a run that it shared tells nothing of launches.
    profiled = {item.profile for item in data.measurements if shares_profiler and item.layer_times}
    most_ms = {profile: _most_launch_ms(own) for profile, own in layers_by_profile(data).items()}
    rows = []
    for item in data.measurements:
        figures, most = latency_figures(item), most_ms.get(item.profile, _ALL_LAUNCHES_MS)
        is_bound = is_launch_bound(figures["enqueue_ms"], figures.get("median_ms"))
        is_bound = is_bound and figures["median_ms"] <= most and item.profile not in profiled
        rows.append(figures | {"launch_bound": bool(is_bound)})
    return rows


def _most_launch_ms(layers: Sequence[Layer]) -> float:
    if any(_HOST_WAITS.search(layer.type or "") or _HOST_WAITS.search(layer.name) for layer in layers):
        return 0
    return _ALL_LAUNCHES_MS if any(layer.is_opaque for layer in layers) else _LAUNCH_MS * len(layers)
