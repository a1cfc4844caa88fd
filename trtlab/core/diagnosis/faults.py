"""What a search on the CPU finds about a model in a lower precision."""

from __future__ import annotations

from msgspec import Struct

from trtlab.core.study.accuracy import OutputError


class Cause(Struct, frozen=True):
    """A place where error is born."""

    #: "overflow", "underflow", "lost_digits", "clipped_constant" or "outlier".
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


class FaultSearch(Struct, frozen=True):
    """All errors here are predictions, and each is that of the output's worst sample."""

    plain: tuple[OutputError, ...]
    #: With `keep_fp32`. It is empty if nothing is kept.
    mended: tuple[OutputError, ...] = ()
    #: The worst first.
    causes: tuple[Cause, ...] = ()
    #: Node names, as `explore` takes them.
    keep_fp32: tuple[str, ...] = ()
    #: In the order of the graph.
    tensors: tuple[TensorStats, ...] = ()
    notices: tuple[str, ...] = ()
