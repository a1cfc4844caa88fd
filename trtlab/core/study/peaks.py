"""The highest rates that trtlab could get from a GPU. They are measured, and lie below the data sheet's."""

from __future__ import annotations

from msgspec import Struct


class Peaks(Struct, frozen=True, omit_defaults=True):
    #: Of one large MatMul through the study's runtime, by precision: "FP32", "TF32", "FP16", "BF16", "INT8"
    #: or "FP8". A multiply and an add count as two. Only the precisions that the engine uses are here.
    #: INT8 and FP8 get at least FP16's rate.
    flops_per_s: dict[str, float] = {}
    #: Bytes read plus bytes written, in a large copy within the GPU's memory.
    bytes_per_s: float | None = None
