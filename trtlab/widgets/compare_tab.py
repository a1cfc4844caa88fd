"""The Compare tab: builds of the history against one of them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as w

from trtlab.views.names import clip, printable
from trtlab.widgets.controls import column, field, label, row, say, show, styled
from trtlab.widgets.save_row import SaveRow
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.workbench import Workbench
from trtlab.workflows.compare.comparison import Comparison
from trtlab.workflows.compare.head_to_head import Contest, Named
from trtlab.workflows.compare.summary import comparison_html

#: In place of an entry's number: every entry but the baseline.
_ALL = 0
_GROUPS = 15
_WAITING = "Comparing… This waits for any cell that is running."


class CompareTab:
    """Until the user picks a candidate, it is the newest entry. A hidden tab compares nothing."""

    def __init__(self, bench: Workbench, is_showing: Callable[[], bool]) -> None:
        self._bench, self._is_showing = bench, is_showing
        self._listing, self._has_picked = False, False
        self._contests: list[Contest] = []
        self._drawn: list[Named] = []
        self._baseline = styled(w.Dropdown(), "compare-baseline")
        self._candidate = styled(w.Dropdown(), "compare-candidate")
        self._shape = styled(w.Dropdown(), "compare-shape")
        for control in (self._baseline, self._candidate, self._shape):
            control.observe(self._on_pick, "value")
        self._page = styled(w.HTML(), "comparison")
        self._python = label("", "compare-python")
        self._save = SaveRow(bench, "Export comparison", self._export, "compare-")
        self._save.path.value = "comparison.html"
        fields = [
            styled(field("Baseline", self._baseline), "grow"),
            styled(field("Candidate", self._candidate), "grow"),
            styled(field("Layers and memory at", self._shape), "grow"),
        ]
        saving = [row(self._save.controls), self._save.note]
        self._body = column([row(fields, "fields"), self._page, self._python, *saving])
        self._empty = label("Build or open a second engine, and compare the two here.", "note")
        self.widget = column([self._empty, self._body], "compare-tab")

    def refresh(self) -> None:
        entries = self._bench.entries
        show(self._empty, len(entries) < 2)
        show(self._body, len(entries) > 1)
        if len(entries) < 2:
            return
        if self._is_showing():
            # While shapes arrive, the kernel's time is better spent on them.
            if not self._drawn or not self._bench.busy:
                self._update()
        elif not self._is_drawn(self._chosen()):
            self._drawn, self._page.value = [], _WAITING

    def _on_pick(self, change: Any) -> None:
        if not self._listing:
            self._has_picked = self._has_picked or change.owner is self._candidate
            self._draw() if change.owner is self._shape else self._update()

    def _chosen(self) -> list[Entry]:
        """The baseline and its candidates, once the lists have caught up with the history."""
        entries = self._bench.entries
        self._list(self._baseline, [(entry.label, entry.number) for entry in entries], entries[0].number)
        baseline = entries[self._baseline.value - 1]
        others = [entry for entry in entries if entry is not baseline]
        options = [(entry.label, entry.number) for entry in others] + [("All the others", _ALL)] * (
            len(others) > 1
        )
        self._list(self._candidate, options, others[-1].number, keep=self._has_picked)
        return [baseline, *(entry for entry in others if self._candidate.value in (_ALL, entry.number))]

    def _is_drawn(self, chosen: list[Entry]) -> bool:
        return [id(each.data) for each in chosen] == [id(each.data) for each in self._drawn]

    def _update(self) -> None:
        chosen = self._chosen()
        if self._is_drawn(chosen):
            return
        named = list(map(_named, chosen))
        self._drawn, self._contests = named, [Contest(named[0], each) for each in named[1:]]
        labels = list(dict.fromkeys(text for each in self._contests for text in each.labels))
        usual = next((each.labels[each.find()] for each in self._contests if each.pairs), None)
        self._list(self._shape, [(clip(printable(text), 60), text) for text in labels], usual)
        say(
            self._python, f"trtlab.compare({', '.join(f'lab.studies[{each.number - 1}]' for each in chosen)})"
        )
        self._save.clear()
        self._draw()

    def _draw(self) -> None:
        shape = self._shape.value
        at = {each: each.labels.index(shape) for each in self._contests if shape in each.labels}
        self._page.value = comparison_html(self._contests, at, _GROUPS)

    def _list(self, control: Any, options: list[tuple[str, Any]], default: Any, keep: bool = True) -> None:
        value = control.value if keep and control.value in [value for _, value in options] else default
        self._listing = True
        try:
            with control.hold_sync():
                if tuple(options) != control.options:
                    control.options = tuple(options)
                control.value = value
        finally:
            self._listing = False

    def _export(self, path: Path) -> None:
        self._update()
        Comparison(self._contests).to_html(path)


def _named(entry: Entry) -> Named:
    build = entry.data.build
    precision = "" if build is None else f" {build.settings.precision}"
    return Named(f"{entry.number}. {clip(entry.data.name, 40)}{precision}", entry.data)
