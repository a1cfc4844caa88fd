"""Small pieces that the panels share. Text reaches a page only through `text_html`."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as w

from trtlab.core.errors import TrtlabError
from trtlab.views.names import printable


def text_html(text: object) -> str:
    return html.escape("\n".join(map(printable, str(text).split("\n"))))


def styled(widget: Any, *names: str) -> Any:
    """Give a widget the classes that static/lab.css knows it by."""
    for name in names:
        widget.add_class(f"lab-{name}")
    return widget


def label(text: str, *names: str) -> Any:
    """Plain text. `ipywidgets.Label` would typeset a name such as $x_{1}$."""
    return styled(w.HTML(text_html(text)), "text", *names)


def say(widget: Any, text: object) -> None:
    widget.value = text_html(text)


def attempt(action: Callable[[], object], note: Any) -> None:
    """A click has no cell to raise an error in, so a mistake goes into `note`."""
    try:
        action()
    except TrtlabError as error:
        say(note, error)


def button(text: str, action: Callable[[], object], *names: str, tooltip: str = "") -> Any:
    widget = styled(w.Button(description=text, tooltip=tooltip), *names)
    widget.on_click(lambda _: action())
    return widget


def on_enter(text: Any, action: Callable[[], object]) -> None:
    text.on_msg(lambda _, content, __: content.get("event") == "submit" and action())


def row(children: Sequence[Any], *names: str) -> Any:
    return styled(w.HBox(children), "row", *names)


def column(children: Sequence[Any], *names: str) -> Any:
    return styled(w.VBox(children), "column", *names)


def field(title: str, control: Any, *below: Any) -> Any:
    return column([label(title, "caption"), control, *below], "field")


def show(widget: Any, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def mark(widget: Any, name: str, on: bool) -> None:
    (widget.add_class if on else widget.remove_class)(f"lab-{name}")


def dispose(widget: Any) -> None:
    """Close a widget and all that it holds, since ipywidgets keeps each one alive until then."""
    parts = [
        *getattr(widget, "children", ()),
        getattr(widget, "layout", None),
        getattr(widget, "style", None),
    ]
    widget.close()
    for part in filter(None, parts):
        dispose(part)
