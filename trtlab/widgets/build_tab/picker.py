"""Choosing what to open: a typed path, a file browser on the kernel's machine, or a sample."""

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
from trtlab.widgets.controls import button, column, label, mark, on_enter, row, say, show, styled
from trtlab.widgets.state.sources import recorded_sample

_SAMPLES: dict[str, Callable[[], Any]] = {
    "Model: small encoder": lambda: api.sample_model("encoder"),
    "Model: small ResNet": lambda: api.sample_model("resnet"),
    "GPU study: BERT-base": lambda: recorded_sample("encoder"),
    "GPU study: ResNet-50": lambda: recorded_sample("resnet"),
}
_MOST_FILES = 2000


class Picker:
    def __init__(self, on_open: Callable[[Any], None]) -> None:
        self._on_open = on_open
        hint = "Path of an ONNX model, an engine, a saved study or trtexec's files"
        self.path = styled(w.Text(placeholder=hint), "path", "grow")
        on_enter(self.path, self._open_path)
        self._samples = styled(w.Dropdown(options=["Samples…", *_SAMPLES]), "samples")
        self._samples.observe(self._take_sample, "value")
        self._place = label("", "note")
        self._files = styled(w.Select(options=[], rows=9), "files")
        self._files.observe(self._take_file, "value")
        self._browser = column([self._place, self._files])
        self._note = label("", "open-note")
        show(self._browser, False)
        buttons = [button("Open", self._open_path, "open"), button("Browse", self._toggle, "browse")]
        self.widget = column([row([self.path, *buttons, self._samples]), self._browser, self._note])

    def _open_path(self) -> None:
        if typed := self.path.value.strip():
            self._open(lambda: typed)
        else:
            self._tell("Type a path, browse for a file, or choose a sample.", True)

    def _take_sample(self, change: Any) -> None:
        if change.new in _SAMPLES:
            self._open(_SAMPLES[change.new])
            self._samples.index = 0

    def _open(self, get: Callable[[], Any]) -> None:
        self._tell("Reading…", False)
        try:
            self._on_open(get())
        except (TrtlabError, OSError, RuntimeError) as error:  # RuntimeError is pathlib's, for ~nobody.
            self._tell(str(error), True)
        else:
            self._tell("", False)
            show(self._browser, False)

    def _toggle(self) -> None:
        opening = self._browser.layout.display == "none"
        if opening:
            typed = Path(os.path.expanduser(self.path.value.strip())).absolute()  # noqa: PTH111 (never raises)
            self._list(next(place for place in (typed, *typed.parents) if os.path.isdir(place)))  # noqa: PTH112
        show(self._browser, opening)

    def _take_file(self, change: Any) -> None:
        if change.new is None:
            return
        self.path.value = str(change.new)
        if change.new.is_dir():
            self._list(change.new)
        else:
            self._open(lambda: change.new)

    def _list(self, folder: Path) -> None:
        try:
            found = sorted(item for item in folder.iterdir() if not item.name.startswith("."))
        except OSError as error:
            self._tell(f'Cannot list "{folder}": {error.strerror}.', True)
            return
        folders, files = [("../", folder.parent)], []
        for item in found[:_MOST_FILES]:
            with suppress(OSError):
                if item.is_dir():
                    folders.append((printable(f"{item.name}/"), item))
                elif item.is_file():
                    files.append((printable(f"{item.name}  ({size(item.stat().st_size)})"), item))
        cut = f" (the first {_MOST_FILES:,} of {len(found):,}; type the path of any other)"
        say(self._place, f"{folder}{cut if len(found) > _MOST_FILES else ''}")
        self._tell("", False)
        # With nothing selected, new options select nothing.
        self._files.index = None
        self._files.options = folders + files

    def _tell(self, text: str, is_mistake: bool) -> None:
        say(self._note, text)
        mark(self._note, "mistake", is_mistake)
