"""What was measured at one shape of one profile."""

from __future__ import annotations

from msgspec import Struct

from trtlab.core.dims.shapes import Dims, Shape
from trtlab.core.study.accuracy import OutputError
from trtlab.core.study.kernels import KernelTrace
from trtlab.core.study.memory import DriverMemory
from trtlab.core.study.model_graph import Work

#: `Measurement.input_data` where the user's data was neither cut nor repeated.
AS_GIVEN = "as given"


class LayerTime(Struct, frozen=True, omit_defaults=True, gc=False):
    """One layer's time in the per-layer pass."""

    name: str
    median_ms: float | None = None
    average_ms: float | None = None
    samples_ms: tuple[float, ...] = ()


class Method(Struct, frozen=True, omit_defaults=True):
    """How the whole-engine samples were taken."""

    #: "cuda_events", or "wall_clock" on the CPU.
    timer: str
    transfers: bool = False
    cuda_graph: bool = False
    warmup_runs: int | None = None


class DeviceState(Struct, frozen=True, omit_defaults=True):
    """What NVML said of the GPU as sampling ended."""

    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    temperature_c: int | None = None
    #: Why the clocks were held down, such as "power". Empty if they were not, or if NVML did not say.
    throttled: tuple[str, ...] = ()
    other_processes: int | None = None


class PrintedSummary(Struct, frozen=True, omit_defaults=True):
    """trtexec's performance summary, as printed. It stands in where the samples are not known."""

    #: GPU compute time.
    median_ms: float | None = None
    p90_ms: float | None = None
    p99_ms: float | None = None
    mean_ms: float | None = None
    min_ms: float | None = None
    max_ms: float | None = None
    #: These four are medians.
    host_latency_ms: float | None = None
    enqueue_ms: float | None = None
    h2d_ms: float | None = None
    d2h_ms: float | None = None
    #: TensorRT 7 prints 0 for these two with an explicit batch.
    throughput_qps: float | None = None
    samples: int | None = None


class Placement(Struct, frozen=True, omit_defaults=True):
    """Short rounds of runs, with the activations in the measured block of memory and in a second by turns."""

    #: Each round's median.
    first_block_ms: tuple[float, ...]
    second_block_ms: tuple[float, ...]


class Measurement(Struct, frozen=True, omit_defaults=True):
    """Samples, per-layer times and memory. Whatever was not measured is None or empty."""

    profile: int = 0
    shape: Shape | None = None
    method: Method | None = None
    state: DeviceState = DeviceState()

    #: One entry for each timed run.
    compute_ms: tuple[float, ...] = ()
    enqueue_ms: tuple[float, ...] = ()
    h2d_ms: tuple[float, ...] = ()
    d2h_ms: tuple[float, ...] = ()
    #: trtexec's own sum of the copies and the compute time.
    host_latency_ms: tuple[float, ...] = ()
    #: How many rows of trtexec's timing trace were warm-up, and so are not among the samples.
    warmup_rows: int | None = None
    printed: PrintedSummary | None = None

    throughput_qps: float | None = None
    #: Wall time to bind this shape and finish one run.
    first_run_ms: float | None = None
    #: What that run followed: a change of "shape" or of "profile", or the engine's "load".
    first_run_after: str | None = None
    #: Whether TensorRT-RTX began with the kernels that an earlier process had compiled for this engine.
    warm_kernels: bool | None = None

    layer_times: tuple[LayerTime, ...] = ()

    activation_bytes: int | None = None
    input_bytes: int | None = None
    output_bytes: int | None = None
    driver: DriverMemory | None = None
    accuracy: tuple[OutputError, ...] = ()
    #: The dynamic tensors' real dims at this shape, where the runtime reports them.
    tensor_dims: dict[str, Dims] = {}
    #: Where the runs of an imported sweep were timed with different settings, this run's, such as
    #: "CUDA graph on, transfers off". Only measurements with the same value form one curve.
    run_settings: str | None = None

    #: The median of the same run as a CUDA graph, where it can be captured.
    graph_ms: float | None = None
    placement: Placement | None = None
    trace: KernelTrace | None = None
    #: It goes with the study's `graph`.
    work: Work | None = None

    #: What became of the user's data at this shape: "as given", "cut", "repeated" or "cut and repeated".
    #: None if all data was generated.
    input_data: str | None = None
