"""A small convolutional model that overflows FP16 inside one module, "wide", and nowhere else."""

import struct

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from tests.reference_cases import with_weights

CHANNELS = 32
PROFILE = {"batch": (1, 4, 8)}
NODES = ["/stem/Conv", "/stem/Relu", "/wide/up/Conv", "/wide/Relu", "/wide/down/Conv", "/mix/Conv"]
NODES += ["/mix/Relu", "/head/Conv"]


def model(gain=2e5):
    """Inside "wide", the values are some `gain` times those around it."""
    random = np.random.default_rng(0)

    def weights(scale):
        values = random.standard_normal((CHANNELS, CHANNELS, 3, 3)) / np.sqrt(9 * CHANNELS)
        return (scale * values).astype(np.float32)

    dims = f"float[batch, {CHANNELS}, 32, 32]"
    result = with_weights(
        f"""overflowing ({dims} x) => ({dims} y) {{
            a = Conv<pads = [1, 1, 1, 1]>(x, stem)
            b = Relu(a)
            c = Conv<pads = [1, 1, 1, 1]>(b, up)
            d = Relu(c)
            e = Conv<pads = [1, 1, 1, 1]>(d, down)
            f = Conv<pads = [1, 1, 1, 1]>(e, mix)
            g = Relu(f)
            y = Conv<pads = [1, 1, 1, 1]>(g, head)
        }}""",
        stem=weights(1),
        up=weights(gain),
        down=weights(1 / gain),
        mix=weights(1),
        head=weights(1),
    )
    for node, name in zip(result.graph.node, NODES, strict=True):
        node.name = name
    return result


def data(batch=4):
    return {"x": np.random.default_rng(1).standard_normal((batch, CHANNELS, 32, 32), np.float32)}


def calibration_cache(source: onnx.ModelProto, version="8600"):
    """The text that a calibrator would write, from each tensor's largest magnitude."""
    names = [node.output[0] for node in source.graph.node]
    tensors = dict(zip(names, ReferenceEvaluator(source).run(names, data()), strict=True)) | data()
    lines = [f"TRT-{version}-EntropyCalibration2"]
    for name, array in tensors.items():
        lines.append(f"{name}: {struct.pack('>f', np.abs(array).max() / 127).hex()}")
    return "\n".join(lines) + "\n"
