"""The profile editor: a row for each dynamic dim, with any mistake beside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import ipywidgets as w

from trtlab.core.dims.axes import Axis, find_axes, find_links, shape_at
from trtlab.core.dims.default_profile import default_profile
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError
from trtlab.widgets.controls import (
    button,
    column,
    dispose,
    label,
    on_enter,
    row,
    set_class,
    set_text,
    set_visible,
    styled,
)

_POINTS = ("min", "opt", "max")
_INT32_MAX = 2**31 - 1
#: A note names at most this many input dims.
_MAX_LISTED_DIMS = 4


class _Mistake(NamedTuple):
    message: str
    #: Which of "min", "opt" and "max" are marked as wrong.
    points: Sequence[str]


class _AxisRow:
    """The min, opt and max boxes of one dynamic dim, or of one value of a shape tensor."""

    def __init__(
        self, axis: Axis, is_shape_value: bool, texts: dict[str, str], on_edit: Callable[[], None]
    ) -> None:
        self.axis = axis
        self.mistake: _Mistake | None = None
        self._is_shape_value = is_shape_value
        self._on_edit = on_edit
        self.boxes = {}
        for point in _POINTS:
            box = styled(w.Text(texts[point], placeholder=point), "size", point)
            box.observe(self._on_text_change, "value")
            self.boxes[point] = box
        self._note = label("", "note")
        self.widget = row([label(axis.name, "dim"), *self.boxes.values(), self._note], "axis")
        self._validate()

    @property
    def texts(self) -> dict[str, str]:
        """What is typed for min, opt and max."""
        return {point: box.value for point, box in self.boxes.items()}

    def _on_text_change(self, _: object) -> None:
        self._validate()
        self._on_edit()

    def _validate(self) -> None:
        """Mark the wrong boxes and say why. With no mistake, the note says where the dim is used."""
        mistake = self._find_mistake()
        self.mistake = mistake
        for point, box in self.boxes.items():
            set_class(box, "wrong", mistake is not None and point in mistake.points)
        set_class(self._note, "mistake", mistake is not None)
        if mistake is None:
            set_text(self._note, self._describe_places())
        else:
            set_text(self._note, mistake.message)

    def _find_mistake(self) -> _Mistake | None:
        texts = {point: text.strip() for point, text in self.texts.items()}
        empty = [point for point in _POINTS if not texts[point]]
        if empty:
            request = f"Give {', '.join(empty)}"
            if self._is_shape_value:
                request += f" for {self._describe_places()}"
            return _Mistake(f"{request}.", empty)

        lowest = -_INT32_MAX if self._is_shape_value else 0
        for point, text in texts.items():
            if not re.fullmatch(r"-?[0-9]{1,10}", text) or not lowest <= int(text) <= _INT32_MAX:
                return _Mistake(f"{point} must be a whole number from {lowest} to {_INT32_MAX}.", [point])

        for lower, upper in (("min", "max"), ("min", "opt"), ("opt", "max")):
            if int(texts[lower]) > int(texts[upper]):
                return _Mistake(f"{lower} {texts[lower]} exceeds {upper} {texts[upper]}.", [lower, upper])
        return None

    def _describe_places(self) -> str:
        """Where the inputs use this dim, such as `ids[0], mask[0]`."""
        if self._is_shape_value:
            name, index = self.axis.places[0]
            return f'value {index} of the shape tensor "{name}"'
        places = [f"{name}[{index}]" for name, index in self.axis.places]
        text = ", ".join(places[:_MAX_LISTED_DIMS])
        if len(places) > _MAX_LISTED_DIMS:
            text += f" and {len(places) - _MAX_LISTED_DIMS} more"
        return text


class _ProfileCard:
    """The rows of one optimisation profile, under a header with its Remove button."""

    def __init__(self, rows: list[_AxisRow], on_remove: Callable[[_ProfileCard], None]) -> None:
        self.rows = rows
        self.title = label("", "dim", "strong")
        self.remove_button = button("Remove", lambda: on_remove(self), "quiet", "remove-profile")
        captions = [label(point, "caption", "size") for point in _POINTS]
        header = row([self.title, *captions, self.remove_button])
        row_widgets = [axis_row.widget for axis_row in rows]
        self.widget = column([header, *row_widgets], "profile")


class ProfileEditor:
    """A card for each optimisation profile. Every change calls `on_edit`, and Enter calls `on_submit`."""

    def __init__(self, on_edit: Callable[[], None], on_submit: Callable[[], None]) -> None:
        self._on_edit = on_edit
        self._on_submit = on_submit
        self._inputs: tuple[TensorSpec, ...] = ()
        self._cards: list[_ProfileCard] = []
        self._suggested_texts: list[dict[str, str]] = []
        self._card_list = column([], "profiles")
        self._add_button = button("Add profile", self._copy_last_card, "add-profile")
        self._static_note = label(
            "Every input has a fixed shape, so there is one profile and one shape.", "note"
        )
        self._links_note = label("", "note")
        self.widget = column([self._card_list, self._links_note, row([self._add_button]), self._static_note])

    def set_inputs(self, inputs: tuple[TensorSpec, ...]) -> None:
        """Suggest a profile. The same inputs, as from a model exported again, keep what was typed."""
        if inputs == self._inputs and self._cards:
            return
        self._inputs = inputs
        self.suggest()

    @property
    def holds_suggestion(self) -> bool:
        """Whether the cards are as `suggest` left them, so that replacing them loses nothing."""
        return self.as_typed() == self._suggested_texts

    def suggest(self, profiles: Sequence[Profile] = ()) -> None:
        """Replace the cards with the profiles that trtlab has chosen, or else with its default."""
        guessable = [spec for spec in self._inputs if not spec.is_shape_tensor]
        self.fill(profiles or [default_profile(guessable)])
        self._suggested_texts = self.as_typed()

    def fill(self, profiles: Sequence[Profile]) -> None:
        """Replace the cards with these profiles. An input that a profile leaves out gets empty boxes."""
        axes = find_axes(self._inputs)
        cards = []
        for profile in profiles:
            rows = [self._make_row(axis, _texts_in_profile(axis, profile)) for axis in axes]
            cards.append(_ProfileCard(rows, self._remove_card))
        self._set_cards(cards)

    def profiles(self) -> list[Profile]:
        """The profiles as they are typed. The first mistake is raised as an `InputError`."""
        profiles = []
        for index, card in enumerate(self._cards):
            for axis_row in card.rows:
                if axis_row.mistake is not None:
                    raise InputError(f'Profile {index}, "{axis_row.axis.name}": {axis_row.mistake.message}')
            min_opt_max = [self._typed_shape(card, point) for point in _POINTS]
            profiles.append(Profile(*min_opt_max))
        return profiles

    def as_typed(self) -> list[dict[str, str]]:
        """What each row of boxes holds, unchecked."""
        return [axis_row.texts for card in self._cards for axis_row in card.rows]

    def _typed_shape(self, card: _ProfileCard, point: str) -> Shape:
        sizes = {axis_row.axis.name: int(axis_row.texts[point]) for axis_row in card.rows}
        return shape_at(self._inputs, sizes)

    def _make_row(self, axis: Axis, texts: dict[str, str]) -> _AxisRow:
        input_name, _ = axis.places[0]
        is_shape_value = any(spec.is_shape_tensor for spec in self._inputs if spec.name == input_name)
        axis_row = _AxisRow(axis, is_shape_value, texts, self._on_edit)
        for box in axis_row.boxes.values():
            on_enter(box, self._on_submit)
        return axis_row

    def _copy_last_card(self) -> None:
        rows = [self._make_row(axis_row.axis, axis_row.texts) for axis_row in self._cards[-1].rows]
        self._set_cards([*self._cards, _ProfileCard(rows, self._remove_card)])

    def _remove_card(self, removed: _ProfileCard) -> None:
        self._set_cards([card for card in self._cards if card is not removed])

    def _set_cards(self, cards: list[_ProfileCard]) -> None:
        if not cards:
            return
        removed = [card for card in self._cards if card not in cards]
        self._cards = cards
        for index, card in enumerate(cards):
            set_text(card.title, f"Profile {index}")
            set_visible(card.remove_button, len(cards) > 1)
        self._card_list.children = [card.widget for card in cards]
        for card in removed:
            dispose(card.widget)

        self._update_links_note()
        has_dynamic_dims = bool(cards[0].rows)
        set_visible(self._card_list, has_dynamic_dims)
        set_visible(self._add_button, has_dynamic_dims)
        set_visible(self._static_note, not has_dynamic_dims)
        self._on_edit()

    def _update_links_note(self) -> None:
        """Name the dims that are computed from others, but for those that merely equal another."""
        formulas = []
        for link in find_links(self._inputs):
            if len(link.terms) != 1:
                name, index = link.dim.places[0]
                formulas.append(f"{name}[{index}] is {link.formula}")
        listed = formulas[:_MAX_LISTED_DIMS]
        if len(formulas) > _MAX_LISTED_DIMS:
            listed.append("…")
        set_text(self._links_note, f"Worked out from these: {'; '.join(listed)}.")
        set_visible(self._links_note, bool(formulas))


def _texts_in_profile(axis: Axis, profile: Profile) -> dict[str, str]:
    """A dim's min, opt and max as text, which is empty if the profile leaves out its input."""
    input_name, index = axis.places[0]
    texts = {}
    for point in _POINTS:
        shape = getattr(profile, point)
        if input_name in shape:
            texts[point] = str(shape[input_name][index])
        else:
            texts[point] = ""
    return texts
