"""What the worker tells its parent while it works, and what it answers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Dims, TensorSpec, format_dims
from trtlab.core.layers import Layer, Tensor
from trtlab.core.measurements import Measurement
from trtlab.core.memory import MemorySample
from trtlab.core.settings import BuildSettings
from trtlab.core.study_data import EngineMemory


class Progress(Struct, frozen=True):
    """The state of one phase of work. Phases nest, and `depth` 0 is the outermost."""

    phase: str
    done: int = 0
    total: int | None = None
    depth: int = 0
    finished: bool = False


class Listener:
    """Hears of work in progress. This one ignores it all."""

    #: Whether `detail` is wanted. It costs time, so it is not made otherwise.
    verbose = False

    def progress(self, progress: Progress) -> None:
        """A phase began, advanced or ended."""

    def notice(self, text: str) -> None:
        """Something that the user should know. The study keeps it too."""

    def log(self, line: str) -> None:
        """A line of the runtime's own log."""

    def detail(self, text: str) -> None:
        """The inspector's view of the engine."""

    def allocated(self, change: int) -> None:
        """The worker took this many bytes on its GPU, or gave them back if it is negative."""

    def memory(self, sample: MemorySample) -> None:
        """The worker's memory now. `seconds` is the wall clock's time."""


class BuildRequest(Struct, frozen=True):
    name: str
    model: Path
    inputs: tuple[TensorSpec, ...]
    profiles: tuple[Profile, ...]
    settings: BuildSettings
    #: Where the plan goes. Its folder also takes a converted model.
    target: Path
    timing_cache: Path | None = None
    #: Build the engine that tells its tensors' dims, and not the one to measure.
    traced: bool = False
    #: The types of the model's own Q/DQ nodes.
    quantized: tuple[str, ...] = ()
    #: The inputs whose data decides some tensor's size.
    sizing: tuple[str, ...] = ()
    #: If there are any, the model is quantized to INT8 on these batches.
    calibration: tuple[dict[str, Any], ...] = ()


class Loaded(Struct, frozen=True):
    """What a runtime tells of a model or engine that it has loaded."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    profiles: tuple[Profile, ...]
    layers: tuple[Layer, ...]
    memory: EngineMemory


class Measured(Struct, frozen=True):
    measurement: Measurement
    #: The whole layer list, if running at this shape told more of it.
    layers: tuple[Layer, ...] | None = None


def describe_layers(title: str, layers: Sequence[Layer], dims: Mapping[str, Dims] | None = None) -> str:
    """A layer list for the verbose log, a line for each. `dims` stand in for the dynamic ones."""

    def tensors(items: Sequence[Tensor]) -> str:
        texts = []
        for tensor in items:
            known = (dims or {}).get(tensor.name, tensor.dims)
            facts = (None if known is None else format_dims(known), tensor.dtype, tensor.format)
            texts.append(f"{tensor.name} [{', '.join(filter(None, facts))}]")
        return ", ".join(texts) or "nothing"

    lines = [
        f"  profile {layer.profile}: {layer.name}"
        + (f" ({layer.type}): {tensors(layer.inputs)} -> {tensors(layer.outputs)}" if layer.type else "")
        for layer in layers
    ]
    return "\n".join([title, *lines])
