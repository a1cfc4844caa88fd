"""The engine inspector's JSON, from TensorRT 8 to 11 and TensorRT-RTX."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from trtlab.core.dtypes import canonical, size_bytes
from trtlab.core.layers import Layer, Tensor
from trtlab.formats.layer_profiles import assign_profiles

NAMES_ONLY_NOTICE = (
    "This engine lists only the names of its layers, so their types, precisions and tensors are missing. "
    "Build it with --profilingVerbosity=detailed (ProfilingVerbosity.DETAILED) to see them."
)
OPAQUE_NOTICE = (
    "TensorRT 8 shows each fused subgraph, often a whole transformer, as one Myelin layer and tells nothing "
    "of its inside. TensorRT 10 and later show its kernels."
)

_ONNX_NODE = re.compile(r"\[ONNX Layer: (.*?)\](?=[\x1e\x1f]|\s*,?\s*\[ONNX Layer: |\s*$)", re.S)
_WEIGHT_FIELDS = ("Weights", "weights", "Bias", "Scale", "Shift", "Power")


def parse_inspector(text: str) -> tuple[Layer, ...]:
    """The layers of all profiles. TensorRT 8.6 writes raw control bytes, so the JSON is not strict."""
    return layers_from_entries(json.loads(text, strict=False)["Layers"])


def layers_from_entries(entries: Sequence[Any]) -> tuple[Layer, ...]:
    """Read the items of `Layers`: objects, or only names."""
    return tuple(map(_layer, entries, assign_profiles(entries)))


def layer_notices(layers: Sequence[Layer]) -> list[str]:
    """What a reader must know about the limits of this layer list."""
    if layers and all(layer.type is None for layer in layers):
        return [NAMES_ONLY_NOTICE]
    return [OPAQUE_NOTICE] if any(layer.is_opaque for layer in layers) else []


def _layer(entry: Any, profile: int) -> Layer:
    if isinstance(entry, str):
        return Layer(entry, profile)
    weights_bytes, weights_type = _weights(entry)
    metadata = entry.get("Metadata")
    return Layer(
        name=entry["Name"],
        profile=profile,
        type=entry.get("LayerType"),
        inputs=tuple(map(_tensor, entry.get("Inputs", ()))),
        outputs=tuple(map(_tensor, entry.get("Outputs", ()))),
        tactic=entry.get("TacticName") or entry.get("TacticValue") or None,
        stream=entry.get("StreamId"),
        weights_bytes=weights_bytes,
        weights_type=weights_type,
        onnx_nodes=tuple(_ONNX_NODE.findall(metadata)) if metadata else (),
        raw=entry,
    )


def _tensor(entry: dict[str, Any]) -> Tensor:
    dims = entry.get("Dimensions")
    if "Datatype" in entry:
        dtype, layout = canonical(entry["Datatype"]) or entry["Datatype"], entry.get("Format")
    else:
        dtype, layout = _split_format(entry.get("Format/Datatype", ""))
    return Tensor(entry.get("Name", ""), None if dims is None else tuple(dims), dtype, layout)


@lru_cache(maxsize=512)
def _split_format(text: str) -> tuple[str | None, str | None]:
    """The type and the format in `Half`, `Row major linear FP32` or `N/A due to dynamic shapes`."""
    words = re.findall(r"\w+", text)
    dtype = next(filter(None, map(canonical, words)), None)
    has_format = len(words) > 1 and not text.startswith("N/A")
    return dtype, text if has_format else None


def _weights(entry: dict[str, Any]) -> tuple[int | None, str | None]:
    """The bytes of a layer's weights, and the type of its kernel where the entry has one."""
    sizes = [size_bytes(tensor.dims, tensor.dtype) for tensor in map(_tensor, entry.get("Constants", ()))]
    kernel_type = None
    for field in _WEIGHT_FIELDS:
        weights = entry.get(field)
        if isinstance(weights, dict) and weights.get("Count"):
            dtype = canonical(weights.get("Type", ""))
            sizes.append(size_bytes((weights["Count"],), dtype))
            kernel_type = dtype if field == "Weights" else kernel_type
    if None in sizes or (not sizes and _hides_weights(entry)):
        return None, kernel_type
    return sum(filter(None, sizes)), kernel_type


def _hides_weights(entry: dict[str, Any]) -> bool:
    """Plugins never list their weights, and fused subgraphs and their kernels only do from TensorRT 11."""
    kind = entry.get("LayerType") or ""
    if "plugin" in kind.lower() or kind in ("", "Myelin", "DLA"):
        return True
    return kind.islower() and "Constants" not in entry
