"""A build's options, kept as the keyword arguments of `trtlab.explore`, and the Python that repeats it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.core.dims.profiles import profile_argument, ranges_by_input, shape_argument
from trtlab.core.options.declaration import arguments_of, check_settings
from trtlab.core.options.settings import BUILDING, BuildSettings, MeasureSettings
from trtlab.core.options.special_kinds import function_name
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.sources import Model
from trtlab.widgets.state.variables import notebook_name

#: The options of `trtlab.build`.
BUILD_OPTIONS = tuple(argument.name for argument in arguments_of(*BUILDING))
#: The options that count when a saved engine is loaded.
LOADER_OPTIONS = ("device", "cache", "plugins", "dla_core", "weight_streaming_budget")
#: The options that do not apply to an engine that is already built.
BUILDER_OPTIONS = (
    *(argument.name for argument in arguments_of(BuildSettings) if argument.name not in LOADER_OPTIONS),
    "calibration_cache",
    "configure",
)


def options_named(options: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def measure_settings_of(options: Mapping[str, Any]) -> MeasureSettings:
    return check_settings(MeasureSettings, options)


def python_for(entry: Entry, in_lab: str) -> str:
    """Code that makes the entry's study again. Every name in it goes through `repr`.

    `in_lab` is the expression that takes the study from its lab.
    """
    if entry.model is None:
        if entry.expression is None:
            return f"# This study was made outside the lab.\nstudy = {in_lab}\n"
        return f"import trtlab\n\nstudy = {entry.expression}\n"
    if entry.build is None and entry.tuning is not None and entry.tuning.python:
        return entry.tuning.python  # It names calibration data that the options cannot hold.
    lines = [_model_argument(entry.model)]
    for name, value in _explore_arguments(entry).items():
        lines += _argument_lines(name, value)
    if entry.model.inputs is not None:
        lines.append(entry.model.inputs.argument)
    arguments = "".join(f"    {line}\n" for line in lines)
    return f"import trtlab\n\nstudy = trtlab.explore(\n{arguments})\n"


def _model_argument(model: Model) -> str:
    expression = model.expression
    if expression is None and model.memory_id is not None:
        expression = notebook_name(model.memory_id)
    if expression is None:
        return "model,  # what you gave to the lab"
    return f"{expression},"


def _explore_arguments(entry: Entry) -> dict[str, Any]:
    """The form's options as a user would type them, with any shapes that were measured afterwards."""
    inputs = entry.data.inputs
    arguments = dict(entry.options)
    is_exported = entry.model is not None and entry.model.export is not None
    if "profiles" in arguments and is_exported:  # Only the export names a module's dims.
        arguments["profiles"] = [ranges_by_input(profile) for profile in arguments["profiles"]]
    elif "profiles" in arguments:
        arguments["profiles"] = [profile_argument(inputs, profile) for profile in arguments["profiles"]]
    if entry.extended and entry.data.part is None:  # No shape of the whole model gave a part's later ones.
        shapes = []
        for measurement in entry.data.measurements:
            shape: dict[str, Any] = dict(measurement.shape or {})
            if not is_exported:
                shape = shape_argument(inputs, shape)
            if shape not in shapes:
                shapes.append(shape)
        arguments["shapes"] = shapes
    return arguments


def _argument_lines(name: str, value: Any) -> list[str]:
    """One keyword argument. A list or a dict of several items gets a line for each."""
    if callable(value):
        return [f"{name}={_function_argument(value)}"]
    if isinstance(value, list) and len(value) > 1:
        items = [f"    {item!r}," for item in value]
        return [f"{name}=[", *items, "],"]
    if isinstance(value, dict) and len(value) > 1:
        items = [f"    {key!r}: {item!r}," for key, item in value.items()]
        return [f"{name}={{", *items, "},"]
    return [f"{name}={value!r},"]


def _function_argument(function: Any) -> str:
    variable = notebook_name(id(function))
    if variable is not None:
        return f"{variable},"
    name = function_name(function)
    if not name.isidentifier():
        name = "function"
    return f"{name},  # as it was when this study was made"
