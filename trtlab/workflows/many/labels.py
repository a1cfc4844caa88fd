"""A grid's values as a build's label and the frame show them."""

from __future__ import annotations

from typing import Any

from trtlab.core.options.declaration import Argument
from trtlab.core.options.list_kinds import ListKind
from trtlab.core.options.special_kinds import Function, function_name
from trtlab.workflows.many.keys import canonical, is_path

_LONGEST_LIST_SHOWN = 60


class ShownValues:
    """The values of one argument. Those that differ are never shown alike, since a label names one build."""

    def __init__(self, argument: Argument | None) -> None:
        """`argument` is None for `profiles`, which is no option."""
        self._argument = argument
        self._numbers: dict[str, int] = {}
        self._functions: dict[str, Any] = {}

    def shown(self, value: Any) -> Any:
        """A text, a number or a short list as it is. Any other value is numbered: "#0", "#1"."""
        argument = self._argument
        if argument is not None and isinstance(argument.option.kind, ListKind):
            return self._list(argument.option.kind.item_texts(argument.check(value)))
        if argument is not None and isinstance(argument.option.kind, Function) and callable(value):
            return self._function(value)
        if is_path(value):
            return str(value)
        if value is None or isinstance(value, int | float):
            return value
        return self._number(value)

    def _list(self, items: list[str]) -> str | None:
        if not items:
            return None
        text = ",".join(items)
        if len(text) <= _LONGEST_LIST_SHOWN and text != "None":
            return text
        return self._number(items)

    def _function(self, function: Any) -> str:
        name = function_name(function)
        if self._functions.setdefault(name, function) == function:
            return name
        return f"{name} {self._number(id(function))}"

    def _number(self, value: Any) -> str:
        number = self._numbers.setdefault(repr(canonical(value)), len(self._numbers))
        return f"#{number}"


def label_word(name: str, shown: Any) -> str:
    if name == "precision":
        return str(shown)
    return f"{name}={shown}"
