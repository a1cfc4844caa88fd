"""The control for each kind of option, and how a value gets into it and out of it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

import ipywidgets as w

from trtlab.capture.source import plugin_files
from trtlab.core.dims.shapes import format_shape, parse_shape
from trtlab.core.errors import InputError
from trtlab.core.options.declaration import (
    Argument,
    Choice,
    File,
    PluginFiles,
    Shapes,
    Size,
    Switch,
    WholeNumber,
)
from trtlab.core.options.list_kinds import ListKind
from trtlab.core.options.special_kinds import Budget, Function
from trtlab.formats.source import read_head, user_path
from trtlab.widgets.build_tab.function_box import FunctionBox

#: A semicolon ends a shape only after its dims, so one inside a name is safe.
_BETWEEN_SHAPES = re.compile(r"(?<=\d)\s*;|(?<=scalar)\s*;")


def new_control(argument: Argument) -> Any:
    """A checkbox, a dropdown or a text box, at the option's default. An empty text stands for None."""
    option = argument.option
    kind = option.kind
    if argument.name == "device":
        return w.Dropdown(options=[("GPU 0", 0)])  # The form lists the real GPUs once they are known.
    if isinstance(kind, Switch):
        return w.Checkbox(argument.default, description=option.title, indent=False)
    if isinstance(kind, Function):
        return FunctionBox(option.placeholder)
    if isinstance(kind, Choice):
        choices: list[tuple[str, Any]] = [(label, word) for word, label in kind.labels.items()]
    elif isinstance(kind, WholeNumber) and kind.has_few_values:
        choices = [(str(number), number) for number in range(kind.low, kind.high + 1)]
    else:
        return w.Text(_value_for(argument, argument.default), placeholder=option.placeholder)
    if isinstance(kind, Choice) and kind.true_means is not None:
        choices.insert(0, ("Off", ""))
    elif argument.default is None:
        choices.insert(0, ("Default", ""))
    return w.Dropdown(options=choices, value=_value_for(argument, argument.default))


def shown_value(argument: Argument, control: Any, given: Any) -> Any:
    """Check a value given in code, and turn it into what the option's control holds."""
    if isinstance(control, FunctionBox) and given is not None:
        return control.text_for(argument.check(given))
    return _value_for(argument, given)


def _value_for(argument: Argument, given: Any) -> Any:
    kind = argument.option.kind
    checked = argument.check(given)
    if isinstance(kind, Switch):
        return bool(checked)
    if checked is None:
        return ""
    if isinstance(kind, WholeNumber) and kind.has_few_values:
        return checked
    if isinstance(kind, ListKind):
        return kind.as_text(checked)
    if isinstance(kind, Size | Budget):
        return given if isinstance(given, str) else _size_text(checked)
    if isinstance(kind, Shapes):
        return _shapes_text(given)
    if isinstance(kind, PluginFiles):
        return "; ".join(str(path) for path in plugin_files(given))
    if isinstance(kind, File) and not isinstance(given, str | os.PathLike):
        if kind.holds_arrays:
            raise InputError(
                f"The lab takes {argument.name} data as an .npz file or a folder of them. See numpy.savez."
            )
        raise InputError(f"{argument.name} takes the path of a file, not {given!r:.60}.")
    return str(checked)


def read_control(argument: Argument, control: Any) -> Any:
    """The argument for `explore` that the control spells. A mistake raises InputError."""
    if not isinstance(control, w.Text):
        return control.value
    if isinstance(control, FunctionBox):
        return argument.check(control.function())
    kind = argument.option.kind
    text = control.value.strip()
    if isinstance(kind, WholeNumber):
        if re.fullmatch("-?[0-9]{1,9}", text):
            return kind.check(argument.option.title, int(text))
        return kind.check(argument.option.title, control.value)
    if isinstance(kind, PluginFiles):
        return [str(path) for path in plugin_files(_filled_parts(text.split(";")))]
    if isinstance(kind, Shapes):
        shapes = _filled_parts(_BETWEEN_SHAPES.split(text))
        for shape in shapes:
            parse_shape(shape)
        return shapes
    if isinstance(kind, ListKind):
        return kind.as_argument(argument.check(text))
    if isinstance(kind, File) and not (kind.holds_arrays and os.path.isdir(user_path(text))):  # noqa: PTH112
        read_head(text)
    argument.check(text)
    return text


def _size_text(size_bytes: int) -> str:
    """A size in the largest unit that holds it exactly."""
    for unit, unit_bytes in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size_bytes and size_bytes % unit_bytes == 0:
            return f"{size_bytes // unit_bytes}{unit}"
    return f"{size_bytes}B"


def _shapes_text(shapes: Any) -> str:
    """Shapes in trtexec's spelling, or by input, with semicolons between them."""
    if isinstance(shapes, str | Mapping):
        shapes = [shapes]
    return "; ".join(shape if isinstance(shape, str) else format_shape(shape) for shape in shapes)


def _filled_parts(parts: list[str]) -> list[str]:
    return [part.strip() for part in parts if part.strip()]
