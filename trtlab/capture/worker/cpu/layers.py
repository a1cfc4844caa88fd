"""ONNX Runtime's optimised graph and its profiler's trace, as layers and layer times."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx
from msgspec.structs import replace

from trtlab.core.dtypes import PRECISIONS, canonical, size_bytes, sum_bytes
from trtlab.core.layers import Layer, Tensor
from trtlab.network.fusions import source_nodes
from trtlab.network.graph import all_tensors, reads, subgraphs
from trtlab.network.signature import element_type, value_spec


def weights_bytes(tensors: Iterable[onnx.TensorProto]) -> int | None:
    sizes = [size_bytes(tensor.dims, element_type(tensor.data_type)) for tensor in tensors]
    return sum_bytes(*sizes)


def graph_layers(original: onnx.GraphProto, graph: onnx.GraphProto) -> list[Layer]:
    """A layer for each node of the optimised `graph`. Tactics, formats and streams are TensorRT's alone."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    known = {}
    for value in (*original.value_info, *graph.value_info, *graph.output, *graph.input):
        spec = value_spec(value)
        dims = tuple(dim if isinstance(dim, int) else -1 for dim in spec.dims)
        known[value.name] = Tensor(
            value.name, dims if value.type.tensor_type.HasField("shape") else None, spec.dtype
        )

    def tensors(names: Iterable[str]) -> tuple[Tensor, ...]:
        return tuple(known.get(name, Tensor(name)) for name in names if name and name not in stored)

    layers = []
    for node, sources in zip(graph.node, source_nodes(original, graph), strict=True):
        weights = [stored[name] for name in dict.fromkeys(reads(node)) if name in stored]
        weights += [tensor for body in subgraphs(node) for tensor in all_tensors(body)]
        types = [element_type(tensor.data_type) for tensor in weights if len(tensor.dims) > 1]
        layers.append(
            Layer(
                name=node.name,
                type=node.op_type,
                inputs=tensors(reads(node)),
                outputs=tensors(node.output),
                weights_bytes=weights_bytes(weights),
                weights_type=next((dtype for dtype in types if dtype in PRECISIONS), None),
                onnx_nodes=sources,
            )
        )
    return layers


def read_trace(
    events: Sequence[dict[str, Any]], layers: Sequence[Layer]
) -> tuple[list[list[tuple[str, float]]], dict[str, Tensor]]:
    """Each whole run's (name, ms) reports, and the tensors that the layers wrote.

    The nodes inside a loop or branch are left out, since their time is in that of the node that holds them.
    ONNX Runtime's versions differ in the order of events, so a node goes to a run by its time.
    """
    by_event = {f"{layer.name}_kernel_time": layer for layer in layers}
    whole = [event for event in events if event.get("cat") == "Session" and event["name"] == "model_run"]
    whole.sort(key=lambda event: event["ts"])
    starts = [event["ts"] for event in whole]
    # Times are cut to whole microseconds. Later nodes are of a run in which the trace filled up.
    end = starts[-1] + whole[-1]["dur"] + 1 if whole else -1
    nodes = [event for event in events if event["name"] in by_event and event["ts"] <= end]
    runs: list[list[tuple[str, float]]] = [[] for _ in whole]
    written = {}
    for event in sorted(nodes, key=lambda event: (event["ts"], event["dur"])):
        layer = by_event[event["name"]]
        runs[bisect_right(starts, event["ts"]) - 1].append((layer.name, event["dur"] / 1000))
        seen = [item for entry in event["args"].get("output_type_shape", ()) for item in entry.items()]
        if len(seen) == len(layer.outputs):
            for tensor, (dtype, dims) in zip(layer.outputs, seen, strict=True):
                written[tensor.name] = Tensor(tensor.name, tuple(dims), canonical(dtype))
    return runs, written


def with_observed(layers: Sequence[Layer], written: Mapping[str, Tensor]) -> list[Layer]:
    """Take types and ranks from a run. A stored dim that the run contradicts was stale, and is dynamic."""

    def mended(tensor: Tensor, seen: Tensor) -> Tensor:
        real = seen.dims or ()
        stored = (
            tensor.dims if tensor.dims is not None and len(tensor.dims) == len(real) else (-1,) * len(real)
        )
        dims = tuple(dim if dim == other else -1 for dim, other in zip(stored, real, strict=True))
        return Tensor(tensor.name, dims, seen.dtype or tensor.dtype)

    def filled(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(mended(each, written[each.name]) if each.name in written else each for each in tensors)

    return [replace(layer, inputs=filled(layer.inputs), outputs=filled(layer.outputs)) for layer in layers]
