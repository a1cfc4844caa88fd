"""How the time of a model on the CPU divides among its nodes."""

from __future__ import annotations

from collections import defaultdict

from trtlab.capture.runner import Runner
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.study_data import StudyData
from trtlab.network.parts.selection import ModelParts

_TIMED_RUNS = 5


def time_on_cpu(runner: Runner, inputs: object) -> StudyData:
    """Time each layer at the first profile's opt shape. `runner` has the cpu backend, and is not started."""
    runner.open()
    return runner.measure(runner.data.profiles[0].opt, 0, MeasureSettings(iterations=_TIMED_RUNS), inputs)


def node_shares(parts: ModelParts, data: StudyData) -> dict[int, float]:
    """Each node's share of all the layers' time. A fused layer's is divided evenly among its nodes."""
    layer_times = data.measurements[0].layer_times
    total_ms = sum(timed.median_ms or 0 for timed in layer_times)
    if not total_ms:
        return {}
    nodes_by_layer = {layer.name: layer.onnx_nodes for layer in data.layers}
    shares: dict[int, float] = defaultdict(float)
    for timed in layer_times:
        nodes = {
            index for name in nodes_by_layer.get(timed.name, ()) for index in parts.holders.get(name, ())
        }
        for index in nodes:
            shares[index] += (timed.median_ms or 0) / total_ms / len(nodes)
    return dict(shares)
