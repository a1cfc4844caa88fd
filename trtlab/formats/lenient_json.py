"""JSON as TensorRT and trtexec write it: with raw control bytes, a bare `nan`, and names left unescaped."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from typing import Any

import msgspec

from trtlab.core.errors import InputError

MAX_DEPTH = 64

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_NOT_A_NUMBER = re.compile(r'("\s{0,9}:\s{0,9})[-+]?(?:nan(?:\(\w+\))?|inf)(?=\s{0,99}[,}])')
_TIMED_NAME = re.compile(r'^([ ,]{0,9}\{ "name" : )"(.*)"(, "timeMs" : )', re.M)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _finite(text: str) -> float | None:
    return value if math.isfinite(value := float(text)) else None


def _whole(text: str) -> int | None:
    return int(text) if len(text) < 100 else None


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)
_WARY_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite, parse_int=_whole)


def check_depth(content: bytes, name: str, limit: int = MAX_DEPTH) -> None:
    """Refuse nesting that a later step could not walk."""
    import numpy as np

    if b'\\"' in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = content.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    codes = np.frombuffer(marks, np.uint8)
    quotes = codes == ord('"')
    brackets = codes[~(np.logical_xor.accumulate(quotes) | quotes)]
    # Bit 1 is set in [ and {, and clear in ] and }.
    if len(brackets) and np.cumsum((brackets & 2).astype(np.int8) - 1, dtype=np.int32).max() > limit:
        raise _too_deep(name)


def strict_value(content: bytes, name: str) -> Any:
    """The value of a file that is valid JSON, or else None. This is the quick way."""
    try:
        value = msgspec.json.decode(content)
    except (msgspec.DecodeError, ValueError):
        return None
    except RecursionError:
        raise _too_deep(name) from None
    check_depth(content, name)
    return value


def value_at(text: str, start: int, name: str) -> tuple[Any, int]:
    """The value that starts at `start`, and where it ends. Raises `json.JSONDecodeError`."""
    try:
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError:
            raise
        except ValueError:  # Python refuses to read a number of thousands of digits.
            value, end = _WARY_DECODER.raw_decode(text, start)
    except RecursionError:
        raise _too_deep(name) from None
    if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH:
        check_depth(text[start:end].encode(), name)
    if _SURROGATE.search(text, start, end):
        # Half of a surrogate pair could be neither saved nor printed.
        value = _DECODER.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace").decode())
    return value, end


def mended(text: str) -> str:
    """The text with trtexec's own departures from JSON put right. Its lines stay where they are."""

    def escaped(found: re.Match[str]) -> str:
        with suppress(ValueError):
            _DECODER.decode(f'"{found[2]}"')
            return found[0]
        return found[1] + json.dumps(found[2]) + found[3]

    return _NOT_A_NUMBER.sub(r"\1null", _TIMED_NAME.sub(escaped, text))


def explained(error: json.JSONDecodeError, name: str) -> str:
    """Why the JSON in a file could not be read, and the way out."""
    rest = error.doc[error.pos :].strip()
    if error.msg.startswith("Unterminated") or ("\n" not in rest and not rest.endswith(("]", "}"))):
        return (
            f'"{name}" is cut off: its JSON stops at line {error.lineno}, before its end. '
            "Export or copy it again."
        )
    return (
        f'"{name}" is damaged or cut off: its JSON breaks at line {error.lineno}, column {error.colno} '
        f"({error.msg.removesuffix(' at')}). Export or copy it again."
    )


def amount(value: Any) -> float | None:
    """A time or a count from a number or its text, or None if it is none or could not be real."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return float(value) if type(value) in (int, float) and (value == 0 or 1e-12 < value < 1e15) else None


def _too_deep(name: str) -> InputError:
    return InputError(
        f'"{name}" nests deeper than the limit of {MAX_DEPTH} levels, so TensorRT did not write it.'
    )
