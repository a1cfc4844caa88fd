"""A user's samples, checked against a model's inputs and grouped by their sizes."""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trtlab.core.dims.axes import dynamic_dims, find_axes
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError, quoted
from trtlab.formats.samples.reading import Samples
from trtlab.network.data.matching import match_sample
from trtlab.network.data.own_shapes import Sizes, own_shape, sizes_of
from trtlab.network.feeds import Feeds, check_array


class SampleGroup(NamedTuple):
    """The samples that have the same sizes."""

    sizes: Sizes
    indices: list[int]


class Survey(NamedTuple):
    """What one pass over the samples found."""

    #: Empty for one dict whose arrays agree on no shape. Such data can still be cut or repeated.
    groups: list[SampleGroup]
    #: The inputs that the samples hold.
    given: tuple[str, ...]
    left_out: tuple[str | int, ...]
    positions: dict[int, str]


#: A pass over many samples is slow, so each is surveyed once for a model's inputs.
_SURVEYS: weakref.WeakKeyDictionary[Samples, dict[tuple[TensorSpec, ...], Survey]] = (
    weakref.WeakKeyDictionary()
)


class CheckedSamples:
    """Making one checks every sample, and names the first that is bad. Only their sizes stay in memory."""

    def __init__(self, inputs: Sequence[TensorSpec], samples: Samples) -> None:
        self.inputs = tuple(inputs)
        self.samples = samples
        surveys = _SURVEYS.setdefault(samples, {})
        if self.inputs not in surveys:
            surveys[self.inputs] = self._survey()
        self.survey = surveys[self.inputs]

    @property
    def has_shapes(self) -> bool:
        """Whether the samples tell the size of any dynamic dim, or the model has none."""
        groups = self.survey.groups
        return bool(groups) and (bool(groups[0].sizes) or not find_axes(self.inputs))

    def feeds(self, index: int) -> Feeds:
        """One sample's arrays by input name. A shape tensor's values are in the shape, and not among them."""
        values = match_sample(self.inputs, self.samples[index]).values
        specs = [spec for spec in self.inputs if spec.name in values and not spec.is_shape_tensor]
        return {spec.name: check_array(spec, values[spec.name]) for spec in specs}

    def shape_of(self, group: SampleGroup, profile: Profile | None) -> Shape | None:
        """The samples' own shape. `profile` gives any size that they do not tell.

        If the model takes no such shape, that is an error in one of many samples, and None for one dict.
        """
        try:
            with self.samples.blaming(group.indices[0]):
                return own_shape(self.inputs, group.sizes, profile)
        except InputError:
            if self.samples.is_single:
                return None
            raise

    def nearest(self, shape: Shape) -> int:
        """The first sample of this very shape, or else of the one that needs least cutting and repeating."""
        wanted = {dim.name: dim.places[0].size_in(shape) for dim in dynamic_dims(self.inputs)}
        if not self.survey.groups:
            return 0
        return min(self.survey.groups, key=lambda group: _distance(group.sizes, wanted)).indices[0]

    def _survey(self) -> Survey:
        groups: dict[tuple[tuple[str, int], ...], SampleGroup] = {}
        left_out: dict[str | int, None] = {}
        first = None
        for index in range(len(self.samples)):
            sample = self.samples[index]
            with self.samples.blaming(index):
                matched = match_sample(self.inputs, sample)
                first = first or matched
                self._check_same_inputs(matched.values, first.values)
                specs = [spec for spec in self.inputs if spec.name in matched.values]
                arrays = {spec.name: check_array(spec, matched.values[spec.name]) for spec in specs}
                sizes = self._sizes(arrays)
            left_out |= dict.fromkeys(matched.left_out)
            if sizes is not None:
                groups.setdefault(tuple(sizes.items()), SampleGroup(sizes, [])).indices.append(index)
        assert first is not None
        return Survey(list(groups.values()), tuple(first.values), tuple(left_out), first.positions)

    def _sizes(self, arrays: Feeds) -> Sizes | None:
        try:
            return sizes_of(self.inputs, arrays)
        except InputError:
            if self.samples.is_single:
                return None
            raise

    def _check_same_inputs(self, values: Mapping[str, object], first: Mapping[str, object]) -> None:
        if not values and not self.samples.is_single:
            raise InputError("It holds no arrays. Leave it out.")
        if values.keys() != first.keys():
            raise InputError(
                f"It has data for {quoted(values)}, but the first sample has {quoted(first)}. "
                "Give the same inputs in every sample."
            )


def _distance(sizes: Sizes, wanted: Sizes) -> float:
    """How far apart two shapes are on a log scale, on which 0 counts as 0.5."""
    total = 0.0
    for name, size in sizes.items():
        if size != wanted[name]:
            total += 1e-9 + abs(math.log(max(size, 0.5) / max(wanted[name], 0.5)))
    return total
