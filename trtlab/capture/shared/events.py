"""What the worker and the runner report while they work."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from trtlab.core.diagnosis.faults import FaultSearch
from trtlab.core.study.memory import MemorySample
from trtlab.core.study.messages import Message


class Progress(Struct, frozen=True):
    """The state of one phase of work. Phases nest, and `depth` 0 is the outermost."""

    phase: str
    done: int = 0
    total: int | None = None
    depth: int = 0
    finished: bool = False


class Listener:
    """Receives reports of work in progress. This base class ignores them all."""

    #: Whether `detail` is wanted. Its text takes time to make, so it is not made otherwise.
    verbose = False

    def progress(self, progress: Progress) -> None:
        """A phase began, advanced or ended."""

    def notice(self, text: str) -> None:
        """Something that the user should know. The study keeps it too."""

    def messages(self, messages: tuple[Message, ...]) -> None:
        """Warnings that TensorRT logged while it loaded or ran the engine. The study keeps them."""

    def log(self, line: str) -> None:
        """A line of the runtime's own log."""

    def detail(self, text: str) -> None:
        """The inspector's view of the engine."""

    def faults(self, search: FaultSearch) -> None:
        """What a search for faults has found so far, for use if it is cut short."""

    def allocated(self, change: int) -> None:
        """The worker took this many bytes on its GPU, or gave them back if it is negative."""

    def memory(self, sample: MemorySample) -> None:
        """The worker's memory now. `seconds` is the wall clock's time."""


@contextmanager
def report_phase(listener: Listener, name: str) -> Iterator[None]:
    """Report that a phase begins, and that it ends, even if it fails."""
    listener.progress(Progress(name))
    try:
        yield
    finally:
        listener.progress(Progress(name, finished=True))
