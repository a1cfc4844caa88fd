"""The build and measurement settings. Each is named as its argument of `trtlab.explore`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as w

from trtlab.capture.shared.driver import Driver
from trtlab.capture.source import plugin_files
from trtlab.core.dims.shapes import parse_shape
from trtlab.core.environment import RUNTIME_NAMES
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.settings import BACKENDS, BUILD_PRECISIONS, build_settings, one_of, whole_number
from trtlab.formats.source import read_head
from trtlab.views.numbers import size
from trtlab.widgets.controls import column, field, label, mark, row, say, styled
from trtlab.widgets.state.options import BUILDER_OPTIONS, building

_BACKEND_NAMES = RUNTIME_NAMES | {"auto": "Automatic", "cpu": "CPU (ONNX Runtime)"}
_SWITCHES = {
    "tf32": ("Allow TF32", True),
    "strongly_typed": ("Strongly typed", False),
    "cache": ("Use the engine cache", True),
    "concrete_dims": ("Find tensor dims", False),
    "accuracy": ("Check accuracy", False),
    "layer_timing": ("Time each layer", True),
    "cuda_graph": ("CUDA graph", False),
    "transfers": ("Time transfers", False),
}
_TITLES = {
    "precision": "Precision",
    "workspace": "Workspace",
    "optimization_level": "Optimisation level",
    "backend": "Runtime",
    "device": "Device",
    "sparsity": "2:4 sparsity",
    "calibration": "INT8 calibration data",
    "plugins": "Plugins",
    "iterations": "Timed runs",
    "shapes": "Shapes to measure",
}


class SettingsForm:
    def __init__(self, on_edit: Callable[[], None]) -> None:
        self._on_edit = on_edit
        self._driver: Driver | None = None
        self._controls: dict[str, Any] = {
            "precision": w.Dropdown(options=[(name.upper(), name) for name in BUILD_PRECISIONS]),
            "workspace": w.Text(placeholder="default, or 2GiB"),
            "optimization_level": w.Dropdown(options=[("Default", ""), *((str(n), n) for n in range(6))]),
            "backend": w.Dropdown(options=[(_BACKEND_NAMES[name], name) for name in BACKENDS]),
            "device": w.Dropdown(options=[("GPU 0", 0)]),
            "sparsity": w.Dropdown(
                options=[("Off", ""), ("Where weights are 2:4", "enable"), ("Prune", "force")]
            ),
            "calibration": w.Text(placeholder="generated, or data.npz"),
            "plugins": w.Text(placeholder="libmine.so; mine.py"),
            "iterations": w.Text(placeholder="until stable"),
            "shapes": w.Text(placeholder="a sweep, or ids:1x32; ids:8x64"),
        }
        for name, (title, value) in _SWITCHES.items():
            self._controls[name] = w.Checkbox(value, description=title, indent=False)
        self._defaults = {name: control.value for name, control in self._controls.items()}
        self._mistakes = {name: label("", "mistake") for name in _TITLES}
        self._hint = label("", "warning")
        for name, control in self._controls.items():
            styled(control, name).observe(self._edited, "value")
        fields = [field(title, self._controls[name], self._mistakes[name]) for name, title in _TITLES.items()]
        switches = [self._controls[name] for name in _SWITCHES]
        styled(fields[-1], "grow")
        self.widget = column(
            [row(fields[:5], "fields"), row(fields[5:], "fields"), row(switches, "switches"), self._hint]
        )

    def set_devices(self, driver: Driver | None) -> None:
        self._driver = driver
        self._list_devices(self._controls["device"].value)
        self._edited()

    def lock_builder(self, locked: bool) -> None:
        """An engine is built already, so the builder's settings do not apply to it."""
        for name in BUILDER_OPTIONS:
            self._controls[name].disabled = locked
        self._edited()

    def fill(self, options: Mapping[str, Any]) -> None:
        """Set controls from code. Nothing changes unless all of `options` are valid."""
        for name in options:
            if name not in self._controls:
                raise InputError(
                    f'The lab has no setting "{name}".{did_you_mean(name, self._controls)} '
                    f"It has {quoted(self._controls)}."
                )
        checked = building(options)
        values = {name: bool(value) if name in _SWITCHES else value for name, value in options.items()}
        if "precision" in options:
            values["precision"] = checked.precision
        if "sparsity" in options:
            values["sparsity"] = checked.sparsity
        if "plugins" in options:
            values["plugins"] = "; ".join(map(str, plugin_files(options["plugins"])))
        if (calibration := options.get("calibration")) is not None:
            if not isinstance(calibration, str | os.PathLike):
                raise InputError("The lab takes calibration data as an .npz file. Write it with numpy.savez.")
            values["calibration"] = str(calibration)
        if "backend" in options:
            values["backend"] = one_of("backend", options["backend"], BACKENDS)
        if (workspace := options.get("workspace")) is not None:
            values["workspace"] = workspace if isinstance(workspace, str) else f"{workspace}B"
        if options.get("iterations") is not None:
            values["iterations"] = str(whole_number("iterations", options["iterations"], 1, 1_000_000))
        if "device" in options:
            self._list_devices(whole_number("device", options["device"], 0, 1023))
        for name, value in values.items():
            self._controls[name].value = "" if value is None else value

    def options(self) -> dict[str, Any]:
        """The settings that apply and are not at their default. The first mistake is raised."""
        return {name: self._read(name) for name in self._controls if self._is_set(name)}

    def _is_set(self, name: str) -> bool:
        control = self._controls[name]
        value = control.value.strip() if isinstance(control.value, str) else control.value
        return not control.disabled and value != self._defaults[name]

    def _read(self, name: str) -> Any:
        value = self._controls[name].value
        if name == "workspace":
            build_settings(workspace=value)
            return value.strip()
        if name == "calibration":
            read_head(value.strip())
            return value.strip()
        if name == "plugins":
            return list(map(str, plugin_files(filter(None, map(str.strip, value.split(";"))))))
        if name == "iterations":
            count = int(value) if re.fullmatch(r"\s*[0-9]{1,9}\s*", value) else value
            return whole_number("Timed runs", count, 1, 1_000_000)
        if name == "shapes":
            # A semicolon ends a shape only after its dims, so one inside a name is safe.
            shapes = [text.strip() for text in re.split(r"(?<=\d)\s*;|(?<=scalar)\s*;", value)]
            shapes = list(filter(None, shapes))
            for text in shapes:
                parse_shape(text)
            return shapes
        return value

    def _list_devices(self, chosen: int) -> None:
        gpus = () if self._driver is None else self._driver.gpus
        names = {index: f"{index}: {gpu.name}, {size(gpu.memory_bytes)}" for index, gpu in enumerate(gpus)}
        names.setdefault(0, "GPU 0" if self._driver is None else "No GPU")
        names.setdefault(chosen, f"GPU {chosen}")
        self._controls["device"].options = [(name, index) for index, name in names.items()]
        self._controls["device"].value = chosen

    def _edited(self, _: object = None) -> None:
        for name, note in self._mistakes.items():
            mistake = ""
            try:
                if self._is_set(name):
                    self._read(name)
            except InputError as error:
                mistake = str(error)
            say(note, mistake)
            mark(self._controls[name], "wrong", bool(mistake))
        backend, driver = self._controls["backend"].value, self._driver
        on_cpu = "ONNX Runtime measures on the CPU. It builds no engine, and its figures are not TensorRT's."
        if backend == "auto" and driver is not None and not driver.gpus:
            say(self._hint, f"There is no GPU ({driver.absence}), so {on_cpu}")
        else:
            say(self._hint, on_cpu if backend == "cpu" else "")
        self._on_edit()
