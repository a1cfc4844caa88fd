"""`layer_precisions` and `layer_output_types`, which mean what trtexec's flags of those names do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trtlab.capture.worker.tensorrt.building.io_formats import data_type
from trtlab.capture.worker.tensorrt.building.weak_typing.layers import layer_inputs, layer_outputs
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import InputError, did_you_mean, quoted

#: A wildcard passes over the layers on these types.
_INDEX_TYPES = ("INT32", "INT64", "BOOL", "UINT8")


def set_layer_precisions(api: Api, layers: Sequence[Any], pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Gives notices of the names that match no layer."""
    patterns = _Patterns(api, pairs)
    for layer in layers:
        pattern = patterns.match(layer.name)
        if pattern is None:
            continue
        if pattern == layer.name or _takes_any_precision(layer):
            layer.precision = data_type(api, patterns.types[pattern])
    return patterns.about_unmatched("layer_precisions", layers)


def set_layer_output_types(api: Api, layers: Sequence[Any], pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Gives notices of the names that match no layer, and of where trtexec would do otherwise."""
    patterns = _Patterns(api, pairs)
    for layer in layers:
        pattern = patterns.match(layer.name)
        if pattern is None:
            continue
        types = patterns.types[pattern].split("+")
        if len(types) == 1 or pattern == "*":
            types = types[:1] * layer.num_outputs
        if len(types) != layer.num_outputs:
            raise InputError(
                f'layer_output_types gives {len(types)} types for "{layer.name}", which has '
                f"{layer.num_outputs} outputs. Give one type, or one for each."
            )
        for index, name in enumerate(types):
            if pattern == layer.name or _takes_any_output_type(layer, index):
                layer.set_output_type(index, data_type(api, name))
    return patterns.about_unmatched("layer_output_types", layers) + _about_trtexec_fault(patterns)


class _Patterns:
    """Layers' names, each with at most one `*`. In TensorRT 8's trtexec the `*` must stand alone."""

    def __init__(self, api: Api, pairs: Sequence[tuple[str, str]]) -> None:
        self.types = dict(pairs)
        self._has_partial_wildcards = api.has_strong_types
        wildcards = [pattern for pattern in self.types if "*" in pattern]
        if not self._has_partial_wildcards:
            wildcards = [pattern for pattern in wildcards if pattern == "*"]
        #: The longest first, so that "*" is for the layers that nothing else names.
        self.wildcards = sorted(wildcards, key=len, reverse=True)
        self._matched: set[str] = set()

    def match(self, name: str) -> str | None:
        """The pattern that decides this layer's type."""
        matches = [pattern for pattern in self.wildcards if _fits(pattern, name)]
        if name in self.types:
            matches.insert(0, name)
        self._matched.update(matches)
        return next(iter(matches), None)

    def about_unmatched(self, option: str, layers: Sequence[Any]) -> list[str]:
        """trtexec passes over such names in silence, and builds."""
        unmatched = [pattern for pattern in self.types if pattern not in self._matched]
        if not unmatched:
            return []
        text = f"In {option}, no layer of the network matches {quoted(unmatched, 5)}, so that had no effect."
        text += did_you_mean(unmatched[0], [layer.name for layer in layers])
        if any(pattern.count("*") > 1 for pattern in unmatched):
            text += ' As in trtexec, a name can have only one "*". keep_fp32 takes any wildcard.'
        elif not self._has_partial_wildcards and any("*" in pattern for pattern in unmatched):
            text += ' As in trtexec 8.6, "*" must stand alone. keep_fp32 takes any wildcard.'
        return [text]


def _fits(pattern: str, name: str) -> bool:
    start, _, end = pattern.partition("*")
    return len(name) >= len(start) + len(end) and name.startswith(start) and name.endswith(end)


def _takes_any_precision(layer: Any) -> bool:
    inputs = layer_inputs(layer)
    outputs = layer_outputs(layer)
    if _is_index_layer(layer) or (inputs and inputs[0].is_shape_tensor):
        return False
    ends = inputs[:1] + outputs[:1]
    return len(ends) < 2 or not all(tensor.dtype.name in _INDEX_TYPES for tensor in ends)


def _takes_any_output_type(layer: Any, index: int) -> bool:
    """trtexec also tries the outputs that hold indices, which TensorRT refuses."""
    if _is_index_layer(layer) or layer.get_output(0).is_shape_tensor:
        return False
    return layer.get_output(index).dtype.name not in _INDEX_TYPES


def _is_index_layer(layer: Any) -> bool:
    if layer.type.name == "CONSTANT" and layer.get_output(0).dtype.name in _INDEX_TYPES:
        return True
    return layer.precision.name in _INDEX_TYPES


def _about_trtexec_fault(patterns: _Patterns) -> list[str]:
    """For a partial wildcard, trtexec 10 logs the type that was asked for, and sets that of "*" or FP32."""
    general = patterns.types.get("*", "fp32").partition("+")[0]
    partial = [pattern for pattern in patterns.wildcards if pattern != "*"]
    differing = [pattern for pattern in partial if patterns.types[pattern] != general]
    if not differing:
        return []
    return [
        f"The layers that {quoted(differing, 5)} matches have the output types that you gave. trtexec 10 "
        f"would give them {general}, whatever its log says. Name each layer to get the same engine from both."
    ]
