"""What a search on the CPU finds about a model in a lower precision."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct

from trtlab.core.study.accuracy import OutputError


class Cause(Struct, frozen=True):
    """A place where error is born."""

    #: "overflow", "underflow", "lost_digits", "clipped_constant", "outlier", or "quantization" for a node
    #: that is sensitive to that with no outlier to blame.
    kind: str
    node: str
    op: str
    module: str | None
    #: A sentence with the figures, such as "reaches 4.1e6, and FP16 ends at 65,504".
    evidence: str
    advice: str
    #: The nodes whose staying in FP32 removes this cause.
    cure: tuple[str, ...] = ()


class TensorStats(Struct, frozen=True):
    """One float tensor over all samples. Its range is that of the FP32 model."""

    name: str
    #: The node that writes it, or None for an input of the model.
    node: str | None
    op: str | None
    module: str | None
    #: The tensors that its node reads, among those that have statistics.
    reads: tuple[str, ...] = ()
    max_abs: float | None = None
    rms: float | None = None
    #: Against FP32, in the plain lower precision. It is missing where no element is finite.
    rel_error: float | None = None
    #: Whether the lower precision gives it NaNs or infinities that FP32 does not.
    nonfinite: bool = False
    #: Against FP32, with the cure.
    mended_rel_error: float | None = None
    #: It holds an attention mask's huge negative values, which do no harm. They count in `max_abs` alone.
    is_mask: bool = False
    #: The outputs' `rel_error` if only its node reads quantized values. None if that was not tried.
    sensitivity: float | None = None


class NodeGroup(Struct, frozen=True):
    """Nodes that are worth keeping in FP32 together."""

    #: A few words, such as "the softmaxes".
    label: str
    nodes: tuple[str, ...]


class FaultSearch(Struct, frozen=True):
    """All errors here are predictions, and each is that of the output's worst sample."""

    plain: tuple[OutputError, ...]
    #: With `keep_fp32`. It is empty if nothing is kept.
    mended: tuple[OutputError, ...] = ()
    #: The worst first.
    causes: tuple[Cause, ...] = ()
    #: Node names, as `explore` takes them, besides those that the user keeps.
    keep_fp32: tuple[str, ...] = ()
    #: In the order of the graph.
    tensors: tuple[TensorStats, ...] = ()
    notices: tuple[str, ...] = ()
    #: The share of the model's work that `keep_fp32` holds, computed from FLOPs and tensors' sizes.
    kept_share: float | None = None
    #: `mended` holds only with `tf32=False`, since TF32 has no more digits than FP16.
    needs_tf32_off: bool = False
    #: How far the FP32 model moves when only the last bits of its tensors change. Empty if not tried.
    fp32_sensitivity: tuple[OutputError, ...] = ()
    #: How far two FP32 runs with different random numbers are apart. Empty if the model draws none.
    #: All other errors here are between runs with the same random numbers.
    randomness: tuple[OutputError, ...] = ()
    #: What else to keep if a real engine is still wrong: the likeliest and cheapest first, none twice.
    further: tuple[NodeGroup, ...] = ()


def worst_error(errors: Sequence[OutputError]) -> float | None:
    """The greatest `rel_error` of any output, or None if nothing was compared.

    It is infinite for NaNs or infinities that FP32 lacks, for other dims, and where FP32 gives only zeros
    and the output does not.
    """
    if not any(error.was_compared for error in errors):
        return None
    worst = 0.0
    for error in errors:
        if error.extra_nonfinite or not error.same_dims:
            return math.inf
        if error.rel_error is None and error.max_abs_error:
            return math.inf
        worst = max(worst, error.rel_error or 0.0)
    return worst
