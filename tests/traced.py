"""Studies with real kernel traces: a T5 encoder on both runtimes. tests/data/README.md has their origin."""

import gzip
import json
from functools import cache

import onnx
from msgspec.structs import replace

import trtlab
from tests.recorded import DATA
from trtlab.core.study.kernels import Kernel, KernelTrace
from trtlab.core.study.peaks import Peaks
from trtlab.core.study.study_data import StudyData
from trtlab.network.work.counter import WorkCounter

RUNTIMES = ("rtx1.6", "trt8.6")
#: Measured on the same kind of GPU, an H100, through TensorRT-RTX.
PEAKS = Peaks({"FP16": 612e12, "TF32": 170e12}, bytes_per_s=3006e9)
#: The recordings have no empty launch. This is just under their shortest one.
EMPTY_LAUNCH_MS = 0.0008
_GRAPH_MS = {("rtx1.6", "1x16"): 0.179, ("rtx1.6", "16x256"): 0.681, ("trt8.6", "16x256"): 1.541}


@cache
def traced_t5(runtime: str = "rtx1.6", graph: bool = True) -> StudyData:
    """The study, with traces at 1x16 and 16x256, and none at its opt shape of 8x128."""
    folder = DATA / "traces" / f"{runtime}-t5"
    data = trtlab.load(folder / "study.trtlab")._data
    layer_names = {layer.name for layer in data.layers}
    measurements = []
    for measurement in data.measurements:
        size = "x".join(map(str, measurement.shape["x"]))
        path = folder / f"{size}.kernels.json.gz"
        if path.exists():
            trace = _trace(json.loads(gzip.decompress(path.read_bytes())), layer_names)
            measurement = replace(measurement, trace=trace, graph_ms=_GRAPH_MS.get((runtime, size)))
        if graph:
            measurement = replace(measurement, work=_counter().work_at(measurement.shape))
        measurements.append(measurement)
    data = replace(data, measurements=tuple(measurements), peaks=PEAKS)
    if graph:
        data = replace(data, graph=_counter().graph)
    return data


@cache
def _counter():
    content = gzip.decompress((DATA / "traces" / "t5.onnx.gz").read_bytes())
    return WorkCounter(onnx.load_from_string(content))


def _trace(records, layer_names):
    first_ns = min(record["start"] for record in records)
    streams = list(dict.fromkeys(record["stream"] for record in records))
    kernels = []
    for record in records:
        layer = inner_range = None
        for name in record["ranges"]:
            if name in layer_names:
                layer, inner_range = name, None
            elif layer is not None and name.strip() != "myelinGraphExecute":
                inner_range = name
        kernel = Kernel(
            name=record["name"],
            start_ms=(record["start"] - first_ns) / 1e6,
            duration_ms=(record["end"] - record["start"]) / 1e6,
            stream=streams.index(record["stream"]),
            layer=layer,
            inner_range=inner_range,
            grid=tuple(record.get("grid") or ()),
            block=tuple(record.get("block") or ()),
            registers=record.get("registers"),
        )
        kernels.append(kernel)
    return KernelTrace(tuple(kernels), _busy_ms(kernels), runs=1, empty_launch_ms=EMPTY_LAUNCH_MS)


def _busy_ms(kernels):
    busy_ms = 0.0
    reached_ms = 0.0
    for kernel in sorted(kernels, key=lambda kernel: kernel.start_ms):
        end_ms = kernel.start_ms + kernel.duration_ms
        busy_ms += max(end_ms - max(kernel.start_ms, reached_ms), 0)
        reached_ms = max(reached_ms, end_ms)
    return busy_ms
