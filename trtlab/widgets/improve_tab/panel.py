"""What the Improve tab's panels share: starting, mistakes, outdated answers, proposals and the page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple

import ipywidgets as w

from trtlab.core.errors import InputError
from trtlab.views.names import clip, printable
from trtlab.widgets.build_tab.tab import BuildTab
from trtlab.widgets.controls import (
    button,
    column,
    label,
    on_enter,
    row,
    run_showing_error,
    set_text,
    set_visible,
    styled,
)
from trtlab.widgets.improve_tab.answer import Answer, Question, Result
from trtlab.widgets.save_row import SaveRow
from trtlab.widgets.state.file_stamp import file_stamp
from trtlab.widgets.state.sources import Model
from trtlab.widgets.state.workbench import Workbench


class Proposal(NamedTuple):
    """A change to the Build tab that a result suggests."""

    title: str
    #: Arguments of `trtlab.explore`. What is left out stays as the Build tab has it.
    settings: Mapping[str, Any]
    profiles: Any = None


class Panel(ABC, Generic[Result]):
    """Asks one question, and shows the latest answer for as long as it is true of what the lab holds.

    A subclass sets the words below, and writes `_fields`, `_start`, `_question_parts` and `_proposals`.
    """

    #: On the switch between the panels.
    title: ClassVar[str]
    #: What the result is called. The CSS classes of the panel's widgets start with it.
    noun: ClassVar[str]
    about: ClassVar[str]
    start_text: ClassVar[str]
    #: Whether the result has `to_html`.
    has_page: ClassVar[bool] = True

    def __init__(self, bench: Workbench, build_tab: BuildTab, show_tab: Callable[[str], None]) -> None:
        self._bench = bench
        self._build_tab = build_tab
        self._show_tab = show_tab
        #: The last that had a result, and a later one that may get one.
        self._answer: Answer[Result] | None = None
        self._next_answer: Answer[Result] | None = None
        #: The question that the mistake on show was found in.
        self._mistaken_question: Question | None = None
        self._shown: Result | None = None
        self._shown_proposals: list[Proposal] = []

        noun = self.noun
        self._about = label("", "note", f"{noun}-about")
        self._start_button = button(self.start_text, self.press_start, "primary", f"{noun}-start")
        self._mistake = label("", "mistake", "blocker", f"{noun}-mistake")
        self._outdated = label("", "warning", f"{noun}-outdated")
        self._summary = styled(w.HTML(), "answer", noun)
        self._proposal_list = styled(w.Dropdown(), "grow", f"{noun}-proposals")
        self._build_button = button("Put and build", self._on_build, f"{noun}-build")
        take_button = button("Put in the Build tab", self._on_take, f"{noun}-take")
        self._proposal_row = row([self._proposal_list, take_button, self._build_button], f"{noun}-proposal")
        self._save = SaveRow(bench, "Export page", self._export, f"{noun}-")
        self._save.path.value = f"{noun}.html"
        self._page_rows = column([row(self._save.controls), self._save.note], f"{noun}-page")

        asking = [self._about, row(self._fields(), "fields"), row([self._start_button, self._mistake])]
        answering = [self._outdated, self._proposal_row, self._summary, self._page_rows, *self._details()]
        self.widget = column([*asking, *answering], "panel")

    @property
    def result(self) -> Result | None:
        """The latest result, even if it is partial or outdated."""
        answer = self._latest_answer()
        if answer is None:
            return None
        return answer.result

    @property
    def result_for_model(self) -> Result | None:
        """The latest result, unless the Build tab has another model by now."""
        if "the model" in self._changes():
            return None
        return self.result

    def start(self) -> None:
        """Check the fields, and start the work in the background."""
        self._bench.check_idle()
        model = self._build_tab.model
        if model is None:
            raise InputError("The lab has no model. Choose one in the Build tab.")
        set_text(self._mistake, "")
        self._answer = self._latest_answer()
        self._next_answer = Answer(self._question())
        self._start(model, self._next_answer)

    def press_start(self, first: Callable[[], None] = lambda: None) -> None:
        """Do `first` and start, as a button does: a mistake is shown, and not raised."""

        def open_and_start() -> None:
            first()
            self._build_tab.open_typed_path()
            self.start()

        self._on_press(open_and_start)

    def refresh(self) -> None:
        has_model = self._build_tab.model is not None or bool(self._build_tab.picker.unopened_path)
        if has_model:
            set_text(self._about, self.about)
        else:
            set_text(self._about, f"{self.about} First open a model in the Build tab.")
        self._start_button.disabled = self._bench.busy or not has_model
        self._build_button.disabled = self._bench.busy
        if self._mistake.value and self._question() != self._mistaken_question:
            set_text(self._mistake, "")

        changes = " and ".join(self._changes())
        if changes:
            self._show(None)
            set_text(self._outdated, f"The last {self.noun} is hidden, since you changed {changes}.")
        else:
            self._show(self.result)
            set_text(self._outdated, "")
        self._save.refresh()

    @abstractmethod
    def _fields(self) -> list[Any]:
        """Make the panel's own fields. Each control goes through `_watched`."""

    @abstractmethod
    def _start(self, model: Model, answer: Answer[Result]) -> None:
        """Raise any mistake in the fields, or have the workbench start a job that fills `answer`."""

    @abstractmethod
    def _question_parts(self) -> Question:
        """All that the result depends on besides the model, as it stands now, unchecked."""

    @abstractmethod
    def _proposals(self, result: Result) -> list[Proposal]:
        """The best first."""

    def _details(self) -> list[Any]:
        """Make any widgets that go at the end. `_draw` fills them."""
        return []

    def _draw(self, result: Result | None) -> None:
        """Show another result, or none."""
        self._summary.value = "" if result is None else result._repr_html_()

    def _watched(self, control: Any, css_class: str) -> Any:
        """An edit of the control can make the answer outdated, and Enter in it starts the work."""
        control.observe(lambda _: self._bench.on_change(), "value")
        on_enter(control, self.press_start)
        return styled(control, css_class)

    def _build_settings(self, names: Sequence[str]) -> Question:
        """The part of a question that is these settings of the Build tab."""
        typed = self._build_tab.settings.as_typed()
        return {"the Build tab's settings": [typed.get(name) for name in names]}

    def _profiles_and_data(self) -> Question:
        """The parts of a question that are the Build tab's profiles and its input data."""
        return {
            "the profiles": self._build_tab.profiles_as_typed(),
            "the input data": self._bench.input_data.stamp(),
        }

    def _question(self) -> Question:
        model = self._build_tab.model
        model_file = None
        if model is not None:
            model_file = (model.source.path, file_stamp(model.source.path))
        return {"the model": model_file, **self._question_parts()}

    def _latest_answer(self) -> Answer[Result] | None:
        """Work that fails before it has a result leaves the earlier answer in place."""
        next_answer = self._next_answer
        if next_answer is not None and next_answer.result is not None:
            return next_answer
        return self._answer

    def _changes(self) -> list[str]:
        answer = self._latest_answer()
        if answer is None:
            return []
        return answer.changes(self._question())

    def _show(self, result: Result | None) -> None:
        if result is not self._shown:
            self._shown = result
            self._draw(result)
            self._list_proposals([] if result is None else self._proposals(result))
            self._save.clear()
        set_visible(self._proposal_row, bool(self._shown_proposals))
        set_visible(self._page_rows, self.has_page and result is not None)

    def _list_proposals(self, proposals: list[Proposal]) -> None:
        self._shown_proposals = proposals
        titles = [clip(printable(proposal.title), 100) for proposal in proposals]
        options = tuple((title, index) for index, title in enumerate(titles))
        if options != self._proposal_list.options:
            self._proposal_list.options = options
            self._proposal_list.index = 0 if options else None

    def _on_press(self, action: Callable[[], None]) -> None:
        """Run what a button does, unless the lab is at work, and show any mistake until the next edit."""

        def act() -> None:
            try:
                action()
            finally:
                self._mistaken_question = self._question()

        if not self._bench.busy:
            run_showing_error(act, self._mistake)

    def _on_take(self) -> None:
        run_showing_error(self._take_proposal, self._mistake)

    def _on_build(self) -> None:
        def take_and_build() -> None:
            if self._take_proposal():
                self._build_tab.press_build()

        self._on_press(take_and_build)

    def _take_proposal(self) -> bool:
        """Fill the Build tab and turn to it. A result stays on show when its own proposal is taken."""
        self._bench.on_change()  # A file may have changed since the last redraw.
        answer = self._latest_answer()
        if answer is None or not self._shown_proposals:
            return False
        proposal = self._shown_proposals[self._proposal_list.value]
        self._build_tab.fill(proposal.profiles, proposal.settings)
        answer.questions.append(self._question())
        self._bench.on_change()
        self._show_tab("build")
        return True

    def _export(self, path: Path) -> None:
        result: Any = self._shown
        if result is None:
            raise InputError(f"There is no {self.noun} to export.")
        result.to_html(path)
