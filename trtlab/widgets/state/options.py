"""A build's options, kept as the keyword arguments of `trtlab.explore`, and the Python that repeats it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.core.dims.axes import find_axes
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.settings import BuildSettings, MeasureSettings, build_settings
from trtlab.widgets.state.history import Entry

BUILDER_OPTIONS = ("precision", "workspace", "optimization_level", "tf32", "strongly_typed", "sparsity")
_MEASURE_OPTIONS = ("transfers", "cuda_graph", "iterations", "layer_timing")


def picked(options: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def building(options: Mapping[str, Any]) -> BuildSettings:
    return build_settings(**picked(options, BUILDER_OPTIONS))


def measuring(options: Mapping[str, Any]) -> MeasureSettings:
    return MeasureSettings(**picked(options, _MEASURE_OPTIONS))


def python_for(entry: Entry) -> str:
    """Code that makes the entry's study again. Every name in it goes through `repr`."""
    if entry.model is None:
        if entry.expression is None:
            return "# This study was made outside the lab.\nstudy = lab.study\n"
        return f"import trtlab\n\nstudy = {entry.expression}\n"
    data, options = entry.data, dict(entry.options)
    if "profiles" in options:
        options["profiles"] = [_ranges(data.inputs, profile) for profile in options["profiles"]]
    if entry.extended:
        shapes = [_sizes(data.inputs, item.shape or {}) for item in data.measurements]
        options["shapes"] = list({repr(shape): shape for shape in shapes}.values())
    lines = [
        f"{entry.model.expression}," if entry.model.expression else "model,  # what you gave to the lab",
        *(line for name, value in options.items() for line in _argument(name, value)),
    ]
    return "import trtlab\n\nstudy = trtlab.explore(\n" + "".join(f"    {line}\n" for line in lines) + ")\n"


def _argument(name: str, value: Any) -> list[str]:
    if isinstance(value, list) and len(value) > 1:
        return [f"{name}=[", *(f"    {item!r}," for item in value), "],"]
    return [f"{name}={value!r},"]


def _ranges(inputs: Sequence[TensorSpec], profile: Profile) -> dict[str, Any]:
    low, opt, high = (_sizes(inputs, end) for end in (profile.min, profile.opt, profile.max))
    return {name: (low[name], opt[name], high[name]) for name in low}


def _sizes(inputs: Sequence[TensorSpec], shape: Shape) -> dict[str, Any]:
    """By dim, as the editor shows it, unless there is a shape tensor or a dim has an input's name."""
    axes = find_axes(inputs)
    if not axes or any(axis.name in shape for axis in axes) or any(spec.is_shape_tensor for spec in inputs):
        return dict(shape)
    return {axis.name: axis.value(shape) for axis in axes}
