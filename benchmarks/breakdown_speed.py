"""How long the analysis of time takes for a large study: the traced T5, stacked as often as it takes.

    python benchmarks/breakdown_speed.py

Times are CPU time. A step is a layer, or on TensorRT 8 a piece of a Myelin layer.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.traced import RUNTIMES, traced_t5
from trtlab.analysis.breakdown.steps import time_steps
from trtlab.core.study.model_graph import ModelGraph, Node, Work
from trtlab.study import Study


def renamed(name: str | None, copy: int) -> str | None:
    """A name of the model or of the engine as it is in one copy, which is a module of its own."""
    if name is None:
        return None
    return name.replace("/model/", f"/model/stack{copy}/").replace("_myl0_", f"_myl{copy}_")


def stacked_graph(graph: ModelGraph, copies: int) -> ModelGraph:
    """Each copy reads the output of the one before, in place of the model's input."""
    size = len(graph.tensors)
    model_input = [tensor.name for tensor in graph.tensors].index("x")
    nodes: list[Node] = []
    for copy in range(copies):
        moved = {index: copy * size + index for index in range(size)}
        if copy:
            moved[model_input] = nodes[-1].outputs[0]
        for node in graph.nodes:
            module = node.module and node.module.replace("model/", f"model/stack{copy}/")
            inputs = tuple(moved[index] for index in node.inputs)
            outputs = tuple(moved[index] for index in node.outputs)
            nodes.append(
                replace(node, name=renamed(node.name, copy), module=module, inputs=inputs, outputs=outputs)
            )
    return ModelGraph(tuple(nodes), graph.tensors * copies)


def stacked_study(runtime: str, steps: int, shapes: int) -> Study:
    data = traced_t5(runtime)
    recorded = data.measurements[-1]
    copies = range(max(steps // len(time_steps(data, recorded)), 1))
    layers = []
    layer_times = []
    kernels = []
    for copy in copies:
        for layer in data.layers:
            nodes = tuple(renamed(node, copy) for node in layer.onnx_nodes)
            layers.append(replace(layer, name=renamed(layer.name, copy), onnx_nodes=nodes))
        layer_times += [replace(item, name=renamed(item.name, copy)) for item in recorded.layer_times]
        for kernel in recorded.trace.kernels:
            inner_range = renamed(kernel.inner_range, copy)
            kernels.append(replace(kernel, layer=renamed(kernel.layer, copy), inner_range=inner_range))

    stacked = replace(
        recorded,
        layer_times=tuple(layer_times),
        trace=replace(recorded.trace, kernels=tuple(kernels)),
        work=Work(recorded.work.flops * len(copies), recorded.work.elements * len(copies)),
    )
    measurements = tuple(replace(stacked, shape={"x": (batch + 1, 256)}) for batch in range(shapes))
    graph = stacked_graph(data.graph, len(copies))
    return Study(replace(data, layers=tuple(layers), graph=graph, measurements=measurements))


def seconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return time.process_time() - start


def print_row(runtime: str, steps: int, shapes: int) -> None:
    study = stacked_study(runtime, steps, shapes)
    times = [
        seconds(study.breakdown),
        seconds(lambda: study.breakdown(shape={"x": (1, 256)})),
        seconds(lambda: study.timings),
        seconds(lambda: study.kernels),
    ]
    print(f"| {runtime} | {steps:,} | " + " | ".join(f"{value:.2f}" for value in times) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, nargs="+", default=[5000, 50000])
    parser.add_argument("--shapes", type=int, default=16)
    arguments = parser.parse_args()
    Study(traced_t5()).breakdown()  # This imports pandas.
    print("| Runtime | Steps | First breakdown, s | Another shape | timings | kernels |")
    print("|---|--:|--:|--:|--:|--:|")
    for runtime in RUNTIMES:
        for steps in arguments.steps:
            print_row(runtime, steps, arguments.shapes)


if __name__ == "__main__":
    main()
