"""What one exported file, or one run in a log, tells. Whatever it does not tell is None or empty."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Literal

from trtlab.core.dims.shapes import Dims, Shape, TensorSpec
from trtlab.core.environment import Environment
from trtlab.core.layers import Layer
from trtlab.core.measurements import LayerTime, PrintedSummary
from trtlab.core.study_data import EngineMemory

Kind = Literal["log", "metadata", "times", "profile", "layers"]
#: An input's min, opt and max, by profile and name.
Ranges = dict[int, dict[str, tuple[Dims, Dims, Dims]]]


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
        return not self.from_builder and any(layer.type for layer in self.layers)


@dataclass
class LayerProfile:
    """The profiler's rows."""

    rows: tuple[LayerTime, ...]
    runs: int | None = None

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([row.name for row in self.rows])


@dataclass(eq=False)
class Record:
    kind: Kind
    #: The file, as the user would name it.
    path: PurePath
    #: Where the run starts, in a log of several.
    line: int | None = None
    notices: list[str] = field(default_factory=list)

    listing: Listing | None = None
    profile: LayerProfile | None = None
    #: The timing trace's columns, warm-up included.
    trace: dict[str, list[float]] | None = None
    #: Its median compute time by warm-up time, kept while it is compared with many logs.
    trace_medians: dict[float | None, float] = field(default_factory=dict)
    summary: PrintedSummary | None = None

    environment: Environment = field(default_factory=Environment)
    status: str | None = None
    #: trtexec's printed options, and the flags of its command line.
    options: dict[str, str] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    warmup_runs: int | None = None

    inputs: dict[str, TensorSpec] = field(default_factory=dict)
    outputs: dict[str, TensorSpec] = field(default_factory=dict)
    ranges: Ranges = field(default_factory=dict)
    shape: Shape = field(default_factory=dict)
    shape_tensors: set[str] = field(default_factory=set)

    memory: EngineMemory = field(default_factory=EngineMemory)
    scratch_bytes: tuple[int, ...] = ()
    build_seconds: float | None = None

    @property
    def label(self) -> str:
        """How a message names it."""
        return f'"{self.path}"' + (f" from line {self.line}" if self.line else "")

    @property
    def is_timed(self) -> bool:
        return bool(self.profile or self.trace or self.summary)

    def setting(self, option: str, flag: str) -> str | None:
        """A file that the run names, in its printed options or else on its command line."""
        return self.options.get(option) or self.flags.get(flag) or None

    @property
    def model(self) -> str | None:
        return self.setting("Model", "onnx")

    @property
    def loaded_engine(self) -> str | None:
        return self.setting("Load engine", "loadEngine")

    @property
    def engine(self) -> str | None:
        return self.loaded_engine or self.setting("Save engine", "saveEngine")


def path_parts(path: str) -> list[str]:
    """The parts of a path from any system."""
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")] or [path]
