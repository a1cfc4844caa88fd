"""The summary that a saved notebook shows in place of a lab's widgets."""

from __future__ import annotations

import secrets

import ipywidgets as w
from IPython.display import display, update_display

from trtlab.study import Study
from trtlab.widgets.controls import styled
from trtlab.workflows.advise.advice import Advice

_NOTHING_YET = "Nothing has been built or opened in this lab. Run the notebook to use it."


class KeptSummary:
    """An output of its own, since updating one that held the widgets would draw them afresh."""

    def __init__(self) -> None:
        self._name = f"trtlab-kept-{secrets.token_hex(6)}"
        #: Hides the summary for as long as the widgets are live.
        self.widget = styled(w.HTML(f"<style>.{self._name} {{ display: none; }}</style>"), "hidden")
        self._displayed = False
        self._study: Study | None = None
        self._advice: Advice | None = None

    def display(self, study: Study | None, advice: Advice | None) -> None:
        display(self._bundle(study, advice), raw=True, display_id=self._name)
        self._displayed = True

    def update(self, study: Study | None, advice: Advice | None, even_if_same: bool = False) -> None:
        if self._displayed and (even_if_same or study is not self._study or advice is not self._advice):
            update_display(self._bundle(study, advice), raw=True, display_id=self._name)

    def _bundle(self, study: Study | None, advice: Advice | None) -> dict[str, str]:
        self._study, self._advice = study, advice
        kept: list[Study | Advice] = [item for item in (study, advice) if item is not None]
        page = "".join(item._repr_html_() for item in kept) or _NOTHING_YET
        return {
            "text/html": f'<div class="{self._name}">{page}</div>',
            "text/plain": "\n\n".join(map(repr, kept)) or _NOTHING_YET,
        }
