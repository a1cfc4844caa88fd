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
from trtlab.capture.worker.tensorrt.buffers import Buffers, as_bytes
from trtlab.capture.worker.tensorrt.callbacks import Log, output_allocator
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.capture.worker.tensorrt.engine import io_specs
from trtlab.capture.worker.tensorrt.layouts import Layout
from trtlab.core.dims.shapes import Dims, Shape, TensorSpec, format_dims, format_shape
from trtlab.core.errors import RunError, ShapeRefusedError, TrtlabError
from trtlab.network.feeds import Feeds, numpy_dtype


class Execution:
    """A context on shared buffers. Since another may have used them, `bind` comes before each use."""

    def __init__(
        self,
        api: Api,
        log: Log,
        cuda: Cuda,
        buffers: Buffers,
        engine: Any,
        options: list[Any],
        attach: Callable[[Any], None] | None = None,
    ) -> None:
        """`attach` gives each new context its profiler or listener. One without is for timing."""
        self._api, self._log, self._cuda, self._buffers, self.engine = api, log, cuda, buffers, engine
        self._options, self._attach = options, attach or self._plain_markers
        self.inputs, self.outputs = io_specs(api, engine)
        specs = self.inputs + self.outputs
        self._layouts = [
            {spec.name: Layout(spec, api.io_format(engine, spec.name, index)) for spec in specs}
            for index in range(engine.num_optimization_profiles)
        ]
        for spec in self.outputs:
            if source := api.aliased_input(engine, spec.name):
                buffers.aliases[spec.name] = source
        #: The dims of the inputs and outputs. Those that depend on the data come with the first run.
        self.dims: dict[str, Dims] = {}
        self.activation_bytes: int | None = None
        self.profile = 0
        self._shape: Shape = {}
        self._allocator = output_allocator(api.trt, buffers.device, self.dims)
        self._sizes_each_shape = True
        self._make_context()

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

    def _plain_markers(self, context: Any) -> None:
        """Detailed NVTX markers slow each enqueue, and only the inspector needs that detail."""
        levels = self._api.trt.ProfilingVerbosity
        if context.nvtx_verbosity == levels.DETAILED:
            context.nvtx_verbosity = levels.LAYER_NAMES_ONLY

    def bind(self, profile: int, shape: Shape, feeds: Feeds | None) -> float:
        """Get ready to run. With no feeds, the inputs keep the data that the buffers hold.

        Returns the ms that TensorRT took, which leave out allocating and copying.
        """
        self._log.clear()
        self.dims.clear()
        self._shape = shape
        for spec in self.inputs:
            # For an input that only the model takes for a shape tensor, `shape` holds values and not dims.
            static = tuple(dim for dim in spec.dims if isinstance(dim, int))
            self.dims[spec.name] = static if static == spec.dims else spec.dims_at(shape)
        start = perf_counter()
        self._select(profile)
        seconds = perf_counter() - start
        for spec in self.inputs:
            self._place(spec, None if feeds is None else feeds[spec.name])
        self._cuda.synchronize()
        start = perf_counter()
        output_dims = self._set_shapes()
        self.activation_bytes = size = self._api.shape_bytes(self.context) if self._sizes_each_shape else None
        seconds += perf_counter() - start
        reserved = self._api.context_bytes(self.engine)
        if size == 0 and self._log.blames_shape():
            refusal = self._refusal()
            self._make_context()  # The failure leaves its plan of the memory invalid.
            raise refusal
        # TensorRT-RTX 1.6 asks for terabytes for a branch. A context that has said so is of no more use.
        misreported = size is not None and (size > reserved or (size == 0 and bool(self._log.messages("E"))))
        if not misreported:
            self._place_outputs(output_dims)
            if self._give_memory(reserved if size is None else size):
                self._follow_strides(feeds)
                return seconds * 1000
        if size is None:
            raise RunError(f"TensorRT refused the memory for the activations: {self._log.cause()}.")
        self._sizes_each_shape = False
        self._make_context()
        return self.bind(profile, shape, feeds)

    def run(self) -> None:
        """One whole run."""
        if not self.enqueue():
            raise self.failure()
        self._cuda.synchronize()

    def failure(self) -> TrtlabError:
        """Why a run was not queued. Some of a model's conditions on its shapes are checked only then."""
        if self._log.blames_shape():
            return self._refusal()
        return RunError(f"TensorRT could not run the engine: {self._log.cause()}.")

    def size(self, spec: TensorSpec) -> int | None:
        """A bound tensor's bytes, with the padding of a vectorised format."""
        return self._layout(spec).size(self.dims[spec.name]) if spec.name in self.dims else None

    def on_host(self, spec: TensorSpec) -> bool:
        return bool(self.engine.get_tensor_location(spec.name) == self._api.trt.TensorLocation.HOST)

    def read_outputs(self) -> Feeds:
        """The results of the last run."""
        results = {}
        for spec in self.outputs:
            dtype, layout, dims = numpy_dtype(spec), self._layout(spec), self.dims[spec.name]
            flat = np.empty(layout.size(dims) // dtype.itemsize, dtype)
            if self.on_host(spec):
                as_bytes(flat)[:] = self._buffers.host(spec.name, flat.nbytes)
            elif flat.size:
                self._cuda.to_host(as_bytes(flat), self._buffers.device(spec.name, flat.nbytes))
                self._cuda.synchronize()
            results[spec.name] = layout.unpack(flat, dims)
        return results

    def _layout(self, spec: TensorSpec) -> Layout:
        return self._layouts[self.profile][spec.name]

    def _follow_strides(self, feeds: Feeds | None) -> None:
        """They are known only once the shapes are set, so an input in such a format is filled again."""
        for spec in self.inputs + self.outputs:
            if (layout := self._layout(spec)).has_planes and spec.name in self.dims:
                layout.follow(tuple(self.context.get_tensor_strides(spec.name)))
                if feeds is not None and spec in self.inputs:
                    self._place(spec, feeds[spec.name])

    def _give_memory(self, size: int) -> bool:
        """Only the log tells of a refusal, and the context would go on with the block that it had before."""
        address = self._buffers.device(None, size)
        self._log.clear()
        self._api.give_memory(self.context, address, size)
        return not self._log.messages("E")

    def _packed(self, spec: TensorSpec, array: Any) -> NDArray[np.uint8]:
        array, dims = np.asarray(array, numpy_dtype(spec)), self.dims[spec.name]
        if array.size != math.prod(dims):
            raise ShapeRefusedError(
                f'The engine cannot run at {format_shape(self._shape)}: it takes "{spec.name}" as '
                f"{format_dims(dims)}, and not {format_dims(array.shape)}."
            )
        return as_bytes(self._layout(spec).pack(array.reshape(dims)))

    def _place(self, spec: TensorSpec, array: Any = None) -> None:
        """Give a tensor its memory, and fill it with `array` if there is one."""
        size, context = self.size(spec) or 0, self.context
        content = None if array is None else self._packed(spec, array)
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
        if not context.set_tensor_address(spec.name, address):
            raise RunError(f'TensorRT refused the buffer for "{spec.name}": {self._log.cause()}.')

    def _select(self, profile: int) -> None:
        self.profile, context = profile, self.context
        if context.active_optimization_profile != profile:
            try:
                switched = context.set_optimization_profile_async(profile, self._cuda.stream)
            except RuntimeError:  # The bindings raise where they document a False.
                switched = False
            if not switched:
                raise RunError(f"TensorRT could not switch to profile {profile}: {self._log.cause()}.")
            self._cuda.synchronize()

    def _set_shapes(self) -> list[Dims]:
        """Gives the outputs' dims. `infer_shapes` is no check to use: its binding crashes on failure."""
        context, dynamic = self.context, [spec.name for spec in self.inputs if None in spec.dims]
        self._log.clear()
        try:
            if all(context.set_input_shape(name, self.dims[name]) for name in dynamic):
                output_dims = [tuple(context.get_tensor_shape(spec.name)) for spec in self.outputs]
                if not self._log.messages("E"):
                    return output_dims
        except (RuntimeError, ValueError):  # In 8.6 it is the latter: invalid dims have a length of -1.
            pass
        raise self._refusal()

    def _refusal(self) -> ShapeRefusedError:
        return ShapeRefusedError(
            f"The engine cannot run at {format_shape(self._shape)}: {self._log.cause()}."
        )

    def _place_outputs(self, output_dims: list[Dims]) -> None:
        for spec, dims in zip(self.outputs, output_dims, strict=True):
            if min(dims, default=0) >= 0:
                self.dims[spec.name] = dims
                self._place(spec)
            elif not self.context.set_output_allocator(spec.name, self._allocator):
                raise RunError(f'TensorRT refused the allocator for "{spec.name}": {self._log.cause()}.')
