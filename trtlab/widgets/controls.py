"""Small pieces that the panels share. Text reaches a page only through `text_html`."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as w

from trtlab.core.errors import TrtlabError
from trtlab.views.names import printable


def text_html(text: object) -> str:
    """Untrusted text as HTML that shows it literally. Line breaks are kept."""
    lines = [printable(line) for line in str(text).split("\n")]
    return html.escape("\n".join(lines))


def styled(widget: Any, *classes: str) -> Any:
    """Give a widget CSS classes of static/lab.css, named without their `lab-` prefix, and return it."""
    for name in classes:
        widget.add_class(f"lab-{name}")
    return widget


def set_class(widget: Any, name: str, on: bool) -> None:
    """Add or remove one such CSS class."""
    if on:
        widget.add_class(f"lab-{name}")
    else:
        widget.remove_class(f"lab-{name}")


def set_visible(widget: Any, visible: bool) -> None:
    """Show or hide a widget."""
    widget.layout.display = None if visible else "none"


def label(text: str, *classes: str) -> Any:
    """A widget of plain text. `ipywidgets.Label` would typeset a name such as $x_{1}$."""
    return styled(w.HTML(text_html(text)), "text", *classes)


def set_text(widget: Any, text: object) -> None:
    """Set the text of a `label`."""
    widget.value = text_html(text)


def run_showing_error(action: Callable[[], object], note: Any) -> None:
    """Run a button's action, and show any error in the label `note`. A click has no cell to raise it in."""
    try:
        action()
    except TrtlabError as error:
        set_text(note, error)


def button(text: str, action: Callable[[], object], *classes: str, tooltip: str = "") -> Any:
    widget = styled(w.Button(description=text, tooltip=tooltip), *classes)
    widget.on_click(lambda _: action())
    return widget


def on_enter(text_box: Any, action: Callable[[], object]) -> None:
    """Call `action` when the user presses Enter in a text box."""

    def handle_message(_widget: object, content: dict[str, Any], _buffers: object) -> None:
        if content.get("event") == "submit":
            action()

    text_box.on_msg(handle_message)


def row(children: Sequence[Any], *classes: str) -> Any:
    return styled(w.HBox(children), "row", *classes)


def column(children: Sequence[Any], *classes: str) -> Any:
    return styled(w.VBox(children), "column", *classes)


def field(title: str, control: Any, *below: Any) -> Any:
    """A control with a caption above it."""
    return column([label(title, "caption"), control, *below], "field")


def dispose(widget: Any) -> None:
    """Close a widget and all that it holds, since ipywidgets keeps each one alive until then."""
    parts = [
        *getattr(widget, "children", ()),
        getattr(widget, "layout", None),
        getattr(widget, "style", None),
    ]
    widget.close()
    for part in parts:
        if part is not None:
            dispose(part)
