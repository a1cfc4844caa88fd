"""Every difference between TensorRT's releases, found by feature and never by version number."""

from __future__ import annotations

from typing import Any, NamedTuple

from trtlab.core.dims.shapes import Dims
from trtlab.core.errors import SetupError


class ContextOptions(NamedTuple):
    """What TensorRT-RTX makes an execution context with. Other runtimes have neither."""

    runtime_config: Any = None
    #: Holds the compiled kernels, which all the contexts share.
    runtime_cache: Any = None


class Api:
    """A TensorRT module, what it can do, and the calls that differ."""

    def __init__(self, trt: Any) -> None:
        config_class = getattr(trt, "IBuilderConfig", None)
        if not hasattr(config_class, "builder_optimization_level"):
            raise SetupError(
                f"TensorRT {getattr(trt, '__version__', '')} is too old or incomplete. Install 8.6 or later."
            )
        self.trt = trt
        self.has_precision_flags = hasattr(trt.BuilderFlag, "FP16")
        self.has_strong_types = hasattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED")
        self.has_progress_monitor = hasattr(trt, "IProgressMonitor")
        self.has_shape_memory = hasattr(trt.IExecutionContext, "update_device_memory_size_for_shapes")
        self.has_sized_memory = hasattr(trt.IExecutionContext, "set_device_memory")
        self.has_engine_stats = hasattr(trt.ICudaEngine, "get_engine_stat")
        self.has_profile_values = hasattr(trt.ICudaEngine, "get_tensor_profile_values")
        self.has_profile_formats = "profile_index" in trt.ICudaEngine.get_tensor_vectorized_dim.__doc__
        self.has_sharing_switch = hasattr(trt.PreviewFeature, "PROFILE_SHARING_0806")
        self.has_debug_tensors = hasattr(trt.INetworkDefinition, "mark_unfused_tensors_as_debug_tensors")
        self.has_async_allocator = hasattr(trt, "IGpuAsyncAllocator")
        self.has_aliases = hasattr(trt.ICudaEngine, "get_aliased_input_tensor")
        self.has_stripping = hasattr(trt.BuilderFlag, "STRIP_PLAN")
        self.has_streaming = hasattr(trt.ICudaEngine, "streamable_weights_size")
        self.has_streaming_budget = hasattr(trt.ICudaEngine, "weight_streaming_budget_v2")
        self.has_tiling = hasattr(trt, "TilingOptimizationLevel")
        self.has_validity_check = hasattr(trt.Runtime, "get_engine_validity")
        self.has_parser_node_names = hasattr(getattr(trt, "ParserError", None), "node_name")
        #: TensorRT 8 parses a later opset as if it were this one, and gives no warning.
        self.newest_opset = None if self.has_strong_types else 17
        #: TensorRT-RTX times no tactics as it builds, and compiles its kernels when the engine runs.
        self.compiles_at_run_time = hasattr(trt, "DynamicShapesKernelSpecializationStrategy")
        self.has_parser_flags = hasattr(trt, "OnnxParserFlag")

    def network_flags(self, strongly_typed: bool) -> int:
        """The flags for `create_network`."""
        trt = self.trt
        if not self.has_strong_types:
            return 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)
        if strongly_typed:
            return 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        return 0

    def share_profiles(self, config: Any) -> None:
        """Let several contexts use one profile, as they always can from TensorRT 10.

        Without this, 8.6 also builds some engines of several profiles that it then cannot run.
        """
        if self.has_sharing_switch:
            feature = self.trt.PreviewFeature.PROFILE_SHARING_0806
            if not config.get_preview_feature(feature):
                config.set_preview_feature(feature, True)

    def allocator_base(self) -> Any:
        """The class that a GPU allocator must derive from."""
        if self.has_async_allocator:
            return self.trt.IGpuAsyncAllocator
        return self.trt.IGpuAllocator

    def context_options(self, engine: Any, timed: bool = True) -> ContextOptions:
        """What `create_context` needs. Keep it for as long as the contexts live."""
        trt = self.trt
        if not self.compiles_at_run_time:
            return ContextOptions()
        runtime_config = engine.create_runtime_config()
        runtime_config.set_execution_context_allocation_strategy(
            trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )
        if timed:
            # By default a new shape runs on fallback kernels while better ones compile.
            eager = trt.DynamicShapesKernelSpecializationStrategy.EAGER
            runtime_config.dynamic_shapes_kernel_specialization_strategy = eager
        cache = runtime_config.create_runtime_cache()
        runtime_config.set_runtime_cache(cache)
        return ContextOptions(runtime_config, cache)

    def create_context(self, engine: Any, options: ContextOptions) -> Any:
        """An execution context whose activation memory the caller provides, or None."""
        if self.compiles_at_run_time:
            return engine.create_execution_context(options.runtime_config)
        if self.has_shape_memory:
            return engine.create_execution_context(self.trt.ExecutionContextAllocationStrategy.USER_MANAGED)
        return engine.create_execution_context_without_device_memory()

    def shares_profiles(self, engine: Any) -> bool:
        """Whether a second context may use the profile of a first, which must exist and be on profile 0.

        It has to be known beforehand, since 8.6 crashes when it refuses a context a profile.
        """
        if self.has_shape_memory:
            return True
        context = self.create_context(engine, ContextOptions())
        return context is not None and context.active_optimization_profile == 0

    def set_activation_memory(self, context: Any, address: int, size: int) -> None:
        """Give a context the block for its activations."""
        if self.has_sized_memory:
            context.set_device_memory(address, size)
        else:
            context.device_memory = address

    def context_bytes(self, engine: Any) -> int:
        """The activation memory that a context needs to run any shape of any profile."""
        if self.has_sized_memory:
            return int(engine.device_memory_size_v2)
        return int(engine.device_memory_size)

    def profile_bytes(self, engine: Any, index: int) -> int | None:
        """The activation memory that one profile needs, or None if this release does not say."""
        if self.has_sized_memory:
            return int(engine.get_device_memory_size_for_profile_v2(index))
        if self.has_shape_memory:
            return int(engine.get_device_memory_size_for_profile(index))
        if engine.num_optimization_profiles == 1:
            return self.context_bytes(engine)
        return None

    def shape_bytes(self, context: Any) -> int | None:
        """The activation memory that the bound shape needs. 0 is also TensorRT's answer to an error."""
        if not self.has_shape_memory:
            return None
        return int(context.update_device_memory_size_for_shapes())

    def weights_bytes(self, engine: Any) -> int | None:
        """The size of the engine's weights, or None if TensorRT does not say."""
        if not self.has_engine_stats:
            return None
        size = engine.get_engine_stat(self.trt.EngineStat.TOTAL_WEIGHTS_SIZE)
        if size < 0:
            return None
        return int(size)

    def streamable_bytes(self, engine: Any) -> int:
        """The size of the weights that loading leaves on the host. It is 0 without weight streaming."""
        if not self.has_streaming:
            return 0
        return max(int(engine.streamable_weights_size), 0)

    def is_stripped(self, engine: Any) -> bool | None:
        """Whether the engine was saved without its weights, or None if that cannot be told."""
        if not (self.has_stripping and engine.refittable):
            return False
        if not self.has_engine_stats:
            return None
        return bool(engine.get_engine_stat(self.trt.EngineStat.STRIPPED_WEIGHTS_SIZE) > 0)

    def aliased_input(self, engine: Any, output: str) -> str | None:
        """The input that an output updates in place, such as a key-value cache."""
        if not self.has_aliases:
            return None
        return engine.get_aliased_input_tensor(output) or None

    def io_format(self, engine: Any, name: str, index: int) -> str:
        """The name of the `TensorFormat` that an input or output has in one profile."""
        arguments: list[str | int] = [name]
        if self.has_profile_formats:
            arguments.append(index)
        return str(engine.get_tensor_format(*arguments).name)

    def profile_values(self, engine: Any, name: str, index: int) -> list[Dims]:
        """A shape tensor's min, opt and max. The index comes first, whatever the docstrings say."""
        if self.has_profile_values:
            return [tuple(values) for values in engine.get_tensor_profile_values(index, name)]
        return [tuple(values) for values in engine.get_profile_shape_input(index, name)]

    def is_device_unsupported(self, runtime: Any, plan: memoryview) -> bool:
        """Whether the runtime says that this GPU is outside its support matrix."""
        if not self.has_validity_check:
            return False
        header = plan[: runtime.engine_header_size]
        _, diagnostics = runtime.get_engine_validity(header)
        return bool(int(diagnostics) & int(self.trt.EngineInvalidityDiagnostics.UNSUPPORTED_CC))
