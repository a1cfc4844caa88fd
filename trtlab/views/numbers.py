"""Numbers as people read them. What is not known is a dash, never 0."""

from __future__ import annotations

import math

from trtlab.core.dtypes import format_bytes

MISSING = "-"


def number(value: float | None) -> str:
    """Three significant figures, or all of a larger number's whole digits, and never an exponent."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{min(max(decimals, 0), 6)}f}"


def size(count: float | None) -> str:
    return MISSING if count is None else format_bytes(count)


def percent(share: float | None) -> str:
    if share is None:
        return MISSING
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
