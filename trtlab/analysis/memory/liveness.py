"""The memory that is alive at each layer. docs/memory.md gives the rules."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from trtlab.analysis.columns import make_frame, shape_text
from trtlab.analysis.memory.buffers import Buffer, find_buffers
from trtlab.analysis.selection import select_or_bare
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.core.dims.shapes import Dims
from trtlab.core.dtypes import sum_bytes
from trtlab.core.layers import Layer
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

_ORIGIN = "computed from the layers' order and their tensors' dims, types and formats"
_LAYER_TYPES = {
    "profile": "Int64", "shape": "string", "order": "Int64", "name": "string", "type": "string",
    "live_bytes": "Int64", "activation_bytes": "Int64", "io_bytes": "Int64", "known_bytes": "Int64",
    "live_tensors": "Int64", "unknown_tensors": "Int64",
}  # fmt: skip
_BUFFER_TYPES = {
    "profile": "Int64", "shape": "string", "name": "string", "aliases": "object", "role": "string",
    "size_bytes": "Int64", "made_by": "Int64", "last_read_by": "Int64", "live_from": "Int64",
    "live_until": "Int64", "at_peak": "boolean",
}  # fmt: skip


class Liveness(Struct, frozen=True):
    """One profile's buffers at one shape. The lists of counts have an entry for each layer."""

    buffers: Sequence[Buffer]
    sizes: list[int | None]
    #: The bytes of the live activations whose size is known; how many are live; and how many are unknown.
    known_bytes: list[int]
    counts: list[int]
    unknown: list[int]

    def sizes_of(self, activations: bool) -> list[int | None]:
        pairs = zip(self.buffers, self.sizes, strict=True)
        return [size for buffer, size in pairs if (buffer.role == "activation") == activations]

    @property
    def io_bytes(self) -> int | None:
        return sum_bytes(*self.sizes_of(activations=False)) if self.buffers else None

    @property
    def known_share(self) -> float | None:
        """The share of the activations, by count, whose size is known."""
        sizes = self.sizes_of(activations=True)
        return 1 - sizes.count(None) / len(sizes) if sizes else 1.0 if self.buffers else None

    @property
    def peak_order(self) -> int | None:
        """None unless every activation's size is known, since any other might make the peak."""
        return self.known_bytes.index(max(self.known_bytes)) if self.known_share == 1 else None

    @property
    def peak_activation_bytes(self) -> int | None:
        return None if (order := self.peak_order) is None else self.known_bytes[order]


def measure_liveness(buffers: Sequence[Buffer], layer_count: int, dims: Mapping[str, Dims]) -> Liveness:
    sizes = [buffer.size_bytes(dims) for buffer in buffers]
    known, counts, unknown = steps = [[0] * (layer_count + 1) for _ in range(3)]
    for buffer, size in zip(buffers, sizes, strict=True):
        if buffer.role == "activation":
            first, last = buffer.span
            column, amount = (unknown, 1) if size is None else (known, size)
            column[first] += amount
            column[last + 1] -= amount
            counts[first] += 1
            counts[last + 1] -= 1
    return Liveness(buffers, sizes, *(list(accumulate(column))[:-1] for column in steps))


def liveness_frame(data: StudyData, profile: int | None = None, shape: Any = None) -> pd.DataFrame:
    """A row per layer. `attrs` hold the peak and the saving."""
    at, layers, live = _at(data, profile, shape)
    io_sizes, io_bytes, key = live.sizes_of(activations=False), live.io_bytes, (at.profile, shape_text(at))
    io_known, io_unknown = sum(filter(None, io_sizes)), io_sizes.count(None)
    rows = []
    for order, layer in enumerate(layers):
        activations = None if live.unknown[order] else live.known_bytes[order]
        figures = (
            sum_bytes(activations, io_bytes), activations, io_bytes, live.known_bytes[order] + io_known,
            live.counts[order] + len(io_sizes), live.unknown[order] + io_unknown,
        )  # fmt: skip
        rows.append((*key, order, layer.name, layer.type, *(figures if live.buffers else [None] * 6)))
    frame = make_frame(data, _LAYER_TYPES, rows, dict.fromkeys(list(_LAYER_TYPES)[5:], _ORIGIN))
    peak = sum_bytes(live.peak_activation_bytes, io_bytes)
    everything = sum_bytes(*live.sizes) if live.buffers else None
    frame.attrs |= {
        "peak_bytes": peak,
        "peak_activation_bytes": live.peak_activation_bytes,
        "peak_order": live.peak_order,
        "keep_all_bytes": everything,
        "saving_bytes": None if peak is None or everything is None else everything - peak,
        "known_share": live.known_share,
        "note": _caveat(data, layers, live),
    }
    return frame


def lifetimes_frame(data: StudyData, profile: int | None = None, shape: Any = None) -> pd.DataFrame:
    """A row per block of memory."""
    at, _, live = _at(data, profile, shape)
    peak, key = live.peak_order, (at.profile, shape_text(at))
    rows = [
        (*key, buffer.names[0], buffer.names[1:], buffer.role, size, buffer.made_by, buffer.last_read_by,
         *buffer.span, None if peak is None else buffer.span[0] <= peak <= buffer.span[1])
        for buffer, size in zip(live.buffers, live.sizes, strict=True)
    ]  # fmt: skip
    return make_frame(data, _BUFFER_TYPES, rows, dict.fromkeys(list(_BUFFER_TYPES)[5:], _ORIGIN))


def _caveat(data: StudyData, layers: Sequence[Layer], live: Liveness) -> str | None:
    """What a reader must know of these figures, and how to get better ones."""
    if not live.buffers:
        return "The layers list no tensors. Build the engine with detailed profiling verbosity."
    notes = []
    if None in live.sizes:
        count = f"{live.sizes.count(None)} of {len(live.sizes)} tensors have no known size"
        notes.append(f"{count}, so totals are missing and known_bytes is a lower bound.")
        if not data.environment.is_cpu:
            notes.append(
                "Explore the ONNX model with concrete_dims=True (--concrete-dims) to find dynamic dims."
            )
    if any(layer.is_opaque for layer in layers):
        notes.append("TensorRT 8 hides the tensors inside a Myelin layer, so they are not counted.")
    if data.environment.is_cpu:
        notes.append("These are the tensors of ONNX Runtime's graph, which fuses far less than TensorRT.")
    return " ".join(notes) or None


def _at(data: StudyData, profile: int | None, shape: Any) -> tuple[Measurement, list[Layer], Liveness]:
    at = select_or_bare(data, profile, shape)
    layers = layers_by_profile(data).get(at.profile, [])
    return at, layers, measure_liveness(find_buffers(data, at.profile, layers), len(layers), at.tensor_dims)
