"""The frames that describe an engine: its profiles, layers and tensors."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from trtlab.analysis.columns import frame_of_columns, make_frame, reported
from trtlab.core.dims.shapes import Dims, format_dims
from trtlab.core.dtypes import size_bytes
from trtlab.core.errors import InputError, did_you_mean
from trtlab.core.layers import Layer, Tensor
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.core.suffixes import without_profile

if TYPE_CHECKING:
    import pandas as pd

_LAYER_TYPES = {
    "profile": "Int64", "order": "Int64", "name": "string", "type": "string", "precision": "string",
    "tactic": "string", "inputs": "object", "outputs": "object",
    "input_type": "string", "output_type": "string", "input_format": "string", "output_format": "string",
    "input_dims": "object", "output_dims": "object",
    "weights_bytes": "Int64", "onnx_nodes": "object", "stream": "Int64", "plugin": "string",
}  # fmt: skip
_TENSOR_TYPES = {
    "profile": "Int64", "name": "string", "role": "string", "dtype": "string", "format": "string",
    "dims": "object", "size_bytes": "Int64", "producers": "object", "consumers": "object",
}  # fmt: skip
_NO_TENSOR = Tensor("")


class TensorRow(NamedTuple):
    profile: int
    name: str
    role: str
    dtype: str | None
    format: str | None
    dims: Dims | None
    size_bytes: int | None
    producers: tuple[str, ...]
    consumers: tuple[str, ...]


def layers_by_profile(data: StudyData) -> dict[int, list[Layer]]:
    """Each profile's layers in execution order. A layer's index in its list is its `order`."""
    grouped: dict[int, list[Layer]] = defaultdict(list)
    for layer in data.layers:
        grouped[layer.profile].append(layer)
    return dict(sorted(grouped.items()))


def profiles_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and input."""
    types = {"profile": "Int64", "input": "string", "min": "string", "opt": "string", "max": "string",
             "is_shape_tensor": "boolean"}  # fmt: skip
    shape_tensors = {spec.name for spec in data.inputs if spec.is_shape_tensor}
    rows = [
        (index, name, *(format_dims(end[name]) for end in (profile.min, profile.opt, profile.max)),
         name in shape_tensors)
        for index, profile in enumerate(data.profiles)
        for name in profile.min
    ]  # fmt: skip
    return make_frame(data, types, rows, {})


def layers_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and layer. Types, formats and dims are those of the first input and output."""
    groups = layers_by_profile(data).values()
    layers = [layer for group in groups for layer in group]
    sources = [layer.inputs[0] if layer.inputs else _NO_TENSOR for layer in layers]
    results = [layer.outputs[0] if layer.outputs else _NO_TENSOR for layer in layers]
    name_of = attrgetter("name")

    def each(items: Sequence[Any], field: str) -> list[Any]:
        return list(map(attrgetter(field), items))

    columns = (
        each(layers, "profile"),
        [order for group in groups for order in range(len(group))],
        *(each(layers, field) for field in ("name", "type", "precision", "tactic")),
        [tuple(map(name_of, layer.inputs)) for layer in layers],
        [tuple(map(name_of, layer.outputs)) for layer in layers],
        *(each(side, field) for field in ("dtype", "format", "dims") for side in (sources, results)),
        *(each(layers, field) for field in ("weights_bytes", "onnx_nodes", "stream", "plugin")),
    )
    origin = dict.fromkeys(list(_LAYER_TYPES)[2:], reported(data))
    origin["precision"] = "computed from the types of the layer's weights and tensors"
    origin["weights_bytes"] = "computed from the weights' counts and types"
    if data.environment.is_cpu:
        origin["onnx_nodes"] = "computed by comparing the model with ONNX Runtime's optimised graph"
    return frame_of_columns(data, _LAYER_TYPES, columns, origin)


def tensors_frame(data: StudyData, at: Measurement | None = None) -> pd.DataFrame:
    """A row per profile and tensor, or with `at`, that profile's tensors with their dims at that shape."""
    origin = dict.fromkeys(("dtype", "format", "dims"), reported(data))
    origin["size_bytes"] = "computed from the dims and type, without a format's padding"
    return make_frame(data, _TENSOR_TYPES, tensor_rows(data, at), origin)


def tensor_rows(data: StudyData, at: Measurement | None = None) -> list[TensorRow]:
    """Layers can see one tensor under several shapes. Its row has the view of the first that writes it."""
    roles = {spec.name: "output" for spec in data.outputs} | {spec.name: "input" for spec in data.inputs}
    rows = []
    for profile, layers in layers_by_profile(data).items():
        if at is not None and profile != at.profile:
            continue
        producers: dict[str, list[Layer]] = defaultdict(list)
        consumers: dict[str, list[str]] = defaultdict(list)
        views: dict[str, Tensor] = {}
        for layer in layers:
            for name, tensor in {tensor.name: tensor for tensor in reversed(layer.inputs)}.items():
                views.setdefault(name, tensor)
                consumers[name].append(layer.name)
            for tensor in layer.outputs:
                if not producers[tensor.name]:
                    views[tensor.name] = tensor
                producers[tensor.name].append(layer)
        for name, tensor in views.items():
            dims = tensor.dims if at is None else at.tensor_dims.get(name, tensor.dims)
            is_constant = any(layer.type == "Constant" for layer in producers[name])
            role = roles.get(without_profile(name))
            rows.append(TensorRow(
                profile, name, role or ("constant" if is_constant else "activation"),
                tensor.dtype, tensor.format, dims, size_bytes(dims, tensor.dtype),
                tuple(layer.name for layer in producers[name]), tuple(consumers[name]),
            ))  # fmt: skip
    return rows


def layer_entry(data: StudyData, name: str, profile: int | None) -> dict[str, Any]:
    """A copy of all that the inspector says of the first layer of that name."""
    layers = [layer for layer in data.layers if profile is None or layer.profile == profile]
    for layer in layers:
        if layer.name == name:
            return copy.deepcopy(layer.raw) if layer.raw else {"Name": name}
    hint = did_you_mean(name, [layer.name for layer in layers[:5000]])
    raise InputError(f'There is no layer "{name}".{hint} study.layers has their names.')
