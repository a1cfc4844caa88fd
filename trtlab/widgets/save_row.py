"""A file's name and the button that writes it, which asks before it replaces a file."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from trtlab.core.errors import TrtlabError
from trtlab.views.numbers import size
from trtlab.widgets.controls import button, label, on_enter, set_class, set_text, set_visible, styled
from trtlab.widgets.state.workbench import Workbench


class SaveRow:
    """A path box with a button that calls `write`.

    Its owner lays out `controls` and `note`. Their CSS classes start with `prefix`.
    """

    def __init__(
        self, bench: Workbench, title: str, write: Callable[[Path], object], prefix: str = ""
    ) -> None:
        self._bench = bench
        self._write = write
        #: The existing file that the Replace button is offered for.
        self._path_to_replace: Path | None = None
        self.path = styled(w.Text(), f"{prefix}target", "grow")
        self.path.observe(lambda _: self.clear(), "value")
        on_enter(self.path, self._save)
        self._save_button = button(title, self._save, "primary", f"{prefix}confirm")
        self._replace_button = button("Replace", self._replace, "danger", f"{prefix}replace")
        self.controls = [self.path, self._save_button, self._replace_button]
        self.note = label("", "note", f"{prefix}saved")
        self.clear()

    def clear(self) -> None:
        """Remove the note, and any offer to replace a file."""
        self._set_note("")

    def _replace(self) -> None:
        self._save(may_replace=self._path_to_replace)

    def _save(self, may_replace: Path | None = None) -> None:
        try:
            path = Path(self.path.value.strip()).expanduser().absolute()
            self._bench.check_output(path)
            if path.exists() and path != may_replace:
                question = f'"{path}" exists. Replace it, or give another name.'
                self._set_note(question, is_mistake=True, offer_to_replace=path)
                return
            self._set_note("Writing…")
            self._write(path)
            self._set_note(f"Saved {path} ({size(path.stat().st_size)}).")
        except (TrtlabError, OSError, RuntimeError) as error:  # pathlib raises RuntimeError for ~nobody.
            self._set_note(str(error), is_mistake=True)

    def _set_note(self, text: str, *, is_mistake: bool = False, offer_to_replace: Path | None = None) -> None:
        self._path_to_replace = offer_to_replace
        set_visible(self._replace_button, offer_to_replace is not None)
        set_visible(self._save_button, offer_to_replace is None)
        set_class(self.note, "mistake", is_mistake)
        set_text(self.note, text)
