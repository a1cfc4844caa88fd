"""One execution context, and binding it to a profile, a shape and data."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from trtlab.capture.cuda.interface import Cuda
from trtlab.capture.tensorrt.buffers import Buffers, as_bytes
from trtlab.capture.tensorrt.callbacks import Log, output_allocator
from trtlab.capture.tensorrt.compat import Api
from trtlab.capture.tensorrt.engine import io_specs
from trtlab.core.dtypes import size_bytes
from trtlab.core.errors import RunError, ShapeRefusedError, TrtlabError
from trtlab.core.shapes import Dims, Shape, TensorSpec, format_shape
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
        attach: Callable[[Any], None] = lambda context: None,
    ) -> None:
        self._api, self._log, self._cuda, self._buffers, self.engine = api, log, cuda, buffers, engine
        self._options, self._attach = options, attach
        self.inputs, self.outputs = io_specs(api, engine)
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

    def bind(self, profile: int, shape: Shape, feeds: Feeds | None) -> float:
        """Get ready to run. With no feeds, the inputs keep the data that the buffers hold.

        Returns the ms that TensorRT took, which leave out allocating and copying.
        """
        self._log.clear()
        self.dims.clear()
        self.dims.update({spec.name: spec.dims_at(shape) for spec in self.inputs})
        start = perf_counter()
        self._select(profile)
        seconds = perf_counter() - start
        for spec in self.inputs:
            self._place(spec, None if feeds is None else feeds[spec.name])
        self._cuda.synchronize()
        start = perf_counter()
        self._shape = shape
        output_dims = self._set_shapes()
        self.activation_bytes = size = self._api.shape_bytes(self.context) if self._sizes_each_shape else None
        seconds += perf_counter() - start
        reserved = self._api.context_bytes(self.engine)
        if size is not None and (size > reserved or (size == 0 and self._log.messages("E"))):
            # TensorRT-RTX 1.6 asks for terabytes for a branch. A context that has said so is of no more use.
            self._sizes_each_shape = False
            self._make_context()
            return self.bind(profile, shape, feeds)
        self._place_outputs(output_dims)
        size = reserved if size is None else size
        self._api.give_memory(self.context, self._buffers.device(None, size), size)
        return seconds * 1000

    def run(self) -> None:
        """One whole run."""
        if not self.enqueue():
            raise self.failure()
        self._cuda.synchronize()

    def failure(self) -> TrtlabError:
        """Why a run was not queued. Some of a model's conditions on its shapes are checked only then."""
        if "shapeMachine" in self._log.cause():
            return self._refusal()
        return RunError(f"TensorRT could not run the engine: {self._log.cause()}.")

    def size(self, spec: TensorSpec) -> int | None:
        """A bound tensor's bytes, with the padding of a vectorised format."""
        if spec.name not in self.dims:
            return None
        dims = list(self.dims[spec.name])
        axis, lanes = self._api.vectorization(self.engine, spec.name, self.profile)
        if axis >= 0:
            dims[axis] = -(-dims[axis] // lanes) * lanes
        return size_bytes(dims, spec.dtype)

    def on_host(self, spec: TensorSpec) -> bool:
        return bool(self.engine.get_tensor_location(spec.name) == self._api.trt.TensorLocation.HOST)

    def read_outputs(self) -> Feeds:
        """The results of the last run."""
        results = {}
        for spec in self.outputs:
            results[spec.name] = array = np.empty(self.dims[spec.name], numpy_dtype(spec))
            if self.on_host(spec):
                as_bytes(array)[:] = self._buffers.host(spec.name, array.nbytes)
            elif array.size:
                self._cuda.to_host(as_bytes(array), self._buffers.device(spec.name, array.nbytes))
        self._cuda.synchronize()
        return results

    def _place(self, spec: TensorSpec, array: Any = None) -> None:
        """Give a tensor its memory, and fill it with `array` if there is one."""
        size, context = self.size(spec) or 0, self.context
        content = None if array is None else as_bytes(np.asarray(array, numpy_dtype(spec), order="C"))
        if content is not None and content.size != size:
            content = np.resize(content, size)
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
            if not context.set_optimization_profile_async(profile, self._cuda.stream):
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
            if min(dims, default=0) < 0:
                self.context.set_output_allocator(spec.name, self._allocator)
            else:
                self.dims[spec.name] = dims
                self._place(spec)
