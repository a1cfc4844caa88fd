"""The summary that a saved notebook shows in place of a lab's widgets."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from pathlib import Path

import anywidget
import traitlets
from IPython.display import display, update_display

from trtlab.widgets.controls import styled
from trtlab.widgets.improve_tab.answer import WorkflowResult

_NOTHING_YET = "Nothing has been built or opened in this lab. Run the notebook to use it."


class _SummaryWidget(anywidget.AnyWidget):
    """Hides the summary while the widgets are live, and updates it in a page that was reloaded."""

    _esm = (Path(__file__).parent / "static" / "kept_summary.js").read_text(encoding="utf-8")

    css_class = traitlets.Unicode().tag(sync=True)
    #: The output's content, by MIME type.
    bundle = traitlets.Dict(traitlets.Unicode()).tag(sync=True)


class KeptSummary:
    """A cell output that holds the summaries of the study and of the Improve tab's results as static HTML.

    It is separate from the output that holds the widgets, since updating that one would redraw them.
    """

    def __init__(self) -> None:
        #: Both the output's display id and its CSS class.
        self._id = f"trtlab-kept-{secrets.token_hex(6)}"
        self.widget = styled(_SummaryWidget(css_class=self._id), "hidden")
        self._is_displayed = False
        self._results: list[WorkflowResult] = []

    def display(self, results: Sequence[WorkflowResult]) -> None:
        """Add the output to the cell that is running."""
        self._results = list(results)
        self.widget.bundle = self._mime_bundle()
        display(self.widget.bundle, raw=True, display_id=self._id)
        self._is_displayed = True

    def update(self, results: Sequence[WorkflowResult], even_if_same: bool = False) -> None:
        """Replace the output's content, if it has been displayed."""
        if not self._is_displayed:
            return
        is_same = [id(result) for result in results] == [id(result) for result in self._results]
        if is_same and not even_if_same:
            return
        self._results = list(results)
        self.widget.bundle = self._mime_bundle()
        update_display(self.widget.bundle, raw=True, display_id=self._id)

    def _mime_bundle(self) -> dict[str, str]:
        page = _NOTHING_YET
        text = _NOTHING_YET
        if self._results:
            page = "".join(result._repr_html_() for result in self._results)
            text = "\n\n".join(repr(result) for result in self._results)
        return {"text/html": f'<div class="{self._id}">{page}</div>', "text/plain": text}
