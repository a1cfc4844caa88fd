"""The box that takes a pasted trtexec command."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from trtlab.core.errors import InputError, TrtlabError
from trtlab.formats.trtexec.command.reading import read_pasted_command
from trtlab.widgets.controls import button, column, label, row, set_class, set_text, styled

_MOST_ROWS = 8
_CHARACTERS_PER_ROW = 100


class TrtexecBox:
    """Calls `on_fill` with the command's arguments, which returns the names of those that it left out.

    `on_edit` is called whenever the text changes.
    """

    def __init__(self, on_fill: Callable[[dict[str, Any]], list[str]], on_edit: Callable[[], None]) -> None:
        self._on_fill = on_fill
        self._on_edit = on_edit
        self._is_unread = False
        hint = "Or paste a trtexec command, or a log's &&&& RUNNING line"
        self._text = styled(w.Textarea(placeholder=hint, rows=1), "command", "grow")
        self._text.observe(self._on_text_change, "value")
        self._note = label("", "note", "command-note")
        fill_button = button("Fill the form", self._fill, "fill-from-command")
        self.widget = column([row([self._text, fill_button]), self._note], "trtexec")

    def check_is_read(self) -> None:
        """Refuse to build while the box shows a command that the form does not hold."""
        if self._is_unread:
            raise InputError(
                'The pasted command is not in the form. Press "Fill the form", or clear its box.'
            )

    def _on_text_change(self, _: object) -> None:
        row_count = sum(1 + len(line) // _CHARACTERS_PER_ROW for line in self._text.value.split("\n"))
        self._text.rows = min(row_count, _MOST_ROWS)
        self._is_unread = bool(self._text.value.strip())
        self._show([])
        self._on_edit()

    def _fill(self) -> None:
        try:
            command = read_pasted_command(self._text.value)
            left_out = self._on_fill(command.arguments)
        except (TrtlabError, OSError) as error:
            self._show([str(error)], is_mistake=True)
            return
        self._is_unread = False
        lines = ["The form now holds this command.", *command.notices]
        if left_out:
            lines.append(f"The form has no place for {', '.join(left_out)}. Use `trtlab.explore` for that.")
        self._show(lines)

    def _show(self, lines: list[str], is_mistake: bool = False) -> None:
        set_text(self._note, "\n".join(lines))
        set_class(self._note, "mistake", is_mistake)
