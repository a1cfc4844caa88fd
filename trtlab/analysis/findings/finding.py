"""One finding, and the words that all rules share."""

from __future__ import annotations

from typing import NamedTuple

from trtlab.core.measurements import Measurement

#: Layers that take less than this part of all layers' time are not worth anybody's afternoon.
LEAST_SHARE = 0.03


class Finding(NamedTuple):
    kind: str
    title: str
    evidence: str
    advice: str
    profile: int
    at: Measurement | None = None
    #: The layers' places in their profile (None if the inspector did not list one) and names, worst first.
    layers: tuple[tuple[int | None, str], ...] = ()
    cost_ms: float | None = None
    cost_bytes: int | None = None
    #: The cost's part of the whole that it was taken from.
    share: float | None = None


def in_ms(value: float) -> str:
    return f"{float(f'{value:.3g}'):g} ms"


def some(count: int, noun: str, verb: str = "") -> str:
    """Such as `1 layer runs` and `2 layers run`."""
    one = count == 1
    return f"{count:,} {noun}{'' if one else 's'}" + (f" {verb}{'s' if one else ''}" if verb else "")
