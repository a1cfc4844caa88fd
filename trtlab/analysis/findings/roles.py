"""What a layer does, under the names that TensorRT 8 to 11 and TensorRT-RTX give it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter

from trtlab.core.dtypes import PRECISIONS
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.suffixes import PROFILE_MARK

QUANTIZED = frozenset({"INT8", "FP8", "INT4", "FP4"})
HALF = frozenset({"FP16", "BF16"})
LOW_PRECISIONS = QUANTIZED | HALF
#: The types of the layers that may do nothing but convert data. "kgen" is a kernel that TensorRT generates.
_CONVERTING_TYPES = frozenset({"Reformat", "Slice", "Scale", "kgen"})
#: How the name starts of a reformat that the builder added itself.
_ADDED_REFORMAT = "Reformatting CopyNode"
#: A generated kernel that only casts or moves. TensorRT 10.0 cuts its operations' names to three letters.
_COPY_KERNEL = re.compile(r"__myl_(?:Resh|Tran?)*(?:Cast?|Move?)(?:Cast?|Move?|Resh|Tran?)*_")
#: A Q or DQ node as PyTorch and tf2onnx name it, and the endings that TensorRT's parser and builder add.
_QDQ_NAME = re.compile(
    r"(?:Q|Deq)uant(?:izeLinear|LinearNode)[_\d]*(?:_clone_\d+)*"
    rf"(?:{PROFILE_MARK.pattern})?$"
    rf"|_(?:de)?quantize_scale_node(?:_clone_\d+)*(?:{PROFILE_MARK.pattern})?$"
)
_get_name = attrgetter("name")


def is_convolution(layer: Layer) -> bool:
    return layer.type == "correlation" or "convolution" in (layer.type or "").lower()


def is_conv_or_gemm(layer: Layer) -> bool:
    """Whether it is a convolution or a matrix product, which is what tensor cores run."""
    return _is_conv_or_gemm_type(layer.type or "")


@lru_cache(maxsize=512)
def _is_conv_or_gemm_type(layer_type: str) -> bool:
    return bool(re.search("convolution|^correlation$|gemm|matrixmultiply|fullyconnected", layer_type.lower()))


def input_type(layer: Layer) -> str | None:
    """The data type of the layer's first input."""
    if not layer.inputs:
        return None
    return layer.inputs[0].dtype


def output_type(layer: Layer) -> str | None:
    """The data type of the layer's first output."""
    if not layer.outputs:
        return None
    return layer.outputs[0].dtype


def changes_type(layer: Layer) -> bool:
    """Whether the types of its first input and output are both known, and differ."""
    types = (input_type(layer), output_type(layer))
    return None not in types and types[0] != types[1]


def reformat_origin(layer: Layer) -> str:
    """Why TensorRT added a reformat: "REFORMAT", "QDQ", "SLICE" or "CONCAT"."""
    return str((layer.raw or {}).get("Origin", ""))


def conversion_kind(layer: Layer) -> str | None:
    """For a layer that only converts data, "reformat", "qdq" or "slice". For any other, None."""
    if layer.type is None:
        return _conversion_kind_from_name(layer)
    if layer.type not in _CONVERTING_TYPES:
        return None
    for dtype in (input_type(layer), output_type(layer)):
        if dtype is not None and dtype not in PRECISIONS:
            return None  # It handles indices, shapes or masks.

    if layer.type == "Slice" or reformat_origin(layer) == "SLICE":
        return "slice" if changes_type(layer) else None
    if layer.type == "Reformat":
        if reformat_origin(layer) == "QDQ":
            return "qdq"
        return _conversion_kind_from_name(layer) or "reformat"
    if layer.type == "Scale":
        return "qdq" if _quantizes_or_dequantizes(layer) else None
    return _conversion_kind_of_generated_kernel(layer)


def _conversion_kind_from_name(layer: Layer) -> str | None:
    if layer.name.startswith(_ADDED_REFORMAT):
        return "reformat"
    is_fused = " + " in layer.name
    if not is_fused and _QDQ_NAME.search(layer.name):
        return "qdq"
    return None


def _conversion_kind_of_generated_kernel(layer: Layer) -> str | None:
    has_only_qdq_nodes = bool(layer.onnx_nodes) and all(_QDQ_NAME.search(node) for node in layer.onnx_nodes)
    if has_only_qdq_nodes and _quantizes_or_dequantizes(layer):
        return "qdq"
    if _COPY_KERNEL.match(layer.name):
        return "reformat"
    return None


def _quantizes_or_dequantizes(layer: Layer) -> bool:
    reads_quantized = input_type(layer) in QUANTIZED
    writes_quantized = output_type(layer) in QUANTIZED
    return changes_type(layer) and reads_quantized != writes_quantized


def channel_counts(layer: Layer) -> tuple[int, int] | None:
    """The input and output channels of a dense convolution, or of a product with constant weights."""
    if not layer.inputs or not layer.outputs:
        return None
    if is_convolution(layer):
        return _convolution_channels(layer)
    weights = _weights_dims(layer)
    if len(weights) < 2 or min(weights[-2:]) <= 1:
        return None
    return weights[-2], weights[-1]


def _convolution_channels(layer: Layer) -> tuple[int, int] | None:
    input_dims = layer.inputs[0].dims or ()
    output_dims = layer.outputs[0].dims or ()
    if len(input_dims) not in (4, 5) or len(output_dims) != len(input_dims):
        return None
    channels = (input_dims[1], output_dims[1])
    if min(channels) < 1 or may_be_grouped(layer):
        return None
    return channels


def may_be_grouped(layer: Layer) -> bool:
    """Whether a convolution is depthwise or grouped, or might be for all that is known."""
    if "depthwise" in f"{layer.type} {layer.tactic}".lower():
        return True
    groups = (layer.raw or {}).get("Groups")
    if groups is not None:
        return bool(groups != 1)
    input_channels = _channels_of_first(layer.inputs)
    weights = _weights_dims(layer)
    if len(weights) >= 4:
        return weights[1] != input_channels  # The weights span only one group's input channels.
    return input_channels == _channels_of_first(layer.outputs)


def _channels_of_first(tensors: Sequence[Tensor]) -> int | None:
    if not tensors:
        return None
    dims = tensors[0].dims
    if dims is None or len(dims) < 2:
        return None
    return dims[1]


def _weights_dims(layer: Layer) -> tuple[int, ...]:
    """The dims of the layer's weights, or none if the inspector does not give them."""
    constants = (layer.raw or {}).get("Constants")
    if isinstance(constants, list) and constants and isinstance(constants[0], dict):
        dims = constants[0].get("Dimensions")
        if isinstance(dims, list) and all(type(dim) is int for dim in dims):
            return tuple(dims)
        return ()
    # TensorRT 10 lists a kernel's weights among its inputs.
    if layer.type == "gemm" and len(layer.inputs) > 1 and "const" in layer.inputs[1].name:
        return layer.inputs[1].dims or ()
    return ()


def downstream_of(layers: Sequence[Layer], is_source: Callable[[Layer], bool]) -> set[int]:
    """The orders of the layers that depend, however indirectly, on one for which `is_source` is true."""
    downstream = set()
    reached_tensors: set[str] = set()
    for order, layer in enumerate(layers):
        if not reached_tensors.isdisjoint(map(_get_name, layer.inputs)):
            downstream.add(order)
        if order in downstream or is_source(layer):
            reached_tensors.update(map(_get_name, layer.outputs))
    return downstream


def upstream_of(layers: Sequence[Layer], is_target: Callable[[Layer], bool]) -> set[int]:
    """The orders of the layers that feed, however indirectly, one for which `is_target` is true."""
    upstream = set()
    needed_tensors: set[str] = set()
    for order in reversed(range(len(layers))):
        layer = layers[order]
        if not needed_tensors.isdisjoint(map(_get_name, layer.outputs)):
            upstream.add(order)
        if order in upstream or is_target(layer):
            needed_tensors.update(map(_get_name, layer.inputs))
    return upstream
