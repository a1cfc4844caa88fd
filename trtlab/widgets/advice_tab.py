"""The Advice tab: a workload, the limits, and what was found. The model and settings are the Build tab's."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import ipywidgets as w

from trtlab.core.errors import InputError
from trtlab.core.options.checks import size_in_bytes, whole_number
from trtlab.core.options.declaration import arguments_of
from trtlab.core.options.settings import BUILDING
from trtlab.widgets.build_tab.tab import BuildTab
from trtlab.widgets.controls import (
    button,
    column,
    field,
    label,
    on_enter,
    row,
    run_showing_error,
    set_text,
    set_visible,
    styled,
)
from trtlab.widgets.state.history import file_stamp
from trtlab.widgets.state.workbench import Workbench
from trtlab.workflows.advise.advice import Advice
from trtlab.workflows.advise.job import AdviceJob
from trtlab.workflows.advise.profile_search import MOST_PROFILES

_ABOUT = (
    "Give the shapes that production sees. The lab proposes profiles, builds them with the Build tab's "
    "settings, and measures them against one wide profile."
)
#: The Build tab's settings that advice depends on.
_SETTINGS_USED = (*(argument.name for argument in arguments_of(*BUILDING)), "iterations")


class _Answer(NamedTuple):
    advice: Advice
    #: What `AdviceTab._question` gave when the work began.
    question: dict[str, object]


class AdviceTab:
    """Shows the latest advice for as long as the model, the workload and the settings are those it is for."""

    def __init__(self, bench: Workbench, build_tab: BuildTab, show_build_tab: Callable[[], None]) -> None:
        self._bench = bench
        self._build_tab = build_tab
        self._show_build_tab = show_build_tab
        self._answer: _Answer | None = None
        #: The question that the mistake on show was found in.
        self._mistaken_question: dict[str, object] | None = None
        #: A frame or a list that `Lab.advise` was given. A path typed in the tab takes its place.
        self._python_workload: Any = None
        self._python_workloads_given = 0
        self._shown_advice: Advice | None = None

        hint = "Path of a CSV or JSON Lines file: a column for each dynamic dim, and perhaps a count"
        self._workload_path = styled(w.Text(placeholder=hint), "workload")
        self._max_profiles = styled(w.Dropdown(options=range(1, MOST_PROFILES + 1), value=3), "max-profiles")
        self._budget = styled(w.Text(placeholder="none, or like 2GiB"), "budget")
        for control in (self._workload_path, self._max_profiles, self._budget):
            control.observe(lambda _: bench.on_change(), "value")
            on_enter(control, self._on_start)
        self._start_button = button("Propose and measure", self._on_start, "primary", "advise")
        self._mistake = label("", "mistake", "blocker", "advice-mistake")
        self._about = label("", "note", "advice-about")
        self._outdated = label("", "warning", "advice-outdated")
        self._result = styled(w.HTML(), "advice")
        self._take_button = button("Put in the Build tab", self._fill_build_tab, "take-advice")
        fields = [
            styled(field("Workload", self._workload_path), "grow"),
            field("Most profiles", self._max_profiles),
            field("Memory budget", self._budget),
        ]
        buttons = row([self._start_button, self._take_button, self._mistake])
        parts = [self._about, row(fields, "fields"), buttons, self._outdated, self._result]
        self.widget = column(parts, "advice-tab")

    @property
    def advice(self) -> Advice | None:
        """The latest advice, even if it is outdated."""
        if self._answer is None:
            return None
        return self._answer.advice

    @property
    def advice_for_model(self) -> Advice | None:
        """The latest advice, unless the Build tab has another model by now."""
        if "the model" in self._changes():
            return None
        return self.advice

    def fill(self, workload: Any, max_profiles: Any, memory_budget: Any) -> None:
        """Set the tab's fields. An argument that is None leaves its field as it is."""
        if max_profiles is not None:
            self._max_profiles.value = whole_number("max_profiles", max_profiles, 1, MOST_PROFILES)
        if memory_budget is not None:
            self._fill_budget(memory_budget)
        if workload is not None:
            self._fill_workload(workload)

    def _fill_budget(self, memory_budget: Any) -> None:
        budget_bytes = size_in_bytes("memory_budget", memory_budget)
        if isinstance(memory_budget, str):
            self._budget.value = memory_budget
        else:
            self._budget.value = f"{budget_bytes} B"

    def _fill_workload(self, workload: Any) -> None:
        if isinstance(workload, str | os.PathLike):
            self._python_workload = None
            self._workload_path.value = str(workload)
        else:
            self._python_workload = workload
            self._python_workloads_given += 1
            self._workload_path.value = ""
            self._workload_path.placeholder = "The workload that Python gave. Type a path to use a file."

    def start(self) -> None:
        """Check the fields, and start the advice in the background."""
        model = self._build_tab.model
        if model is None:
            raise InputError("The lab has no model. Choose one in the Build tab.")
        if model.module is not None:
            raise InputError(
                f"Advice needs an ONNX file. Write {model.source.name} as one with trtlab.convert."
            )
        workload = self._workload_path.value.strip()
        if not workload:
            workload = self._python_workload
        if workload is None:
            raise InputError("Type the path of a workload.")
        options = self._build_tab.settings.options()
        budget = self._budget.value.strip() or None
        job = AdviceJob(
            model.source, workload, self._max_profiles.value, budget, iterations=options.get("iterations")
        )
        question = self._question()

        def run_job(new_runner: Any) -> None:
            self._answer = _Answer(job.run(new_runner), question)

        set_text(self._mistake, "")
        self._bench.protect(workload)
        self._bench.run_with_runners(f"profile advice for {model.source.name}", model, options, run_job)

    def refresh(self) -> None:
        has_model = self._build_tab.model is not None or bool(self._build_tab.picker.unopened_path)
        if has_model:
            set_text(self._about, _ABOUT)
        else:
            set_text(self._about, f"{_ABOUT} First open an ONNX model in the Build tab.")
        self._start_button.disabled = self._bench.busy or not has_model
        if self._mistake.value and self._question() != self._mistaken_question:
            set_text(self._mistake, "")

        changes = self._changes()
        if changes:
            self._show(None)
            set_text(self._outdated, f"The last advice is hidden, since you changed {' and '.join(changes)}.")
        else:
            self._show(self.advice)
            set_text(self._outdated, "")

    def _show(self, advice: Advice | None) -> None:
        set_visible(self._take_button, advice is not None)
        if advice is None:
            self._result.value = ""
        elif advice is not self._shown_advice:
            self._result.value = advice._repr_html_()
        self._shown_advice = advice

    def _question(self) -> dict[str, object]:
        """All that advice depends on, as it stands now, by the words that name each part."""
        model = self._build_tab.model
        model_file = None
        if model is not None:
            model_file = (model.source.path, file_stamp(model.source.path))
        path = self._workload_path.value.strip()
        workload: object = self._python_workloads_given
        if path:
            workload = (path, file_stamp(path))
        settings = self._build_tab.settings.as_typed()
        return {
            "the model": model_file,
            "the workload": workload,
            "the limits": (self._max_profiles.value, self._budget.value.strip()),
            "the Build tab's settings": [settings.get(name) for name in _SETTINGS_USED],
        }

    def _changes(self) -> list[str]:
        """The parts of the question that have changed since the latest advice was asked for."""
        answer = self._answer
        if answer is None:
            return []
        return [part for part, value in self._question().items() if value != answer.question[part]]

    def _on_start(self) -> None:
        if not self._bench.busy:
            run_showing_error(self._open_and_start, self._mistake)

    def _open_and_start(self) -> None:
        try:
            self._build_tab.open_typed_path()
            self.start()
        finally:
            self._mistaken_question = self._question()

    def _fill_build_tab(self) -> None:
        advice = self.advice_for_model
        if advice is not None:
            self._build_tab.fill(advice.profiles, {})
            self._show_build_tab()
