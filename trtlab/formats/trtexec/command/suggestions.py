"""The flag that a mistyped one was meant to be. One of another meaning is never offered."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

#: About one wrong letter in seven.
_LEAST_SIMILARITY = 0.85
#: The parts of a name that turn its meaning round, and its numbers.
_DECISIVE_PARTS = re.compile(r"^no|^dis|^un|min|max|input|output|load|save|\d+")


def intended_flag(typed: str, flags: Iterable[str]) -> str | None:
    """The one of `flags` that differs only in case, dashes or a slip of the fingers."""
    letters = _letters(typed)
    best = None
    best_similarity = 0.0
    for flag in flags:
        similarity = _similarity(letters, _letters(flag))
        if similarity >= _LEAST_SIMILARITY and similarity > best_similarity:
            best = flag
            best_similarity = similarity
    return best


def _letters(flag: str) -> str:
    return re.sub(r"[-_]", "", flag.lower())


def _similarity(typed: str, known: str) -> float:
    if abs(len(typed) - len(known)) > 3 or _DECISIVE_PARTS.findall(typed) != _DECISIVE_PARTS.findall(known):
        return 0.0
    ratio = SequenceMatcher(None, typed, known).ratio()
    has_letters_swapped = sorted(typed) == sorted(known) and ratio > 0.7
    if has_letters_swapped:
        return max(ratio, _LEAST_SIMILARITY)
    return ratio
