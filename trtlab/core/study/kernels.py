"""What the GPU ran at one shape, as CUPTI traced it."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

#: A saved study with a time outside these bounds is damaged, and is refused as it is read.
_Milliseconds = Annotated[float, Meta(ge=0, le=1e12)]


class Kernel(Struct, frozen=True, omit_defaults=True, gc=False):
    """One launch in a run: a kernel, or a copy or fill of memory."""

    #: The kernel's own name, or "memcpy" or "memset".
    name: str
    #: Since the run's first launch began. Tracing slows the host, so the gaps are wider than in a real run.
    start_ms: _Milliseconds
    #: The median over the traced runs.
    duration_ms: _Milliseconds
    #: 0 is the first stream that the run used, 1 the next, and so on.
    stream: int = 0
    #: The engine layer whose NVTX range was open at the launch, if any was.
    layer: str | None = None
    #: The innermost range inside that layer's. In TensorRT 8's Myelin layer it names ONNX nodes.
    inner_range: str | None = None
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    registers: int | None = None


class KernelTrace(Struct, frozen=True, omit_defaults=True):
    """One typical run of several that were traced."""

    #: In the order in which they were launched.
    kernels: tuple[Kernel, ...]
    #: The median time for which anything ran. Streams overlap, so it can be less than the kernels' sum.
    busy_ms: _Milliseconds
    runs: int
    #: How long the GPU takes for a launch that has next to no work.
    empty_launch_ms: _Milliseconds | None = None
