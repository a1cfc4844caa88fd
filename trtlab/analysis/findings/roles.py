"""What a layer does, under the names that TensorRT 8 to 11 and TensorRT-RTX give it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from trtlab.core.dtypes import PRECISIONS
from trtlab.core.layers import Layer, Tensor
from trtlab.core.suffixes import PROFILE_MARK

QUANTIZED = frozenset({"INT8", "FP8", "INT4", "FP4"})
#: The types of the layers that compute nothing.
IDLE = frozenset({"NoOp", "Constant", "shape_call", "signal", "wait", "TrainStation"})
_REFORMAT_NAME = "Reformatting CopyNode"
#: A generated kernel that only casts or moves. TensorRT 10.0 cuts its operations' names to three letters.
_COPY_KERNEL = re.compile(r"__myl_(?:Resh|Tran?)*(?:Cast?|Move?)(?:Cast?|Move?|Resh|Tran?)*_")
_QDQ_NAME = re.compile(rf"(?:Q|Deq)uantizeLinear[_\d]*(?:_clone_\d+)?(?:{PROFILE_MARK.pattern})?$")


def is_convolution(layer: Layer) -> bool:
    return layer.type == "correlation" or "convolution" in (layer.type or "").lower()


def is_math(layer: Layer) -> bool:
    """Whether it is a convolution or a matrix product, which is what tensor cores run."""
    return _is_math_type(layer.type or "")


@lru_cache(maxsize=512)
def _is_math_type(kind: str) -> bool:
    return bool(re.search("convolution|^correlation$|gemm|matrixmultiply|fullyconnected", kind.lower()))


def types_of(layer: Layer) -> tuple[str | None, str | None]:
    """The types of its first input and output."""
    return layer.inputs[0].dtype if layer.inputs else None, layer.outputs[0].dtype if layer.outputs else None


def origin_of(layer: Layer) -> str:
    """Why TensorRT added a reformat: "REFORMAT", "QDQ", "SLICE" or "CONCAT"."""
    return str((layer.raw or {}).get("Origin", ""))


def conversion_kind(layer: Layer) -> str | None:
    """For a layer that only converts data, "reformat", "qdq" or "slice". For any other, None."""
    if layer.type not in (None, "Reformat", "Slice", "Scale", "kgen"):
        return None
    is_qdq = " + " not in layer.name and bool(_QDQ_NAME.search(layer.name))
    if layer.type is None:
        return "reformat" if layer.name.startswith(_REFORMAT_NAME) else "qdq" if is_qdq else None
    source, result = types_of(layer)
    if not {source, result} <= PRECISIONS | {None}:
        return None
    quantizes = None not in (source, result) and (source in QUANTIZED) != (result in QUANTIZED)
    if layer.type == "Slice" or origin_of(layer) == "SLICE":
        return "slice" if None not in (source, result) and source != result else None
    if layer.type == "Reformat":
        added = layer.name.startswith(_REFORMAT_NAME)
        return "qdq" if origin_of(layer) == "QDQ" or (is_qdq and not added) else "reformat"
    if layer.type == "Scale":
        return "qdq" if quantizes else None
    if quantizes and layer.onnx_nodes and all(map(_QDQ_NAME.search, layer.onnx_nodes)):
        return "qdq"
    return "reformat" if _COPY_KERNEL.match(layer.name) else None


def channels_of(layer: Layer) -> tuple[int, int] | None:
    """The input and output channels of a dense convolution or of a product with constant weights."""
    if not layer.inputs or not layer.outputs:
        return None
    weights = _weights_dims(layer)
    if not is_convolution(layer):
        return (weights[-2], weights[-1]) if len(weights) >= 2 and min(weights[-2:]) > 1 else None
    source, result = layer.inputs[0].dims or (), layer.outputs[0].dims or ()
    if len(source) not in (4, 5) or len(result) != len(source) or min(source[1], result[1]) < 1:
        return None
    return None if is_grouped(layer) else (source[1], result[1])


def is_grouped(layer: Layer) -> bool:
    """Whether a convolution is depthwise or grouped, or might be for all that is known."""
    if "depthwise" in f"{layer.type} {layer.tactic}".lower():
        return True
    if (groups := (layer.raw or {}).get("Groups")) is not None:
        return bool(groups != 1)
    source, result = ((side[0].dims or ())[1:2] if side else () for side in (layer.inputs, layer.outputs))
    weights = _weights_dims(layer)
    return weights[1:2] != source if len(weights) >= 4 else source == result


def _weights_dims(layer: Layer) -> tuple[int, ...]:
    constants = (layer.raw or {}).get("Constants")
    if isinstance(constants, list) and constants and isinstance(constants[0], dict):
        dims = constants[0].get("Dimensions")
        return tuple(dims) if isinstance(dims, list) and all(type(dim) is int for dim in dims) else ()
    # TensorRT 10 lists a kernel's weights among its inputs.
    listed = [tensor.dims or () for tensor in layer.inputs[1:2] if "const" in tensor.name]
    return listed[0] if listed and layer.type == "gemm" else ()


def after(layers: Sequence[Layer], holds: Callable[[Layer], bool]) -> set[int]:
    """The places of the layers that depend, however indirectly, on one for which `holds` is true."""
    return _reached(((order, item, item.inputs, item.outputs) for order, item in enumerate(layers)), holds)


def before(layers: Sequence[Layer], holds: Callable[[Layer], bool]) -> set[int]:
    """The places of the layers on which such a layer depends."""
    backwards = reversed(list(enumerate(layers)))
    return _reached(((order, item, item.outputs, item.inputs) for order, item in backwards), holds)


def _reached(
    steps: Iterable[tuple[int, Layer, Sequence[Tensor], Sequence[Tensor]]], holds: Callable[[Layer], bool]
) -> set[int]:
    marked: set[str] = set()
    found, name_of = set(), attrgetter("name")
    for order, layer, near, far in steps:
        if not marked.isdisjoint(map(name_of, near)):
            found.add(order)
        if order in found or holds(layer):
            marked.update(map(name_of, far))
    return found
