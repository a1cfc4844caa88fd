"""The history, and what can be done with the chosen study: save it, export it, or see its Python."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w

from trtlab.core.errors import InputError
from trtlab.formats.atomic import atomic_write
from trtlab.widgets.controls import button, column, label, row, say, show, styled
from trtlab.widgets.save_row import SaveRow
from trtlab.widgets.state.history import Entry
from trtlab.widgets.state.options import python_for
from trtlab.widgets.state.workbench import Workbench


def save_engine(entry: Entry, path: Any) -> Path:
    if entry.engine is None:
        raise InputError(f"There is no engine to save. {_why_no_engine(entry)}")
    if not entry.engine.exists():
        raise InputError("The engine is gone, since its lab was closed. Build it again.")
    with entry.engine.open("rb") as engine, atomic_write(path) as file:
        shutil.copyfileobj(engine, file)
    return Path(path).expanduser()


#: For each kind of file: its button, its suffix and its writer.
_FILES: dict[str, tuple[str, str, Callable[[Entry, Path], object]]] = {
    "study": ("Save study", ".trtlab", lambda entry, path: entry.study.save(path)),
    "engine": ("Save engine", ".engine", save_engine),
    "report": ("Export report", ".html", lambda entry, path: entry.study.to_html(path)),
}


class Toolbar:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._listing = False
        self._saving: tuple[str, Entry] | None = None
        self._history = styled(w.Dropdown(), "history", "grow")
        self._history.observe(self._choose, "value")
        self._buttons = {
            kind: button(title, partial(self._ask, kind), f"save-{kind}")
            for kind, (title, *_) in _FILES.items()
        }
        self._shows_python = styled(w.ToggleButton(description="Python"), "show-python")
        self._shows_python.observe(lambda _: bench.on_change(), "value")
        self._python = label("", "python")
        self._what = label("", "caption")
        self._save = SaveRow(bench, "Save", self._write)
        self._dialog = row([self._what, *self._save.controls, button("Close", self._dismiss, "quiet")])
        bar = row([label("History", "caption"), self._history, *self._buttons.values(), self._shows_python])
        self.widget = column([bar, self._dialog, self._save.note, self._python], "toolbar")
        self._dismiss()

    def refresh(self) -> None:
        entry, entries = self._bench.current, self._bench.entries
        show(self.widget, entry is not None)
        if entry is None:
            return
        self._listing = True
        try:
            options = tuple((item.label, item.number) for item in entries)
            with self._history.hold_sync():
                if options != self._history.options:
                    self._history.options = options
                self._history.value = entry.number
        finally:
            self._listing = False
        self._buttons["engine"].disabled = entry.engine is None
        self._buttons["engine"].tooltip = _why_no_engine(entry) if entry.engine is None else ""
        show(self._python, self._shows_python.value)
        if self._shows_python.value:
            say(self._python, python_for(entry))
        if self._saving is not None and self._saving[1] is not entry and not self._bench.busy:
            self._dismiss()

    def _choose(self, change: Any) -> None:
        if not self._listing and change.new is not None:
            self._bench.choose(self._bench.entries[change.new - 1])

    def _ask(self, kind: str) -> None:
        if (entry := self._bench.current) is None:
            return
        self._saving = (kind, entry)
        # A study's name comes from a file, and must not choose the folder.
        stem = re.sub(r"[^\w.-]+", "_", re.sub(r"\.\w+$", "", entry.data.name)).strip("._")[:80] or "model"
        precision = "" if entry.data.build is None else f"-{entry.data.build.settings.precision}"
        self._save.path.value = stem + precision + _FILES[kind][1]
        say(self._what, f"{_FILES[kind][0]} {entry.number} as")
        self._save.clear()
        show(self._dialog, True)

    def _write(self, path: Path) -> None:
        if self._saving is None:
            raise InputError("Nothing was saved. Press the button of what to save again.")
        kind, entry = self._saving
        _FILES[kind][2](entry, path)
        self._dismiss()

    def _dismiss(self) -> None:
        self._saving = None
        show(self._dialog, False)
        self._save.clear()


def _why_no_engine(entry: Entry) -> str:
    return "A study does not hold its engine." if entry.model is None else "The CPU backend builds none."
