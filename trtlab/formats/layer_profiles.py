"""Which optimisation profile each of the inspector's layers belongs to.

The inspector lists all profiles' layers in one list, profile after profile. Past profile 0 a layer's name
usually carries `[profile N]`, but most kernels of a fused subgraph do not. Those end in `_mylK_I`, where K
numbers the subgraph, and a subgraph lies within one profile.
"""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from trtlab.core.study.layers import Layer
from trtlab.core.suffixes import KERNEL_SUFFIX, marked_profile


def assign_profiles(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """The inspector's layers, each with the index of its optimisation profile."""
    if not _marked_profile_of(layers):
        return tuple(layers)
    marks = [_marked_profile_of([layer]) for layer in layers]
    _mark_first_kernels(layers, marks)
    assigned = []
    profile = 0
    for layer, mark in zip(layers, marks, strict=True):
        if mark:
            profile = mark
        if profile:
            layer = replace(layer, profile=profile)
        assigned.append(layer)
    return tuple(assigned)


def _marked_profile_of(layers: Sequence[Layer]) -> int:
    """N from the first `[profile N]` in the names of these layers or else of their tensors, or 0."""
    names = [layer.name for layer in layers]
    for layer in layers:
        for tensor in layer.inputs + layer.outputs:
            names.append(tensor.name)
    return marked_profile("\n".join(names))


def _mark_first_kernels(layers: Sequence[Layer], marks: list[int]) -> None:
    """Give each subgraph's first kernel the first mark that any of its kernels has.

    A subgraph's number can recur in a later profile, so only neighbouring kernels count as one subgraph.
    """
    first_kernel = 0
    previous_subgraph = None
    for index, layer in enumerate(layers):
        subgraph = _subgraph_number(layer)
        if subgraph is None or subgraph != previous_subgraph:
            first_kernel = index
        elif not marks[first_kernel]:
            marks[first_kernel] = marks[index]
        previous_subgraph = subgraph


def _subgraph_number(layer: Layer) -> str | None:
    suffix = KERNEL_SUFFIX.search(layer.name)
    if suffix is None:
        return None
    return suffix[1]
