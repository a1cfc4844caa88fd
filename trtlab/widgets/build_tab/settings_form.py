"""The form of the build and measurement settings, with a control for each option that has a title."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets as w
import traitlets

from trtlab.capture.shared.driver import Driver
from trtlab.core.errors import InputError, did_you_mean, quoted
from trtlab.core.options.conflicts import check_building
from trtlab.core.options.declaration import Argument, Shapes, Switch, arguments_of
from trtlab.core.options.list_kinds import Patterns
from trtlab.core.options.settings import BUILDING, MEASURING, BuildSettings
from trtlab.views.numbers import size
from trtlab.widgets.build_tab.option_controls import new_control, read_control, shown_value
from trtlab.widgets.controls import (
    column,
    field,
    label,
    on_enter,
    row,
    set_class,
    set_text,
    set_visible,
    styled,
)
from trtlab.widgets.state.options import BUILDER_OPTIONS

_ON_THE_CPU = "ONNX Runtime measures on the CPU. It builds no engine, and its figures are not TensorRT's."


class SettingsForm:
    """Every change calls `on_edit`, and Enter in a text box calls `on_submit`."""

    def __init__(self, on_edit: Callable[[], None], on_submit: Callable[[], None]) -> None:
        self._on_edit = on_edit
        self._driver: Driver | None = None
        self._arguments = {
            argument.name: argument
            for argument in arguments_of(*BUILDING, *MEASURING)
            if argument.option.title
        }
        self._rare = [argument for argument in self._arguments.values() if argument.option.rare]
        self._controls = {name: new_control(argument) for name, argument in self._arguments.items()}
        self._defaults = {name: control.value for name, control in self._controls.items()}
        self._mistake_labels: dict[str, Any] = {}
        self._cpu_warning = label("", "warning")
        self._fold_button = styled(w.ToggleButton(), "quiet", "more-settings")
        self._fold_button.observe(self._show_fold, "value")
        self._folded_names = label("", "note", "folded-names")
        for name, control in self._controls.items():
            styled(control, name)
            control.observe(self._edited, "value")
            on_enter(control, on_submit)
        self.widget = self._lay_out()
        self._show_fold()

    def set_devices(self, driver: Driver | None) -> None:
        self._driver = driver
        self._list_devices(self._controls["device"].value)
        self._edited()

    def lock_builder(self, locked: bool) -> None:
        """Disable the builder's settings, which do not apply to an engine that is already built."""
        for name, control in self._controls.items():
            if name in BUILDER_OPTIONS:
                control.disabled = locked
        self._edited()

    def fill(self, options: Mapping[str, Any]) -> None:
        """Set controls from code. Nothing changes unless all of `options` are valid."""
        for name in options:
            if name not in self._controls:
                raise InputError(
                    f'The lab has no setting "{name}".{did_you_mean(name, self._controls)} '
                    f"It has {quoted(self._controls, 40)}."
                )
        values = {}
        for name, value in options.items():
            values[name] = shown_value(self._arguments[name], self._controls[name], value)
        if "device" in values:
            self._list_devices(int(values.pop("device")))
        for name, value in values.items():
            self._controls[name].value = value
        if any(argument.name in values and self._is_set(argument.name) for argument in self._rare):
            self._fold_button.value = True

    def replace(self, arguments: Mapping[str, Any]) -> list[str]:
        """Set the form to these arguments of `explore`, and its other controls to their defaults.

        The runtime and the device stay unless they are given. Nothing changes unless all are valid.
        It returns the names of the arguments that the form has no control for.
        """
        options = {name: argument.default for name, argument in self._arguments.items()}
        del options["backend"], options["device"]
        options |= {name: value for name, value in arguments.items() if name in self._controls}
        check_building(options)
        self.fill(options)
        return [name for name in arguments if name not in self._controls]

    def reset(self) -> None:
        """Put every control back to its default, except the runtime and the device."""
        self.replace({})

    def check_again(self) -> None:
        """A cell may have defined or deleted the function that the form names."""
        if self._is_set("configure"):
            self._edited()

    def options(self) -> dict[str, Any]:
        """The arguments of `explore` that apply and are not at their default. The first mistake is raised."""
        options = {name: self._read(name) for name in self._controls if self._is_set(name)}
        check_building(options)
        return options

    def as_typed(self) -> dict[str, Any]:
        """What each control holds, unchecked."""
        return {name: control.value for name, control in self._controls.items()}

    def second_control(self, name: str) -> Any:
        """Another control for a setting, to show elsewhere. The two always hold the same value."""
        control = new_control(self._arguments[name])
        traitlets.link((self._controls[name], "value"), (control, "value"))
        return control

    def _lay_out(self) -> Any:
        """The common settings, and under them a button that unfolds the rare ones."""
        common = [argument for argument in self._arguments.values() if not argument.option.rare]
        self._rare_rows = column(self._rows(self._rare), "rare-settings")
        fold = row([self._fold_button, self._folded_names])
        return column([*self._rows(common), fold, self._rare_rows, self._cpu_warning])

    def _rows(self, arguments: Sequence[Argument]) -> list[Any]:
        """A row of the builder's fields, a row of the other fields, and a row of checkboxes."""
        builder_fields = []
        other_fields = []
        checkboxes = []
        for argument in arguments:
            if isinstance(argument.option.kind, Switch):
                checkboxes.append(self._controls[argument.name])
            elif argument.field in BuildSettings.__struct_fields__:
                builder_fields.append(self._titled_control(argument))
            else:
                other_fields.append(self._titled_control(argument))
        return [row(builder_fields, "fields"), row(other_fields, "fields"), row(checkboxes, "switches")]

    def _titled_control(self, argument: Argument) -> Any:
        name = argument.name
        self._mistake_labels[name] = label("", "mistake")
        titled_control = field(argument.option.title, self._controls[name], self._mistake_labels[name])
        if isinstance(argument.option.kind, Shapes | Patterns):
            styled(titled_control, "grow")
        return titled_control

    def _show_fold(self, _: object = None) -> None:
        """A folded setting still counts, so those that are set are named beside the button."""
        is_open = self._fold_button.value
        set_visible(self._rare_rows, is_open)
        self._fold_button.description = "Fewer settings" if is_open else "More settings"
        titles = [argument.option.title for argument in self._rare if self._is_set(argument.name)]
        if titles and not is_open:
            set_text(self._folded_names, f"Set: {', '.join(titles)}")
        else:
            set_text(self._folded_names, "")

    def _is_set(self, name: str) -> bool:
        control = self._controls[name]
        value = control.value
        if isinstance(value, str):
            value = value.strip()
        return not control.disabled and value != self._defaults[name]

    def _read(self, name: str) -> Any:
        return read_control(self._arguments[name], self._controls[name])

    def _list_devices(self, chosen: int) -> None:
        names = {0: "GPU 0"}
        if self._driver is not None:
            names[0] = "No GPU"
            for index, gpu in enumerate(self._driver.gpus):
                names[index] = f"{index}: {gpu.name}, {size(gpu.memory_bytes)}"
        names.setdefault(chosen, f"GPU {chosen}")
        self._controls["device"].options = [(name, index) for index, name in names.items()]
        self._controls["device"].value = chosen

    def _edited(self, _: object = None) -> None:
        for name, mistake_label in self._mistake_labels.items():
            mistake = self._mistake_in(name)
            set_text(mistake_label, mistake)
            set_class(self._controls[name], "wrong", bool(mistake))
        self._show_fold()
        set_text(self._cpu_warning, self._cpu_warning_text())
        self._on_edit()

    def _mistake_in(self, name: str) -> str:
        if self._is_set(name):
            try:
                self._read(name)
            except InputError as error:
                return str(error)
        return ""

    def _cpu_warning_text(self) -> str:
        backend = self._controls["backend"].value
        if backend == "cpu":
            return _ON_THE_CPU
        if backend == "auto" and self._driver is not None and not self._driver.gpus:
            return f"There is no GPU ({self._driver.absence}), so {_ON_THE_CPU}"
        return ""
