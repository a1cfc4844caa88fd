"""The options that decide the engine, each declared once. settings.py has the other options."""

from __future__ import annotations

from typing import Annotated

from msgspec import Struct

from trtlab.core.options.declaration import Choice, Name, Option, Size, Switch, WholeNumber, changed_arguments
from trtlab.core.options.list_kinds import BuilderFlags, Patterns, TacticSources, TensorFormats, TypesByName
from trtlab.core.options.special_kinds import HardwareLevel

BUILD_PRECISIONS = ("fp32", "fp16", "bf16", "int8", "fp8", "best")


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

    keep_fp32: Annotated[
        tuple[str, ...],
        Option(
            Patterns("PATTERN"),
            flags=("--keep-fp32",),
            help="nodes to leave in FP32, by name, module, wildcard or op type",
            title="Keep in FP32",
            placeholder="*/norm/*, Softmax",
        ),
    ] = ()

    io_precision: Annotated[
        tuple[tuple[str, str], ...],
        Option(
            TypesByName("[NAME:]TYPE", types=("fp32", "fp16", "bf16")),
            flags=("--io-precision",),
            help="the type of all float inputs and outputs, or of some, like past*:fp16",
            title="I/O precision",
            placeholder="fp16, or past*:fp16",
        ),
    ] = ()

    input_formats: Annotated[
        tuple[str, ...],
        Option(
            TensorFormats("SPEC"),
            flags=("--input-formats",),
            help="one format for all inputs or one for each, like fp16:chw16 or hwc8",
            title="Input formats",
            placeholder="fp16:chw16, or hwc8",
            rare=True,
        ),
    ] = ()

    output_formats: Annotated[
        tuple[str, ...],
        Option(
            TensorFormats("SPEC"),
            flags=("--output-formats",),
            help="one format for all outputs or one for each",
            title="Output formats",
            placeholder="fp16:chw16, or hwc8",
            rare=True,
        ),
    ] = ()

    layer_precisions: Annotated[
        tuple[tuple[str, str], ...],
        Option(
            TypesByName("LAYER:TYPE"),
            flags=("--layer-precisions",),
            help="on TensorRT 8.6 and 10, the precision that layers compute in",
            title="Layer precisions",
            placeholder="conv1:fp32, *:fp16",
            rare=True,
        ),
    ] = ()

    layer_output_types: Annotated[
        tuple[tuple[str, str], ...],
        Option(
            TypesByName("LAYER:TYPE", one_for_each_output=True),
            flags=("--layer-output-types",),
            help="on TensorRT 8.6 and 10, the types of layers' outputs, with + between a layer's",
            title="Layer output types",
            placeholder="topk:fp16+int32",
            rare=True,
        ),
    ] = ()

    builder_flags: Annotated[
        tuple[str, ...],
        Option(
            BuilderFlags("NAME"),
            flags=("--builder-flags",),
            help="set a BuilderFlag or PreviewFeature, like REFIT; -NAME clears one",
            title="Builder flags",
            placeholder="REFIT, DIRECT_IO",
            rare=True,
        ),
    ] = ()

    max_aux_streams: Annotated[
        int | None,
        Option(
            WholeNumber(0, 1024),
            flags=("--max-aux-streams",),
            help="the most streams that the engine may use besides the caller's",
            title="Max auxiliary streams",
            placeholder="default, or 0",
            rare=True,
            config_attribute="max_aux_streams",
        ),
    ] = None

    tactic_sources: Annotated[
        tuple[str, ...],
        Option(
            TacticSources("+NAME|-NAME"),
            flags=("--tactic-sources",),
            help="add to the default tactic sources or take from them, like -CUDNN",
            title="Tactic sources",
            placeholder="-CUDNN, +CUBLAS",
            rare=True,
        ),
    ] = ()

    tiling_optimization_level: Annotated[
        int | None,
        Option(
            WholeNumber(0, 3),
            flags=("--tiling-optimization-level",),
            help="the builder's effort at tiling across kernels, which keeps tensors in the L2 cache",
            title="Tiling level",
            rare=True,
        ),
    ] = None

    hardware_compatibility: Annotated[
        str | None,
        Option(
            HardwareLevel(
                {"ampere+": "Ampere and later", "same_compute_capability": "Same compute capability"}
            ),
            flags=("--hardware-compatibility",),
            help="build an engine that other GPUs can run",
            title="Hardware compatibility",
            rare=True,
        ),
    ] = None

    version_compatible: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--version-compatible",),
            help="build an engine that later releases of TensorRT can run",
            title="Version compatible",
            rare=True,
            builder_flag="VERSION_COMPATIBLE",
        ),
    ] = False

    weight_streaming: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--weight-streaming",),
            help="build an engine whose weights can stay on the host",
            title="Weight streaming",
            rare=True,
            builder_flag="WEIGHT_STREAMING",
        ),
    ] = False

    dla_core: Annotated[
        int | None,
        Option(
            WholeNumber(0, 63),
            flags=("--dla-core",),
            help="build for this DLA core, or load a saved engine on it",
            title="DLA core",
            placeholder="none, or 0",
            rare=True,
        ),
    ] = None

    gpu_fallback: Annotated[
        bool,
        Option(
            Switch(),
            flags=("--no-gpu-fallback",),
            help="run on the GPU the layers that the DLA cannot run",
            title="GPU fallback",
            rare=True,
        ),
    ] = True

    part: Annotated[
        str | None,
        Option(
            Name("MODULE"),
            flags=("--part",),
            help="take only this module; the shapes and data stay those of the whole model",
            title="Part",
            placeholder="all, or /decoder",
            rare=True,
        ),
    ] = None

    def changed(self) -> list[str]:
        """The names, as the user writes them, of the settings that are not at their default."""
        return [argument.name for argument, _ in changed_arguments(self)]
