"""`keep_fp32` as precision constraints on the layers that the parser made of the kept nodes."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from trtlab.capture.worker.tensorrt.building.weak_typing.layers import (
    layer_inputs,
    layer_outputs,
    network_layers,
)
from trtlab.capture.worker.tensorrt.compat import Api

if TYPE_CHECKING:
    from trtlab.network.conversion.parsed_names import ParsedNames

_FLOAT_TYPES = ("FLOAT", "HALF", "BF16")
#: Layers whose types follow from the layers around them, or from the model's quantization.
_UNCONSTRAINED = frozenset(
    {
        *("QUANTIZE", "DEQUANTIZE", "DYNAMIC_QUANTIZE"),
        *("RECURRENCE", "ITERATOR", "LOOP_OUTPUT", "CONDITIONAL_INPUT", "CONDITIONAL_OUTPUT"),
    }
)


def keep_layers_in_fp32(api: Api, network: Any, names: ParsedNames, kept: Collection[str]) -> tuple[str, ...]:
    """Have the kept nodes' float layers compute and write in FP32. Gives those layers' names."""
    fp32 = api.trt.DataType.FLOAT
    constrained = []
    for layer in layers_of_nodes(network, names, set(kept)):
        if not _computes_in_floats(layer):
            continue
        layer.precision = fp32
        for index, tensor in enumerate(layer_outputs(layer)):
            # The type of a network's output is that of its buffer, which `io_precision` decides.
            if _is_float(tensor) and not tensor.is_network_output:
                layer.set_output_type(index, fp32)
        constrained.append(layer.name)
    return tuple(constrained)


def layers_of_nodes(network: Any, names: ParsedNames, nodes: set[str]) -> list[Any]:
    """The layers that the parser made for these nodes, in the network's order.

    A node has several, and most are unnamed: a Gemm is a product, a constant, a broadcast and a sum. Those
    that neither a name nor an output ties to a node belong to the nodes that they feed.
    """
    layers = network_layers(network)
    owners = [_owner(layer, names) for layer in layers]
    writers = {tensor.name: index for index, layer in enumerate(layers) for tensor in layer_outputs(layer)}
    pending = [index for index, owner in enumerate(owners) if owner in nodes]
    found = set(pending)
    while pending:
        for tensor in layer_inputs(layers[pending.pop()]):
            writer = writers.get(tensor.name)
            if writer is not None and owners[writer] is None and writer not in found:
                found.add(writer)
                pending.append(writer)
    return [layers[index] for index in sorted(found)]


def _owner(layer: Any, names: ParsedNames) -> str | None:
    """The layer's name counts first, since a later node that does nothing renames the layer's output."""
    if layer.name in names.by_layer:
        return names.by_layer[layer.name]
    for tensor in layer_outputs(layer):
        if tensor.name in names.by_tensor:
            return names.by_tensor[tensor.name]
    return None


def _computes_in_floats(layer: Any) -> bool:
    """TensorRT refuses a float precision for a layer on indices, masks or shapes, and a cast has its own."""
    outputs = layer_outputs(layer)
    kind = layer.type.name
    if kind in _UNCONSTRAINED or not outputs or not _is_float(outputs[0]) or outputs[0].is_shape_tensor:
        return False
    if kind in ("CAST", "IDENTITY"):
        (source,) = layer_inputs(layer)
        return _is_float(source) and outputs[0].dtype.name in ("FLOAT", source.dtype.name)
    return True


def _is_float(tensor: Any) -> bool:
    return tensor.dtype.name in _FLOAT_TYPES
