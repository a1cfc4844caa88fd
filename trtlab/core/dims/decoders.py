"""Recognising a decoder with past key-values by its inputs. Exporters seldom say how its dims relate."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from trtlab.core.dims.shapes import Place, TensorSpec
from trtlab.core.dtypes import PRECISIONS


class Decoder(Struct, frozen=True):
    """The input dims that hold each of a decoder's four sizes. Static dims are left out."""

    batch: tuple[Place, ...]
    #: The number of new tokens. The first is always that of the tokens themselves, static or not.
    sequence: tuple[Place, ...]
    past: tuple[Place, ...]
    #: The attention mask's length, which spans the past and the new tokens.
    total: tuple[Place, ...]


def find_decoder(inputs: Sequence[TensorSpec]) -> Decoder | None:
    """The decoder that these inputs belong to, judged by their names and dims, or None."""
    token_inputs = _inputs_named(inputs, "input_ids|inputs?_embeds|^ids$|^tokens$")
    caches = [spec for spec in _inputs_named(inputs, "past|cache") if _can_be_cache(spec)]
    if len(token_inputs) != 1 or not caches:
        return None
    tokens = token_inputs[0]
    has_dynamic_batch = not isinstance(tokens.dims[0], int)
    dynamic_dims_per_cache = 2 if has_dynamic_batch else 1
    if any(len(_dynamic_places(cache)) != dynamic_dims_per_cache for cache in caches):
        return None

    positions = [spec for spec in _inputs_named(inputs, "position") if len(spec.dims) == 2]
    masks = [spec for spec in _inputs_named(inputs, "att.*mask|^mask$") if len(spec.dims) == 2]
    cache_places = [_batch_then_past(cache, tokens) for cache in caches]
    batch = []
    if has_dynamic_batch:
        batch = _dynamic_places_at([tokens, *positions, *masks], 0)
        batch += [places[0] for places in cache_places]
    return Decoder(
        batch=tuple(batch),
        sequence=(Place(tokens.name, 1), *_dynamic_places_at(positions, 1)),
        past=tuple(places[-1] for places in cache_places),
        total=tuple(_dynamic_places_at(masks, 1)),
    )


def _inputs_named(inputs: Sequence[TensorSpec], pattern: str) -> list[TensorSpec]:
    """The inputs of rank 2 or more whose names match, less those that come from an encoder."""
    matches = []
    for spec in inputs:
        if len(spec.dims) < 2 or not re.search(pattern, spec.name, re.I):
            continue
        if not re.search("encoder|cross", spec.name, re.I):
            matches.append(spec)
    return matches


def _can_be_cache(spec: TensorSpec) -> bool:
    return len(spec.dims) > 2 and (spec.dtype or "FP32") in PRECISIONS


def _dynamic_places(spec: TensorSpec) -> list[Place]:
    return [Place(spec.name, index) for index, dim in enumerate(spec.dims) if not isinstance(dim, int)]


def _dynamic_places_at(specs: Sequence[TensorSpec], index: int) -> list[Place]:
    """Dim `index` of each input in which it is dynamic."""
    return [Place(spec.name, index) for spec in specs if not isinstance(spec.dims[index], int)]


def _batch_then_past(cache: TensorSpec, tokens: TensorSpec) -> list[Place]:
    """A cache's dynamic dims, the batch first. Some models put the past first, which only the names tell."""
    batch_name = tokens.dims[0]
    return sorted(_dynamic_places(cache), key=lambda place: cache.dims[place.dim_index] != batch_name)
