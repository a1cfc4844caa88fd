"""The precision that a part of a run computes in. A floor is a lower bound, so in doubt it is the fastest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from trtlab.analysis.breakdown.nodes.dataflow import Dataflow
from trtlab.analysis.breakdown.parts import is_myelin
from trtlab.core.dtypes import BITS, PRECISIONS, canonical
from trtlab.core.layers import Layer


def part_precision(
    layer: Layer, flow: Dataflow, nodes: Sequence[int], build_precision: str | None
) -> str | None:
    """The narrowest type among the layer's tensors and weights.

    A Myelin layer's inside is not listed, so there the build's precision and the nodes' types count too.
    """
    tensor_types = [tensor.dtype for tensor in layer.inputs + layer.outputs]
    precision = _narrowest([layer.weights_type, *tensor_types, *_constant_types(layer)])
    if precision is not None and not is_myelin(layer):
        return precision
    return _narrowest([build_precision, precision, *_types_in_model(flow, nodes)])


def _narrowest(dtypes: Iterable[str | None]) -> str | None:
    """The first of the types with the fewest bits. Those of indices and masks do not count."""
    numeric = [dtype for dtype in dtypes if dtype is not None and dtype in PRECISIONS]
    return min(numeric, key=BITS.__getitem__, default=None)


def _constant_types(layer: Layer) -> list[str | None]:
    """The types of the weights that TensorRT 11 and TensorRT-RTX list for a layer."""
    constants = (layer.raw or {}).get("Constants")
    if not isinstance(constants, list):
        return []
    return [canonical(str(constant.get("Datatype"))) for constant in constants if isinstance(constant, dict)]


def _types_in_model(flow: Dataflow, nodes: Sequence[int]) -> list[str | None]:
    """The types that the nodes read. A product of dequantized tensors is computed on the quantized ones."""
    tensors = []
    for node in nodes:
        for tensor in flow.inputs[node]:
            tensors.append(tensor)
            writer = flow.writer.get(tensor)
            if writer is not None and flow.nodes[writer].op.endswith("DequantizeLinear"):
                tensors += flow.inputs[writer][:1]
    return [flow.tensors[tensor].dtype for tensor in tensors]
