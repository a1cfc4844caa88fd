"""The Build tab: what to open, its profiles, the settings, and the button."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from trtlab.core.dims.profiles import profiles_holding, resolve_profiles, resolve_shapes
from trtlab.core.dims.shapes import format_dims, format_shape
from trtlab.core.errors import InputError
from trtlab.views.numbers import size
from trtlab.widgets.build_tab.picker import Picker
from trtlab.widgets.build_tab.profile_editor import ProfileEditor
from trtlab.widgets.build_tab.settings_form import SettingsForm
from trtlab.widgets.controls import attempt, button, column, label, row, say, show, text_html
from trtlab.widgets.state.options import BUILDER_OPTIONS
from trtlab.widgets.state.sources import Model
from trtlab.widgets.state.workbench import Workbench

_MOST_INPUTS = 8


class BuildTab:
    def __init__(self, bench: Workbench, on_open: Callable[[Any], None]) -> None:
        self._bench = bench
        self.model: Model | None = None
        self._ready = False
        self.picker = Picker(on_open)
        self._editor = ProfileEditor(self._check)
        self.settings = SettingsForm(self._check)
        self._about = label("", "about")
        self._build = button("Build and measure", self._press, "primary", "build")
        self._blocker = label("", "mistake", "blocker")
        self._profiles = column([label("Profiles", "heading"), self._editor.widget])
        settings = column([label("Settings", "heading"), self.settings.widget])
        self._form = column([self._profiles, settings, row([self._build, self._blocker])], "form")
        source = column([label("Model", "heading"), self.picker.widget, self._about])
        self.widget = column([source, self._form], "build-tab")
        show(self._form, False)
        say(self._about, "No model at hand? The samples have two small ones, and studies from a real GPU.")

    def set_model(self, model: Model) -> None:
        if not model.is_engine:
            self._editor.set_inputs(model.source.inputs)
        self.model = model
        self._about.value = _describe(model)
        self._build.description = "Load and measure" if model.is_engine else "Build and measure"
        show(self._profiles, not model.is_engine)
        show(self._form, True)
        self.settings.lock_builder(model.is_engine)

    def fill(self, profiles: Any, settings: Mapping[str, Any]) -> None:
        """Put arguments of `trtlab.explore` into the form."""
        model, settings = self._needed_model(), dict(settings)
        inputs = model.source.inputs
        fixed = ["profiles"] * (profiles is not None) + [name for name in settings if name in BUILDER_OPTIONS]
        if model.is_engine and fixed:
            raise InputError(f'"{model.source.name}" is already built. Leave out {", ".join(fixed)}.')
        resolved = None if profiles is None else resolve_profiles(inputs, profiles)
        if (shapes := settings.get("shapes")) is not None:
            settings["shapes"] = "; ".join(_shape_texts(model, shapes))
        self.settings.fill(settings)
        if resolved is not None:
            self._editor.fill(resolved)

    def start(self) -> None:
        self._bench.build(self._needed_model(), self._options())

    def refresh(self) -> None:
        self._build.disabled = self._bench.busy or not self._ready

    def _needed_model(self) -> Model:
        if self.model is None:
            raise InputError('The lab has no model. Choose one in the Build tab, or call open("model.onnx").')
        return self.model

    def _options(self) -> dict[str, Any]:
        model = self._needed_model()
        if model.is_engine:
            return self.settings.options()
        profiles = self._editor.profiles()
        options = {"profiles": profiles} | self.settings.options()
        for shape in resolve_shapes(model.source.inputs, options.get("shapes", [])):
            profiles_holding(profiles, shape)
        return options

    def _check(self) -> None:
        if self.model is None:
            return
        try:
            self._options()
            mistake = ""
        except InputError as error:
            mistake = str(error)
        self._ready = not mistake
        say(self._blocker, mistake)
        self._bench.on_change()

    def _press(self) -> None:
        if not self._bench.busy:
            attempt(self.start, self._blocker)


def _shape_texts(model: Model, shapes: Any) -> list[str]:
    if not model.is_engine:
        return [format_shape(shape) for shape in resolve_shapes(model.source.inputs, shapes)]
    listed = list(shapes) if isinstance(shapes, list | tuple) else [shapes]
    if not all(isinstance(shape, str) for shape in listed):
        raise InputError('An engine\'s dims are known only once it is loaded. Give shapes like "ids:8x64".')
    return listed


def _describe(model: Model) -> str:
    source = model.source
    name = f"<b>{text_html(source.name)}</b>"
    if model.is_engine:
        weight = size(source.path.stat().st_size)
        return f"{name} is an engine of {weight}. Its profiles and precision were fixed when it was built."
    inputs = [
        f"<code>{text_html(spec.name)}</code> {text_html(spec.dtype or '')} "
        + text_html("shape tensor" if spec.is_shape_tensor else _dims(spec.dims))
        for spec in source.inputs[:_MOST_INPUTS]
    ]
    if len(source.inputs) > _MOST_INPUTS:
        inputs.append(f"and {len(source.inputs) - _MOST_INPUTS} more inputs")
    return name + "".join(f"<span>{item}</span>" for item in inputs)


def _dims(dims: tuple[int | str | None, ...]) -> str:
    return " × ".join(format_dims([dim]) for dim in dims) or "scalar"
