"""Studies for the views' tests: from recorded TensorRT output, and from formulas with known answers."""

import json
import statistics
from pathlib import Path

from msgspec.structs import replace

from trtlab.core.dims.axes import find_axes, shape_at
from trtlab.core.dims.profiles import resolve_profiles
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.dims.sweep import sweep_shapes
from trtlab.core.environment import Environment
from trtlab.core.options.settings import BuildSettings
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.measurements import LayerTime, Measurement, Method
from trtlab.core.study.study_data import Build, EngineMemory, StudyData
from trtlab.formats.inspector import layer_notices, parse_inspector
from trtlab.formats.study_file import read_study

RECORDED = Path(__file__).parents[1] / "data" / "recorded"
MIB = 2**20
GPU = Environment("tensorrt", "10.3.0", "Test GPU", driver="550.54")
CPU = Environment("cpu", "1.20.0", "Test CPU")
HOSTILE = (
    "$x_{1}$",
    r"$\bad$",
    "</script><img src=x onerror=alert(1)>",
    "_leading",
    "bell\x07\x1b[2J\n\x00\u202e",
    "卷积层",
    "{{ 7 * 7 }}",
)
GRID = {"batch": (1, 4, 16), "seq": (32, 128, 512)}


def synthetic(*profiles, shapes=None, names=("flat", "linear", "square"), inputs=None):
    """Layers take 0.5, n / 100 and n * s / 10,000 ms in turn.

    `n` is the product of the dims and `s` the last. The whole engine takes 0.8 of their sum.
    """
    profiles = profiles or ({"batch": (1, 4, 16)},)
    inputs = inputs or (TensorSpec("x", "FP16", (*profiles[0], 8)),)
    resolved = resolve_profiles(inputs, list(profiles))
    tensors = {"inputs": (Tensor("in", (-1, 8), "FP16"),), "outputs": (Tensor("out", (-1, 8), "FP16"),)}
    layers = []
    measurements = []
    for index, profile in enumerate(resolved):
        layers += [Layer(name, index, "gemm", **tensors) for name in names]
        for shape in _shapes_to_measure(inputs, profile, shapes):
            measurements.append(_measure(inputs, index, shape, names))
    return StudyData(
        "model.onnx",
        GPU,
        created="2025-03-01T12:00:00Z",
        build=Build(BuildSettings("fp16"), "builder_flag", 12.0, 3),
        inputs=inputs,
        profiles=resolved,
        layers=tuple(layers),
        memory=EngineMemory(11 * MIB, 10 * MIB, "reported by TensorRT", 64 * MIB),
        measurements=tuple(measurements),
    )


def _shapes_to_measure(inputs, profile, shapes):
    if shapes:
        return [shape_at(inputs, sizes) for sizes in shapes]
    return sweep_shapes(inputs, profile)


def _measure(inputs, profile, shape, names):
    n = last = 1
    for axis in find_axes(inputs)[:3]:
        last = axis.value(shape)
        n *= last
    formulas = (0.5, n / 100, n * last / 10_000)
    times = [formulas[index % 3] * (1 + index // 3 / 100) for index in range(len(names))]
    whole = 0.8 * sum(times)
    return Measurement(
        profile,
        shape,
        Method("cuda_events", warmup_runs=10),
        compute_ms=tuple(whole * factor for factor in (0.99, 1, 1.01) * 10),
        throughput_qps=1000 / whole,
        layer_times=tuple(LayerTime(name, ms, ms) for name, ms in zip(names, times, strict=True)),
        activation_bytes=min(n, 64) * MIB,
        input_bytes=n * MIB // 64,
        output_bytes=n * MIB // 64,
    )


def changed(data, **fields):
    """The study with these fields set in every measurement."""
    return replace(data, measurements=tuple(replace(item, **fields) for item in data.measurements))


def on_cpu(data):
    data = changed(data, activation_bytes=None, method=Method("wall_clock"))
    memory = EngineMemory(weights_bytes=10 * MIB, weights_origin="computed from the model")
    return replace(data, environment=CPU, build=None, memory=memory)


def hostile():
    """Untrusted text in every place that holds any."""
    data = synthetic({"_$\\bad$": (1, 2, 4), "<img src=x>卷\n": (1, 2, 8)}, names=HOSTILE)
    every = " ".join(HOSTILE)
    layers = tuple(replace(layer, type=every, tactic=every, onnx_nodes=HOSTILE) for layer in data.layers)
    environment = replace(GPU, device=every, driver=every)
    return replace(
        data, name=r"$\bad$<img src=x>.onnx", layers=layers, notices=HOSTILE, environment=environment
    )


def recorded(folder):
    """Real layers and layer times. No whole-engine times were recorded, so those are missing."""
    dims = ("batch", 3, 224, 224)
    if "encoder" in folder:
        dims = ("batch", "seq")
    environment = Environment("tensorrt", "8.6.0", "Hopper")
    if folder.startswith("rtx"):
        environment = Environment("rtx", "1.6", "Hopper", unsupported_device=True)
    layers = parse_inspector((RECORDED / folder / "layers.json").read_text())
    data = StudyData(
        f"{folder}.onnx",
        environment,
        inputs=(TensorSpec("x", None, dims),),
        layers=layers,
        notices=tuple(layer_notices(layers)),
    )
    for file in (RECORDED / folder).glob("*.times.json"):
        profile, sizes = file.name.split(".")[:2]
        times = json.loads(file.read_text(), strict=False)
        layer_times = tuple(LayerTime(name, statistics.median(ms)) for name, ms in times.items())
        shape = {"x": tuple(map(int, sizes.split("x")))}
        data = data.with_measurement(Measurement(int(profile[1:]), shape, layer_times=layer_times))
    return data


def traced(name):
    """A study from a GPU, with its dims, ledger and timeline."""
    return read_study(RECORDED.parent / "studies" / f"rtx-traced-{name}.trtlab")


def half_traced(name):
    """A traced study that knows the dims of only every other tensor."""
    data = traced(name)
    halved = []
    for measurement in data.measurements:
        every_other = list(measurement.tensor_dims.items())[::2]
        halved.append(replace(measurement, tensor_dims=dict(every_other)))
    return replace(data, measurements=tuple(halved))


def awkward():
    """By name, a maker of each kind of study that is hard to show."""
    long_names = [f"/block/{'very_long/' * 14}unit{i}/{'name_' * 30}Conv + /relu/Relu" for i in range(500)]
    many = tuple(TensorSpec(f"input{i}", "FP32", (None, 4)) for i in range(50))
    return {
        "empty": lambda: StudyData("empty.onnx"),
        "static": lambda: synthetic({"x": ((2, 8),) * 3}, inputs=(TensorSpec("x", "FP16", (2, 8)),)),
        "unknown shape": lambda: changed(synthetic(shapes=[{"batch": 4}]), shape=None),
        "size 0": lambda: synthetic({"batch": (0, 4, 32)}),
        "three dims": lambda: synthetic(GRID | {"beams": (1, 2, 8)}),
        "500 layers": lambda: synthetic(
            GRID, {"batch": (16, 32, 64), "seq": (32, 64, 128)}, names=long_names
        ),
        "50 inputs": lambda: synthetic({f"input{i}_0": (1, 2, 4 + i % 5) for i in range(50)}, inputs=many),
        "cpu": lambda: on_cpu(synthetic()),
        "hostile": hostile,
        "loop": lambda: traced("loop"),
        "half traced": lambda: half_traced("branch"),
        "myelin": lambda: recorded("trt8.6-encoder"),
    }


def from_files():
    """By name, a maker of each study that one trtexec file alone would give."""
    averages = (LayerTime("a", average_ms=0.25), LayerTime("b", average_ms=0.75))
    return {
        "layers only": lambda: StudyData("layers.json", layers=synthetic().layers),
        "names only": lambda: StudyData("layers.json", layers=(Layer("a"), Layer("b"))),
        "averages only": lambda: StudyData("profile.json", measurements=(Measurement(layer_times=averages),)),
        "samples only": lambda: StudyData("times.json", measurements=(Measurement(compute_ms=(1.0, 2.0)),)),
        "log only": lambda: StudyData("build.log", memory=synthetic().memory),
        "shapes with no inputs": lambda: replace(synthetic(), inputs=(), profiles=()),
    }
