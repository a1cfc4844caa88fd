"""Small engines, written by hand around a real ONNX graph, whose right figures can be worked out on paper."""

from tests.models import parse
from trtlab.core.study.kernels import Kernel, KernelTrace
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.measurements import LayerTime, Measurement
from trtlab.core.study.peaks import Peaks
from trtlab.core.study.study_data import StudyData
from trtlab.network.work.counter import WorkCounter

#: 1,000 FLOPs take 1 ms in FP16, and so do 1,000 bytes.
PEAKS = Peaks({"FP16": 1e6, "TF32": 5e5, "FP32": 1e5}, bytes_per_s=1e6)


def layer(name, type, *nodes, dtype="FP16"):
    """A layer of the nodes that write these tensors."""
    return Layer(
        name, type=type, outputs=(Tensor(name, dtype=dtype),), onnx_nodes=tuple(f"{n}_node" for n in nodes)
    )


def engine(text, layers, weights=(), launch_ms=0.001, opsets='"" : 17'):
    """A study in which each layer launches one kernel of 10 ms. `weights` are inputs to take as constants."""
    model = parse(text, opsets)
    for value in [value for value in model.graph.input if value.name in weights]:
        tensor = model.graph.initializer.add(name=value.name, data_type=value.type.tensor_type.elem_type)
        tensor.dims.extend(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        model.graph.input.remove(value)
    counter = WorkCounter(model)
    kernels = tuple(Kernel("kernel", 0, 10.0, layer=layer.name) for layer in layers if not layer.is_idle)
    measurement = Measurement(
        layer_times=tuple(LayerTime(layer.name, 12.0) for layer in layers),
        trace=KernelTrace(kernels, busy_ms=10.0 * len(kernels), runs=1, empty_launch_ms=launch_ms),
        work=counter.work_at({}),
    )
    return StudyData(
        "small.onnx", layers=tuple(layers), measurements=(measurement,), graph=counter.graph, peaks=PEAKS
    )
