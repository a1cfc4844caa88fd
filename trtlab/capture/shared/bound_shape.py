"""What a pass can ask of an engine, or of a model on the CPU, while one shape is bound."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from trtlab.core.dims.shapes import Dims
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import DeviceState, LayerTime, Measurement, Method, Placement
from trtlab.core.study.memory import DriverMemory


class FirstRun(NamedTuple):
    """The run that followed binding. It has no time if the same shape was bound already."""

    ms: float | None = None
    #: What changed before it: the "shape", the "profile", or the engine's "load".
    after: str | None = None
    #: Whether TensorRT-RTX began with the kernels that an earlier process had compiled.
    warm_kernels: bool | None = None


class TimedRuns(NamedTuple):
    """Whole runs, with one entry for each in the tuples. The CPU has only compute times."""

    method: Method
    throughput_qps: float
    compute_ms: tuple[float, ...]
    enqueue_ms: tuple[float, ...] = ()
    h2d_ms: tuple[float, ...] = ()
    d2h_ms: tuple[float, ...] = ()
    state: DeviceState = DeviceState()


class ProfiledLayers(NamedTuple):
    times: tuple[LayerTime, ...]
    #: The real dims of the dynamic tensors for which the runtime reported them.
    tensor_dims: dict[str, Dims]


class MemoryUse(NamedTuple):
    input_bytes: int | None
    output_bytes: int | None
    activation_bytes: int | None = None
    driver: DriverMemory | None = None


class BoundShape(Protocol):
    """An engine with a profile, a shape and data bound, which has run once. It exists in the worker only."""

    @property
    def first_run(self) -> FirstRun: ...

    def run(self) -> None:
        """Run once, untimed, and wait for the end."""

    def time_runs(self, settings: MeasureSettings) -> TimedRuns:
        """Warm up, and then take samples and throughput bursts."""

    def time_as_graph(self, settings: MeasureSettings) -> float | None:
        """The median ms of some runs as a CUDA graph, or None if they cannot be captured."""

    def time_in_two_blocks(self, settings: MeasureSettings) -> Placement | None:
        """Time runs with the activations in a second block of memory too, if there is room for one."""

    def profile_layers(self, settings: MeasureSettings) -> ProfiledLayers:
        """Time each layer, unless the settings say not to, and read the dims of the layers' tensors.

        The profiler's execution context takes over the buffers, so the calls above must come before.
        """

    def memory_use(self) -> MemoryUse:
        """The bytes of the bound tensors and activations, and what the driver says is in use now."""


class ShapePass(NamedTuple):
    """A kind of measurement that is taken in the worker, at every shape, while that shape is bound.

    `measure` gets the measurement so far, and returns it with its own fields filled in. It is sent to the
    worker by name, so it must be a function at the top of a module.
    """

    measure: Callable[[BoundShape, MeasureSettings, Measurement], Measurement]
