"""What in a model calls for a strongly typed network, on a TensorRT that also has weakly typed ones."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import onnx

from trtlab.network.graph import declared_types, int_attribute, model_scopes, with_functions_inlined
from trtlab.network.signature import element_type

_HALF_TYPES = {onnx.TensorProto.FLOAT16: "FP16", onnx.TensorProto.BFLOAT16: "BF16"}
#: These match QuantizeLinear and DequantizeLinear, and TensorRT's own, such as TRT_FP4DynamicQuantize.
_QDQ_SUFFIXES = ("uantizeLinear", "DynamicQuantize")
#: By domain. The parser refuses Attention and ONNX Runtime's operators in a weakly typed network. The layers
#: for RotaryEmbedding and TensorScatter came after weak typing was deprecated, so it is not relied on there.
_STRONGLY_TYPED_OPERATORS = {
    "": {"Attention", "RotaryEmbedding", "TensorScatter", "SimplifiedLayerNormalization"},
    "com.microsoft": {"GroupQueryAttention", "MatMulNBits", "SkipSimplifiedLayerNormalization"},
}


class ModelTypes(NamedTuple):
    """The types in a model that decide how it is built. Branches, loops and local functions count too."""

    #: The types of its Q/DQ nodes, such as INT8.
    quantized: tuple[str, ...]
    #: FP16 and BF16, if it holds tensors of them.
    half_types: tuple[str, ...]
    #: What it has that only a strongly typed network builds, each in words that can follow "the model's".
    strong_typing_needs: tuple[str, ...]


def model_types(model: onnx.ModelProto) -> ModelTypes:
    """Read the types from a model, which need not have its weights."""
    scopes = model_scopes(with_functions_inlined(model))
    types = declared_types(scopes)
    nodes: list[onnx.NodeProto] = []
    for scope in scopes:
        nodes.extend(scope.node)

    half_types = _half_names(set().union(*types.values()))
    qdq_nodes = [node for node in nodes if node.op_type.endswith(_QDQ_SUFFIXES)]
    quantized = _quantized_types(qdq_nodes, types)

    needs = [f"Q/DQ with {name} scales" for name in _half_scale_types(qdq_nodes, types, half_types)]
    if "INT8" in quantized and "FP8" in quantized:
        needs.append("mix of INT8 and FP8")
    # These types are scaled by blocks, and the first releases of TensorRT 10 have no builder flag for them.
    needs += [f"{name} quantization" for name in ("INT4", "FP4") if name in quantized]
    if any("MXFP8" in node.op_type for node in qdq_nodes):
        needs.append("MXFP8 quantization")
    operators = {node.op_type for node in nodes if _needs_strong_typing(node)}
    needs += [f"{operator} nodes" for operator in sorted(operators)]
    return ModelTypes(quantized, half_types, tuple(needs))


def _quantized_types(qdq_nodes: list[onnx.NodeProto], types: dict[str, set[int]]) -> tuple[str, ...]:
    names = {_quantized_type(node, types) for node in qdq_nodes}
    known = sorted(name for name in names if name is not None)
    if qdq_nodes and not known:
        return ("INT8",)
    return tuple(known)


def _quantized_type(node: onnx.NodeProto, types: dict[str, set[int]]) -> str | None:
    """A Q/DQ node's narrow type, by its operator's name, its `output_dtype` or its inputs' types.

    It is None for a DequantizeLinear that tells none, as one with no zero point after a QuantizeLinear.
    """
    codes = {int_attribute(node, "output_dtype")}
    for name in (*node.input[:1], *node.input[2:]):  # Not the scale, which is FP8 for FP4 data.
        codes.update(types.get(name, ()))
    type_names = {element_type(code) for code in codes}
    for narrow in ("FP8", "FP4", "INT4", "INT8"):
        if narrow in node.op_type or narrow in type_names or f"U{narrow}" in type_names:
            return narrow
    if node.op_type == "DequantizeLinear":
        return None
    return "INT8"


def _half_names(codes: Collection[int]) -> tuple[str, ...]:
    return tuple(name for code, name in _HALF_TYPES.items() if code in codes)


def _half_scale_types(
    qdq_nodes: list[onnx.NodeProto], types: dict[str, set[int]], half_types: tuple[str, ...]
) -> list[str]:
    """A scale that is computed, and so declares no type, is taken to have the model's half types."""
    names: set[str] = set()
    for node in qdq_nodes:
        if len(node.input) < 2:
            continue
        scale = node.input[1]
        if scale in types:
            names.update(_half_names(types[scale]))
        else:
            names.update(half_types)
    return sorted(names)


def _needs_strong_typing(node: onnx.NodeProto) -> bool:
    domain = node.domain.removeprefix("ai.onnx")
    return node.op_type in _STRONGLY_TYPED_OPERATORS.get(domain, ())
