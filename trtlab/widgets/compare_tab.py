"""The Compare tab: builds of the history against one of them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import ipywidgets as w

from trtlab.analysis.compare.contest import Contest, Named
from trtlab.comparison import Comparison
from trtlab.core.errors import TrtlabError
from trtlab.formats.atomic import check_outputs
from trtlab.views.compare.summary import comparison_html
from trtlab.views.names import clip, printable
from trtlab.widgets.controls import button, column, field, label, mark, row, say, show, styled
from trtlab.widgets.history import Entry
from trtlab.widgets.workbench import Workbench

#: In place of an entry's number: every entry but the baseline.
_ALL = 0
_GROUPS = 15


class CompareTab:
    """Until the user picks a candidate, it is the newest entry."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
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
        self._path = styled(w.Text("comparison.html"), "compare-target", "grow")
        self._path.observe(lambda _: self._tell(""), "value")
        self._export = button("Export comparison", lambda: self._write(False), "compare-export")
        self._replace = button("Replace", lambda: self._write(True), "danger", "compare-replace")
        self._note = label("", "compare-note", "note")
        fields = [
            styled(field("Baseline", self._baseline), "grow"),
            styled(field("Candidate", self._candidate), "grow"),
            styled(field("Layers and memory at", self._shape), "grow"),
        ]
        saving = row([self._path, self._export, self._replace])
        self._body = column([row(fields, "fields"), self._page, self._python, saving, self._note])
        self._empty = label("Build or open a second engine, and compare the two here.", "note")
        self.widget = column([self._empty, self._body], "compare-tab")
        self._tell("")

    def refresh(self) -> None:
        entries = self._bench.entries
        show(self._empty, len(entries) < 2)
        show(self._body, len(entries) > 1)
        # While shapes arrive, the kernel's time is better spent on them.
        if len(entries) > 1 and not self._bench.busy:
            self._update()

    def _on_pick(self, change: Any) -> None:
        if not self._listing:
            self._has_picked = self._has_picked or change.owner is self._candidate
            self._draw() if change.owner is self._shape else self._update()

    def _update(self) -> None:
        entries = self._bench.entries
        self._list(self._baseline, [(entry.label, entry.number) for entry in entries], entries[0].number)
        baseline = entries[self._baseline.value - 1]
        others = [entry for entry in entries if entry is not baseline]
        options = [(entry.label, entry.number) for entry in others] + [("All the others", _ALL)] * (
            len(others) > 1
        )
        self._list(self._candidate, options, others[-1].number, keep=self._has_picked)
        chosen = [baseline, *(entry for entry in others if self._candidate.value in (_ALL, entry.number))]
        named = list(map(_named, chosen))
        if [id(each.data) for each in named] == [id(each.data) for each in self._drawn]:
            return
        self._drawn, self._contests = named, [Contest(named[0], each) for each in named[1:]]
        labels = list(dict.fromkeys(text for each in self._contests for text in each.labels))
        usual = next((each.labels[each.find()] for each in self._contests if each.pairs), None)
        self._list(self._shape, [(clip(printable(text), 60), text) for text in labels], usual)
        say(
            self._python, f"trtlab.compare({', '.join(f'lab.studies[{each.number - 1}]' for each in chosen)})"
        )
        self._tell("")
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

    def _write(self, replacing: bool) -> None:
        if not self._contests:
            return
        try:
            path = Path(self._path.value.strip()).expanduser().absolute()
            check_outputs([path], [item.model.source.path for item in self._bench.entries if item.model])
            if path.exists() and not replacing:
                self._tell(f'"{path}" exists. Replace it, or give another name.', True, asking=True)
                return
            self._tell("Writing…")
            self._tell(f"Saved {Comparison(self._contests).to_html(path)}.")
        except (TrtlabError, OSError, RuntimeError) as error:  # RuntimeError is pathlib's, for ~nobody.
            self._tell(str(error), True)

    def _tell(self, text: str, is_mistake: bool = False, asking: bool = False) -> None:
        show(self._replace, asking)
        show(self._export, not asking)
        mark(self._note, "mistake", is_mistake)
        say(self._note, text)


def _named(entry: Entry) -> Named:
    build = entry.data.build
    precision = "" if build is None else f" {build.settings.precision}"
    return Named(f"{entry.number}. {clip(entry.data.name, 40)}{precision}", entry.data)
