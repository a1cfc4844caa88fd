"""`trtlab.explore`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from trtlab.capture.client.termination import stop_signals_as_interrupt
from trtlab.core.errors import TrtlabError, interrupted_with
from trtlab.core.options.argument_types import (
    Configure,
    Data,
    FilePath,
    Flags,
    Inputs,
    Model,
    Names,
    Profiles,
    TypesByName,
)
from trtlab.core.options.declaration import check_settings
from trtlab.core.options.settings import MeasureSettings, SweepSettings
from trtlab.study import Study

if TYPE_CHECKING:
    from trtlab.capture.runner import Runner


@stop_signals_as_interrupt()
def explore(
    model: Model | bytes,
    profiles: Profiles = None,
    *,
    precision: str = "fp32",
    shapes: Iterable[str | Mapping[str, Any]] | str | None = None,
    inputs: Inputs = None,
    backend: str = "auto",
    device: int = 0,
    workspace: int | str | None = None,
    optimization_level: int | None = None,
    tf32: bool = True,
    strongly_typed: bool = False,
    sparsity: bool | str | None = None,
    calibration: Data = None,
    keep_fp32: Names = None,
    io_precision: TypesByName = None,
    input_formats: Names = None,
    output_formats: Names = None,
    layer_precisions: TypesByName = None,
    layer_output_types: TypesByName = None,
    calibration_cache: FilePath | None = None,
    builder_flags: Flags = None,
    max_aux_streams: int | None = None,
    tactic_sources: Names = None,
    tiling_optimization_level: int | None = None,
    hardware_compatibility: str | None = None,
    version_compatible: bool = False,
    weight_streaming: bool = False,
    weight_streaming_budget: int | str | None = None,
    dla_core: int | None = None,
    gpu_fallback: bool = True,
    part: str | None = None,
    configure: Configure = None,
    plugins: FilePath | Iterable[FilePath] | None = None,
    timing_cache: FilePath | None = None,
    cache: bool = True,
    save_engine: FilePath | None = None,
    transfers: bool = False,
    cuda_graph: bool = False,
    iterations: int | None = None,
    layer_timing: bool = True,
    kernel_trace: bool = True,
    concrete_dims: bool = False,
    accuracy: bool | FilePath = False,
    progress: bool = True,
    verbose: bool = False,
) -> Study:
    """Build an engine, inspect it, and measure it across the shapes of each optimisation profile.

    Args:
        model: An ONNX file, an `onnx.ModelProto`, a serialized engine as a file or bytes, or a
            `torch.nn.Module`, which is exported with `inputs` as its example.
        profiles: One dict for each profile, of (min, opt, max) by symbolic dim, `{"batch": (1, 8, 32)}`,
            or by input, `{"ids": ((1, 8), (8, 64), (32, 512))}`. For a shape tensor they are its values.
            Left out, one is chosen, to cover `shapes` if they are given, and the study says so.
        precision: "fp32", "fp16", "bf16", "int8", "fp8" for a model with FP8 Q/DQ nodes, or "best" for
            trtexec's `--best`.
        shapes: The shapes to measure, each like `"ids:8x64"` or `{"batch": 8}`, in every profile that holds
            it. Left out: each profile's min, opt and max, and a spread between them.
        inputs: Your own data: a dict of arrays or tensors by input name, or an .npz file; many samples, as a
            list of such dicts, a folder of .npz files or an iterable such as a DataLoader; or a function
            from a shape to a dict. With no profiles, many samples' shapes choose one. Other inputs get
            valid generated data.
        backend: "auto", "tensorrt", "rtx" or "cpu".
        device: The GPU's CUDA index.
        workspace: The builder's workspace limit, in bytes or like "2GiB".
        optimization_level: The builder's effort, from 0 to 5.
        tf32: Whether FP32 layers may use TF32.
        strongly_typed: On TensorRT 10, convert the model to the precision in place of setting a flag.
        sparsity: True uses sparse kernels where the weights are 2:4, and "force" first prunes them so.
        calibration: The data for INT8: a dict of arrays with the samples along the first axis, an .npz
            file, or many batches given as for `inputs`. Left out, data is generated and the study says so.
        keep_fp32: Nodes to leave out of FP16, BF16 or INT8, each by name, module, wildcard or op type.
        io_precision: The type of all float inputs and outputs, or of some, like `{"past*": "fp16"}`.
        input_formats: trtexec's specs, like "fp16:chw16" or "hwc8": one for all inputs, or one for each.
        output_formats: The same for the outputs.
        layer_precisions: On TensorRT 8.6 and 10, trtexec's `--layerPrecisions`, like `{"conv1": "fp32"}`.
        layer_output_types: The same for trtexec's `--layerOutputTypes`.
        calibration_cache: On TensorRT 8.6 and 10, a calibration cache whose scales give implicit INT8.
        builder_flags: Names from TensorRT's BuilderFlag or PreviewFeature to set. "-NAME" clears one.
        max_aux_streams: The most streams that the engine may use besides the caller's.
        tactic_sources: Changes to the default tactic sources, like `["-CUDNN", "+CUBLAS"]`.
        tiling_optimization_level: The builder's effort at tiling across kernels, from 0 to 3.
        hardware_compatibility: "ampere+" or "same_compute_capability", so that other GPUs run the engine.
        version_compatible: Build an engine that later releases of TensorRT can run.
        weight_streaming: Build an engine whose weights can stay on the host.
        weight_streaming_budget: How much of the weights to keep on the GPU: "auto", a size, or like "50%".
            For a model it implies `weight_streaming`.
        dla_core: The DLA core to build for, or to load a saved engine on.
        gpu_fallback: Whether the GPU runs the layers that the DLA cannot.
        part: One module to take in place of the model, named as in `study.breakdown()`, or "before:NODE" or
            "after:NODE". The profiles, shapes and data stay the whole model's, which runs on the CPU to give
            the part its own.
        configure: A function that the worker calls with the builder, network and config before it builds,
            or "file.py:function".
        plugins: Shared libraries or Python files that register TensorRT plugins. The worker runs them.
        timing_cache: A file that speeds up later builds. It is read if it exists, and then written.
        cache: Whether to use the cache on disk, for the engine and for TensorRT-RTX's compiled kernels.
        save_engine: Where to write the engine that is measured.
        transfers: Also time the copies to and from the GPU.
        cuda_graph: Time the engine as a CUDA graph.
        iterations: An exact number of timed runs, in place of sampling until the median is stable.
        layer_timing: Whether to make the per-layer pass.
        kernel_trace: On a GPU, whether to trace the kernels with CUPTI, time each shape as a CUDA graph and
            in a second block of memory, and measure the GPU's peak rates.
        concrete_dims: Where the inspector leaves tensors' dims at -1, find them with a second build.
            Liveness needs them.
        accuracy: Check each output at each shape against ONNX Runtime in FP32. For an engine, give the
            path of its ONNX model. On the CPU, a lower precision's errors are predicted.
        progress: Whether to show progress.
        verbose: Print the runtime's log, and the inspector's view after the build and at each shape.

    If the work fails or is interrupted, by Ctrl-C or SIGTERM, the exception's `study` holds the shapes
    already measured.
    """
    # The shapes are read twice, to choose a profile and to measure, and a generator would serve once.
    if isinstance(shapes, Iterable) and not isinstance(shapes, str | Mapping):
        shapes = list(shapes)
    arguments = dict(locals())

    from trtlab.api.opening import open_runner
    from trtlab.capture.exploration import run_exploration

    measure_settings = check_settings(MeasureSettings, arguments)
    sweep_options = asdict(check_settings(SweepSettings, arguments))
    del sweep_options["inputs"]  # The runner holds them.
    with open_runner(arguments, save_engine) as (runner, shapes):
        sweep_options["shapes"] = shapes
        try:
            return Study(run_exploration(runner, settings=measure_settings, **sweep_options))
        except TrtlabError as error:
            error.study = _partial_study(runner)
            raise
        except KeyboardInterrupt as interrupt:
            raise interrupted_with(interrupt, _partial_study(runner), "the shapes already measured") from None


def _partial_study(runner: Runner) -> Study | None:
    """The shapes measured before a failure, or None if the engine was never loaded."""
    if not runner.data.outputs:
        return None
    return Study(runner.data)
