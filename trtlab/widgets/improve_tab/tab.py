"""The Improve tab: its panels, and the switch between them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from trtlab.widgets.build_tab.tab import BuildTab
from trtlab.widgets.controls import column, set_visible, styled
from trtlab.widgets.improve_tab.answer import WorkflowResult
from trtlab.widgets.improve_tab.capacity_panel import CapacityPanel
from trtlab.widgets.improve_tab.diagnose_panel import DiagnosePanel
from trtlab.widgets.improve_tab.panel import Panel
from trtlab.widgets.improve_tab.profiles_panel import ProfilesPanel
from trtlab.widgets.improve_tab.tune_panel import TunePanel
from trtlab.widgets.state.workbench import Workbench


class ImproveTab:
    """One panel is on show at a time. `show_tab` turns the browser to the lab's tab of that name."""

    def __init__(self, bench: Workbench, build_tab: BuildTab, show_tab: Callable[[str], None]) -> None:
        self._show_tab = show_tab
        self.diagnose = DiagnosePanel(bench, build_tab, show_tab)
        self.profiles = ProfilesPanel(bench, build_tab, show_tab)
        self.tune = TunePanel(bench, build_tab, show_tab)
        self.capacity = CapacityPanel(bench)
        self._panels: list[Panel[Any]] = [self.diagnose, self.tune, self.profiles, self.capacity]
        self._switch = styled(w.ToggleButtons(options=[panel.title for panel in self._panels]), "questions")
        self._switch.observe(self._show_chosen, "value")
        self.widget = column([self._switch, *(panel.widget for panel in self._panels)], "improve-tab")
        self._show_chosen()

    @property
    def results(self) -> list[WorkflowResult]:
        """Each panel's latest result for the Build tab's model, or for the study on show."""
        results = [panel.result_for_subject for panel in self._panels]
        return [result for result in results if result is not None]

    def turn_to(self, panel: Panel[Any]) -> None:
        self._switch.value = panel.title
        self._show_tab("improve")

    def refresh(self) -> None:
        for panel in self._panels:
            panel.refresh()

    def _show_chosen(self, _: object = None) -> None:
        for panel in self._panels:
            set_visible(panel.widget, panel.title == self._switch.value)
