"""The summary that a saved notebook shows in place of a lab's widgets."""

from __future__ import annotations

import secrets
from pathlib import Path

import anywidget
import traitlets
from IPython.display import display, update_display

from trtlab.study import Study
from trtlab.widgets.controls import styled
from trtlab.workflows.advise.advice import Advice

_NOTHING_YET = "Nothing has been built or opened in this lab. Run the notebook to use it."


class _SummaryWidget(anywidget.AnyWidget):
    """Hides the summary while the widgets are live, and updates it in a page that was reloaded."""

    _esm = (Path(__file__).parent / "static" / "kept_summary.js").read_text(encoding="utf-8")

    css_class = traitlets.Unicode().tag(sync=True)
    #: The output's content, by MIME type.
    bundle = traitlets.Dict(traitlets.Unicode()).tag(sync=True)


class KeptSummary:
    """A cell output that holds the study's and the advice's summaries as static HTML.

    It is separate from the output that holds the widgets, since updating that one would redraw them.
    """

    def __init__(self) -> None:
        #: Both the output's display id and its CSS class.
        self._id = f"trtlab-kept-{secrets.token_hex(6)}"
        self.widget = styled(_SummaryWidget(css_class=self._id), "hidden")
        self._is_displayed = False
        self._study: Study | None = None
        self._advice: Advice | None = None

    def display(self, study: Study | None, advice: Advice | None) -> None:
        """Add the output to the cell that is running."""
        self._study = study
        self._advice = advice
        self.widget.bundle = self._mime_bundle()
        display(self.widget.bundle, raw=True, display_id=self._id)
        self._is_displayed = True

    def update(self, study: Study | None, advice: Advice | None, even_if_same: bool = False) -> None:
        """Replace the output's content, if it has been displayed."""
        if not self._is_displayed:
            return
        if study is self._study and advice is self._advice and not even_if_same:
            return
        self._study = study
        self._advice = advice
        self.widget.bundle = self._mime_bundle()
        update_display(self.widget.bundle, raw=True, display_id=self._id)

    def _mime_bundle(self) -> dict[str, str]:
        results = [result for result in (self._study, self._advice) if result is not None]
        page = _NOTHING_YET
        text = _NOTHING_YET
        if results:
            page = "".join(result._repr_html_() for result in results)
            text = "\n\n".join(repr(result) for result in results)
        return {"text/html": f'<div class="{self._id}">{page}</div>', "text/plain": text}
