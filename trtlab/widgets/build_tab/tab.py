"""The Build tab: what to open, its profiles, the settings, and the button."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from trtlab.core.dims.profiles import Profile, profiles_holding, resolve_profiles, resolve_shapes
from trtlab.core.dims.shapes import TensorSpec, format_dims, format_shape
from trtlab.core.errors import InputError
from trtlab.formats.source import user_path
from trtlab.formats.trtexec.record import file_name
from trtlab.views.numbers import size
from trtlab.widgets.build_tab.picker import Picker
from trtlab.widgets.build_tab.profile_editor import ProfileEditor
from trtlab.widgets.build_tab.settings_form import SettingsForm
from trtlab.widgets.build_tab.trtexec_box import TrtexecBox
from trtlab.widgets.controls import (
    button,
    column,
    label,
    row,
    run_showing_error,
    set_text,
    set_visible,
    text_html,
)
from trtlab.widgets.state.history import BuildRequest
from trtlab.widgets.state.options import BUILDER_OPTIONS
from trtlab.widgets.state.sources import Model
from trtlab.widgets.state.workbench import Workbench

_MAX_LISTED_INPUTS = 8


class BuildTab:
    """The form for a build. `on_open` gets the path or the sample that the user picks."""

    def __init__(self, bench: Workbench, on_open: Callable[[Any], None]) -> None:
        self._bench = bench
        self.model: Model | None = None
        self._is_valid = False
        self._on_open = on_open
        self.picker = Picker(on_open, self._validate)
        self._trtexec_box = TrtexecBox(self._fill_from_command, self._validate)
        self._editor = ProfileEditor(self._validate, self.press_build)
        self.settings = SettingsForm(self._validate, self.press_build)
        self._about = label("", "about")
        self._build_button = button("Build and measure", self.press_build, "primary", "build")
        self._mistake = label("", "mistake", "blocker")

        self._profiles_section = column([label("Profiles", "heading"), self._editor.widget])
        settings_section = column([label("Settings", "heading"), self.settings.widget])
        button_row = row([self._build_button, self._mistake])
        self._form = column([self._profiles_section, settings_section, button_row], "form")
        model_section = column(
            [label("Model", "heading"), self.picker.widget, self._trtexec_box.widget, self._about]
        )
        self.widget = column([model_section, self._form], "build-tab")
        set_visible(self._form, False)
        set_text(
            self._about, "No model at hand? The samples have two small ones, and studies from a real GPU."
        )

    def set_model(self, model: Model) -> None:
        """Show the form for a model. An engine's has no profiles, and its builder settings are locked."""
        if model.is_engine:
            button_text = "Load and measure"
        else:
            button_text = "Build and measure"
            self._editor.set_inputs(model.source.inputs)
        self.model = model
        self._about.value = _model_html(model)
        self._build_button.description = button_text
        set_visible(self._profiles_section, bool(model.source.inputs))  # A bare module has none yet.
        set_visible(self._form, True)
        self.settings.lock_builder(model.is_engine)

    def open_typed_path(self) -> None:
        """Open a path that is typed and not yet opened, since that is the model which the user means."""
        typed = self.picker.unopened_path
        if typed:
            self._open_model(typed)

    def fill(self, profiles: Any, settings: Mapping[str, Any]) -> None:
        """Put arguments of `trtlab.explore` into the form."""
        resolved_profiles, settings = _for_the_form(self._require_model(), profiles, settings)
        self.settings.fill(settings)
        if resolved_profiles is not None:
            self._editor.fill(resolved_profiles)

    def restore(self, options: Mapping[str, Any]) -> None:
        """Set the whole form to what `read_form` once gave for this model."""
        settings = {"backend": "auto", "device": 0, **options}
        profiles = settings.pop("profiles", None)  # An engine has none.
        resolved_profiles, settings = _for_the_form(self._require_model(), profiles, settings)
        self.settings.replace(settings)
        if resolved_profiles is not None:
            self._editor.fill(resolved_profiles)

    def holds(self, build: BuildRequest) -> bool:
        """Whether the form is for the model of that build."""
        if self.model is None or self.picker.unopened_path:
            return False
        return self.model.source.path == build.model_path

    def suggest(self, profiles: Sequence[Profile]) -> None:
        """Show the profiles that the input data chose, unless the user has set others."""
        if self._editor.holds_suggestion:
            self._editor.suggest(profiles)

    def start(self) -> None:
        """Start to build and measure in the background."""
        self._bench.build(self._require_model(), self.read_form())

    def press_build(self) -> None:
        """As `start`, but a mistake is shown beside the button."""
        if not self._bench.busy:
            run_showing_error(self._open_and_start, self._mistake)

    def read_form(self) -> dict[str, Any]:
        """The form as arguments of `trtlab.explore`. The first mistake is raised as an `InputError`."""
        model = self._require_model()
        if model.is_engine:
            return self.settings.options()
        profiles = self._editor.profiles()
        options = {"profiles": profiles} | self.settings.options()
        for shape in resolve_shapes(model.source.inputs, options.get("shapes", [])):
            profiles_holding(profiles, shape)  # Raises if no profile holds the shape.
        return options

    def profiles_as_typed(self) -> list[dict[str, str]]:
        return self._editor.as_typed()

    def refresh(self) -> None:
        can_build = self._is_valid or bool(self.picker.unopened_path)
        self._build_button.disabled = self._bench.busy or not can_build

    def _open_model(self, path: str) -> None:
        earlier_model = self.model
        self._on_open(path)
        if self.model is earlier_model:
            raise InputError(f'"{path}" holds results and no model, so it was opened and nothing was built.')

    def _fill_from_command(self, arguments: dict[str, Any]) -> list[str]:
        """Open a trtexec command's model, and set the whole form. Returns the arguments with no control."""
        settings = dict(arguments)
        profiles = settings.pop("profiles")
        if "model" in settings:
            self._open_commands_model(settings.pop("model"))
        resolved_profiles, settings = _for_the_form(self._require_model(), profiles, settings)
        left_out = self.settings.replace(settings)
        if resolved_profiles is not None:
            self._editor.fill(resolved_profiles)
        elif not self._require_model().is_engine:
            self._editor.suggest()
        return left_out

    def _open_commands_model(self, path: str) -> None:
        """A command often comes from another machine, so an open model of the same name will do."""
        if user_path(path).exists():
            self._open_model(path)
        elif self.model is None or self.model.source.name != file_name(path):
            raise InputError(
                f'There is no file "{path}" here. Mend the path, or open "{file_name(path)}" above first.'
            )

    def _require_model(self) -> Model:
        if self.model is None:
            raise InputError('The lab has no model. Choose one in the Build tab, or call open("model.onnx").')
        return self.model

    def _validate(self) -> None:
        """Show the form's first mistake beside the button, which stays disabled until there is none."""
        mistake = ""
        try:
            if self.model is not None:
                self.read_form()
        except InputError as error:
            mistake = str(error)
        self._is_valid = not mistake
        set_text(self._mistake, mistake)
        self._bench.on_change()

    def _open_and_start(self) -> None:
        self._trtexec_box.check_is_read()
        self.open_typed_path()
        self.start()


def _for_the_form(
    model: Model, profiles: Any, settings: Mapping[str, Any]
) -> tuple[tuple[Profile, ...] | None, dict[str, Any]]:
    """Check profiles and shapes against the model first, so that a mistake leaves the form as it was."""
    if model.is_engine:
        _refuse_build_arguments(model, profiles, settings)
    resolved_profiles = None
    if profiles is not None:
        resolved_profiles = resolve_profiles(model.source.inputs, profiles)
    settings = dict(settings)
    if settings.get("shapes") is not None:
        settings["shapes"] = "; ".join(_shape_texts(model, settings["shapes"]))
    return resolved_profiles, settings


def _refuse_build_arguments(engine: Model, profiles: Any, settings: Mapping[str, Any]) -> None:
    refused = [name for name in settings if name in BUILDER_OPTIONS]
    if profiles is not None:
        refused.insert(0, "profiles")
    if refused:
        raise InputError(f'"{engine.source.name}" is already built. Leave out {", ".join(refused)}.')


def _shape_texts(model: Model, shapes: Any) -> list[str]:
    """The `shapes` argument of `trtlab.explore`, in trtexec's spelling."""
    if not model.is_engine:
        return [format_shape(shape) for shape in resolve_shapes(model.source.inputs, shapes)]
    if not isinstance(shapes, list | tuple):
        shapes = [shapes]
    if not all(isinstance(shape, str) for shape in shapes):
        raise InputError('An engine\'s dims are known only once it is loaded. Give shapes like "ids:8x64".')
    return list(shapes)


def _model_html(model: Model) -> str:
    """A model's name and its inputs, or an engine's name and its size."""
    source = model.source
    name = f"<b>{text_html(source.name)}</b>"
    if model.is_engine:
        file_size = size(source.path.stat().st_size)
        return f"{name} is an engine of {file_size}. Its profiles and precision were fixed when it was built."
    descriptions = [_input_html(spec) for spec in source.inputs[:_MAX_LISTED_INPUTS]]
    if len(source.inputs) > _MAX_LISTED_INPUTS:
        descriptions.append(f"and {len(source.inputs) - _MAX_LISTED_INPUTS} more inputs")
    return name + "".join(f"<span>{description}</span>" for description in descriptions)


def _input_html(spec: TensorSpec) -> str:
    if spec.is_shape_tensor:
        dims = "shape tensor"
    else:
        dims = " × ".join(format_dims([dim]) for dim in spec.dims) or "scalar"
    return f"<code>{text_html(spec.name)}</code> {text_html(spec.dtype or '')} {text_html(dims)}"
