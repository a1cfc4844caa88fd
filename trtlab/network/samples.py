"""Sample models, generated with seeded random weights so that nothing is downloaded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class _Graph:
    """Collects nodes and weights. A node's output is named after the node."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []
        self._random = np.random.default_rng(0)

    def op(self, scope: str, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"/{scope}/{op_type}"
        self._nodes.append(helper.make_node(op_type, inputs, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def constant(self, name: str, value: Any, dtype: type = np.float32) -> str:
        self._weights.append(numpy_helper.from_array(np.asarray(value, dtype=dtype), name))
        return name

    def weight(self, name: str, dims: Sequence[int], scale: float) -> str:
        return self.constant(name, self._random.standard_normal(dims, dtype=np.float32) * scale)

    def conv(
        self, scope: str, x: str, ins: int, outs: int, size: int, stride: int = 1, gain: float = 1
    ) -> str:
        kernel = self.weight(f"{scope}.weight", (outs, ins, size, size), gain * math.sqrt(2 / ins) / size)
        bias = self.weight(f"{scope}.bias", (outs,), 0.02)
        return self.op(scope, "Conv", x, kernel, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    def linear(self, scope: str, x: str, ins: int, outs: int) -> str:
        product = self.op(scope, "MatMul", x, self.weight(f"{scope}.weight", (ins, outs), ins**-0.5))
        return self.op(scope, "Add", product, self.weight(f"{scope}.bias", (outs,), 0.02))

    def add_norm(self, scope: str, x: str, other: str, width: int) -> str:
        scale = self.constant(f"{scope}.norm.weight", np.ones(width))
        bias = self.weight(f"{scope}.norm.bias", (width,), 0.02)
        return self.op(scope, "LayerNormalization", self.op(scope, "Add", x, other), scale, bias, axis=-1)

    def model(
        self, name: str, inputs: Sequence[onnx.ValueInfoProto], output: str, dims: Sequence[int | str]
    ) -> onnx.ModelProto:
        """Finish, with the last node's result as the output."""
        self._nodes[-1].output[0] = output
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, dims)
        graph = helper.make_graph(self._nodes, name, inputs, [result], self._weights)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8, producer_name="trtlab"
        )


def resnet(
    blocks: Sequence[int] = (1, 1, 1), width: int = 16, side: int = 64, classes: int = 100
) -> onnx.ModelProto:
    """A bottleneck ResNet with a dynamic batch. `resnet((3, 4, 6, 3), 64, 224, 1000)` is ResNet-50."""
    g = _Graph()
    x = g.op("stem", "Relu", g.conv("stem", "image", 3, width, 7, stride=2))
    x = g.op("stem", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = width
    for stage, count in enumerate(blocks):
        inner = width << stage
        for block in range(count):
            scope, stride = f"stage{stage + 1}.{block}", 2 if stage and not block else 1
            y = g.op(f"{scope}/reduce", "Relu", g.conv(f"{scope}/reduce", x, channels, inner, 1))
            y = g.op(f"{scope}/spatial", "Relu", g.conv(f"{scope}/spatial", y, inner, inner, 3, stride))
            y = g.conv(f"{scope}/expand", y, inner, inner * 4, 1, gain=0.3)
            if not block:
                x = g.conv(f"{scope}/shortcut", x, channels, inner * 4, 1, stride, gain=0.7)
            x, channels = g.op(scope, "Relu", g.op(scope, "Add", x, y)), inner * 4
    g.linear("head", g.op("head", "Flatten", g.op("head", "GlobalAveragePool", x)), channels, classes)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, side, side])
    return g.model("resnet", [image], "logits", ["batch", classes])


def encoder(layers: int = 2, width: int = 128, heads: int = 2, vocabulary: int = 2000) -> onnx.ModelProto:
    """A BERT encoder with a dynamic batch and sequence. `encoder(12, 768, 12, 30522)` is BERT-base."""
    g = _Graph()
    zero, one = g.constant("zero", [0], np.int64), g.constant("one", 1.0)
    length = g.op("embed", "Gather", g.op("embed", "Shape", "ids"), g.constant("second", [1], np.int64))
    places = g.op("embed/position", "Slice", g.weight("position.weight", (512, width), 1), zero, length, zero)
    words = g.op("embed/word", "Gather", g.weight("word.weight", (vocabulary, width), 1), "ids")
    x = g.add_norm("embed", words, places, width)
    hidden = g.op("mask", "Sub", one, g.op("mask", "Cast", "mask", to=TensorProto.FLOAT))
    hidden = g.op("mask", "Mul", hidden, g.constant("very_low", -10000.0))
    hidden = g.op("mask", "Unsqueeze", hidden, g.constant("head_axes", [1, 2], np.int64))
    split = g.constant("split_heads", [0, 0, heads, width // heads], np.int64)
    merge = g.constant("merge_heads", [0, 0, width], np.int64)
    scale = g.constant("score_scale", (width // heads) ** -0.5)
    half, root_two = g.constant("half", 0.5), g.constant("root_two", math.sqrt(2))

    def project(scope: str, x: str, order: list[int]) -> str:
        return g.op(
            scope, "Transpose", g.op(scope, "Reshape", g.linear(scope, x, width, width), split), perm=order
        )

    for index in range(layers):
        scope = f"layer{index}/attention"
        query = project(f"{scope}/query", x, [0, 2, 1, 3])
        key = project(f"{scope}/key", x, [0, 2, 3, 1])
        value = project(f"{scope}/value", x, [0, 2, 1, 3])
        scores = g.op(f"{scope}/scores", "Mul", g.op(f"{scope}/scores", "MatMul", query, key), scale)
        scores = g.op(scope, "Softmax", g.op(f"{scope}/scores", "Add", scores, hidden), axis=-1)
        y = g.op(scope, "Transpose", g.op(f"{scope}/mix", "MatMul", scores, value), perm=[0, 2, 1, 3])
        x = g.add_norm(
            scope, x, g.linear(f"{scope}/out", g.op(scope, "Reshape", y, merge), width, width), width
        )
        scope = f"layer{index}/mlp"
        y = g.linear(f"{scope}/up", x, width, width * 4)
        gate = g.op(f"{scope}/gelu", "Erf", g.op(f"{scope}/gelu", "Div", y, root_two))
        y = g.op(f"{scope}/gelu", "Mul", y, g.op(f"{scope}/gelu", "Add", gate, one))
        y = g.op(f"{scope}/gelu/half", "Mul", y, half)
        x = g.add_norm(scope, x, g.linear(f"{scope}/down", y, width * 4, width), width)
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "sequence"])
        for name in ("ids", "mask")
    ]
    return g.model("encoder", inputs, "hidden", ["batch", "sequence", width])


def unet(levels: int = 2, width: int = 8) -> onnx.ModelProto:
    """A U-Net with a dynamic batch, height and width. Its sides must be multiples of 2 ** `levels`."""
    g = _Graph()

    def block(scope: str, x: str, ins: int, outs: int) -> str:
        x = g.op(f"{scope}/first", "Relu", g.conv(f"{scope}/first", x, ins, outs, 3))
        return g.op(f"{scope}/second", "Relu", g.conv(f"{scope}/second", x, outs, outs, 3))

    x, skips, double = block("down0", "image", 3, width), [], g.constant("double", [1, 1, 2, 2])
    for level in range(1, levels + 1):
        skips.append(x)
        x = g.op(f"down{level}", "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
        x = block(f"down{level}", x, width << (level - 1), width << level)
    for level in reversed(range(levels)):
        x = g.op(f"up{level}", "Resize", x, "", double, mode="nearest")
        x = block(
            f"up{level}",
            g.op(f"up{level}", "Concat", x, skips[level], axis=1),
            3 * width << level,
            width << level,
        )
    g.conv("head", x, width, 2, 1)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, "height", "width"])
    return g.model("unet", [image], "mask", ["batch", 2, "height", "width"])
