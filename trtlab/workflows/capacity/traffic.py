"""From the user's workload to a few groups of requests, and the profile and batch sizes that serve them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trtlab.core.dims.axes import find_axes
from trtlab.core.dims.default_profile import batch_axes, default_profile, element_count
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec, format_shape
from trtlab.core.errors import InputError
from trtlab.core.workload import Integers, Workload, workload_from_rows
from trtlab.formats.workload.reading import read_workload
from trtlab.workflows.capacity.batch_dim import BatchDim
from trtlab.workflows.capacity.capacity_data import RequestKind, Traffic

#: Each group is timed at every batch size, and TensorRT-RTX compiles for a second at each shape.
MOST_GROUPS = 4
#: The largest batch of a profile that trtlab chooses, unless its inputs would hold more elements than this.
_MOST_BATCH = 64
_MOST_ELEMENTS = 1 << 25


def choose_workload(given: Any, inputs: Sequence[TensorSpec], profiles: Sequence[Profile]) -> Workload:
    """The user's workload, or else single requests at the first profile's opt shape."""
    axes = find_axes(inputs)
    if not axes:
        notices: tuple[str, ...] = ()
        if given is not None:
            notices = ("The inputs have no dynamic dims, so the workload was not used.",)
        return Workload(tuple(inputs), np.zeros((1, 0), np.int64), np.ones(1), notices=notices)
    if isinstance(given, Mapping):
        given = [given]
    if given is not None:
        return read_workload(given, inputs, defaults={axis.name: 1 for axis in batch_axes(inputs)})

    profile = profiles[0] if profiles else default_profile(inputs)
    sizes = [axis.places[0].size_in(profile.opt) for axis in axes]
    for axis in batch_axes(inputs):
        sizes[axes.index(axis)] = max(1, axis.places[0].size_in(profile.min))
    workload = workload_from_rows(inputs, np.array([sizes], np.int64))
    notice = f"No workload was given, so every request is {format_shape(workload.shape(sizes))}."
    return dataclasses.replace(workload, notices=(notice,))


def serving_profile(workload: Workload, batch_dim: BatchDim) -> Profile:
    """A profile for a model that was given none. It holds the workload, with room for batches."""
    lowest = workload.sizes.min(axis=0)
    highest = workload.sizes.max(axis=0)
    usual = workload.sizes[workload.weights.argmax()].copy() if workload.axes else lowest
    columns = batch_columns(workload, batch_dim)
    if columns:
        one_row = highest.copy()
        one_row[columns] = 1
        most_batch = _MOST_BATCH
        while most_batch > 2 and most_batch * element_count(workload.shape(one_row)) > _MOST_ELEMENTS:
            most_batch //= 2
        highest[columns] = np.maximum(highest[columns], most_batch)
        usual[columns] = np.maximum(usual[columns], most_batch // 4)
    return Profile(workload.shape(lowest), workload.shape(usual), workload.shape(highest))


def choose_profile(workload: Workload, batch_dim: BatchDim, profiles: Sequence[Profile]) -> int:
    """Of the profiles that hold every request, the index of the one with the largest batch."""
    holding = profiles_for_all(workload, profiles)
    if not batch_dim.axes:
        return holding[0]
    return max(holding, key=lambda index: batch_dim.places[0].size_in(profiles[index].max))


def profiles_for_all(workload: Workload, profiles: Sequence[Profile]) -> list[int]:
    """The indices of the profiles that hold every request. It is an InputError if none does."""
    holding = [index for index, profile in enumerate(profiles) if (workload.routes([profile]) == 0).all()]
    if holding:
        return holding
    lowest = format_shape(workload.shape(workload.sizes.min(axis=0)))
    highest = format_shape(workload.shape(workload.sizes.max(axis=0)))
    requests = lowest if lowest == highest else f"{lowest} to {highest}"
    ranges = "; ".join(
        f"profile {index} takes {format_shape(profile.min)} to {format_shape(profile.max)}"
        for index, profile in enumerate(profiles)
    )
    raise InputError(
        f"A plan uses one profile, and none holds all the requests ({requests}): {ranges}. "
        "Build with a profile that does, or ask for each profile's requests on their own."
    )


def batch_columns(workload: Workload, batch_dim: BatchDim) -> list[int]:
    """The columns of the workload's sizes that hold the batch."""
    return [workload.axes.index(axis) for axis in batch_dim.axes]


def split_off_batch(workload: Workload, batch_dim: BatchDim) -> tuple[Integers, Integers]:
    """Each shape's own batch, and its sizes with a batch of 1."""
    columns = batch_columns(workload, batch_dim)
    sizes = workload.sizes.copy()
    if not columns:
        return np.ones(len(sizes), np.int64), sizes
    rows = workload.sizes[:, columns[0]]
    is_wrong = (sizes[:, columns] != rows[:, None]).any(axis=1) | (rows < 1)
    if is_wrong.any():
        shape = format_shape(workload.shape(sizes[is_wrong.argmax()]))
        raise InputError(
            f"The workload has the request {shape}. Every input needs the same batch, of at least 1."
        )
    sizes[:, columns] = 1
    return rows, sizes


def group_requests(workload: Workload, batch_dim: BatchDim, profile: int) -> Traffic:
    """Requests keep their own dims if there are few. Otherwise each is padded to one of a few shapes."""
    _, sizes = split_off_batch(workload, batch_dim)
    return make_traffic(workload, batch_dim, profile, _padded_sizes(workload, sizes))


def make_traffic(workload: Workload, batch_dim: BatchDim, profile: int, padded: Integers) -> Traffic:
    """`padded` has the sizes that each of the workload's shapes runs at, with a batch of 1."""
    rows, sizes = split_off_batch(workload, batch_dim)
    padded_rows = [tuple(row) for row in padded.tolist()]
    distinct = sorted(set(padded_rows), key=lambda row: (element_count(workload.shape(row)), row))
    group_by_sizes = {row: group for group, row in enumerate(distinct)}

    shares: dict[tuple[int, int], float] = {}
    for row, own_batch, share in zip(padded_rows, rows.tolist(), workload.shares.tolist(), strict=True):
        key = (group_by_sizes[row], own_batch)
        shares[key] = shares.get(key, 0.0) + share
    kinds = tuple(RequestKind(*key, shares[key]) for key in sorted(shares))

    groups: list[Shape] = []
    for group, row in enumerate(distinct):
        largest = np.array(row, np.int64)
        largest[batch_columns(workload, batch_dim)] = max(kind.rows for kind in kinds if kind.group == group)
        groups.append(workload.shape(largest))
    is_padded = bool((padded != sizes).any())
    return Traffic(profile, tuple(groups), kinds, batch_dim.places, batch_dim.why_none, is_padded)


def batch_sizes(traffic: Traffic, profile: Profile) -> list[int]:
    """The sizes to time: every power of two, the profile's max, and the commonest request's own batch."""
    if not traffic.batch_places:
        return [1]
    most = traffic.batch_places[0].size_in(profile.max)
    least = min(kind.rows for kind in traffic.kinds)
    commonest = max(traffic.kinds, key=lambda kind: kind.share).rows
    powers = (2**exponent for exponent in range(most.bit_length()))
    return sorted({size for size in (*powers, most, commonest) if size >= least})


def _padded_sizes(workload: Workload, sizes: Integers) -> Integers:
    """Sort the shapes by size, and cut the list wherever that saves the most padding, a few times over."""
    if not workload.axes:
        return sizes
    distinct, indices = np.unique(sizes, axis=0, return_inverse=True)
    indices = indices.reshape(-1)
    if len(distinct) <= MOST_GROUPS:
        return sizes
    shares = np.bincount(indices, workload.shares)
    parts = [np.argsort(workload.elements(list(distinct.T)), kind="stable")]
    while len(parts) < MOST_GROUPS:
        cuts = [_best_cut(workload, distinct[part], shares[part]) for part in parts]
        chosen = max(range(len(parts)), key=lambda index: cuts[index][0])
        saving, position = cuts[chosen]
        if saving <= 0:
            break
        parts[chosen : chosen + 1] = np.split(parts[chosen], [position])

    padded = np.empty_like(distinct)
    for part in parts:
        padded[part] = distinct[part].max(axis=0)
    return padded[indices]


def _best_cut(workload: Workload, sizes: Integers, shares: Any) -> tuple[float, int]:
    """The padding that the best cut of a run of shapes saves, and the length of its first part."""
    if len(sizes) < 2:
        return 0.0, 0
    up_to = workload.elements(list(np.maximum.accumulate(sizes).T)) * np.cumsum(shares)
    from_on = (workload.elements(list(np.maximum.accumulate(sizes[::-1]).T)) * np.cumsum(shares[::-1]))[::-1]
    savings = up_to[-1] - (up_to[:-1] + from_on[1:])
    return float(savings.max()), int(savings.argmax()) + 1
