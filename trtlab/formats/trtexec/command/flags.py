"""Every flag of trtexec 7 to 11 and of tensorrt_rtx, and what trtlab does with it.

- An honoured flag becomes an argument of `trtlab.explore`, with trtexec's meaning and units.
- A harmless one changes neither the engine nor what its figures mean. A notice names it.
- A refused one would change one of the two in a way that trtlab cannot follow.

The reader, the writer and `--help` all work from this declaration. A name that ends in `=` takes a value.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from trtlab.formats.trtexec.command import values
from trtlab.formats.trtexec.command.values import USE_CONFIGURE

Stage = Literal["build", "run", "both"]


@dataclass(frozen=True)
class Flag:
    """One flag, or as it is declared, several alike."""

    name: str
    kind: Literal["honoured", "harmless", "refused"]
    #: For a harmless flag, what trtlab has in its place. For a refused one, the reason and the way out.
    remark: str = ""
    #: The argument of `explore` that it sets. It is empty where that depends on other flags.
    argument: str = ""
    #: The argument's value for a flag that takes none, or else the function that reads the flag's own.
    constant: Any = None
    read: Callable[[str], Any] = str
    #: Values that ask for what trtlab does anyway. With one of them the flag is harmless, whatever its kind.
    defaults: tuple[str, ...] = ()
    #: What the notice says of those values.
    defaults_remark: str = "as trtlab does anyway"
    #: A build flag does nothing to a saved engine, and a run flag nothing in `trtlab build`.
    stage: Stage = "both"
    takes_value: bool = False


def _reads(names: str, argument: str, read: Callable[[str], Any] = str, *defaults: str) -> Flag:
    return Flag(names, "honoured", argument=argument, read=read, defaults=defaults)


def _sets(names: str, argument: str, constant: Any) -> Flag:
    return Flag(names, "honoured", argument=argument, constant=constant)


def _builder_flags(names: str, *builder_flags: str) -> Flag:
    return _sets(names, "builder_flags", list(builder_flags))


def _harmless(names: str, remark: str) -> Flag:
    return Flag(names, "harmless", remark)


def _refused(names: str, remark: str, *defaults: str) -> Flag:
    return Flag(names, "refused", remark, defaults=defaults)


_BUILD_FLAGS = (
    Flag("--fp16 --bf16 --int8 --fp8 --int4 --best", "honoured"),
    _reads("--calib=", "calibration_cache"),
    _sets("--noTF32", "tf32", False),
    _sets("--stronglyTyped", "strongly_typed", True),
    _reads("--precisionConstraints=", "builder_flags", values.precision_constraints, "none"),
    _reads("--layerPrecisions=", "layer_precisions", values.values_by_name),
    _reads("--layerOutputTypes=", "layer_output_types", values.values_by_name),
    _reads("--inputIOFormats=", "input_formats", values.comma_list),
    _reads("--outputIOFormats=", "output_formats", values.comma_list),
    _reads("--sparsity=", "sparsity", values.sparsity, "disable"),
    _reads("--memPoolSize=", "workspace", values.workspace_in_pools),
    _reads("--workspace=", "workspace", values.mebibytes, "-1"),
    _reads("--builderOptimizationLevel=", "optimization_level", values.whole_number, "-1"),
    _reads("--maxAuxStreams=", "max_aux_streams", values.whole_number, "-1"),
    _reads("--tacticSources=", "tactic_sources", values.tactic_sources),
    _reads("--tilingOptimizationLevel=", "tiling_optimization_level", values.whole_number, "0"),
    _reads("--hardwareCompatibilityLevel=", "hardware_compatibility", values.hardware_level, "none"),
    _sets("--versionCompatible --vc", "version_compatible", True),
    _sets("--allowWeightStreaming", "weight_streaming", True),
    _sets("--allowGPUFallback", "gpu_fallback", True),
    _reads("--timingCacheFile=", "timing_cache"),
    _reads("--preview=", "builder_flags", values.preview_features),
    _builder_flags("--refit", "REFIT"),
    _builder_flags("--stripWeights --weightless", "STRIP_PLAN"),
    _builder_flags("--stripAllWeights", "REFIT", "STRIP_PLAN"),
    _builder_flags("--directIO", "DIRECT_IO"),
    _builder_flags("--excludeLeanRuntime", "EXCLUDE_LEAN_RUNTIME"),
    _builder_flags("--noBuilderCache", "DISABLE_TIMING_CACHE"),
    _builder_flags("--noCompilationCache", "DISABLE_COMPILATION_CACHE"),
    _builder_flags("--errorOnTimingCacheMiss", "ERROR_ON_TIMING_CACHE_MISS"),
    _builder_flags("--monitorMemory", "MONITOR_MEMORY"),
    _builder_flags("--distributiveIndependence", "DISTRIBUTIVE_INDEPENDENCE"),
    _builder_flags("--restricted", "SAFETY_SCOPE"),
    _builder_flags("--heuristic", "ENABLE_TACTIC_HEURISTIC"),
    _builder_flags("--strictTypes", "STRICT_TYPES"),
    _harmless("--profilingVerbosity= --nvtxMode=", "every build is detailed"),
    _harmless("--explicitBatch --explicitPrecision", "the ONNX model decides"),
    _harmless(
        "--minShapesCalib= --optShapesCalib= --maxShapesCalib= --calibProfile=",
        "the scales come from the calibration cache",
    ),
    _harmless("--ignoreParsedPluginLibs", "no plugin is put in the engine"),
    replace(
        _refused("--avgTiming=", f"It changes how the builder times tactics. {USE_CONFIGURE}", "1", "8"),
        defaults_remark="trtlab keeps TensorRT's default of 1, where trtexec's is 8",
    ),
    _refused("--minTiming=", f"It changes how the builder times tactics. {USE_CONFIGURE}", "1"),
    _refused("--maxTactics=", f"It limits the tactics that the builder tries. {USE_CONFIGURE}", "-1"),
    _refused("--l2LimitForTiling=", f"It changes how kernels are tiled. {USE_CONFIGURE}", "-1"),
    _refused("--layerDeviceTypes=", f"It moves layers between the GPU and the DLA. {USE_CONFIGURE}"),
    _refused("--decomposableAttentions=", f"It lets attention be built unfused. {USE_CONFIGURE}"),
    _refused(
        "--markDebug= --markUnfusedTensorsAsDebugTensors",
        "Debug tensors change the engine. Leave it out, or mark them in a `configure` function.",
    ),
    _refused("--setPluginsToSerialize=", f"It puts a plugin library in the engine. {USE_CONFIGURE}"),
    _refused(
        "--runtimePlatform=",
        "An engine for another platform cannot run here. Leave it out, or build there.",
        "SameAsBuild",
    ),
    _refused(
        "--useGpu --useGPU --computeCapabilities=", f"It chooses the GPUs to compile for. {USE_CONFIGURE}"
    ),
    _refused(
        "--pluginInstanceNorm --pi --nativeInstanceNorm --ni --enablePluginOverride "
        "--uint8AsymmetricQuantizationDLA --reportCapabilityDLA --adjustForDLA",
        "It changes how the ONNX model is parsed. Build with trtexec, and give the engine with --loadEngine.",
    ),
    _refused(
        "--tuneBuildRoutes= --tuneBuildRouteFile= --setBuildRoute= --tuningSearch= --tuningCacheFile= "
        "--tuningTimeOut= --tuningResultFile= --saveAllEngines --dryRun --continue",
        "trtlab has no build routes. Build with trtexec, and give the engine with --loadEngine.",
    ),
    _refused(
        "--deploy= --model= --output= --uff= --uffInput= --uffNHWC",
        "It is for Caffe and UFF models. Convert the model to ONNX, and give it with --onnx.",
    ),
    _refused("--maxBatch=", "An ONNX model has no implicit batch. Give the batch in --maxShapes.", "1"),
)

_RUN_FLAGS = (
    _reads("--iterations=", "iterations", values.whole_number, "0"),
    _sets("--useCudaGraph", "cuda_graph", True),
    _sets("--noCudaGraph", "cuda_graph", False),
    _reads("--rtxCudaGraphStrategy=", "cuda_graph", values.graph_strategy),
    _sets("--includeDataTransfers", "transfers", True),
    _sets("--noDataTransfers", "transfers", False),
    _reads("--loadInputs=", "inputs", values.files_by_name),
    _reads("--weightStreamingBudget=", "weight_streaming_budget", values.streaming_budget, "-2"),
    _harmless("--warmUp= --duration= --avgRuns= --sleepTime=", "trtlab warms up and samples by itself"),
    _harmless("--useSpinWait --noSpinWait --threads --exposeDMA", "one run at a time is timed on the GPU"),
    _harmless("--percentile= --exportTimes=", "see `study.latency`"),
    _harmless("--dumpProfile --exportProfile= --separateProfileRun", "see `study.timings`"),
    _harmless("--useProfile=", "a shape is measured in each profile that holds it"),
    _harmless("--allocationStrategy=", "see `study.memory`"),
    _harmless(
        "--dumpOutput --exportOutput= --dumpRawBindingsToFile --saveDebugTensors= --saveAllDebugTensors=",
        "no tensor is written",
    ),
    _harmless(
        "--loadRefOutputs= --refPair= --accuracyAlgorithm= --accuracyThreshold= --atol= --rtol=",
        "`accuracy` checks the outputs, against ONNX Runtime",
    ),
    _harmless("--timeDeserialize --timeRefit --asyncFileReader", "loading and refitting are not timed"),
    _harmless("--runtimeCacheFile=", "compiled kernels go in trtlab's own cache"),
    _refused(
        "--infStreams= --streams=",
        "trtlab times one execution context, and several would slow each other. Leave it out.",
        "1",
    ),
    _refused("--idleTime=", "A pause between runs lets the GPU's clocks fall. Leave it out.", "0"),
    _refused("--useManagedMemory", "trtlab times device memory, which behaves otherwise. Leave it out."),
    _refused("--persistentCacheRatio=", "trtlab reserves none of the L2 cache. Leave it out.", "0", "0.0"),
    _refused("--batch=", "trtlab has no implicit batch. Give the batch in --shapes.", "1"),
    _refused(
        "--specializeStrategyDS=",
        "trtlab times the kernels that are specialised for a shape. Leave it out.",
        "eager",
        "lazy",
    ),
    _refused("--refitFromOnnx=", "trtlab refits no engine. Refit and save it first, or give the ONNX model."),
    _refused("--useRuntime=", "trtlab measures with the full runtime. Leave it out.", "full"),
    _refused("--leanDLLPath=", "trtlab measures with the full runtime. Leave it out."),
)

_OTHER_FLAGS = (
    _reads("--onnx= --loadEngine=", "model"),
    _reads("--saveEngine=", "save_engine"),
    Flag("--profile= --minShapes= --optShapes= --maxShapes= --shapes=", "honoured"),
    _reads("--device=", "device", values.whole_number),
    _reads("--useDLACore=", "dla_core", values.whole_number, "-1"),
    _reads("--staticPlugins= --dynamicPlugins= --plugins=", "plugins", values.one_item),
    _sets("--verbose", "verbose", True),
    _harmless("--skipInference --buildOnly", "`trtlab build` only builds"),
    _harmless("--dumpLayerInfo --exportLayerInfo=", "see `study.layers`"),
    _harmless("--dumpOptimizationProfile", "see `study.profiles`"),
    _harmless("--dumpRefit --getPlanVersionOnly --helpBuildRoute --help", "it only prints"),
    _harmless("--tempdir= --tempfileControls=", "TensorRT's own defaults apply"),
    _refused(
        "--safe --consistency --dumpKernelText --safetyPlugins= --remoteAutoTuningConfig= --cpuOnly "
        "--buildDLAStandalone",
        "Only the safety runtime or cuDLA loads such an engine. Leave it out to study a standard one.",
    ),
)


def _each_flag(declared: tuple[Flag, ...], stage: Stage) -> dict[str, Flag]:
    flags = {}
    for group in declared:
        for spelling in group.name.split():
            name = spelling.removesuffix("=")
            flags[name] = replace(group, name=name, stage=stage, takes_value=spelling.endswith("="))
    return flags


#: By name, such as "--fp16".
FLAGS = _each_flag(_OTHER_FLAGS, "both") | _each_flag(_BUILD_FLAGS, "build") | _each_flag(_RUN_FLAGS, "run")
