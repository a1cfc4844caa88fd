"""Keeps the Build tab in step with the input data, which suggests profiles and is a module's example."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from trtlab.core.errors import InputError
from trtlab.widgets.build_tab.inputs_field import InputsField
from trtlab.widgets.build_tab.tab import BuildTab
from trtlab.widgets.state import modules
from trtlab.widgets.state.input_data import GivenInputs
from trtlab.widgets.state.sources import Model
from trtlab.widgets.state.workbench import Workbench


class ModelData:
    """Adds the box for input data to the Build tab. `lock` is the one that the lab holds while it redraws."""

    def __init__(self, bench: Workbench, build_tab: BuildTab, lock: AbstractContextManager[Any]) -> None:
        self._bench = bench
        self._build_tab = build_tab
        self._lock = lock
        self.field = InputsField(bench.input_data, self._on_edit)
        build_tab.picker.add_below(self.field.widget)

    def give(self, inputs: Any) -> None:
        """Take data from code. `apply` follows, once the model is in place."""
        self._bench.input_data.give(inputs)
        self.field.show()

    def apply(self) -> None:
        """Check that the data exists. The suggested profile follows from it, as do a module's inputs."""
        inputs = self._bench.input_data.read()
        model = self._build_tab.model
        if model is None or model.is_engine:
            self.field.show()
        elif model.module is None:
            self._suggest_profiles(model, inputs)
        elif inputs is None:
            self.field.show(modules.needs_example(model))
        else:
            self.show_module(model)
            self.field.show()

    def fill_build_tab(self, profiles: Any, settings: dict[str, Any]) -> None:
        """Put arguments of `trtlab.explore` into the form, with any `inputs` first."""
        self._bench.check_idle()
        self._build_tab.open_typed_path()
        if "inputs" in settings:
            self.give(settings.pop("inputs"))
            self.apply()
        model = self._build_tab.model
        if model is not None and model.module is not None and profiles is not None:
            self.show_module(model, profiles)
            profiles = None
        with self._lock:
            self._build_tab.fill(profiles, settings)

    def _suggest_profiles(self, model: Model, inputs: GivenInputs | None) -> None:
        """Data that does not suit the model is only pointed out, since it may be meant for the next one."""
        try:
            profiles = inputs.profiles_for(model.source) if inputs else ()
        except InputError as error:
            self.field.show(str(error))
            return
        self.field.show()
        with self._lock:
            self._build_tab.suggest(profiles)

    def show_module(self, model: Model, profiles: Any = None) -> None:
        """Fill the profile editor. With no `profiles`, data of the same dims keeps what was typed."""
        with_example = modules.with_example(model, self._bench.input_data.read())
        editable, whole_profiles = modules.for_profile_editor(with_example, profiles)
        has_same_shapes = (
            model.example is not None
            and editable.example is not None
            and model.example.sample_shapes == editable.example.sample_shapes
        )
        with self._lock:
            if profiles is None and has_same_shapes:
                self._build_tab.set_model(replace(editable, source=model.source))
            else:
                self._build_tab.set_model(editable)
                self._build_tab.fill(whole_profiles, {})

    def _on_edit(self) -> None:
        try:
            self.apply()
        finally:
            self._bench.on_change()
