"""The Advice tab: a workload, the limits, and what was found. The model and settings are the Build tab's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from trtlab.core.errors import InputError
from trtlab.core.settings import size_in_bytes, whole_number
from trtlab.widgets.build_tab.tab import BuildTab
from trtlab.widgets.controls import attempt, button, column, field, label, on_enter, row, say, show, styled
from trtlab.widgets.state.sources import Model
from trtlab.widgets.state.workbench import Workbench
from trtlab.workflows.advise.advice import Advice
from trtlab.workflows.advise.job import AdviceJob
from trtlab.workflows.advise.profile_search import MOST_PROFILES

_ABOUT = (
    "Give the shapes that production sees. The lab proposes profiles, builds them with the Build tab's "
    "settings, and measures them against one wide profile."
)


class AdviceTab:
    def __init__(self, bench: Workbench, build_tab: BuildTab, show_build_tab: Callable[[], None]) -> None:
        self._bench, self._build_tab, self._show_build_tab = bench, build_tab, show_build_tab
        self.advice: Advice | None = None
        #: The model that `advice` is for, and a workload that came from Python in place of a path.
        self._advised: Model | None = None
        self._held: Any = None
        self._shown: Advice | None = None
        hint = "Path of a CSV or JSON Lines file: a column for each dynamic dim, and perhaps a count"
        self._path = styled(w.Text(placeholder=hint), "workload")
        self._most = styled(w.Dropdown(options=range(1, MOST_PROFILES + 1), value=3), "max-profiles")
        self._budget = styled(w.Text(placeholder="none, or like 2GiB"), "budget")
        on_enter(self._path, self._press)
        self._go = button("Propose and measure", self._press, "primary", "advise")
        self._mistake = label("", "mistake", "blocker", "advice-mistake")
        self._about = label("", "note", "advice-about")
        self._result = styled(w.HTML(), "advice")
        self._build = button("Put in the Build tab", self._fill_build_tab, "take-advice")
        fields = [
            styled(field("Workload", self._path), "grow"),
            field("Most profiles", self._most),
            field("Memory budget", self._budget),
        ]
        buttons = row([self._go, self._build, self._mistake])
        self.widget = column([self._about, row(fields, "fields"), buttons, self._result], "advice-tab")

    def fill(self, workload: Any, max_profiles: Any, memory_budget: Any) -> None:
        """What is None stays as the tab has it."""
        if max_profiles is not None:
            self._most.value = whole_number("max_profiles", max_profiles, 1, MOST_PROFILES)
        if memory_budget is not None:
            count = size_in_bytes("memory_budget", memory_budget)
            self._budget.value = memory_budget if isinstance(memory_budget, str) else f"{count} B"
        if workload is not None:
            is_path = isinstance(workload, str) or hasattr(workload, "__fspath__")
            self._held, self._path.value = (None, str(workload)) if is_path else (workload, "")
            if not is_path:
                self._path.placeholder = "The workload that Python gave. Type a path to use a file."

    def start(self) -> None:
        model, workload = self._build_tab.model, self._path.value.strip() or self._held
        if model is None:
            raise InputError("The lab has no model. Choose one in the Build tab.")
        if workload is None:
            raise InputError("Type the path of a workload.")
        options = self._build_tab.settings.options()
        budget = self._budget.value.strip() or None
        job = AdviceJob(
            model.source, workload, self._most.value, budget, iterations=options.get("iterations")
        )

        def work(new_runner: Any) -> None:
            self.advice, self._advised = job.run(new_runner), model

        say(self._mistake, "")
        self._bench.protect(workload)
        self._bench.run_with(f"profile advice for {model.source.name}", model, options, work)

    def refresh(self) -> None:
        model, advice = self._build_tab.model, self.advice
        say(self._about, _ABOUT if model else f"{_ABOUT} First open an ONNX model in the Build tab.")
        self._go.disabled = self._bench.busy or model is None
        show(self._build, advice is not None and self._advised is model)
        if advice is not None and advice is not self._shown:
            self._result.value, self._shown = advice._repr_html_(), advice

    def _press(self) -> None:
        if not self._bench.busy:
            attempt(self.start, self._mistake)

    def _fill_build_tab(self) -> None:
        if self.advice is not None and self._advised is self._build_tab.model:
            self._build_tab.fill(self.advice.profiles, {})
            self._show_build_tab()
