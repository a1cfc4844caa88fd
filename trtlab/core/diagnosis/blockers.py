"""What stops a model from building, and which of its modules build."""

from __future__ import annotations

from msgspec import Struct


class Blocker(Struct, frozen=True):
    """One node that the runtime refuses. Where no node is at fault, `node` and `op` are None."""

    #: "parser" or "builder".
    stage: str
    node: str | None
    op: str | None
    module: str | None
    #: In the runtime's own words.
    reason: str
    advice: str


class Part(Struct, frozen=True):
    """A module of the model, taken as a model of its own."""

    #: As `part=` takes it, such as "/dec".
    name: str
    nodes: int
    #: Of the whole model's time on the CPU.
    share: float | None = None
    #: None if it was not tried.
    builds: bool | None = None
    #: Why it does not build, or was not tried.
    reason: str | None = None
