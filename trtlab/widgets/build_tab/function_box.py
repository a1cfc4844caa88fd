"""The text box for `configure`: a function among the notebook's variables, or file.py:function."""

from __future__ import annotations

import sys
from typing import Any

import ipywidgets as w

from trtlab.core.errors import InputError, did_you_mean
from trtlab.core.options.special_kinds import function_name, split_function_path
from trtlab.formats.source import read_head
from trtlab.widgets.state.variables import notebook_name


class FunctionBox(w.Text):
    """A name is looked up each time that it is read, so a cell that is run again counts at the next build."""

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder)
        #: Functions that Python gave and that no variable holds, by the text that stands for each.
        self._unnamed: dict[str, Any] = {}

    def text_for(self, function: Any) -> str:
        """The text that `function()` turns back into this function."""
        if isinstance(function, str):
            return function
        name = notebook_name(id(function))
        if name is not None and name.isidentifier():
            return name
        text = f"{function_name(function)} (from Python)"
        if self._unnamed.get(text, function) is not function:
            text = f"{function_name(function)} (from Python, {len(self._unnamed) + 1})"
        self._unnamed[text] = function
        return text

    def function(self) -> Any:
        """The function that the text names, or the text itself if it names one in a file."""
        text = self.value.strip()
        if text in self._unnamed:
            return self._unnamed[text]
        in_file = split_function_path(text)
        if in_file is not None:
            read_head(in_file[0])  # Refuses a file that cannot be read.
        elif text.isidentifier():
            return _notebook_function(text)
        return text


def _notebook_function(name: str) -> Any:
    variables = vars(sys.modules["__main__"]).copy()
    functions = {key: value for key, value in variables.items() if callable(value)}
    if name not in functions:
        raise InputError(
            f'The notebook has no function "{name}".{did_you_mean(name, functions)} '
            "Run the cell that defines it, or give file.py:function."
        )
    return functions[name]
