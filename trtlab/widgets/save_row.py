"""A file's name and the button that writes it, which asks before it replaces a file."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from trtlab.core.errors import TrtlabError
from trtlab.views.numbers import size
from trtlab.widgets.controls import button, label, mark, on_enter, say, show, styled
from trtlab.widgets.state.workbench import Workbench


class SaveRow:
    """The owner lays out `controls` and `note`. Their classes start with `prefix`."""

    def __init__(
        self, bench: Workbench, title: str, write: Callable[[Path], object], prefix: str = ""
    ) -> None:
        self._bench, self._write = bench, write
        #: The existing file that the user has been asked about.
        self._asked: Path | None = None
        self.path = styled(w.Text(), f"{prefix}target", "grow")
        self.path.observe(lambda _: self.clear(), "value")
        on_enter(self.path, lambda: self._save(False))
        self._confirm = button(title, lambda: self._save(False), "primary", f"{prefix}confirm")
        self._replace = button("Replace", lambda: self._save(True), "danger", f"{prefix}replace")
        self.controls = [self.path, self._confirm, self._replace]
        self.note = label("", "note", f"{prefix}saved")
        self.clear()

    def clear(self) -> None:
        self._tell("")

    def _save(self, replacing: bool) -> None:
        try:
            path = Path(self.path.value.strip()).expanduser().absolute()
            self._bench.check_output(path)
            if path.exists() and not (replacing and path == self._asked):
                self._tell(f'"{path}" exists. Replace it, or give another name.', True, asking=path)
                return
            self._tell("Writing…")
            self._write(path)
            self._tell(f"Saved {path} ({size(path.stat().st_size)}).")
        except (TrtlabError, OSError, RuntimeError) as error:  # RuntimeError is pathlib's, for ~nobody.
            self._tell(str(error), True)

    def _tell(self, text: str, is_mistake: bool = False, asking: Path | None = None) -> None:
        self._asked = asking
        show(self._replace, asking is not None)
        show(self._confirm, asking is None)
        mark(self.note, "mistake", is_mistake)
        say(self.note, text)
