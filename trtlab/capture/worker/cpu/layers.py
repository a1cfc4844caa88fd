"""ONNX Runtime's optimised graph and its profiler's trace, as layers and layer times."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx
from msgspec.structs import replace

from trtlab.core.dtypes import PRECISIONS, canonical, size_bytes, sum_bytes
from trtlab.core.study.layers import Layer, Tensor
from trtlab.network.fusions import source_nodes
from trtlab.network.graph import all_tensors, subgraphs, tensors_read_by
from trtlab.network.signature import element_type, value_spec


def weights_bytes(tensors: Iterable[onnx.TensorProto]) -> int | None:
    """The stored tensors' total size, or None if one has a type of unknown size."""
    sizes = [size_bytes(tensor.dims, element_type(tensor.data_type)) for tensor in tensors]
    return sum_bytes(*sizes)


def graph_layers(original: onnx.GraphProto, graph: onnx.GraphProto) -> list[Layer]:
    """A layer for each node of the optimised `graph`. Tactics, formats and streams are TensorRT's alone."""
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    declared = {}
    for value in (*original.value_info, *graph.value_info, *graph.output, *graph.input):
        declared[value.name] = _declared_tensor(value)

    def activations(names: Iterable[str]) -> tuple[Tensor, ...]:
        return tuple(declared.get(name, Tensor(name)) for name in names if name and name not in initializers)

    layers = []
    for node, sources in zip(graph.node, source_nodes(original, graph), strict=True):
        weights = _node_weights(node, initializers)
        layer = Layer(
            name=node.name,
            type=node.op_type,
            inputs=activations(tensors_read_by(node)),
            outputs=activations(node.output),
            weights_bytes=weights_bytes(weights),
            weights_type=_weights_type(weights),
            onnx_nodes=sources,
        )
        layers.append(layer)
    return layers


def read_trace(
    events: Sequence[dict[str, Any]], layers: Sequence[Layer]
) -> tuple[list[list[tuple[str, float]]], dict[str, Tensor]]:
    """Each whole run's (layer name, ms) reports, and the tensors that the layers wrote.

    The nodes inside a loop or branch are left out, since their time is in that of the node that holds them.
    ONNX Runtime's versions differ in the order of events, so a node goes to a run by its time.
    """
    run_events = [event for event in events if event.get("cat") == "Session" and event["name"] == "model_run"]
    if not run_events:
        return [], {}
    run_events.sort(key=lambda event: event["ts"])
    run_starts = [event["ts"] for event in run_events]
    # Times are cut to whole microseconds, hence the 1. Later nodes are of a run in which the trace filled up.
    last_run_end = run_starts[-1] + run_events[-1]["dur"] + 1

    layer_by_event = {f"{layer.name}_kernel_time": layer for layer in layers}
    node_events = [
        event for event in events if event["name"] in layer_by_event and event["ts"] <= last_run_end
    ]
    node_events.sort(key=lambda event: (event["ts"], event["dur"]))

    runs: list[list[tuple[str, float]]] = [[] for _ in run_events]
    written = {}
    for event in node_events:
        layer = layer_by_event[event["name"]]
        run_index = bisect_right(run_starts, event["ts"]) - 1
        runs[run_index].append((layer.name, event["dur"] / 1000))
        for tensor in _written_tensors(event, layer):
            written[tensor.name] = tensor
    return runs, written


def with_observed(layers: Sequence[Layer], written: Mapping[str, Tensor]) -> list[Layer]:
    """The layers, with their tensors' types and ranks taken from a run."""
    updated = []
    for layer in layers:
        inputs = tuple(_as_observed(tensor, written) for tensor in layer.inputs)
        outputs = tuple(_as_observed(tensor, written) for tensor in layer.outputs)
        updated.append(replace(layer, inputs=inputs, outputs=outputs))
    return updated


def _declared_tensor(value: onnx.ValueInfoProto) -> Tensor:
    spec = value_spec(value)
    if not value.type.tensor_type.HasField("shape"):
        return Tensor(value.name, None, spec.dtype)
    dims = tuple(dim if isinstance(dim, int) else -1 for dim in spec.dims)
    return Tensor(value.name, dims, spec.dtype)


def _node_weights(
    node: onnx.NodeProto, initializers: Mapping[str, onnx.TensorProto]
) -> list[onnx.TensorProto]:
    """The initializers that a node reads, each once, and the tensors that are stored in its bodies."""
    read = {name: initializers[name] for name in tensors_read_by(node) if name in initializers}
    weights = list(read.values())
    for body in subgraphs(node):
        weights.extend(all_tensors(body))
    return weights


def _weights_type(weights: Sequence[onnx.TensorProto]) -> str | None:
    """The type of the first numeric matrix or kernel. Biases and scales do not count."""
    for tensor in weights:
        dtype = element_type(tensor.data_type)
        if len(tensor.dims) > 1 and dtype in PRECISIONS:
            return dtype
    return None


def _written_tensors(event: Mapping[str, Any], layer: Layer) -> list[Tensor]:
    """The layer's outputs as a trace event shows them, or none if they cannot be matched up."""
    types_and_dims = []
    for entry in event["args"].get("output_type_shape", ()):  # Each is like {"float": [8, 64]}.
        types_and_dims.extend(entry.items())
    if len(types_and_dims) != len(layer.outputs):
        return []
    return [
        Tensor(output.name, tuple(dims), canonical(dtype))
        for output, (dtype, dims) in zip(layer.outputs, types_and_dims, strict=True)
    ]


def _as_observed(tensor: Tensor, written: Mapping[str, Tensor]) -> Tensor:
    """A tensor with the type and rank that it had in a run. A declared dim that the run belies is dynamic."""
    observed = written.get(tensor.name)
    if observed is None:
        return tensor
    observed_dims = observed.dims or ()
    dims = [-1] * len(observed_dims)
    if tensor.dims is not None and len(tensor.dims) == len(observed_dims):
        for index, size in enumerate(observed_dims):
            if tensor.dims[index] == size:
                dims[index] = size
    return Tensor(tensor.name, tuple(dims), observed.dtype or tensor.dtype)
