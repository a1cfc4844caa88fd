"""Every option of `explore`, `build` and `advise`, each declared once, here or in build_settings.py.

The command line, the lab's form and its generated Python, `explore_many`'s grid, the engine cache's key,
the "Build:" line and the builder all read these declarations. declaration.py explains their parts.
"""

from __future__ import annotations

from typing import Annotated, Any

from msgspec import Struct

from trtlab.core.environment import RUNTIME_NAMES
from trtlab.core.options.build_settings import BUILD_PRECISIONS, BuildSettings
from trtlab.core.options.declaration import (
    Choice,
    File,
    Option,
    PluginFiles,
    Shapes,
    Switch,
    SwitchOrModel,
    WholeNumber,
)
from trtlab.core.options.special_kinds import Budget, Function

__all__ = [
    "BACKENDS",
    "BUILDING",
    "BUILD_PRECISIONS",
    "MEASURING",
    "BuildSettings",
    "MeasureSettings",
    "RunnerSettings",
    "SweepSettings",
]

_BACKEND_LABELS = {
    "auto": "Automatic",
    "tensorrt": RUNTIME_NAMES["tensorrt"],
    "rtx": RUNTIME_NAMES["rtx"],
    "cpu": "CPU (ONNX Runtime)",
}
BACKENDS = tuple(_BACKEND_LABELS)


class RunnerSettings(Struct, frozen=True):
    """Where the work is done, and the files that a build reads. These are `Runner`'s keyword arguments."""

    backend: Annotated[
        str,
        Option(
            Choice(_BACKEND_LABELS),
            flags=("--backend",),
            help="the runtime; auto takes the CPU if there is no GPU",
            title="Runtime",
        ),
    ] = "auto"

    device: Annotated[
        int,
        Option(
            WholeNumber(0, 1023),
            flags=("--device",),
            help="the GPU's CUDA index",
            title="Device",
            local_only=True,
        ),
    ] = 0

    calibration: Annotated[
        Any,
        Option(
            File("X.npz|DIR"),
            flags=("--calibration",),
            help="for int8: arrays by input name, samples along the first axis, or a folder of such",
            title="INT8 calibration data",
            placeholder="generated, or data.npz",
        ),
    ] = None

    plugins: Annotated[
        Any,
        Option(
            PluginFiles(),
            flags=("--plugins", "--staticPlugins", "--dynamicPlugins"),
            help="a plugin library or Python file to load",
            title="Plugins",
            placeholder="libmine.so; mine.py",
        ),
    ] = None

    timing_cache: Annotated[
        Any,
        Option(
            File("FILE"),
            flags=("--timing-cache", "--timingCacheFile"),
            help="read and update a timing cache",
            local_only=True,
        ),
    ] = None

    cache: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--no-cache",),
            help="use the cache on disk, for engines and compiled kernels",
            title="Use the engine cache",
        ),
    ] = True

    calibration_cache: Annotated[
        Any,
        Option(
            File("FILE"),
            flags=("--calibration-cache",),
            help="on TensorRT 8.6 and 10, build implicit INT8 with this cache's scales",
            title="INT8 calibration cache",
            placeholder="calibration.cache",
            rare=True,
        ),
    ] = None

    weight_streaming_budget: Annotated[
        int | str | None,
        Option(
            Budget(),
            flags=("--weight-streaming-budget",),
            help="how much of the weights to keep on the GPU: auto, a size, or a share like 50%",
            title="Weight streaming budget",
            placeholder="auto, 2GiB or 50%",
            rare=True,
        ),
    ] = None

    configure: Annotated[
        Any,
        Option(
            Function(),
            flags=("--configure",),
            help="a function to call with the builder, network and config before the build",
            title="Configure function",
            placeholder="function, or file.py:function",
            rare=True,
        ),
    ] = None


class MeasureSettings(Struct, frozen=True, omit_defaults=True):
    """How to measure each shape."""

    transfers: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--transfers",),
            help="also time the copies to and from the GPU",
            title="Time transfers",
        ),
    ] = False

    cuda_graph: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--cuda-graph", "--useCudaGraph"),
            help="time the engine as a CUDA graph",
            title="CUDA graph",
        ),
    ] = False

    iterations: Annotated[
        int | None,
        Option(
            WholeNumber(1, 1_000_000),
            flags=("--iterations",),
            help="time exactly this many runs of each shape; default: until the median is stable",
            title="Timed runs",
            placeholder="until stable",
        ),
    ] = None

    layer_timing: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--no-layer-timing",),
            help="time each layer, in a pass of its own",
            title="Time each layer",
        ),
    ] = True

    kernel_trace: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--no-kernel-trace",),
            help="trace the kernels, and time a CUDA graph, a second block of memory and the GPU's peaks",
            title="Trace kernels",
        ),
    ] = True

    #: No option. Someone is waiting for this one shape, so sample for a fifth of a second and not a second.
    brief: bool = False


class SweepSettings(Struct, frozen=True):
    """Which shapes to measure, and what else to do. These are `run_exploration`'s keyword arguments."""

    shapes: Annotated[
        Any,
        Option(
            Shapes(),
            flags=("--shapes",),
            help="measure this shape, like ids:8x64, and not a sweep",
            title="Shapes to measure",
            placeholder="a sweep, or ids:1x32; ids:8x64",
        ),
    ] = None

    inputs: Annotated[
        Any,
        Option(
            File("X.npz|DIR"),
            flags=("--inputs",),
            help="your own data: arrays by input name, or a folder with an .npz file for each sample",
        ),
    ] = None

    save_engine: Annotated[
        Any,
        Option(
            File("X.engine"),
            flags=("--save-engine", "--saveEngine"),
            help="save the measured engine",
            local_only=True,
        ),
    ] = None

    concrete_dims: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--concrete-dims",),
            help="find every tensor's dims, with a second build if needed",
            title="Find tensor dims",
        ),
    ] = False

    accuracy: Annotated[
        Any,
        Option(
            SwitchOrModel("--reference", "check an engine's outputs against this model"),
            flags=("--accuracy",),
            help="check the outputs against ONNX Runtime in FP32; on the CPU, predict their error",
            title="Check accuracy",
        ),
    ] = False


#: The options of `build`, which `advise` takes too.
BUILDING = (BuildSettings, RunnerSettings)
#: The further options of `explore`.
MEASURING = (MeasureSettings, SweepSettings)
