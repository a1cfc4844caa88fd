"""Every option of `explore`, `build` and `advise`, each declared once.

The command line, the lab's form and its generated Python, `explore_many`'s grid, the engine cache's key,
the "Build:" line and the builder all read these declarations. declaration.py explains their parts.
"""

from __future__ import annotations

from typing import Annotated, Any

from msgspec import Struct

from trtlab.core.environment import RUNTIME_NAMES
from trtlab.core.options.declaration import (
    Choice,
    File,
    Option,
    PluginFiles,
    Shapes,
    Size,
    Switch,
    SwitchOrModel,
    WholeNumber,
    changed_arguments,
)

BUILD_PRECISIONS = ("fp32", "fp16", "bf16", "int8", "fp8")
_BACKEND_LABELS = {
    "auto": "Automatic",
    "tensorrt": RUNTIME_NAMES["tensorrt"],
    "rtx": RUNTIME_NAMES["rtx"],
    "cpu": "CPU (ONNX Runtime)",
}
BACKENDS = tuple(_BACKEND_LABELS)


class BuildSettings(Struct, frozen=True, omit_defaults=True):
    """What decides the engine that is built. None leaves the runtime's own default.

    A study stores this struct, so a field's name and default never change. It is a part of the cache's key.
    """

    precision: Annotated[
        str,
        Option(
            Choice({name: name.upper() for name in BUILD_PRECISIONS}),
            flags=("--precision",),
            shortcuts={"--fp16": "fp16"},
            help="the precision to build in",
            title="Precision",
        ),
    ] = "fp32"

    workspace_bytes: Annotated[
        int | None,
        Option(
            Size(),
            flags=("--workspace",),
            help="the workspace limit, with a unit, such as 2GiB",
            title="Workspace",
            placeholder="default, or 2GiB",
            memory_pool="WORKSPACE",
        ),
    ] = None

    optimization_level: Annotated[
        int | None,
        Option(
            WholeNumber(0, 5),
            flags=("--optimization-level", "--builderOptimizationLevel"),
            help="the builder's effort",
            title="Optimisation level",
            config_attribute="builder_optimization_level",
        ),
    ] = None

    tf32: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--no-tf32", "--noTF32"),
            help="let FP32 layers use TF32",
            title="Allow TF32",
            phrases={True: "TF32 allowed", False: "TF32 off"},
            builder_flag="TF32",
        ),
    ] = True

    strongly_typed: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--strongly-typed", "--stronglyTyped"),
            help="on TensorRT 10, convert the model to the precision in place of setting a flag",
            title="Strongly typed",
        ),
    ] = False

    sparsity: Annotated[
        str | None,
        Option(
            Choice({"enable": "Where weights are 2:4", "force": "Prune"}, true_means="enable"),
            flags=("--sparsity",),
            help="use sparse kernels where the weights are 2:4; force first prunes them so",
            title="2:4 sparsity",
            phrases={"enable": "2:4 sparsity allowed", "force": "weights pruned to 2:4 sparsity"},
            builder_flag="SPARSE_WEIGHTS",
        ),
    ] = None

    def changed(self) -> list[str]:
        """The names, as the user writes them, of the settings that are not at their default."""
        return [argument.name for argument, _ in changed_arguments(self)]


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
            File("X.npz"),
            flags=("--calibration",),
            help="for int8: arrays by input name, samples along the first axis",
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
            File("X.npz"),
            flags=("--inputs",),
            help="arrays by input name, cut or repeated to fit each shape",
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
            help="check the outputs against ONNX Runtime in FP32",
            title="Check accuracy",
        ),
    ] = False


#: The options of `build`, which `advise` takes too.
BUILDING = (BuildSettings, RunnerSettings)
#: The further options of `explore`.
MEASURING = (MeasureSettings, SweepSettings)
