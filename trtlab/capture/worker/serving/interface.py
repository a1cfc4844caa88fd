"""What serving needs of a runtime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from trtlab.core.dims.shapes import Shape
from trtlab.core.serving import ServingMemory
from trtlab.core.study.measurements import DeviceState
from trtlab.network.feeds import Feeds


class Batch(NamedTuple):
    """A shape to run at, in a profile, with its data."""

    profile: int
    shape: Shape
    feeds: Feeds


class Instance(Protocol):
    """Runs one batch at a time, beside the other instances. A `ServingPlan` counts these as its contexts."""

    def dispatch(self, index: int) -> None:
        """Start the loaded batch with this index, and do not wait for it."""

    def is_done(self) -> bool:
        """Whether the outputs are back on the host."""

    def read_outputs(self) -> Feeds:
        """The results of the last batch."""


class LoadedInstances(NamedTuple):
    instances: Sequence[Instance]
    #: Why there are fewer than were asked for.
    shortage: str | None = None


class Pool(Protocol):
    """Makes instances, and keeps them from one load to the next."""

    #: Whether `wait` returns at once, so that the host polls without a break.
    spins: bool

    def load(self, batches: Sequence[Batch], count: int, cuda_graph: bool) -> LoadedInstances:
        """Up to `count` instances, and at least one, that have each run every batch."""

    def wait(self, seconds: float) -> None:
        """Let at most this much time pass, and less if an instance finishes."""

    def memory(self) -> ServingMemory | None: ...

    def state(self, since: float) -> DeviceState | None:
        """Other processes count only if they worked after the Unix time `since`. No instance may be busy."""


class NoGraphError(Exception):
    """The runs cannot be captured in CUDA graphs. The message says why, as a sentence."""


def finish(pool: Pool, instances: Sequence[Instance]) -> None:
    """Wait until all the instances are done."""
    for instance in instances:
        while not instance.is_done():
            pool.wait(1.0)
