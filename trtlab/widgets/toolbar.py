"""The history, and what can be done with the chosen study: save it, export it, or see its commands."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets as w

from trtlab.core.errors import InputError
from trtlab.formats.atomic import atomic_write
from trtlab.formats.source import user_path
from trtlab.study import Study
from trtlab.widgets.controls import button, column, label, row, set_text, set_visible, styled
from trtlab.widgets.save_row import SaveRow
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.options import python_for
from trtlab.widgets.state.workbench import Workbench


def save_engine(entry: Entry, path: Any) -> Path:
    """Copy the engine that an entry measured to `path`."""
    if entry.engine is None:
        raise InputError(f"There is no engine to save. {_why_no_engine(entry)}")
    if not entry.engine.exists():
        raise InputError("The engine is gone, since its lab was closed. Build it again.")
    with entry.engine.open("rb") as engine, atomic_write(path) as file:
        shutil.copyfileobj(engine, file)
    return user_path(path)


def _why_no_engine(entry: Entry) -> str:
    if entry.model is None:
        return "A study does not hold its engine."
    return "The CPU backend builds none."


class _FileKind(NamedTuple):
    """A kind of file that the toolbar has a button for."""

    title: str
    suffix: str
    write: Callable[[Entry, Path], object]


_FILE_KINDS = {
    "study": _FileKind("Save study", ".trtlab", lambda entry, path: entry.study.save(path)),
    "engine": _FileKind("Save engine", ".engine", save_engine),
    "report": _FileKind("Export report", ".html", lambda entry, path: entry.study.to_html(path)),
}


class _SaveRequest(NamedTuple):
    kind: _FileKind
    entry: Entry


class Toolbar:
    """The row above the tabs. The save dialog, the Python and the trtexec command open under it."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        #: True while code sets the history dropdown, so that this is not taken for the user's choice.
        self._is_updating_history = False
        #: What the save dialog is open for.
        self._save_request: _SaveRequest | None = None
        #: The study that the "Saved" line is about.
        self._saved_study: Study | None = None

        self._history = styled(w.Dropdown(), "history", "grow")
        self._history.observe(self._on_history_pick, "value")
        self._buttons = {}
        for name, kind in _FILE_KINDS.items():
            self._buttons[name] = button(kind.title, partial(self._open_dialog, kind), f"save-{name}")
        self._python_toggle = styled(w.ToggleButton(description="Python"), "show-python")
        self._python_toggle.observe(lambda _: bench.on_change(), "value")
        self._python = label("", "python")
        self._trtexec_toggle = styled(w.ToggleButton(description="trtexec"), "show-trtexec")
        self._trtexec_toggle.observe(lambda _: bench.on_change(), "value")
        self._trtexec = label("", "study-command")

        self._dialog_caption = label("", "caption")
        self._save_row = SaveRow(bench, "Save", self._write_file)
        close_button = button("Close", self._close_dialog, "quiet")
        self._dialog = row([self._dialog_caption, *self._save_row.controls, close_button])

        toggles = [self._python_toggle, self._trtexec_toggle]
        bar = row([label("History", "caption"), self._history, *self._buttons.values(), *toggles])
        self.widget = column([bar, self._dialog, self._save_row.note, self._python, self._trtexec], "toolbar")
        self._close_dialog()

    def refresh(self) -> None:
        entry = self._bench.current
        set_visible(self.widget, entry is not None)
        if entry is None:
            return
        self._update_history(entry)

        engine_button = self._buttons["engine"]
        engine_button.disabled = entry.engine is None
        if entry.engine is None:
            engine_button.tooltip = _why_no_engine(entry)
        else:
            engine_button.tooltip = ""

        set_visible(self._python, self._python_toggle.value)
        if self._python_toggle.value:
            set_text(self._python, python_for(entry, self._bench.study_expression(entry)))
        set_visible(self._trtexec, self._trtexec_toggle.value)
        if self._trtexec_toggle.value:
            set_text(self._trtexec, entry.study.trtexec)

        request = self._save_request
        if request is not None and request.entry is not entry and not self._bench.busy:
            self._close_dialog()
        if self._save_request is None and entry.study is not self._saved_study:
            self._save_row.clear()
        self._save_row.refresh()

    def _update_history(self, current: Entry) -> None:
        options = tuple((entry.label, entry.number) for entry in self._bench.entries)
        self._is_updating_history = True
        try:
            with self._history.hold_sync():
                if options != self._history.options:
                    self._history.options = options
                self._history.value = current.number
        finally:
            self._is_updating_history = False

    def _on_history_pick(self, change: Any) -> None:
        number = change.new
        if not self._is_updating_history and number is not None:
            self._bench.choose(self._bench.entries[number - 1])

    def _open_dialog(self, kind: _FileKind) -> None:
        entry = self._bench.current
        if entry is None:
            return
        self._save_request = _SaveRequest(kind, entry)
        self._save_row.path.value = _suggested_stem(entry) + kind.suffix
        set_text(self._dialog_caption, f"{kind.title} {entry.number} as")
        self._save_row.clear()
        set_visible(self._dialog, True)

    def _write_file(self, path: Path) -> None:
        if self._save_request is None:
            raise InputError("Nothing was saved. Press the button of what to save again.")
        kind, entry = self._save_request
        self._saved_study = entry.study
        kind.write(entry, path)
        self._close_dialog()

    def _close_dialog(self) -> None:
        self._save_request = None
        set_visible(self._dialog, False)
        self._save_row.clear()


def _suggested_stem(entry: Entry) -> str:
    """A file name without a suffix, such as `resnet-fp16`."""
    stem = re.sub(r"\.\w+$", "", entry.data.name)
    # A study's name comes from a file, so it must not be able to choose the folder.
    stem = re.sub(r"[^\w.-]+", "_", stem)
    stem = stem.strip("._")[:80] or "model"
    if entry.data.build is None:
        return stem
    return f"{stem}-{entry.data.build.settings.precision}"
