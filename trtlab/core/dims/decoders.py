"""Telling a decoder with past key-values by its inputs, since exporters seldom say how its dims relate."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.dtypes import PRECISIONS

#: An input's name and the index of one of its dims.
Place = tuple[str, int]


class Decoder(Struct, frozen=True):
    """Where each of its quantities appears. A static one is left out."""

    batch: tuple[Place, ...]
    #: The number of new tokens. The first is always that of the tokens themselves, static or not.
    sequence: tuple[Place, ...]
    past: tuple[Place, ...]
    #: The attention mask's length, which spans the past and the new tokens.
    total: tuple[Place, ...]


def find_decoder(inputs: Sequence[TensorSpec]) -> Decoder | None:
    own = [spec for spec in inputs if len(spec.dims) > 1 and not re.search("encoder|cross", spec.name, re.I)]

    def named(pattern: str) -> list[TensorSpec]:
        return [spec for spec in own if re.search(pattern, spec.name, re.I)]

    def dynamic(spec: TensorSpec) -> list[Place]:
        return [(spec.name, index) for index, dim in enumerate(spec.dims) if not isinstance(dim, int)]

    tokens = named("input_ids|inputs?_embeds|^ids$|^tokens$")
    pasts = [
        spec for spec in named("past|cache") if len(spec.dims) > 2 and (spec.dtype or "FP32") in PRECISIONS
    ]
    if len(tokens) != 1 or not pasts:
        return None
    batched = not isinstance(tokens[0].dims[0], int)
    if any(len(dynamic(spec)) != 1 + batched for spec in pasts):
        return None
    positions, masks = (
        [s for s in named(text) if len(s.dims) == 2] for text in ("position", "att.*mask|^mask$")
    )
    batch = [place for spec in (*tokens, *positions, *masks) for place in dynamic(spec) if place[1] == 0]
    # Some models put the past before the batch, which only the dims' names can tell.
    ordered = [sorted(dynamic(spec), key=lambda at: spec.dims[at[1]] != tokens[0].dims[0]) for spec in pasts]
    return Decoder(
        batch=(*batch, *(places[0] for places in ordered)) if batched else (),
        sequence=((tokens[0].name, 1), *(at for spec in positions for at in dynamic(spec) if at[1] == 1)),
        past=tuple(places[-1] for places in ordered),
        total=tuple(place for spec in masks for place in dynamic(spec) if place[1] == 1),
    )
