"""The GPU's peak rates: a MatMul's in each precision that the engine uses, and a copy's.

Each is measured once for a GPU and a runtime, in a second worker, and then comes from the cache.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from trtlab.capture.passes import latency
from trtlab.capture.passes.check import Check, CheckContext, CheckResults
from trtlab.capture.passes.kernels import wants_kernels
from trtlab.capture.shared.cache import EngineCache, cache_key
from trtlab.capture.shared.protocol import BuildRequest, RunRequest, WorkerCalls
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape
from trtlab.core.environment import Environment
from trtlab.core.errors import InputError, RunError, SetupError, first_line
from trtlab.core.options.settings import BuildSettings, MeasureSettings
from trtlab.core.study.layers import Layer
from trtlab.core.study.peaks import Peaks
from trtlab.core.study.study_data import StudyData

#: The name of the memory's rate, among those of the precisions.
_COPY = "copy"
_FASTEST_FIRST = ("FP8", "INT8", "FP16", "BF16", "FP32")
_EIGHT_BIT = ("FP8", "INT8")
_PRODUCT_TYPE = re.compile("conv|correlation|gemm|matrix|fusion", re.IGNORECASE)
_NO_PEAK = "Some floors are missing, since the GPU's peak rate could not be measured"
_SHARED_GPU = "Another process was using the GPU."
#: A GPU with less memory than this gets smaller tests.
_LARGE_GPU_BYTES = 12 << 30
#: At this optimisation level TensorRT times only its likeliest tactics. On 8.6, the next level took twice
#: as long over these MatMuls, and found no faster kernel.
_QUICK_LEVEL = 1

#: The rates that this process has measured, by their key. They serve even with the cache on disk turned off.
_measured: dict[str, float] = {}


def find_peaks(context: CheckContext) -> CheckResults:
    data = context.data
    has_failed_before = any(notice.startswith(_NO_PEAK) for notice in data.notices)
    if context.plan is None or data.peaks is not None or has_failed_before:
        return
    rates = {}
    lacking = []
    for name in [_COPY, *precisions_in(data)]:
        rate = _known_rate(context, name)
        if rate is None:
            lacking.append(name)
        else:
            rates[name] = rate

    try:
        for name, rate in _measure_rates(context, lacking):
            _keep_rate(context, name, rate)
            rates[name] = rate
    except (SetupError, RunError, InputError, OSError) as error:
        _give_notice(context, [name for name in lacking if name not in rates], error)

    if rates:
        bytes_per_s = rates.pop(_COPY, None)
        yield Peaks(_at_least_fp16(rates), bytes_per_s)


def _at_least_fp16(rates: dict[str, float]) -> dict[str, float]:
    """A runtime's 8-bit MatMul can be slower than its FP16 one, and is then no measure of the GPU."""
    raised = dict(rates)
    for precision in _EIGHT_BIT:
        if precision in rates:
            raised[precision] = max(rates[precision], rates.get("FP16", 0))
    return raised


def precisions_in(data: StudyData) -> list[str]:
    """The precisions whose peaks the engine's layers are held against.

    Each costs a build, and nearly every engine has some FP32 at its ends. So FP32 counts only where
    products are computed in it, or where there is nothing else.
    """
    used = {_fastest_type(layer) for layer in data.layers} - {None}
    if data.build is not None and any(layer.is_opaque for layer in data.layers):
        used.add(data.build.main_precision)  # A Myelin layer does not show the types inside it.
    products = [layer for layer in data.layers if _PRODUCT_TYPE.search(layer.type or "")]
    if len(used) > 1 and all(_fastest_type(layer) != "FP32" for layer in products):
        used.discard("FP32")
    if used.intersection(_EIGHT_BIT):
        used.add("FP16")
    precisions = [precision for precision in _FASTEST_FIRST if precision in used]
    if "FP32" in precisions and _may_use_tf32(data):
        precisions[-1] = "TF32"
    return precisions


def _fastest_type(layer: Layer) -> str | None:
    types = {tensor.dtype for tensor in layer.inputs + layer.outputs}
    types.add(layer.weights_type)
    for precision in _FASTEST_FIRST:
        if precision in types:
            return precision
    return None


def _may_use_tf32(data: StudyData) -> bool:
    """An engine that was built elsewhere does not say, and is held against the higher peak."""
    major = int((data.environment.compute_capability or "0").partition(".")[0])
    if major < 8 or os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        return False
    return data.build is None or data.build.settings.tf32


def _measure_rates(context: CheckContext, names: Sequence[str]) -> Iterator[tuple[str, float]]:
    if not names:
        return
    data = context.data
    if any(measurement.state.other_processes for measurement in data.measurements):
        raise RunError(_SHARED_GPU)
    is_large_gpu = (data.environment.device_memory_bytes or 0) >= _LARGE_GPU_BYTES
    copy_bytes, rows = 128 << 20, 2048
    if is_large_gpu:
        copy_bytes, rows = 1 << 30, 16384

    context.workers.first.free_buffers()
    with context.workers.second("Measuring the GPU's peak rates, which later runs reuse") as worker:
        for name in names:
            if name == _COPY:
                rate = worker.copy_bytes_per_s(copy_bytes)
                if rate is None:
                    raise RunError(_SHARED_GPU)
                yield name, rate
                continue
            try:
                yield name, _matmul_flops_per_s(context, worker, name, rows)
            except InputError as error:  # The runtime's parser does not take this precision.
                _give_notice(context, [name], error)


def _matmul_flops_per_s(context: CheckContext, worker: WorkerCalls, precision: str, rows: int) -> float:
    """Build a chain of MatMuls in this precision, and take its fastest run."""
    from trtlab.network.matmul_chain import WIDTH, chain_flops, matmul_chain
    from trtlab.network.model_file import write_model
    from trtlab.network.signature import model_inputs
    from trtlab.network.strong_typing import model_types

    model = matmul_chain(precision, rows)
    path = context.builder.scratch / "peak.onnx"
    write_model(model, path)
    inputs = model_inputs(model)
    shape: Shape = {"x": (rows, WIDTH)}
    types = model_types(model)
    request = BuildRequest(
        name=f"the {precision} MatMul",
        model=path,
        inputs=inputs,
        profiles=(Profile(shape, shape, shape),),
        settings=_build_settings(precision, context.data.environment),
        target=context.builder.scratch / "peak.engine",
        quantized=types.quantized,
        half_types=types.half_types,
    )
    try:
        worker.build(request)
        worker.load_engine(request.target, request.profiles)
        timed = worker.measure(RunRequest(inputs, 0, shape), MeasureSettings(brief=True), [latency.PASS])
    finally:
        for file in context.builder.scratch.glob("peak.*"):
            file.unlink()
    if timed.measurement.state.other_processes:
        raise RunError(_SHARED_GPU)
    return chain_flops(rows) / (min(timed.measurement.compute_ms) / 1000)


def _build_settings(precision: str, environment: Environment) -> BuildSettings:
    level = None  # TensorRT-RTX times no tactics, and is quick at its default.
    if environment.backend == "tensorrt":
        level = _QUICK_LEVEL
    if precision in ("FP32", "TF32"):
        return BuildSettings(tf32=precision == "TF32", optimization_level=level)
    return BuildSettings(precision.lower(), optimization_level=level)


def _give_notice(context: CheckContext, names: Sequence[str], error: Exception) -> None:
    cause = first_line(str(error))
    context.listener.notice(f"{_NO_PEAK} ({', '.join(names)}). {cause}")


def _key(environment: Environment, name: str) -> str:
    gpu = (environment.device, environment.device_memory_bytes, environment.max_sm_clock_mhz)
    return cache_key([], "peak", name, environment.runtime, environment.driver, gpu)


def _known_rate(context: CheckContext, name: str) -> float | None:
    key = _key(context.data.environment, name)
    if key in _measured or not context.builder.cache.enabled:
        return _measured.get(key)
    content = EngineCache().read(key)
    if content is None:
        return None
    return float(content)


def _keep_rate(context: CheckContext, name: str, rate: float) -> None:
    environment = context.data.environment
    key = _key(environment, name)
    _measured[key] = rate
    if context.builder.cache.enabled:
        content = memoryview(repr(rate).encode())
        EngineCache().store(key, content, name, environment, is_peak=True)


PASS = Check(is_wanted=wants_kernels, run=find_peaks)
