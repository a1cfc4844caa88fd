"""The frames that describe an engine: its profiles, layers and tensors."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from trtlab.analysis.columns import frame_of_columns, make_frame, reported_origin
from trtlab.core.dims.shapes import Dims, format_dims
from trtlab.core.dtypes import size_bytes
from trtlab.core.errors import InputError, did_you_mean
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.core.suffixes import without_profile

if TYPE_CHECKING:
    import pandas as pd

_PROFILE_TYPES = {
    "profile": "Int64",
    "input": "string",
    "min": "string",
    "opt": "string",
    "max": "string",
    "is_shape_tensor": "boolean",
}
_LAYER_TYPES = {
    "profile": "Int64",
    "order": "Int64",
    "name": "string",
    "type": "string",
    "precision": "string",
    "tactic": "string",
    "inputs": "object",
    "outputs": "object",
    "input_type": "string",
    "output_type": "string",
    "input_format": "string",
    "output_format": "string",
    "input_dims": "object",
    "output_dims": "object",
    "weights_bytes": "Int64",
    "onnx_nodes": "object",
    "stream": "Int64",
    "plugin": "string",
    "device": "string",
}
_TENSOR_TYPES = {
    "profile": "Int64",
    "name": "string",
    "role": "string",
    "dtype": "string",
    "format": "string",
    "dims": "object",
    "size_bytes": "Int64",
    "producers": "object",
    "consumers": "object",
}
_NO_TENSOR = Tensor("")
#: Looking for a close name among more layers than this would hold up the error message.
_MAX_NAMES_TO_SUGGEST_FROM = 5000
_get_name = attrgetter("name")


class TensorRow(NamedTuple):
    """A row of `study.tensors`."""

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


def io_roles(data: StudyData) -> dict[str, str]:
    """The role of each of the engine's I/O tensors, by name. One that is both counts as an input."""
    outputs = {spec.name: "output" for spec in data.outputs}
    inputs = {spec.name: "input" for spec in data.inputs}
    return outputs | inputs


def profiles_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and input."""
    shape_tensors = {spec.name for spec in data.inputs if spec.is_shape_tensor}
    rows = []
    for index, profile in enumerate(data.profiles):
        for name in profile.min:
            min_opt_max = [format_dims(shape[name]) for shape in (profile.min, profile.opt, profile.max)]
            rows.append((index, name, *min_opt_max, name in shape_tensors))
    return make_frame(data, _PROFILE_TYPES, rows, {})


def layers_frame(data: StudyData) -> pd.DataFrame:
    """A row per profile and layer. Types, formats and dims are those of the first input and output."""
    layers: list[Layer] = []
    orders: list[int] = []
    for profile_layers in layers_by_profile(data).values():
        layers += profile_layers
        orders += range(len(profile_layers))
    first_inputs = [_first_tensor(layer.inputs) for layer in layers]
    first_outputs = [_first_tensor(layer.outputs) for layer in layers]

    columns: dict[str, Sequence[Any]] = {
        "profile": [layer.profile for layer in layers],
        "order": orders,
        "name": [layer.name for layer in layers],
        "type": [layer.type for layer in layers],
        "precision": [layer.precision for layer in layers],
        "tactic": [layer.tactic for layer in layers],
        "inputs": [tuple(map(_get_name, layer.inputs)) for layer in layers],
        "outputs": [tuple(map(_get_name, layer.outputs)) for layer in layers],
        "input_type": [tensor.dtype for tensor in first_inputs],
        "output_type": [tensor.dtype for tensor in first_outputs],
        "input_format": [tensor.format for tensor in first_inputs],
        "output_format": [tensor.format for tensor in first_outputs],
        "input_dims": [tensor.dims for tensor in first_inputs],
        "output_dims": [tensor.dims for tensor in first_outputs],
        "weights_bytes": [layer.weights_bytes for layer in layers],
        "onnx_nodes": [layer.onnx_nodes for layer in layers],
        "stream": [layer.stream for layer in layers],
        "plugin": [layer.plugin for layer in layers],
        "device": [layer.device for layer in layers],
    }
    in_order = [columns[name] for name in _LAYER_TYPES]
    return frame_of_columns(data, _LAYER_TYPES, in_order, _layer_origins(data))


def _first_tensor(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0] if tensors else _NO_TENSOR


def _layer_origins(data: StudyData) -> dict[str, str]:
    origin = {column: reported_origin(data) for column in _LAYER_TYPES if column not in ("profile", "order")}
    origin["precision"] = "computed from the types of the layer's weights and tensors"
    origin["weights_bytes"] = "computed from the weights' counts and types"
    if data.environment.is_cpu:
        origin["onnx_nodes"] = "computed by comparing the model with ONNX Runtime's optimised graph"
    return origin


def tensors_frame(data: StudyData, at: Measurement | None = None) -> pd.DataFrame:
    """A row per profile and tensor, or with `at`, that profile's tensors with their dims at that shape."""
    origin = dict.fromkeys(("dtype", "format", "dims"), reported_origin(data))
    origin["size_bytes"] = "computed from the dims and type, without a format's padding"
    return make_frame(data, _TENSOR_TYPES, tensor_rows(data, at), origin)


def tensor_rows(data: StudyData, at: Measurement | None = None) -> list[TensorRow]:
    """The rows of `tensors_frame`."""
    by_profile = layers_by_profile(data)
    if at is not None:
        return _profile_tensor_rows(data, at.profile, by_profile.get(at.profile, []), at.tensor_dims)
    rows = []
    for profile, layers in by_profile.items():
        rows += _profile_tensor_rows(data, profile, layers, real_dims={})
    return rows


def _profile_tensor_rows(
    data: StudyData, profile: int, layers: Sequence[Layer], real_dims: dict[str, Dims]
) -> list[TensorRow]:
    """Layers can list one tensor with different dims. Its row has those of the first layer that writes it."""
    tensors: dict[str, Tensor] = {}
    producers: dict[str, list[str]] = defaultdict(list)
    consumers: dict[str, list[str]] = defaultdict(list)
    constants = set()
    for layer in layers:
        # A layer may read a tensor twice. Going backwards keeps its first entry.
        distinct_inputs = {tensor.name: tensor for tensor in reversed(layer.inputs)}
        for name, tensor in distinct_inputs.items():
            tensors.setdefault(name, tensor)
            consumers[name].append(layer.name)
        for tensor in layer.outputs:
            if not producers[tensor.name]:
                tensors[tensor.name] = tensor
            producers[tensor.name].append(layer.name)
            if layer.type == "Constant":
                constants.add(tensor.name)

    roles = io_roles(data)
    rows = []
    for name, tensor in tensors.items():
        dims = real_dims.get(name, tensor.dims)
        inner_role = "constant" if name in constants else "activation"
        row = TensorRow(
            profile=profile,
            name=name,
            role=roles.get(without_profile(name), inner_role),
            dtype=tensor.dtype,
            format=tensor.format,
            dims=dims,
            size_bytes=size_bytes(dims, tensor.dtype),
            producers=tuple(producers[name]),
            consumers=tuple(consumers[name]),
        )
        rows.append(row)
    return rows


def layer_entry(data: StudyData, name: str, profile: int | None) -> dict[str, Any]:
    """A copy of the engine inspector's entry for the first layer of that name."""
    layers = [layer for layer in data.layers if profile is None or layer.profile == profile]
    for layer in layers:
        if layer.name == name:
            return copy.deepcopy(layer.raw or {"Name": name})
    hint = did_you_mean(name, [layer.name for layer in layers[:_MAX_NAMES_TO_SUGGEST_FROM]])
    raise InputError(f'There is no layer "{name}".{hint} study.layers has their names.')
