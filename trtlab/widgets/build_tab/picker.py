"""Choosing what to open: a typed path, a file browser on the kernel's machine, a variable, or a sample."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ipywidgets as w

from trtlab import api
from trtlab.core.errors import TrtlabError
from trtlab.views.names import printable
from trtlab.views.numbers import size
from trtlab.widgets.build_tab.inputs_field import VariableList
from trtlab.widgets.controls import (
    button,
    column,
    label,
    on_enter,
    row,
    set_class,
    set_text,
    set_visible,
    styled,
)
from trtlab.widgets.state.sources import recorded_sample
from trtlab.widgets.state.variables import model_variables, notebook_variables

_SAMPLES: dict[str, Callable[[], Any]] = {
    "Model: small encoder": lambda: api.sample_model("encoder"),
    "Model: small ResNet": lambda: api.sample_model("resnet"),
    "GPU study: BERT-base": lambda: recorded_sample("encoder"),
    "GPU study: ResNet-50": lambda: recorded_sample("resnet"),
}
_MAX_LISTED_FILES = 2000


class Picker:
    """Calls `on_open` with the path or the object that the user picks, and shows any error that it raises.

    `on_edit` is called whenever the path changes.
    """

    def __init__(self, on_open: Callable[[Any], None], on_edit: Callable[[], None]) -> None:
        self._on_open = on_open
        self._on_edit = on_edit
        #: What `show_path` last put in the box.
        self._shown_path = ""
        hint = "Path of an ONNX model, an engine, a saved study or trtexec's files"
        self.path = styled(w.Text(placeholder=hint), "path", "grow")
        self.path.observe(self._on_path_edit, "value")
        on_enter(self.path, self._open_typed_path)
        self._samples = styled(w.Dropdown(options=["Samples…", *_SAMPLES]), "samples")
        self._samples.observe(self._on_sample_pick, "value")

        self._folder_caption = label("", "note")
        self._files = styled(w.Select(options=[], rows=9), "files")
        self._files.observe(self._on_file_pick, "value")
        self._browser = column([self._folder_caption, self._files])
        self._note = label("", "open-note")
        set_visible(self._browser, False)

        open_button = button("Open", self._open_typed_path, "open")
        browse_button = button("Browse", self._toggle_browser, "browse")
        self.variables = VariableList(model_variables, self._open_variable, "model-variables")
        controls = row([self.path, open_button, browse_button, self.variables.widget, self._samples])
        self.widget = column([controls, self._browser, self._note])

    @property
    def unopened_path(self) -> str:
        """The path that the user has typed and not opened, or an empty text."""
        typed: str = self.path.value.strip()
        if typed == self._shown_path.strip():
            return ""
        return typed

    def show_path(self, text: str) -> None:
        """Show the path of what has just been opened or listed."""
        self._shown_path = text
        self.path.value = text
        self._set_note("")

    def add_below(self, widget: Any) -> None:
        """Show a widget under the picker's own."""
        self.widget.children = [*self.widget.children, widget]

    def _on_path_edit(self, _: object) -> None:
        self._set_note("")
        self._on_edit()

    def _open_typed_path(self) -> None:
        typed = self.path.value.strip()
        if typed:
            self._open(lambda: typed)
        else:
            self._set_note("Type a path, browse for a file, or choose a sample.", is_mistake=True)

    def _on_sample_pick(self, change: Any) -> None:
        if change.new in _SAMPLES:
            self._open(_SAMPLES[change.new])
            self._samples.index = 0

    def _open_variable(self, name: str) -> None:
        self._open(lambda: notebook_variables().get(name))

    def _on_file_pick(self, change: Any) -> None:
        path = change.new
        if path is None:
            return
        if path.is_dir():
            self.show_path(str(path))
            self._list_folder(path)
        else:
            self.path.value = str(path)
            self._open(lambda: path)

    def _open(self, get_source: Callable[[], Any]) -> None:
        """The source comes from a function, since making a sample takes time and can fail too."""
        self._set_note("Reading…")
        try:
            self._on_open(get_source())
        except (TrtlabError, OSError) as error:
            self._set_note(str(error), is_mistake=True)
        else:
            self._set_note("")
            set_visible(self._browser, False)

    def _toggle_browser(self) -> None:
        was_hidden = self._browser.layout.display == "none"
        if was_hidden:
            self._list_folder(_nearest_folder(self.path.value.strip()))
        set_visible(self._browser, was_hidden)

    def _list_folder(self, folder: Path) -> None:
        try:
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        except OSError as error:
            self._set_note(f'Cannot list "{folder}": {error.strerror}.', is_mistake=True)
            return
        caption = str(folder)
        if len(paths) > _MAX_LISTED_FILES:
            caption += f" (the first {_MAX_LISTED_FILES:,} of {len(paths):,}; type the path of any other)"
        options = [("../", folder.parent), *_browser_options(paths[:_MAX_LISTED_FILES])]
        set_text(self._folder_caption, caption)
        self._set_note("")
        # If anything were still selected, ipywidgets would select the first of the new options.
        self._files.index = None
        self._files.options = options

    def _set_note(self, text: str, *, is_mistake: bool = False) -> None:
        set_text(self._note, text)
        set_class(self._note, "mistake", is_mistake)


def _nearest_folder(typed: str) -> Path:
    """The typed path if it is a folder, or else the closest folder above it that exists."""
    # These two functions of os.path never raise, whatever was typed. Those of pathlib can.
    path = Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111
    while not os.path.isdir(path) and path != path.parent:  # noqa: PTH112
        path = path.parent
    return path


def _browser_options(paths: list[Path]) -> list[tuple[str, Path]]:
    """A label for each path that can be read: the folders first, then the files with their sizes."""
    folders = []
    files = []
    for path in paths:
        with suppress(OSError):
            if path.is_dir():
                folders.append((printable(f"{path.name}/"), path))
            elif path.is_file():
                text = f"{path.name}  ({size(path.stat().st_size)})"
                files.append((printable(text), path))
    return folders + files
