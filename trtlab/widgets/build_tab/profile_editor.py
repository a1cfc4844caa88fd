"""The profile editor: a row for each dynamic dim, with any mistake beside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import ipywidgets as w

from trtlab.core.dims.axes import Axis, find_axes, find_links, shape_at
from trtlab.core.dims.default_profile import default_profile
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError
from trtlab.widgets.controls import button, column, dispose, label, mark, row, say, show, styled

_ENDS = ("min", "opt", "max")
_LARGEST = 2**31 - 1


class _AxisRow:
    def __init__(self, axis: Axis, is_value: bool, texts: Sequence[str], on_edit: Callable[[], None]) -> None:
        self.axis, self._is_value, self._on_edit = axis, is_value, on_edit
        self.fields = [
            styled(w.Text(text, placeholder=end), "size", end) for end, text in zip(_ENDS, texts, strict=True)
        ]
        self.sizes: list[int] | None = None
        self.mistake = ""
        self._note = label("", "note")
        self.widget = row([label(axis.name, "dim"), *self.fields, self._note], "axis")
        for item in self.fields:
            item.observe(self._edited, "value")
        self._check()

    def _edited(self, _: object) -> None:
        self._check()
        self._on_edit()

    def _check(self) -> None:
        wrong, self.mistake = self._find_mistake()
        self.sizes = None if wrong else [int(item.value) for item in self.fields]
        for index, item in enumerate(self.fields):
            mark(item, "wrong", index in wrong)
        mark(self._note, "mistake", bool(wrong))
        say(self._note, self.mistake or self._places())

    def _find_mistake(self) -> tuple[list[int], str]:
        texts = [item.value.strip() for item in self.fields]
        if empty := [index for index, text in enumerate(texts) if not text]:
            needed = ", ".join(_ENDS[index] for index in empty)
            return empty, f"Give {needed}" + (f" for {self._places()}." if self._is_value else ".")
        lowest = -_LARGEST if self._is_value else 0
        for index, text in enumerate(texts):
            if not re.fullmatch(r"-?[0-9]{1,10}", text) or not lowest <= int(text) <= _LARGEST:
                return [index], f"{_ENDS[index]} must be a whole number from {lowest} to {_LARGEST}."
        for small, large in ((0, 2), (0, 1), (1, 2)):
            if int(texts[small]) > int(texts[large]):
                return [small, large], f"{_ENDS[small]} {texts[small]} exceeds {_ENDS[large]} {texts[large]}."
        return [], ""

    def _places(self) -> str:
        if self._is_value:
            name, index = self.axis.places[0]
            return f'value {index} of the shape tensor "{name}"'
        places = [f"{name}[{index}]" for name, index in self.axis.places]
        return ", ".join(places[:4]) + (f" and {len(places) - 4} more" if len(places) > 4 else "")


class _Card:
    def __init__(self, rows: list[_AxisRow], remove: Callable[[_Card], None]) -> None:
        self.rows = rows
        self.title = label("", "dim", "strong")
        self.remove = button("Remove", lambda: remove(self), "quiet", "remove-profile")
        head = row([self.title, *(label(end, "caption", "size") for end in _ENDS), self.remove])
        self.widget = column([head, *(item.widget for item in rows)], "profile")


class ProfileEditor:
    def __init__(self, on_edit: Callable[[], None]) -> None:
        self._on_edit = on_edit
        self._inputs: tuple[TensorSpec, ...] = ()
        self._cards: list[_Card] = []
        self._list = column([], "profiles")
        self._add = button("Add profile", self._copy_last, "add-profile")
        self._static = label("Every input has a fixed shape, so there is one profile and one shape.", "note")
        self._linked = label("", "note")
        self.widget = column([self._list, self._linked, row([self._add]), self._static])

    def set_inputs(self, inputs: tuple[TensorSpec, ...]) -> None:
        """Suggest a profile. The same inputs, as from a model exported again, keep what was typed."""
        if inputs == self._inputs and self._cards:
            return
        self._inputs = inputs
        guessable = [spec for spec in inputs if not spec.is_shape_tensor]
        self.fill([default_profile(guessable)])

    def fill(self, profiles: Sequence[Profile]) -> None:
        """An input that a profile leaves out gets empty fields."""
        places = [axis.places[0] for axis in find_axes(self._inputs)]
        cards = []
        for profile in profiles:
            ends = (profile.min, profile.opt, profile.max)
            texts = [[str(end[name][index]) if name in end else "" for end in ends] for name, index in places]
            cards.append(self._card(texts))
        self._set_cards(cards)

    def profiles(self) -> list[Profile]:
        """The profiles as they stand. The first mistake is raised."""
        profiles = []
        for index, card in enumerate(self._cards):
            sizes = {}
            for item in card.rows:
                if item.sizes is None:
                    raise InputError(f'Profile {index}, "{item.axis.name}": {item.mistake}')
                sizes[item.axis.name] = item.sizes
            ends = ({name: three[end] for name, three in sizes.items()} for end in range(3))
            profiles.append(Profile(*(shape_at(self._inputs, values) for values in ends)))
        return profiles

    def _card(self, texts: Sequence[Sequence[str]]) -> _Card:
        values = {spec.name for spec in self._inputs if spec.is_shape_tensor}
        rows = [
            _AxisRow(axis, axis.places[0][0] in values, three, self._on_edit)
            for axis, three in zip(find_axes(self._inputs), texts, strict=True)
        ]
        return _Card(rows, lambda gone: self._set_cards([card for card in self._cards if card is not gone]))

    def _copy_last(self) -> None:
        texts = [[item.value for item in axis.fields] for axis in self._cards[-1].rows]
        self._set_cards([*self._cards, self._card(texts)])

    def _set_cards(self, cards: list[_Card]) -> None:
        if not cards:
            return
        gone, self._cards = [card for card in self._cards if card not in cards], cards
        for index, card in enumerate(cards):
            say(card.title, f"Profile {index}")
            show(card.remove, len(cards) > 1)
        self._list.children = [card.widget for card in cards]
        for card in gone:
            dispose(card.widget)
        dynamic = bool(cards[0].rows)
        sums = [link for link in find_links(self._inputs) if len(link.terms) != 1]
        told = ["{}[{}] is {}".format(*link.dim.places[0], link.formula) for link in sums]
        say(self._linked, f"Worked out from these: {'; '.join(told[:4])}{'; …' * (len(told) > 4)}.")
        show(self._linked, bool(told))
        for widget, visible in ((self._list, dynamic), (self._add, dynamic), (self._static, not dynamic)):
            show(widget, visible)
        self._on_edit()
