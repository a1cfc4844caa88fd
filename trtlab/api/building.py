"""`trtlab.build` and `trtlab.convert`, which write a file and measure nothing."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from trtlab.capture.client.termination import stop_signals_as_interrupt
from trtlab.core.errors import InputError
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
from trtlab.core.options.conflicts import check_building
from trtlab.core.options.files import files_read
from trtlab.formats.source import user_path


@stop_signals_as_interrupt()
def build(
    model: Model,
    output: FilePath,
    profiles: Profiles = None,
    *,
    precision: str = "fp32",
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
    progress: bool = True,
    verbose: bool = False,
) -> Path:
    """Build an engine and write it to `output`, without running it. TensorRT-RTX needs no GPU for this.

    The arguments are those of `explore`. `inputs` are a module's example, or samples that choose a profile.
    """
    arguments = dict(locals())

    from trtlab.api.opening import open_runner

    user_path(output)  # Refuses None, which would stand for no output.
    with open_runner(arguments, output, build_only=True) as (runner, _):
        if runner.is_engine:
            raise InputError(f'"{runner.data.name}" is already an engine. Give the ONNX model to build one.')
        runner.start()
        runner.build(output)
        return user_path(output)


@stop_signals_as_interrupt()
def convert(
    model: Model,
    output: FilePath,
    profiles: Profiles = None,
    *,
    precision: str = "fp32",
    keep_fp32: Names = None,
    io_precision: TypesByName = None,
    sparsity: bool | str | None = None,
    calibration: Data = None,
    part: str | None = None,
    inputs: Inputs = None,
    progress: bool = True,
) -> Path:
    """Write the ONNX model that a strongly typed build would parse. This needs neither TensorRT nor a GPU.

    The arguments are those of `explore`. `inputs` are a PyTorch module's example. `profiles` say which of a
    module's dims are dynamic, and give the shape of the data that is generated for "int8".
    A model over 2 GB gets its weights in a second file, `output` + ".data".
    """
    arguments = dict(locals())

    from trtlab.capture import notices
    from trtlab.capture.building.converting import convert_model
    from trtlab.capture.console import Console
    from trtlab.capture.exporting import as_onnx_job
    from trtlab.capture.source import guard_sources
    from trtlab.network.pytorch.detection import is_module

    if inputs is not None and part is None and not is_module(model):
        raise InputError("convert takes inputs only as a module's example. Give INT8 data as calibration.")
    check_building(arguments)  # Before the slow export.
    guard_sources([user_path(output)], [model], files_read(arguments))
    console = Console(progress, False)
    with as_onnx_job(arguments, console, measures=False) as job:
        notices.tell(console, job.notices)
        given = job.arguments
        return convert_model(given["model"], output, given["profiles"], given, console).path
