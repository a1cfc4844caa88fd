"""`trtlab.advise`: propose profiles for a workload, and measure them against one wide profile."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trtlab.capture.client.termination import stop_signals_as_interrupt
from trtlab.capture.console import Console
from trtlab.capture.source import guard_sources, open_source
from trtlab.core.options.argument_types import Configure, Data, FilePath, Flags, Inputs, Names, TypesByName
from trtlab.core.options.conflicts import check_building
from trtlab.core.options.files import files_read
from trtlab.formats.scratch import ScratchFolder
from trtlab.workflows.advise.advice import Advice
from trtlab.workflows.advise.job import AdviceJob
from trtlab.workflows.shared.calls import with_samples_opened
from trtlab.workflows.shared.runners import Runners

if TYPE_CHECKING:
    import onnx
    import pandas as pd


@stop_signals_as_interrupt()
def advise(
    model: FilePath | onnx.ModelProto,
    workload: FilePath | pd.DataFrame | Sequence[str | Mapping[str, Any]],
    *,
    max_profiles: int = 3,
    memory_budget: int | str | None = None,
    max_shapes: int = 16,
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
    configure: Configure = None,
    plugins: FilePath | Iterable[FilePath] | None = None,
    timing_cache: FilePath | None = None,
    cache: bool = True,
    iterations: int | None = None,
    progress: bool = True,
    verbose: bool = False,
) -> Advice:
    """Propose profiles for the shapes that production sees, and measure them against one wide profile.

    Args:
        model: An ONNX file or an `onnx.ModelProto`.
        workload: A frame, a CSV or JSON Lines file, or a list of shapes. It has a column for each dynamic
            dim, or a `shape` column like `"ids:8x64"`. With no `count` column, the rows are the requests in
            the order of their arrival.
        max_profiles: The most profiles to propose, up to 8.
        memory_budget: The most that the weights and one context's activations may take, like "2GiB".
        max_shapes: How many of the workload's shapes to time. Each profile gets at least one.

    The other arguments are those of `explore`. Ask with the settings that you will deploy.
    """
    # Every build reads the plugins, and an iterator would be spent by the first.
    if isinstance(plugins, Iterator):
        plugins = list(plugins)
    arguments = dict(locals())
    check_building(arguments)
    guard_sources([timing_cache], [model], workload, files_read(arguments))
    options = with_samples_opened(arguments)
    with ScratchFolder() as scratch, Runners(Console(progress, verbose)) as runners:
        source = open_source(model, scratch)
        samples = options["inputs"]
        job = AdviceJob(source, workload, max_profiles, memory_budget, max_shapes, iterations, samples)
        return job.run(lambda profiles: runners.open(source.path, profiles, options))
