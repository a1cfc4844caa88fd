"""Which optimisation profile each of the inspector's layers belongs to.

The inspector lists all profiles' layers in one list, profile after profile. Past profile 0 a layer's name
usually carries `[profile N]`, but most kernels of a fused subgraph do not. Those end in `_mylK_I`, where K
numbers the subgraph, and a subgraph lies within one profile.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.layers import Layer
from trtlab.core.suffixes import KERNEL_SUFFIX, marked_profile


def assign_profiles(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """The inspector's layers, each in its profile."""
    names = [layer.name for layer in layers]
    names += [tensor.name for layer in layers for tensor in layer.inputs + layer.outputs]
    if not marked_profile("\n".join(names)):
        return tuple(layers)
    marks = list(map(_mark, layers))
    # A subgraph's number can recur in a later profile, so only neighbouring kernels share a mark.
    start = 0
    subgraphs = list(map(_subgraph, layers))
    for end in range(1, len(layers) + 1):
        if end == len(layers) or subgraphs[end] is None or subgraphs[end] != subgraphs[start]:
            marks[start] = marks[start] or next(filter(None, marks[start:end]), 0)
            start = end
    placed, current = [], 0
    for layer, mark in zip(layers, marks, strict=True):
        current = mark or current
        placed.append(replace(layer, profile=current) if current else layer)
    return tuple(placed)


def _subgraph(layer: Layer) -> str | None:
    found = KERNEL_SUFFIX.search(layer.name)
    return found[1] if found else None


def _mark(layer: Layer) -> int:
    return marked_profile("\n".join([layer.name, *[tensor.name for tensor in layer.inputs + layer.outputs]]))
