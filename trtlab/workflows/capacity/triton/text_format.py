"""Protobuf's text format, in which config.pbtxt is written. It needs no schema, and so no Triton package."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from trtlab.views.names import printable

#: A value is a bool, an int, a str, a `Constant` or a message, or else a list of those for a repeated field.
Message = Mapping[str, Any]

_INDENT = "  "


class Constant(str):
    """A member of an enum, which is written without quotes."""


def message_lines(message: Message) -> Iterator[str]:
    for field, value in message.items():
        if isinstance(value, Mapping):
            yield from _nested_lines(field, value)
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            for element in value:
                yield from _nested_lines(field, element)
        elif isinstance(value, list):
            yield f"{field}: [{', '.join(_scalar(element) for element in value)}]"
        else:
            yield f"{field}: {_scalar(value)}"


def map_entries(values: Mapping[str, Message]) -> list[Message]:
    """The value of a field that is a map."""
    return [{"key": key, "value": value} for key, value in values.items()]


def comment_lines(paragraph: str) -> list[str]:
    """No character of the paragraph can end the comment."""
    text = printable(" ".join(paragraph.split()))
    return [f"# {line}" for line in textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)]


def _nested_lines(field: str, message: Message) -> list[str]:
    """A short message takes one line."""
    lines = list(message_lines(message))
    if sum(len(line) for line in lines) < 72 and not any(line.startswith(_INDENT) for line in lines):
        return [" ".join([field, "{", *lines, "}"])]
    return [f"{field} {{", *(_INDENT + line for line in lines), "}"]


def _scalar(value: bool | int | str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Constant | int):
        return str(value)
    characters = []
    for byte in value.encode(errors="replace"):
        if 32 <= byte < 127 and chr(byte) not in '"\\':
            characters.append(chr(byte))
        else:
            characters.append(f"\\{byte:03o}")
    return f'"{"".join(characters)}"'
