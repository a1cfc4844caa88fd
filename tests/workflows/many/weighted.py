"""A tiny model whose weights can lie in a file beside it."""

import numpy as np
import onnx

from tests.models import parse

QUICK = {"backend": "cpu", "shapes": ["x:2x32"], "iterations": 8, "layer_timing": False, "progress": False}


def weighted(scale=1.0):
    model = parse("product (float[batch, 32] x) => (float[batch, 32] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(32, dtype=np.float32) * scale, "w"))
    return model


def saved(folder, scale=1.0):
    folder.mkdir(exist_ok=True)
    (folder / "w.bin").unlink(missing_ok=True)
    onnx.save_model(weighted(scale), folder / "net.onnx", save_as_external_data=True, location="w.bin")
    return folder / "net.onnx"
