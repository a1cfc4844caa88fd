"""The kinds that one option each has: a hardware compatibility level, a budget, and a function."""

from __future__ import annotations

import inspect
import os
import re
from typing import Any

from trtlab.core.dtypes import format_bytes
from trtlab.core.errors import InputError
from trtlab.core.options.checks import enum_name, one_of, size_in_bytes
from trtlab.core.options.declaration import Choice, Kind

_PERCENT = re.compile(r"(?P<number>\d{1,3}(?:\.\d+)?)\s*%")
#: The spellings of trtexec and of HardwareCompatibilityLevel.
_LEVEL_SYNONYMS = {"ampere_plus": "ampere+", "samecomputecapability": "same_compute_capability"}


class HardwareLevel(Choice):
    """A hardware compatibility level, also as trtexec or TensorRT's enum spells it."""

    def check(self, name: str, value: Any) -> Any:
        word = enum_name(value).lower().replace("-", "_")
        if word == "none":
            return None
        return one_of(name, _LEVEL_SYNONYMS.get(word, word), list(self.labels))


class Budget(Kind):
    """A size, a share like "50%", or "auto". A size is stored in bytes, and the others as text."""

    def check(self, name: str, value: Any) -> Any:
        if not isinstance(value, str):
            return self._size(name, value)
        text = value.strip().lower()
        if text in ("auto", "automatic"):
            return "auto"
        if text == "0":
            return 0
        percent = _PERCENT.fullmatch(text)
        if percent is not None and float(percent["number"]) <= 100:
            return f"{float(percent['number']):g}%"
        return self._size(name, value)

    def format(self, value: Any) -> str:
        if isinstance(value, int):
            return format_bytes(value)
        return str(value)

    def _size(self, name: str, value: Any) -> int:
        try:
            return size_in_bytes(name, value)
        except InputError:
            raise InputError(
                f'{name} is "auto", a size such as "2GiB", or a share from "0%" to "100%", not {value!r:.60}.'
            ) from None


class Function(Kind):
    """A function of (builder, network, config), or "file.py:function"."""

    def check(self, name: str, value: Any) -> Any:
        if callable(value):
            _check_parameters(name, value)
            return value
        if isinstance(value, str | os.PathLike):
            text = str(value).strip()
            if split_function_path(text) is not None:
                return text
        raise InputError(
            f'{name} takes a function of (builder, network, config), or "file.py:function", '
            f"not {value!r:.80}."
        )

    def format(self, value: Any) -> str:
        return function_name(value)


def split_function_path(text: str) -> tuple[str, str] | None:
    """The file and the function of "file.py:function", or None for any other text."""
    path, _, function = text.rpartition(":")
    if path.endswith(".py") and function.isidentifier():
        return path, function
    return None


def function_name(function: Any) -> str:
    """What a study calls the user's function: its name, after that of its file if it was given by file."""
    if isinstance(function, str):
        return re.split(r"[/\\]", function)[-1]
    function = getattr(function, "func", function)  # That of a functools.partial.
    return str(getattr(function, "__name__", type(function).__name__))


def _check_parameters(name: str, function: Any) -> None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return  # A compiled function may have none to read.
    try:
        signature.bind("builder", "network", "config")
    except TypeError:
        raise InputError(
            f"{name} is called with (builder, network, config), "
            f"but {function_name(function)} takes ({', '.join(signature.parameters)})."
        ) from None
