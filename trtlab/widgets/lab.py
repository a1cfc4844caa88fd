"""`trtlab.Lab`: the panels put together, and what a notebook can ask of them."""

from __future__ import annotations

import os
import secrets
import threading
from pathlib import Path
from time import monotonic
from typing import Any

import ipywidgets as w
from IPython.display import display, update_display

from trtlab.advice import Advice
from trtlab.core.errors import InputError
from trtlab.formats.atomic import check_outputs
from trtlab.study import Study
from trtlab.widgets.advice_tab import AdviceTab
from trtlab.widgets.build_tab import BuildTab
from trtlab.widgets.compare_tab import CompareTab
from trtlab.widgets.controls import column, dispose, styled
from trtlab.widgets.devices import find_devices
from trtlab.widgets.history import Entry
from trtlab.widgets.results import Results
from trtlab.widgets.sources import Recorded, open_anything
from trtlab.widgets.status_panel import StatusPanel
from trtlab.widgets.toolbar import Toolbar, save_engine
from trtlab.widgets.workbench import Workbench

_NOTHING_YET = "Nothing has been built or opened in this lab. Run the notebook to use it."


class Lab:
    """Build, measure and explore engines in a notebook. Make it a cell's value to see it.

    `source` is whatever `open` takes. docs/lab.md describes the tabs.
    """

    def __init__(self, source: Any = None) -> None:
        self._lock = threading.RLock()
        self._bench = Workbench(self._refresh)
        self._toolbar = Toolbar(self._bench)
        self._status = StatusPanel(self._bench)
        self._results = Results(self._bench)
        self._build_tab = BuildTab(self._bench, self.open)
        self._compare_tab = CompareTab(self._bench)
        self._advice_tab = AdviceTab(self._bench, self._build_tab, self._results.show_build_tab)
        # A saved notebook keeps a summary below the widgets. It is hidden for as long as they are live.
        self._summary_class = f"trtlab-kept-{secrets.token_hex(6)}"
        self._displayed = False
        self._summarised: Study | None = None
        self._kept_advice: Advice | None = None
        hider = styled(w.HTML(f"<style>.{self._summary_class} {{ display: none; }}</style>"), "hidden")
        panels = [self._toolbar.widget, self._status.widget, self._results, self._build_tab.widget, hider]
        self._widget = column([*panels, self._compare_tab.widget, self._advice_tab.widget], "root")
        self._refresh()
        try:
            if source is not None:
                self.open(source)
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._list_devices, name="trtlab devices", daemon=True).start()

    @property
    def study(self) -> Study | None:
        """The study on show, as it stands now, or None before the first."""
        entry = self._bench.current
        return None if entry is None else entry.study

    @property
    def studies(self) -> list[Study]:
        """Every study in the history, oldest first."""
        return [entry.study for entry in self._bench.entries]

    @property
    def advice(self) -> Advice | None:
        """What the Advice tab shows, or None before the first."""
        return self._advice_tab.advice

    def open(self, source: Any) -> None:
        """Take a model or an engine as `trtlab.explore` does, or a `Study`, or what `trtlab.load` reads."""
        self._bench.check_open()
        opened = open_anything(source, self._bench.folder)
        with self._lock:
            self._build_tab.picker.path.value = str(source) if isinstance(source, str | os.PathLike) else ""
            if not isinstance(opened, Recorded):
                self._build_tab.set_model(opened)
                self._results.show_build_tab()
        if isinstance(opened, Recorded):
            self._bench.add(opened)

    def build(self, profiles: Any = None, *, wait: bool = True, **settings: Any) -> Study | None:
        """Fill in the Build tab and press its button. What is left out stays as the tab has it.

        `profiles` and `settings` are as in `trtlab.explore`: precision, workspace, optimization_level, tf32,
        strongly_typed, cache, backend, device, shapes, iterations, layer_timing, concrete_dims, cuda_graph
        and transfers. It returns the study, or with `wait=False` returns None at once.
        """
        self._bench.check_idle()
        with self._lock:
            self._build_tab.fill(profiles, settings)
        self._build_tab.start()
        return self.wait() if wait else None

    def measure(self, shape: Any, profile: int | None = None) -> Study | None:
        """Add a shape, like `"ids:8x64"` or `{"batch": 8}`, to the study on show. Nothing is rebuilt."""
        self._bench.measure(self._entry(), shape, profile)
        return self.wait()

    def find_dims(self, *, wait: bool = True) -> Study | None:
        """Add the tensor dims that TensorRT left open to the study on show, by a second build."""
        self._bench.find_dims(self._entry())
        return self.wait() if wait else None

    def advise(
        self,
        workload: Any = None,
        *,
        max_profiles: int | None = None,
        memory_budget: int | str | None = None,
        wait: bool = True,
    ) -> Advice | None:
        """Fill in the Advice tab and press its button. The arguments are as in `trtlab.advise`."""
        self._bench.check_idle()
        with self._lock:
            self._advice_tab.fill(workload, max_profiles, memory_budget)
        self._advice_tab.start()
        self._results.send({"tab": "advice"})
        if wait:
            self.wait()
        return self.advice if wait else None

    def wait(self, timeout: float | None = None) -> Study | None:
        """Wait for the last build or measurement, and return its study or raise its error.

        Interrupting the kernel cancels the work. After `timeout` seconds it raises `TimeoutError`, and the
        work goes on.
        """
        activity, began = self._bench.activity, monotonic()
        if activity is None:
            return self.study
        try:
            while not activity.settled.wait(0.05):
                if timeout is not None and monotonic() - began > timeout:
                    raise TimeoutError(f"The lab is still at work after {timeout} s.")
        except KeyboardInterrupt:
            self.cancel()
            raise
        # nbconvert hears only what is sent on behalf of the cell that it is running.
        self._keep_summary()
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
        entry = self._entry()
        check_outputs([path], [None if entry.model is None else entry.model.source.path])
        return save_engine(entry, path)

    def close(self) -> None:
        """Cancel any work, free the GPU, drop unsaved engines and remove the widgets. The studies stay."""
        if not self._bench.closed:
            self._bench.close()
            with self._lock:
                self._keep_summary()
                dispose(self._widget)

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "\n".join(["trtlab.Lab", *(f"  {entry.label}" for entry in self._bench.entries)])

    def _ipython_display_(self) -> None:
        # Two outputs, since updating one that held the widgets would draw them afresh.
        with self._lock:
            if not self._bench.closed:
                display(self._widget._repr_mimebundle_() | {"text/plain": "trtlab.Lab"}, raw=True)
            display(self._summary_bundle(), raw=True, display_id=self._summary_class)
            self._displayed = True

    def _entry(self) -> Entry:
        if self._bench.current is None:
            raise InputError("The lab has no study yet. Build one first.")
        return self._bench.current

    def _refresh(self) -> None:
        with self._lock:
            if self._bench.closed:
                return
            for panel in (self._results, self._toolbar, self._build_tab, self._compare_tab, self._status):
                panel.refresh()
            self._advice_tab.refresh()
            is_stale = self.study is not self._summarised or self.advice is not self._kept_advice
            if is_stale and not self._bench.busy:
                self._keep_summary()

    def _keep_summary(self) -> None:
        with self._lock:
            if self._displayed:
                update_display(self._summary_bundle(), raw=True, display_id=self._summary_class)

    def _summary_bundle(self) -> dict[str, str]:
        study = self._summarised = self.study
        self._kept_advice = self.advice
        kept: list[Study | Advice] = [item for item in (study, self.advice) if item is not None]
        page = "".join(item._repr_html_() for item in kept) or _NOTHING_YET
        return {
            "text/html": f'<div class="{self._summary_class}">{page}</div>',
            "text/plain": "\n\n".join(map(repr, kept)) or _NOTHING_YET,
        }

    def _list_devices(self) -> None:
        driver = find_devices()
        with self._lock:
            if not self._bench.closed:
                self._build_tab.settings.set_devices(driver)
