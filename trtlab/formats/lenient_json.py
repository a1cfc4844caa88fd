"""JSON as TensorRT and trtexec write it: with raw control bytes, a bare `nan`, and names left unescaped."""

from __future__ import annotations

import json
import math
import re
from typing import Any

import msgspec

from trtlab.core.errors import InputError

MAX_DEPTH = 64

_ALL_BUT_BRACKETS_AND_QUOTES = bytes(set(range(256)) - set(b'[]{}"'))
_BARE_NAN_OR_INF = re.compile(
    r"([:\[,]\s{0,99})[-+]?(?:nan(?:\(\w{1,20}\))?|inf(?:inity)?|1\.#(?:inf|ind|qnan))(?=\s{0,99}(?:[,}\]]|$))",
    re.I,
)
#: Torch-TensorRT's row has a line for each key, and some releases put a comma after the last.
_TORCH_PROFILE_ROW = re.compile(r'^( {0,9}"name": )"(.*)"(,\n {0,9}"(?:timeMs|ph)": )', re.M)
_COMMA_AFTER_ROW = re.compile(r'("percentage": [^\s,]{1,30}|"args": \{\}),(?=\s{0,99}\})')
#: A row of `--exportProfile`, in three groups: before the layer's name, the name, and after it.
_PROFILE_ROW = re.compile(r'^([ ,]{0,9}\{ "name" : )"(.*)"(, "timeMs" : )', re.M)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def _finite_float(text: str) -> float | None:
    value = float(text)
    if math.isfinite(value):
        return value
    return None


def _short_int(text: str) -> int | None:
    if len(text) < 100:
        return int(text)
    return None


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite_float, parse_constant=_finite_float)
#: It is slower, so it is used only after Python has refused an integer of thousands of digits.
_HUGE_INT_DECODER = json.JSONDecoder(
    strict=False, parse_float=_finite_float, parse_constant=_finite_float, parse_int=_short_int
)


def decode_strict(text: str, name: str) -> Any:
    """The value of a file that is valid JSON, or else None. This is much faster than `decode_value_at`."""
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError):
        return None
    except RecursionError:
        raise _too_deep_error(name) from None
    check_depth(text.encode(), name)
    return value


def decode_value_at(text: str, start: int, name: str) -> tuple[Any, int]:
    """The JSON value that starts at `start`, and where it ends. Raises `json.JSONDecodeError`."""
    try:
        value, end = _raw_decode(text, start)
    except RecursionError:
        raise _too_deep_error(name) from None
    opening_brackets = text.count("[", start, end) + text.count("{", start, end)
    if opening_brackets > MAX_DEPTH:
        check_depth(text[start:end].encode(), name)
    if _SURROGATE_ESCAPE.search(text, start, end):
        value = _replace_lone_surrogates(value)
    return value, end


def _raw_decode(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError:
        raise
    except ValueError:
        return _HUGE_INT_DECODER.raw_decode(text, start)


def _replace_lone_surrogates(value: Any) -> Any:
    """Put "?" for half of a surrogate pair, which could be neither saved nor printed."""
    content = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return _DECODER.decode(content.decode())


def check_depth(content: bytes, name: str, limit: int = MAX_DEPTH) -> None:
    """Refuse JSON that nests too deeply for a later step to walk. Counting bytes is faster than a walk."""
    import numpy as np

    if b'\\"' in content:
        # Drop escaped backslashes and quotes, so that each quote that is left opens or closes a string.
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets_and_quotes = content.translate(None, _ALL_BUT_BRACKETS_AND_QUOTES).replace(b'""', b"")
    codes = np.frombuffer(brackets_and_quotes, np.uint8)
    is_quote = codes == ord('"')
    is_in_string = np.logical_xor.accumulate(is_quote) | is_quote
    brackets = codes[~is_in_string]
    is_opening = (brackets == ord("[")) | (brackets == ord("{"))
    depths = np.cumsum(np.where(is_opening, np.int8(1), np.int8(-1)), dtype=np.int32)
    if depths.max(initial=0) > limit:
        raise _too_deep_error(name)


def _too_deep_error(name: str) -> InputError:
    return InputError(
        f'"{name}" nests deeper than the limit of {MAX_DEPTH} levels, so TensorRT did not write it.'
    )


def repair(text: str) -> str:
    """Escape the layer names that trtexec did not, and turn a bare `nan` or `inf` into null.

    No line is added or removed, so that a later error has the right line number.
    """
    text = _PROFILE_ROW.sub(_escape_layer_name, text)
    text = _TORCH_PROFILE_ROW.sub(_escape_layer_name, text)
    text = _COMMA_AFTER_ROW.sub(r"\1", text)
    return "\n".join([_null_for_bare_words(line) for line in text.split("\n")])


def _null_for_bare_words(line: str) -> str:
    """Replace each `nan` and `inf` that is not inside a string."""
    parts = []
    position = 0
    quotes = 0
    for word in _BARE_NAN_OR_INF.finditer(line):
        before = line[position : word.start()]
        quotes += before.replace("\\\\", "").replace('\\"', "").count('"')
        if quotes % 2:
            parts += [before, word[0]]
        else:
            parts += [before, word[1], "null"]
        position = word.end()
    return "".join(parts) + line[position:]


def _escape_layer_name(row: re.Match[str]) -> str:
    before, name, after = row.groups()
    try:
        _DECODER.decode(f'"{name}"')
    except ValueError:
        return f"{before}{json.dumps(name)}{after}"
    return row[0]


def explain_error(error: json.JSONDecodeError, name: str) -> str:
    """A message that says why the JSON in a file could not be read, and what to do."""
    rest = error.doc[error.pos :].strip()
    breaks_on_unfinished_last_line = "\n" not in rest and not rest.endswith(("]", "}"))
    if error.msg.startswith("Unterminated") or breaks_on_unfinished_last_line:
        return (
            f'"{name}" is cut off: its JSON stops at line {error.lineno}, before its end. '
            "Export or copy it again."
        )
    return (
        f'"{name}" is damaged or cut off: its JSON breaks at line {error.lineno}, column {error.colno} '
        f"({error.msg.removesuffix(' at')}). Export or copy it again."
    )


def parse_amount(value: Any) -> float | None:
    """A time or a count from a number or its text. None if it is no number, or too extreme to be real."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return None
    if type(value) not in (int, float):  # isinstance would let a boolean pass.
        return None
    if value == 0 or 1e-12 < value < 1e15:
        return float(value)
    return None
