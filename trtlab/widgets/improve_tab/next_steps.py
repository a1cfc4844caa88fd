"""The line that leads from the study on show to its tuning and its capacity plan."""

from __future__ import annotations

from trtlab.core.errors import InputError
from trtlab.widgets.build_tab.tab import BuildTab
from trtlab.widgets.controls import button, label, row, set_visible
from trtlab.widgets.improve_tab.tab import ImproveTab
from trtlab.widgets.state.history import BuildRequest
from trtlab.widgets.state.workbench import Workbench

_TUNE = "Put this build's profiles and settings back in the Build tab, and go to the Tune panel."
_NO_MODEL = "Tuning needs this study's ONNX model or module in the Build tab."
_CAPACITY = "Find how many requests a second it can serve within a p99."


class NextSteps:
    """Its buttons start nothing, since each panel first asks for its limits."""

    def __init__(self, bench: Workbench, build_tab: BuildTab, improve_tab: ImproveTab) -> None:
        self._bench = bench
        self._build_tab = build_tab
        self._improve_tab = improve_tab
        self._tune_button = button("Tune it for speed", self._on_tune, "quiet", "next-tune")
        capacity_button = button(
            "Plan its capacity", self._on_capacity, "quiet", "next-capacity", tooltip=_CAPACITY
        )
        caption = label("Next steps for this study", "caption")
        self.widget = row([caption, self._tune_button, capacity_button], "next-steps")

    def refresh(self) -> None:
        entry = self._bench.current
        set_visible(self.widget, entry is not None)
        self._tune_button.disabled = self._bench.busy
        self._tune_button.tooltip = _TUNE if self._build_to_tune() else _NO_MODEL

    def _build_to_tune(self) -> BuildRequest | None:
        """What the study on show was built from, if the Build tab still has that model."""
        entry = self._bench.current
        if entry is None or entry.build is None or entry.model is None or entry.model.is_engine:
            return None
        if not self._build_tab.holds(entry.build):
            return None
        return entry.build

    def _on_tune(self) -> None:
        self._improve_tab.turn_to(self._improve_tab.tune)
        self._improve_tab.tune.press(self._restore_build)

    def _restore_build(self) -> None:
        build = self._build_to_tune()
        if build is None:
            raise InputError(_NO_MODEL)
        self._build_tab.restore(build.options)

    def _on_capacity(self) -> None:
        self._improve_tab.turn_to(self._improve_tab.capacity)
