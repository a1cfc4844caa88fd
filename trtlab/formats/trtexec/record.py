"""The record of one exported file, or of one run in a log. Readers fill it in, and assembly combines them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Literal, NamedTuple, TypeVar

from trtlab.core.dims.shapes import Dims, Shape, TensorSpec
from trtlab.core.environment import Environment
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import LayerTime, PrintedSummary
from trtlab.core.study.messages import Message
from trtlab.core.study.study_data import EngineMemory

_Value = TypeVar("_Value")
Kind = Literal["log", "metadata", "times", "profile", "layers"]


class DimsRange(NamedTuple):
    """One input's dims in an optimisation profile."""

    min: Dims
    opt: Dims
    max: Dims


#: By the optimisation profile's index, then by the input's name.
Ranges = dict[int, dict[str, DimsRange]]


@dataclass
class Listing:
    """An engine's layers, from the inspector or from the builder's log."""

    layers: tuple[Layer, ...]
    #: The builder's list has no weights, and shows a fused subgraph as one layer in every version.
    from_builder: bool = False
    bindings: tuple[str, ...] = ()

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([layer.name for layer in self.layers])

    @property
    def is_detailed(self) -> bool:
        """Whether the inspector wrote it, for an engine built with detailed profiling verbosity."""
        return not self.from_builder and any(layer.type for layer in self.layers)


@dataclass
class LayerProfile:
    """The profiler's time for each layer, and how many runs it averaged."""

    rows: tuple[LayerTime, ...]
    runs: int | None = None

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([row.name for row in self.rows])


@dataclass(eq=False)
class Record:
    """What one exported file, or one run in a log, states. Whatever it does not state is None or empty."""

    kind: Kind
    #: The file, as the user would name it.
    path: PurePath
    #: Where the run starts, in a log of several.
    line: int | None = None
    notices: list[str] = field(default_factory=list)

    messages: tuple[Message, ...] = ()
    #: The first record that states just the same, if this one is a copy of it.
    original: Record | None = None

    listing: Listing | None = None
    #: The builder's layers by device, in a build for the DLA.
    placement: tuple[Layer, ...] = ()
    profile: LayerProfile | None = None
    #: The columns of `--exportTimes`, warm-up included.
    trace: dict[str, list[float]] | None = None
    #: A cache of the trace's median compute time by warm-up time, since it is compared with many logs.
    trace_medians: dict[float, float] = field(default_factory=dict)
    summary: PrintedSummary | None = None

    environment: Environment = field(default_factory=Environment)
    #: "PASSED", "FAILED" or "WAIVED", from trtexec's last line.
    status: str | None = None
    #: The options that trtexec printed, such as "Precision".
    options: dict[str, str] = field(default_factory=dict)
    #: The flags of its command line, without their dashes.
    flags: dict[str, str] = field(default_factory=dict)
    #: Its command line's arguments in their order, with no folders.
    arguments: tuple[str, ...] = ()
    warmup_runs: int | None = None

    inputs: dict[str, TensorSpec] = field(default_factory=dict)
    outputs: dict[str, TensorSpec] = field(default_factory=dict)
    ranges: Ranges = field(default_factory=dict)
    #: The shape that ran.
    shape: Shape = field(default_factory=dict)
    shape_tensors: set[str] = field(default_factory=set)

    memory: EngineMemory = field(default_factory=EngineMemory)
    #: One figure for each optimisation profile.
    scratch_bytes: tuple[int, ...] = ()
    build_seconds: float | None = None

    @property
    def label(self) -> str:
        """How a message names this record."""
        if self.line:
            return f'"{self.path}" from line {self.line}'
        return f'"{self.path}"'

    @property
    def is_empty(self) -> bool:
        """Whether no reader found anything, so that every field is still at its default."""
        return vars(self) == vars(Record(self.kind, self.path, self.line))

    @property
    def content(self) -> Record:
        """One record that stands for this one and all its copies."""
        return self.original or self

    def states_the_same(self, other: Record) -> bool:
        """Whether the two differ only in where they were found."""
        names = (name for name in vars(self) if name not in ("path", "line", "notices", "original"))
        return all(getattr(self, name) == getattr(other, name) for name in names)

    @property
    def is_timed(self) -> bool:
        return bool(self.profile or self.trace or self.summary)

    def named_file(self, option: str, flag: str) -> str | None:
        """A file that the run names, in its printed options or else on its command line."""
        return self.options.get(option) or self.flags.get(flag) or None

    @property
    def model(self) -> str | None:
        return self.named_file("Model", "onnx")

    @property
    def loaded_engine(self) -> str | None:
        return self.named_file("Load engine", "loadEngine")

    @property
    def engine(self) -> str | None:
        """The engine file that the run loaded or saved."""
        return self.loaded_engine or self.named_file("Save engine", "saveEngine")


def first_stated(values: Iterable[_Value | None]) -> _Value | None:
    """The first value that is neither None nor empty, as when several records may state one field."""
    for value in values:
        if value:
            return value
    return None


def dynamic_as_none(dims: Dims) -> tuple[int | None, ...]:
    """Dims as a `TensorSpec` holds them. TensorRT prints a dynamic one as -1."""
    return tuple(dim if dim >= 0 else None for dim in dims)


def path_parts(path: str) -> list[str]:
    """The folders and the name in a Unix or Windows path. The list is never empty."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return parts or [path]


def file_name(path: str) -> str:
    """The last part of a Unix or Windows path."""
    return path_parts(path)[-1]
