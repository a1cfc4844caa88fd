"""Memory as the driver and the operating system saw it."""

from __future__ import annotations

from msgspec import Struct


class DriverMemory(Struct, frozen=True, omit_defaults=True):
    """What the driver said was in use at one shape, and its parts, each measured on its own."""

    in_use_bytes: int
    #: "process" if NVML reported the worker's own use, or "device" if only the whole GPU's is known.
    scope: str
    #: In use once CUDA had started, before TensorRT did anything.
    cuda_context_bytes: int
    #: What TensorRT asked of its allocator while it loaded the engine.
    engine_bytes: int
    #: Growth, outside those requests and our buffers, while TensorRT loaded, made a context and first ran.
    runtime_bytes: int
    #: The activation buffer that was held: this shape's need, or the engine's where that is unknown.
    activation_bytes: int
    #: Growth during the per-layer passes so far, which a deployment does not have.
    profiler_bytes: int
    #: The growth from making one more execution context, without its activations.
    second_context_bytes: int | None = None


class MemorySample(Struct, frozen=True, omit_defaults=True, gc=False):
    """The worker's memory at one moment."""

    #: Since the study began.
    seconds: float
    #: "build", "load" or "run".
    phase: str
    host_bytes: int | None = None
    #: Our buffers and TensorRT's allocator, as the monitor counts them.
    tracked_bytes: int | None = None
    driver_bytes: int | None = None
