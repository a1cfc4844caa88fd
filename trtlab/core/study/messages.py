"""The warnings and errors that TensorRT and the programs around it logged."""

from __future__ import annotations

from msgspec import Struct


class Message(Struct, frozen=True, omit_defaults=True):
    """A warning or an error, together with all that differ from it only in names and numbers."""

    #: "error" or "warning".
    severity: str
    #: The first of the group, without its timestamp and tags. It can have several lines.
    text: str
    #: Who logged it, such as "TensorRT" or "trtexec". None if the log does not say.
    source: str | None = None
    #: How many times the group's messages were logged.
    count: int = 1
    #: The first few other texts of the group.
    variants: tuple[str, ...] = ()

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text, *self.variants)
