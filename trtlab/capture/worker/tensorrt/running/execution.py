"""One execution context, and binding it to a profile, a shape and data."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtlab.capture.worker.cuda.interface import Cuda
from trtlab.capture.worker.tensorrt.callbacks import Log, output_allocator
from trtlab.capture.worker.tensorrt.compat import Api, ContextOptions
from trtlab.capture.worker.tensorrt.engine import io_specs
from trtlab.capture.worker.tensorrt.running.buffers import Buffers, as_bytes
from trtlab.capture.worker.tensorrt.running.layouts import Layout
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec, format_dims, format_shape
from trtlab.core.errors import RunError, ShapeRefusedError, TrtlabError
from trtlab.network.feeds import Feeds, numpy_dtype


class Execution:
    """An IExecutionContext with its memory.

    Contexts share the buffers, and another may have used them, so call `bind` before each use.
    """

    def __init__(
        self,
        api: Api,
        log: Log,
        cuda: Cuda,
        buffers: Buffers,
        engine: Any,
        options: ContextOptions,
        attach: Callable[[Any], None] | None = None,
        fits_activations: bool = True,
    ) -> None:
        """`attach` gives each new context its profiler or debug listener. A timed context has none.

        Without `fits_activations`, every shape gets the engine's maximum of activation memory.
        """
        self._api = api
        self._log = log
        self._cuda = cuda
        self._buffers = buffers
        self.engine = engine
        self._options = options
        self._attach = attach or self._lower_nvtx_verbosity
        self.inputs, self.outputs = io_specs(api, engine)
        self._layouts = [self._read_layouts(index) for index in range(engine.num_optimization_profiles)]
        for spec in self.outputs:
            aliased_input = api.aliased_input(engine, spec.name)
            if aliased_input:
                buffers.aliases[spec.name] = aliased_input
        #: The dims of the inputs and outputs. Those that depend on the data come with the first run.
        self.dims: dict[str, Dims] = {}
        #: What the bound shape needs, or None if TensorRT does not say.
        self.activation_bytes: int | None = None
        #: The address and size of the memory that `bind` gave the activations.
        self.activation_block = (0, 0)
        self.profile = 0
        self._shape: Shape = {}
        self._output_allocator = output_allocator(api.trt, buffers.device, self.dims)
        #: False once TensorRT has given a wrong activation size. Each shape then gets the engine's maximum.
        self._trusts_shape_bytes = fits_activations
        self._make_context()

    def bind(self, profile: int, shape: Shape, feeds: Feeds | None) -> float:
        """Set the profile, the shape and all memory. With no feeds, the inputs keep the data that they hold.

        Returns the ms that TensorRT took, which leave out allocating and copying.
        """
        self._log.clear()
        self.dims.clear()
        self._shape = shape
        for spec in self.inputs:
            self.dims[spec.name] = _input_dims(spec, shape)

        start = perf_counter()
        self._select_profile(profile)
        seconds = perf_counter() - start

        self._bind_inputs(feeds)

        start = perf_counter()
        output_dims = self._set_input_shapes()
        self.activation_bytes = self._shape_bytes()
        seconds += perf_counter() - start

        if self._bind_outputs_and_activations(output_dims):
            self._follow_strides(feeds)
            return seconds * 1000
        if self.activation_bytes is None:
            raise RunError(f"TensorRT refused the memory for the activations: {self._log.cause()}.")
        # A context that has given a wrong size is of no more use, so start again without asking for one.
        self._trusts_shape_bytes = False
        self._make_context()
        return self.bind(profile, shape, feeds)

    def run(self) -> None:
        """Run once, and wait for the end."""
        if not self.enqueue():
            raise self.failure()
        self._cuda.synchronize()

    def move_activations(self, address: int) -> None:
        """Put the activations in another block of the same size, until the next `bind`."""
        _, size = self.activation_block
        self._api.set_activation_memory(self.context, address, size)

    def failure(self) -> TrtlabError:
        """The error for a run that was not queued. Some conditions on shapes are checked only then."""
        if self._log.blames_shape():
            return self._shape_refused_error()
        return RunError(f"TensorRT could not run the engine: {self._log.cause()}.")

    def size(self, spec: TensorSpec) -> int | None:
        """A bound tensor's bytes, with the padding of a vectorised format. None if its dims are unknown."""
        if spec.name not in self.dims:
            return None
        return self._layout(spec).size(self.dims[spec.name])

    def on_host(self, spec: TensorSpec) -> bool:
        """Whether TensorRT wants the tensor in host memory, as it does a shape tensor."""
        return bool(self.engine.get_tensor_location(spec.name) == self._api.trt.TensorLocation.HOST)

    def read_outputs(self) -> Feeds:
        """The results of the last run."""
        return {spec.name: self._read_output(spec) for spec in self.outputs}

    def _make_context(self) -> None:
        self._log.clear()
        self.context = self._api.create_context(self.engine, self._options)
        if self.context is None:
            raise RunError(
                f"TensorRT could not make an execution context: {self._log.cause()}. If memory is not "
                "short, build again at optimisation level 2 or lower."
            )
        self._attach(self.context)
        #: Queues one run. It returns False, and raises nothing, if that fails.
        self.enqueue: Callable[[], bool] = partial(self.context.execute_async_v3, self._cuda.stream)

    def _lower_nvtx_verbosity(self, context: Any) -> None:
        """Detailed NVTX markers slow each enqueue, and only the inspector needs that detail."""
        levels = self._api.trt.ProfilingVerbosity
        if context.nvtx_verbosity == levels.DETAILED:
            context.nvtx_verbosity = levels.LAYER_NAMES_ONLY

    def _read_layouts(self, profile: int) -> dict[str, Layout]:
        layouts = {}
        for spec in self.inputs + self.outputs:
            layouts[spec.name] = Layout(spec, self._api.io_format(self.engine, spec.name, profile))
        return layouts

    def _layout(self, spec: TensorSpec) -> Layout:
        return self._layouts[self.profile][spec.name]

    def _select_profile(self, profile: int) -> None:
        self.profile = profile
        if self.context.active_optimization_profile == profile:
            return
        try:
            switched = self.context.set_optimization_profile_async(profile, self._cuda.stream)
        except RuntimeError:  # The bindings raise where they document a False.
            switched = False
        if not switched:
            raise RunError(f"TensorRT could not switch to profile {profile}: {self._log.cause()}.")
        self._cuda.synchronize()

    def _set_input_shapes(self) -> list[Dims]:
        """Set the dynamic inputs' dims, and return the outputs' dims.

        Reading those is the check of the shape. `infer_shapes` would be, but its binding crashes on failure.
        """
        dynamic_names = [spec.name for spec in self.inputs if None in spec.dims]
        self._log.clear()
        try:
            accepted = all(self.context.set_input_shape(name, self.dims[name]) for name in dynamic_names)
            if accepted:
                output_dims = [tuple(self.context.get_tensor_shape(spec.name)) for spec in self.outputs]
                if not self._log.messages("E"):
                    return output_dims
        except (RuntimeError, ValueError):  # 8.6 raises ValueError, since invalid dims have a length of -1.
            pass
        raise self._shape_refused_error()

    def _shape_bytes(self) -> int | None:
        if not self._trusts_shape_bytes:
            return None
        return self._api.shape_bytes(self.context)

    def _bind_inputs(self, feeds: Feeds | None) -> None:
        for spec in self.inputs:
            if feeds is None:
                self._bind_tensor(spec)
            else:
                self._bind_tensor(spec, feeds[spec.name])
        self._cuda.synchronize()

    def _bind_outputs_and_activations(self, output_dims: list[Dims]) -> bool:
        """False if TensorRT gave a wrong size for the activations, or refused their memory."""
        max_bytes = self._api.context_bytes(self.engine)
        size = self.activation_bytes
        if size == 0 and self._log.blames_shape():
            refusal = self._shape_refused_error()
            self._make_context()  # The failure leaves the context's memory plan invalid.
            raise refusal
        if size == 0 and self._log.messages("E"):
            return False
        if size is None:
            size = max_bytes
        elif size > max_bytes:  # TensorRT-RTX 1.6 asks for terabytes for a branch.
            return False
        self._bind_outputs(output_dims)
        return self._bind_activations(size)

    def _bind_outputs(self, output_dims: list[Dims]) -> None:
        for spec, dims in zip(self.outputs, output_dims, strict=True):
            is_data_dependent = any(dim < 0 for dim in dims)
            if not is_data_dependent:
                self.dims[spec.name] = dims
                self._bind_tensor(spec)
            elif not self.context.set_output_allocator(spec.name, self._output_allocator):
                raise RunError(f'TensorRT refused the allocator for "{spec.name}": {self._log.cause()}.')

    def _bind_activations(self, size: int) -> bool:
        """False if TensorRT refuses. Only its log says so, and the context would keep using its old block."""
        address = self._buffers.device(None, size)
        self.activation_block = (address, size)
        self._log.clear()
        self._api.set_activation_memory(self.context, address, size)
        return not self._log.messages("E")

    def _bind_tensor(self, spec: TensorSpec, array: Any = None) -> None:
        """Give a tensor its memory, and fill it with `array` if there is one."""
        size = self.size(spec) or 0
        content = None
        if array is not None:
            content = self._pack(spec, array)
        if self.on_host(spec):
            memory = self._buffers.host(spec.name, max(size, 1))
            address = memory.ctypes.data
            if content is not None:
                memory[:size] = content
        else:
            address = self._buffers.device(spec.name, size)
            if content is not None and size:
                self._cuda.to_device(address, content)
                self._cuda.synchronize()
        if not self.context.set_tensor_address(spec.name, address):
            raise RunError(f'TensorRT refused the buffer for "{spec.name}": {self._log.cause()}.')

    def _follow_strides(self, feeds: Feeds | None) -> None:
        """Correct formats such as CHW4 by their real strides, and fill such inputs again.

        The strides are known only once the shapes are set.
        """
        for spec in self.inputs + self.outputs:
            layout = self._layout(spec)
            if not layout.has_planes or spec.name not in self.dims:
                continue
            layout.follow(tuple(self.context.get_tensor_strides(spec.name)))
            if feeds is not None and spec in self.inputs:
                self._bind_tensor(spec, feeds[spec.name])

    def _pack(self, spec: TensorSpec, array: Any) -> NDArray[np.uint8]:
        """An input's data as bytes in the engine's format."""
        array = np.asarray(array, numpy_dtype(spec))
        dims = self.dims[spec.name]
        if array.size != math.prod(dims):
            raise ShapeRefusedError(
                f'The engine cannot run at {format_shape(self._shape)}: it takes "{spec.name}" as '
                f"{format_dims(dims)}, and not {format_dims(array.shape)}."
            )
        return as_bytes(self._layout(spec).pack(array.reshape(dims)))

    def _read_output(self, spec: TensorSpec) -> NDArray[Any]:
        dtype = numpy_dtype(spec)
        layout = self._layout(spec)
        dims = self.dims[spec.name]
        flat = np.empty(layout.size(dims) // dtype.itemsize, dtype)
        if self.on_host(spec):
            as_bytes(flat)[:] = self._buffers.host(spec.name, flat.nbytes)
        elif flat.size:
            self._cuda.to_host(as_bytes(flat), self._buffers.device(spec.name, flat.nbytes))
            self._cuda.synchronize()
        return layout.unpack(flat, dims)

    def _shape_refused_error(self) -> ShapeRefusedError:
        return ShapeRefusedError(
            f"The engine cannot run at {format_shape(self._shape)}: {self._log.cause()}."
        )


def _input_dims(spec: TensorSpec, shape: Shape) -> Dims:
    """An input's dims at a shape. A static input has the engine's own, whatever the shape says.

    Where the model takes an input for a shape tensor and the engine does not, `shape` holds its values.
    """
    static_dims = tuple(dim for dim in spec.dims if isinstance(dim, int))
    if static_dims == spec.dims:
        return static_dims
    return spec.dims_at(shape)
