"""`trtlab.Lab`: the panels put together, and what a notebook can ask of them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from trtlab.network.pytorch.detection import is_module
from trtlab.study import Study
from trtlab.widgets.build_tab.devices import find_devices
from trtlab.widgets.build_tab.model_data import ModelData
from trtlab.widgets.build_tab.tab import BuildTab
from trtlab.widgets.compare_tab import CompareTab
from trtlab.widgets.controls import column, dispose
from trtlab.widgets.finding_trial import FindingTrial
from trtlab.widgets.improve_tab.answer import Result, WorkflowResult
from trtlab.widgets.improve_tab.diagnosis_offer import DiagnosisOffer
from trtlab.widgets.improve_tab.next_steps import NextSteps
from trtlab.widgets.improve_tab.panel import Panel
from trtlab.widgets.improve_tab.tab import ImproveTab
from trtlab.widgets.kept_summary import KeptSummary
from trtlab.widgets.results import Results
from trtlab.widgets.state import modules
from trtlab.widgets.state.sources import Model, Recorded, open_anything
from trtlab.widgets.state.workbench import Workbench
from trtlab.widgets.status_panel import StatusPanel
from trtlab.widgets.toolbar import Toolbar, save_engine
from trtlab.workflows.advise.advice import Advice
from trtlab.workflows.capacity.result import Capacity
from trtlab.workflows.diagnose.diagnosis import Diagnosis
from trtlab.workflows.tune.tuning import Tuning


class Lab:
    """Build, measure and explore engines in a notebook. Make it a cell's value to see it.

    `source` and `inputs` are what `open` takes. docs/lab.md describes the tabs.
    """

    def __init__(self, source: Any = None, *, inputs: Any = None) -> None:
        self._lock = threading.RLock()
        self._bench = Workbench(self._refresh, id(self))
        self._toolbar = Toolbar(self._bench)
        self._status = StatusPanel(self._bench)
        self._build_tab = BuildTab(self._bench, self._open)
        self._model_data = ModelData(self._bench, self._build_tab, self._lock)
        self._compare_tab = CompareTab(self._bench, lambda: self._results.showing == "compare")
        self._improve_tab = ImproveTab(self._bench, self._build_tab, lambda tab: self._results.show_tab(tab))
        self._offer = DiagnosisOffer(self._bench, self._build_tab, self._improve_tab)
        self._next_steps = NextSteps(self._bench, self._build_tab, self._improve_tab)
        self._trial = FindingTrial(
            self._bench, self._build_tab, self._compare_tab, lambda tab: self._results.show_tab(tab)
        )
        # The anywidgets come last. Each has 2 s to load, and would wait behind the other widgets' messages.
        self._results = Results(self._bench, self._trial.press)
        self._summary = KeptSummary()
        top = [self._toolbar.widget, self._status.widget, self._offer.widget, self._trial.widget]
        tabs = [self._results, self._build_tab.widget, self._compare_tab.widget, self._improve_tab.widget]
        self._widget = column([*top, self._next_steps.widget, *tabs, self._summary.widget], "root")
        self._refresh()
        self._shell = get_ipython()
        if self._shell is not None:
            self._shell.events.register("post_run_cell", self._on_cell_run)
        try:
            if source is not None:
                self.open(source, inputs=inputs)
            else:
                self._model_data.give(inputs)
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._list_devices, name="trtlab devices", daemon=True).start()

    @property
    def study(self) -> Study | None:
        """The study on show, as it stands now, or None before the first."""
        entry = self._bench.current
        if entry is None:
            return None
        return entry.study

    @property
    def studies(self) -> list[Study]:
        """Every study in the history, oldest first."""
        return [entry.study for entry in self._bench.entries]

    @property
    def advice(self) -> Advice | None:
        """The Improve tab's latest profile advice, or None before the first."""
        return self._improve_tab.profiles.result

    @property
    def diagnosis(self) -> Diagnosis | None:
        """The Improve tab's latest diagnosis, as it stands now, or None before the first."""
        return self._improve_tab.diagnose.result

    @property
    def tuning(self) -> Tuning | None:
        """The Improve tab's latest tuning, as it stands now, or None before the first."""
        return self._improve_tab.tune.result

    @property
    def plan(self) -> Capacity | None:
        """The Improve tab's latest capacity plan, as it stands now, or None before the first."""
        return self._improve_tab.capacity.result

    def open(self, source: Any, *, inputs: Any = None) -> None:
        """Take a model, an engine or a module with its `inputs`, as `trtlab.explore` does.

        It also takes a `Study`, or what `trtlab.load` reads.
        """
        self._open(source, lambda: self._model_data.give(inputs))
        if self._results.first_tab == "build":
            self._results.show_tab("build")

    def build(self, profiles: Any = None, *, wait: bool = True, **settings: Any) -> Study | None:
        """Fill in the Build tab and press its button. What is left out stays as the tab has it.

        `profiles` and `settings` are those of `trtlab.explore` that the tab has. It returns the study, or
        with `wait=False` returns None at once, or for a PyTorch module as soon as that is exported.
        """
        self._model_data.fill_build_tab(profiles, settings)
        self._build_tab.start()
        if not wait:
            return None
        return self.wait()

    def measure(self, shape: Any, *, profile: int | None = None) -> Study | None:
        """Add a shape, like `"ids:8x64"` or `{"batch": 8}`, to the study on show. Nothing is rebuilt."""
        self._bench.measure(self._bench.entry_on_show(), shape, profile)
        return self.wait()

    def find_dims(self, *, wait: bool = True) -> Study | None:
        """Add the tensor dims that TensorRT left open to the study on show, by a second build."""
        self._bench.find_dims(self._bench.entry_on_show())
        if not wait:
            return None
        return self.wait()

    def advise(
        self,
        workload: Any = None,
        *,
        max_profiles: int | None = None,
        memory_budget: int | str | None = None,
        wait: bool = True,
    ) -> Advice | None:
        """Fill in the Profiles panel and press its button. The arguments are as in `trtlab.advise`."""
        self._bench.check_idle()
        self._build_tab.open_typed_path()
        with self._lock:
            self._improve_tab.profiles.fill(workload, max_profiles, memory_budget)
        return self._ask(self._improve_tab.profiles, wait)

    def diagnose(
        self, profiles: Any = None, *, tolerance: float | None = None, wait: bool = True, **settings: Any
    ) -> Diagnosis | None:
        """Fill in the Build tab as `build` does, and diagnose it as `trtlab.diagnose` does.

        What is left out stays as the lab has it, and so does the precision. After a failure or Cancel,
        `diagnosis` has what was found until then.
        """
        self._bench.check_idle()
        with self._lock:
            self._improve_tab.diagnose.fill(tolerance)
        self._model_data.fill_build_tab(profiles, settings)
        return self._ask(self._improve_tab.diagnose, wait)

    def tune(
        self,
        profiles: Any = None,
        *,
        tolerance: float | None = None,
        budget: str | float | timedelta | None = None,
        wait: bool = True,
        **settings: Any,
    ) -> Tuning | None:
        """Fill in the Build tab as `build` does, and tune it as `trtlab.tune` does, on that tab's GPU."""
        self._bench.check_idle()
        with self._lock:
            self._improve_tab.tune.fill(tolerance, budget)
        self._model_data.fill_build_tab(profiles, settings)
        return self._ask(self._improve_tab.tune, wait)

    def capacity(
        self,
        *,
        p99_ms: float | None = None,
        workload: Any = None,
        memory_budget: int | str | None = None,
        requests_per_s: float | None = None,
        wait: bool = True,
    ) -> Capacity | None:
        """Plan as `trtlab.capacity` does, for the engine of the study on show, or else from its times."""
        self._bench.check_idle()
        with self._lock:
            self._improve_tab.capacity.fill(p99_ms, workload, memory_budget, requests_per_s)
        return self._ask(self._improve_tab.capacity, wait)

    def wait(self, timeout: float | None = None) -> Study | None:
        """Wait for the last build or measurement, and return its study or raise its error.

        Interrupting the kernel cancels the work. After `timeout` seconds it raises `TimeoutError`, and the
        work goes on.
        """
        activity = self._bench.activity
        if activity is None:
            return self.study
        try:
            activity.wait(timeout)
        except KeyboardInterrupt:
            self.cancel()
            raise
        # nbconvert records only the updates sent by the cell that it is running, not a background thread's.
        self._resend_summary()
        if activity.error is not None:
            raise activity.error
        return activity.study

    def cancel(self) -> None:
        """Stop the work under way. The shapes already measured are kept."""
        activity = self._bench.activity
        self._bench.cancel()
        if activity is not None:
            activity.settled.wait()

    def save_engine(self, path: str | os.PathLike[str]) -> Path:
        """Write the very engine that the study on show measured."""
        entry = self._bench.entry_on_show()
        self._bench.check_output(path)
        return save_engine(entry, path)

    def close(self) -> None:
        """Cancel any work, free the GPU, drop unsaved engines and remove the widgets. The studies stay."""
        if self._bench.closed:
            return
        self._bench.close()
        if self._shell is not None:
            self._shell.events.unregister("post_run_cell", self._on_cell_run)
        with self._lock:
            self._resend_summary()
            dispose(self._widget)

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        history = [f"  {entry.label}" for entry in self._bench.entries]
        return "\n".join(["trtlab.Lab", *history])

    def _ipython_display_(self) -> None:
        with self._lock:
            if not self._bench.closed:
                bundle = self._widget._repr_mimebundle_() | {"text/plain": "trtlab.Lab"}
                display(bundle, raw=True)
            self._summary.display(self._results_to_keep())

    def _open(self, source: Any, on_model: Callable[[], None] = lambda: None) -> None:
        """Do what `open` does, but leave the browser on its tab. `on_model` is not called for a study."""
        self._bench.check_open()
        opened: Model | Recorded
        if is_module(source):
            opened = modules.bare_module(source, self._bench.folder)
        else:
            opened = open_anything(source, self._bench.folder)
        self._bench.protect(*opened.files)
        path_text = ""
        if isinstance(source, str | os.PathLike):
            path_text = str(source)
        with self._lock:
            self._build_tab.picker.show_path(path_text)
            if not isinstance(opened, Recorded):
                self._build_tab.set_model(opened)
                self._results.first_tab = "build"
        if isinstance(opened, Recorded):
            self._bench.add(opened)
        else:
            on_model()
            self._model_data.apply()

    def _ask(self, panel: Panel[Result], wait: bool) -> Result | None:
        """Press the button of one of the Improve tab's panels, and turn to it."""
        panel.start()
        self._improve_tab.turn_to(panel)
        if not wait:
            return None
        self.wait()
        return panel.result

    def _results_to_keep(self) -> list[WorkflowResult]:
        """What a saved notebook shows."""
        if self.study is None:
            return self._improve_tab.results
        return [self.study, *self._improve_tab.results]

    def _on_cell_run(self, _result: object) -> None:
        """A cell may have renamed the lab, or changed a file that the lab tells of."""
        with self._lock:
            self._build_tab.settings.check_again()
            self._build_tab.picker.variables.refresh()
            self._model_data.field.variables.refresh()
        self._refresh()

    def _refresh(self) -> None:
        """Bring every panel up to date with the workbench. Any thread may call this."""
        with self._lock:
            if self._bench.closed:
                return
            self._results.refresh()
            self._status.refresh()
            self._toolbar.refresh()
            self._build_tab.refresh()
            self._improve_tab.refresh()
            self._offer.refresh()
            self._next_steps.refresh()
            self._trial.refresh()
            self._compare_tab.refresh()
            if not self._bench.busy:
                self._summary.update(self._results_to_keep())

    def _resend_summary(self) -> None:
        with self._lock:
            self._summary.update(self._results_to_keep(), even_if_same=True)

    def _list_devices(self) -> None:
        driver = find_devices()
        with self._lock:
            if not self._bench.closed:
                self._build_tab.settings.set_devices(driver)
