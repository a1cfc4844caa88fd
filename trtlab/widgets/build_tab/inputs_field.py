"""The box for input data, and the dropdown of notebook variables that it and the picker have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from trtlab.core.errors import TrtlabError
from trtlab.views.names import printable
from trtlab.widgets.controls import column, label, row, set_text, set_visible, styled
from trtlab.widgets.state.input_data import InputData
from trtlab.widgets.state.variables import data_variables


class VariableList:
    """Calls `on_pick` with a variable's name. `find` gives the names, each with its class's."""

    def __init__(
        self, find: Callable[[], dict[str, str]], on_pick: Callable[[str], None], style: str
    ) -> None:
        self._find = find
        self._on_pick = on_pick
        self.widget = styled(w.Dropdown(layout={"width": "auto"}), style)
        self.widget.observe(self._on_change, "value")
        self.refresh()

    def refresh(self) -> None:
        """List the variables as they are now. With none, the dropdown is hidden."""
        variables = [(printable(f"{name} ({kind})"), name) for name, kind in self._find().items()]
        options = (("Variables…", ""), *variables)
        if options != self.widget.options:
            self.widget.options = options
            self.widget.index = 0
        set_visible(self.widget, bool(variables))

    def _on_change(self, change: Any) -> None:
        if change.new:
            self.widget.index = 0
            self._on_pick(change.new)


class InputsField:
    """Keeps `data` as the user types it. It then calls `on_change`, and shows any error that this raises."""

    def __init__(self, data: InputData, on_change: Callable[[], None]) -> None:
        self._data = data
        self._on_change = on_change
        hint = "A variable, an .npz file or a folder of them. Left empty, it is generated"
        self._text = styled(w.Text(placeholder=hint, continuous_update=False), "input-data", "grow")
        self._text.observe(self._on_edit, "value")
        self.variables = VariableList(data_variables, self._on_pick, "data-variables")
        self._mistake = label("", "mistake", "input-mistake")
        controls = row([label("Input data", "caption"), self._text, self.variables.widget])
        self.widget = column([controls, self._mistake])

    def show(self, mistake: str = "") -> None:
        """Show what code has put in `data`."""
        self._text.value = self._data.text
        set_text(self._mistake, mistake)

    def _on_pick(self, name: str) -> None:
        self._data.text = name
        self._apply()

    def _on_edit(self, change: Any) -> None:
        if change.new != self._data.text:
            self._data.text = change.new
            self._apply()

    def _apply(self) -> None:
        self.show()
        try:
            self._on_change()
        except TrtlabError as error:
            self.show(str(error))
