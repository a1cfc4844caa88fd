"""The blocks of memory behind one profile's tensors: which names share one, its size, and its life."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from trtlab.analysis.memory.schedule import Span, loops, windows
from trtlab.core.dims.shapes import Dims
from trtlab.core.dtypes import size_bytes
from trtlab.core.layers import Layer, Tensor
from trtlab.core.study_data import StudyData
from trtlab.core.suffixes import in_profile

_WIDTHS = {"two": 2, "four": 4, "eight": 8, "sixteen": 16, "thirty-two": 32}
_LANES = re.compile(r"([\w-]+) wide channel|channel % (\d+)|C(\d+)D?HW|CD?HW(\d+)|HWC(\d+)", re.I)


class Buffer(Struct, frozen=True):
    """One block of memory. Several tensors share it when a no-op makes one of another."""

    views: tuple[Tensor, ...]
    #: "input", "output" or "activation".
    role: str
    #: The `order` of the layer that first writes it, and of the last that reads it.
    made_by: int | None
    last_read_by: int | None
    #: The first and last `order` at which it must exist.
    span: Span

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(view.name for view in self.views))

    def size_bytes(self, real: Mapping[str, Dims]) -> int | None:
        """That of its largest view, since a layer may write just a slice. One known alias is enough."""
        if len(self.views) == 1:
            view = self.views[0]
            return padded_bytes(real.get(view.name, view.dims), view.dtype, view.format)
        sizes: dict[str, list[int | None]] = defaultdict(list)
        for view in self.views:
            sizes[view.name].append(padded_bytes(real.get(view.name, view.dims), view.dtype, view.format))
        return max(
            (max(size or 0 for size in each) for each in sizes.values() if None not in each), default=None
        )


@lru_cache(maxsize=65536)
def padded_bytes(dims: Dims | None, dtype: str | None, layout: str | None) -> int | None:
    """A tensor's size, with its channels rounded up to the width of a vectorised format."""
    found = _LANES.search(layout or "")
    if dims and found and len(dims) >= 3 and min(dims) >= 0:
        word = next(filter(None, found.groups())).lower()
        lanes = (int(word) if word.isdigit() else _WIDTHS.get(word)) or 1
        axis = 1 if len(dims) == 5 else len(dims) - 3
        dims = (*dims[:axis], -(-dims[axis] // lanes) * lanes, *dims[axis + 1 :])
    return size_bytes(dims, dtype)


def find_buffers(data: StudyData, profile: int, layers: Sequence[Layer]) -> list[Buffer]:
    """The buffers of a profile's `layers`. Weights, and tensors that the runtime itself supplies, are not."""
    roles = _io_roles(data, profile, layers)
    owner = _owners(layers, roles)
    views: dict[str, dict[Tensor, None]] = defaultdict(dict)
    reads: list[set[str]] = []
    writes: list[set[str]] = []
    readers: dict[str, list[int]] = defaultdict(list)
    writers: dict[str, list[int]] = defaultdict(list)
    for order, layer in enumerate(layers):
        for tensor in layer.inputs + layer.outputs:
            views[owner.get(tensor.name, tensor.name)][tensor] = None
        touches = layer.type != "Constant" and not (_is_alias(layer) and layer.outputs[0].name in owner)
        for tensors, keys, users in ((layer.inputs, reads, readers), (layer.outputs, writes, writers)):
            keys.append({owner.get(tensor.name, tensor.name) for tensor in tensors} if touches else set())
            for key in keys[-1]:
                users[key].append(order)
    running, bodies = windows(layers, reads, writes), loops(layers, reads, writes)
    buffers = []
    for key, seen in views.items():
        role = next((roles[view.name] for view in seen if view.name in roles), None)
        if role is None and not writers[key]:
            continue
        span = (0, len(layers) - 1) if role else _life(writers[key], readers[key], running, bodies)
        made_by, last_read_by = min(writers[key], default=None), max(readers[key], default=None)
        buffers.append(Buffer(tuple(seen), role or "activation", made_by, last_read_by, span))
    return buffers


def _life(writers: list[int], readers: list[int], running: Sequence[Span], bodies: Sequence[Span]) -> Span:
    """From its first use to its last; and through the whole of a loop, unless each turn makes it anew."""
    uses = writers + readers
    first, last = min(running[use][0] for use in uses), max(running[use][1] for use in uses)
    for start, end in bodies:
        inside = [use for use in uses if start <= use <= end]
        if inside and (len(inside) < len(uses) or min(inside) in readers):
            first, last = min(first, start), max(last, end)
    return first, last


def _is_alias(layer: Layer) -> bool:
    return layer.type == "NoOp" and bool(layer.inputs) and len(layer.outputs) == 1


def _owners(layers: Sequence[Layer], roles: Mapping[str, str]) -> dict[str, str]:
    """For each name that shares memory, the one name that stands for all of its group."""
    groups: dict[str, list[str]] = {}
    for layer in filter(_is_alias, layers):
        source, result = (groups.get(end.name, [end.name]) for end in (layer.inputs[0], layer.outputs[0]))
        # The caller owns inputs and outputs, so two of them are never one block.
        if source is not result and not all(
            any(name in roles for name in group) for group in (source, result)
        ):
            source.extend(result)
            groups.update(dict.fromkeys([source[0], *result], source))
    return {name: group[0] for name, group in groups.items()}


def _io_roles(data: StudyData, profile: int, layers: Sequence[Layer]) -> dict[str, str]:
    """The engine's inputs and outputs. With no list of them, they are what nothing writes or reads."""
    if data.inputs or data.outputs:
        named = {spec.name: "output" for spec in data.outputs} | {spec.name: "input" for spec in data.inputs}
        return named | {in_profile(name, profile): role for name, role in named.items()}
    read = {tensor.name for layer in layers for tensor in layer.inputs}
    written = {tensor.name for layer in layers for tensor in layer.outputs}
    return dict.fromkeys(read - written, "input") | dict.fromkeys(written - read, "output")
