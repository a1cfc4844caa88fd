"""The scales for INT8 in a network with no Q/DQ layers: a calibration cache's, or trtexec's placeholders."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trtlab.capture.worker.tensorrt.building.io_formats import io_tensors
from trtlab.capture.worker.tensorrt.building.weak_typing.layers import (
    layer_inputs,
    layer_outputs,
    network_layers,
)
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError, RunError
from trtlab.formats.calibration_cache import CalibrationCache, read_calibration_cache

PLACEHOLDER_NOTICE = (
    "INT8 has no Q/DQ nodes and no calibration cache here, so the tensors got trtexec's placeholder ranges. "
    'The engine shows speed, and its outputs are meaningless. Give calibration_cache, or precision="int8" '
    "with calibration data."
)

_INPUT_RANGE = 2.0
_OUTPUT_RANGE = 4.0
_LARGEST_INT8 = 127
#: TensorRT reads a cache only through the kind of calibrator that wrote it. trtexec has only the default.
_DEFAULT_CALIBRATOR = "IInt8EntropyCalibrator2"
_CALIBRATORS = {"EntropyCalibration": "IInt8EntropyCalibrator", "MinMaxCalibration": "IInt8MinMaxCalibrator"}


def has_qdq_layers(network: Any) -> bool:
    return any(layer.type.name in ("QUANTIZE", "DEQUANTIZE") for layer in network_layers(network))


def set_placeholder_ranges(log: Log, network: Any) -> bool:
    """Give each tensor that has no range the one that trtexec makes up. False if all had one."""
    any_set = False
    for layer in network_layers(network):
        input_range = _INPUT_RANGE
        output_range = _OUTPUT_RANGE
        # These two then need not quantize again between their inputs and their output.
        if layer.type.name == "CONCATENATION":
            input_range = _OUTPUT_RANGE
        elif layer.type.name == "POOLING":
            output_range = _INPUT_RANGE
        limits = [(tensor, input_range) for tensor in layer_inputs(layer)]
        limits += [(tensor, output_range) for tensor in layer_outputs(layer)]
        for tensor, limit in limits:
            if tensor.dynamic_range is None:
                _set_range(log, tensor, limit)
                any_set = True
    return any_set


def attach_calibration_cache(api: Api, log: Log, network: Any, config: Any, path: Path) -> Any:
    """Give the config a calibrator that has the cache and no data. Returns that calibrator."""
    cache = read_calibration_cache(path)
    for tensor in io_tensors(network):
        if tensor.dtype.name != "INT8":
            continue
        # TensorRT wants these ranges before it reads the cache.
        if tensor.name not in cache.scales:
            raise InputError(
                f'"{path.name}" has no scale for "{tensor.name}", which is to be INT8. '
                "Give that tensor another type, or calibrate again."
            )
        _set_range(log, tensor, _LARGEST_INT8 * cache.scales[tensor.name])
    calibrator = _cache_reader(api, cache)
    config.int8_calibrator = calibrator
    return calibrator


def set_calibration_profile(
    builder: Any, network: Any, config: Any, inputs: Sequence[TensorSpec], shapes: Profile
) -> None:
    """TensorRT wants one shape to calibrate at, even with a cache. As in trtexec, it is the opt shape."""
    specs = {spec.name: spec for spec in inputs}
    profile = builder.create_optimization_profile()
    is_dynamic = False
    for index in range(network.num_inputs):
        tensor = network.get_input(index)
        if tensor.is_shape_tensor:
            values = list(shapes.opt[tensor.name])
            profile.set_shape_input(tensor.name, values, values, values)
            is_dynamic = True
        elif -1 in tuple(tensor.shape):
            dims = specs[tensor.name].dims_at(shapes.opt)
            profile.set_shape(tensor.name, dims, dims, dims)
            is_dynamic = True
    if is_dynamic:
        config.set_calibration_profile(profile)


def _set_range(log: Log, tensor: Any, limit: float) -> None:
    log.clear()
    if not tensor.set_dynamic_range(-limit, limit):
        raise RunError(f'TensorRT refused the INT8 range ±{limit:g} for "{tensor.name}": {log.cause()}.')


def _cache_reader(api: Api, cache: CalibrationCache) -> Any:
    base: Any = getattr(api.trt, _CALIBRATORS.get(cache.algorithm, _DEFAULT_CALIBRATOR))

    class CacheReader(base):
        #: TensorRT asks for data only if it has not accepted the cache.
        was_refused = False

        def get_batch_size(self) -> int:
            return 1

        def get_batch(self, names: list[str]) -> None:
            self.was_refused = True

        def read_calibration_cache(self) -> bytes:
            return cache.content

        def write_calibration_cache(self, content: Any) -> None:
            """The user's file stays as it is."""

    return CacheReader()
