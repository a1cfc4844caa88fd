"""The Compare tab: builds of the lab's history against one of them, the baseline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ipywidgets as w

from trtlab.views.names import clip, printable
from trtlab.widgets.controls import column, field, label, row, set_text, set_visible, styled
from trtlab.widgets.save_row import SaveRow
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.workbench import Workbench
from trtlab.workflows.compare.comparison import Comparison
from trtlab.workflows.compare.diffs.study_diff import NamedStudy, StudyDiff
from trtlab.workflows.compare.summary import comparison_html

#: In the list of candidates, in place of an entry's number: every entry but the baseline.
_ALL_OTHERS = 0
_TOP_LAYER_GROUPS = 15
_WAITING = "Comparing… This waits for any cell that is running."
_MEASURING = "The studies have changed. They are compared again once the lab has finished its work."


class CompareTab:
    """Until the user picks a candidate, it is the newest entry. A hidden tab compares nothing."""

    def __init__(self, bench: Workbench, is_showing: Callable[[], bool]) -> None:
        self._bench = bench
        self._is_showing = is_showing
        #: True while this tab sets a dropdown itself, which is then not the user's pick.
        self._is_filling_dropdown = False
        self._user_picked_candidate = False
        self._diffs: list[StudyDiff] = []
        #: The baseline and the candidates that the page shows.
        self._shown_studies: list[NamedStudy] = []

        self._baseline = styled(w.Dropdown(), "compare-baseline")
        self._candidate = styled(w.Dropdown(), "compare-candidate")
        self._shape = styled(w.Dropdown(), "compare-shape")
        for dropdown in (self._baseline, self._candidate, self._shape):
            dropdown.observe(self._on_pick, "value")
        self._page = styled(w.HTML(), "comparison")
        self._python = label("", "compare-python")
        self._save = SaveRow(bench, "Export comparison", self._export, "compare-")
        self._save.path.value = "comparison.html"
        fields = [
            styled(field("Baseline", self._baseline), "grow"),
            styled(field("Candidate", self._candidate), "grow"),
            styled(field("Modules, layers and memory at", self._shape), "grow"),
        ]
        saving = [row(self._save.controls), self._save.note]
        self._body = column([row(fields, "fields"), self._page, self._python, *saving])
        self._empty = label("Build or open a second engine, and compare the two here.", "note")
        self.widget = column([self._empty, self._body], "compare-tab")

    def refresh(self) -> None:
        can_compare = len(self._bench.entries) > 1
        set_visible(self._empty, not can_compare)
        set_visible(self._body, can_compare)
        if not can_compare:
            return
        self._save.refresh()
        if self._is_showing():
            # While shapes arrive, the kernel's time is better spent on them.
            if not self._shown_studies or not self._bench.busy:
                self._compare_chosen()
            elif not self._is_shown(self._chosen_entries()):
                self._withdraw_result(_MEASURING)
        elif not self._is_shown(self._chosen_entries()):
            self._shown_studies = []
            self._withdraw_result(_WAITING)

    def choose(self, baseline: Entry, candidate: Entry) -> None:
        """Set the two dropdowns. The next `refresh` of the showing tab compares them."""
        options = _entry_options(self._bench.entries)
        self._fill_dropdown(self._baseline, options, baseline.number, keep=False)
        self._fill_dropdown(self._candidate, options, candidate.number, keep=False)
        self._user_picked_candidate = candidate is not self._bench.entries[-1]

    def _withdraw_result(self, reason: str) -> None:
        """Take a comparison that is out of date off the page, with the line that says it was saved."""
        self._diffs = []
        self._page.value = reason
        self._save.clear()

    def _on_pick(self, change: Any) -> None:
        if self._is_filling_dropdown:
            return
        if change.owner is self._candidate:
            self._user_picked_candidate = True
        if change.owner is self._shape and self._diffs:
            self._draw_page()
        else:
            self._compare_chosen()

    def _chosen_entries(self) -> list[Entry]:
        """Bring the dropdowns up to date with the history, and give the baseline and then its candidates."""
        entries = self._bench.entries
        self._fill_dropdown(self._baseline, _entry_options(entries), entries[0].number)
        baseline = entries[self._baseline.value - 1]

        others = [entry for entry in entries if entry is not baseline]
        options = _entry_options(others)
        if len(others) > 1:
            options.append(("All the others", _ALL_OTHERS))
        self._fill_dropdown(self._candidate, options, others[-1].number, keep=self._user_picked_candidate)
        candidates = [entry for entry in others if self._candidate.value in (_ALL_OTHERS, entry.number)]
        return [baseline, *candidates]

    def _is_shown(self, entries: list[Entry]) -> bool:
        """Whether the page shows these very studies. An entry's data is replaced with each measurement."""
        return [id(entry.data) for entry in entries] == [id(study.data) for study in self._shown_studies]

    def _compare_chosen(self) -> None:
        entries = self._chosen_entries()
        arguments = ", ".join(self._bench.study_expression(entry) for entry in entries)
        set_text(self._python, f"trtlab.compare({arguments})")
        if self._diffs and self._is_shown(entries):
            return
        studies = [_named_study(entry) for entry in entries]
        baseline, *candidates = studies
        self._diffs = [StudyDiff(baseline, candidate) for candidate in candidates]
        self._shown_studies = studies
        self._fill_dropdown(self._shape, self._shape_options(), self._default_shape())
        self._save.clear()
        self._draw_page()

    def _shape_options(self) -> list[tuple[str, str]]:
        """Every shape that any candidate shares with the baseline, once."""
        captions = {}
        for diff in self._diffs:
            for shape in diff.labels:
                captions[shape] = clip(printable(shape), 60)
        return [(caption, shape) for shape, caption in captions.items()]

    def _default_shape(self) -> str | None:
        for diff in self._diffs:
            if diff.pairs:
                return diff.labels[diff.pair_index()]
        return None

    def _draw_page(self) -> None:
        shape = self._shape.value
        shown_pairs = {diff: diff.labels.index(shape) for diff in self._diffs if shape in diff.labels}
        self._page.value = comparison_html(self._diffs, shown_pairs, _TOP_LAYER_GROUPS)

    def _fill_dropdown(
        self, dropdown: Any, options: list[tuple[str, Any]], default: Any, keep: bool = True
    ) -> None:
        """Set the options. With `keep`, the selection stays if it is still among them."""
        selected = default
        if keep and dropdown.value in [value for _, value in options]:
            selected = dropdown.value
        self._is_filling_dropdown = True
        try:
            with dropdown.hold_sync():
                if tuple(options) != dropdown.options:
                    dropdown.options = tuple(options)
                dropdown.value = selected
        finally:
            self._is_filling_dropdown = False

    def _export(self, path: Path) -> None:
        self._compare_chosen()
        Comparison(self._diffs).to_html(path)


def _entry_options(entries: Sequence[Entry]) -> list[tuple[str, int]]:
    return [(entry.label, entry.number) for entry in entries]


def _named_study(entry: Entry) -> NamedStudy:
    """Named like `2. model.onnx fp16`."""
    name = f"{entry.number}. {clip(entry.data.name, 40)}"
    if entry.data.build is not None:
        name += f" {entry.data.build.settings.precision}"
    return NamedStudy(name, entry.data)
