"""Small seeded models with known faults in FP16. They need only onnx and NumPy."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 48
LENGTH = 32
PROFILE = {"batch": (1, 2, 8)}
LOWEST_FLOAT = float(np.finfo(np.float32).min)


class Writer:
    """Writes a graph whose nodes are named as PyTorch's TorchScript exporter names them."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.module = ""
        self.nodes = []
        self.weights = []
        self._counts = {}

    def op(self, operator, *inputs, **attributes):
        """An input that is no name becomes a weight."""
        name = f"/{self.module}/{operator}"
        count = self._counts.get(name, 0)
        self._counts[name] = count + 1
        if count:
            name += f"_{count}"
        names = [each if isinstance(each, str) else self.weight(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"{name}_output_0"], name, **attributes))
        return f"{name}_output_0"

    def weight(self, values):
        array = np.asarray(values)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self.weights.append(numpy_helper.from_array(array, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def linear(self, x, rows, columns, gain=1.0):
        weights = self.random.standard_normal((rows, columns), np.float32) * (gain / np.sqrt(rows))
        return self.op("MatMul", x, weights.astype(np.float32))

    def mean(self, x):
        return self.op("ReduceMean", x, axes=[-1])

    def rms_norm(self, x, epsilon=1e-6):
        variance = self.op("Add", self.mean(self.op("Pow", x, 2.0)), epsilon)
        return self.op("Div", x, self.op("Sqrt", variance))

    def model(self, inputs, result, dims, name="y", element_type=TensorProto.FLOAT):
        """`result` must be the last node's."""
        assert self.nodes[-1].output[0] == result
        self.nodes[-1].output[0] = name
        output = helper.make_tensor_value_info(name, element_type, dims)
        graph = helper.make_graph(self.nodes, "planted", inputs, [output], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


# Each fault is a module that is harmless in FP32, and keeps values of about 1.


def _large_square(writer, x):
    return writer.rms_norm(writer.op("Mul", x, writer.random.uniform(300, 900)))


def _wide_product(writer, x):
    gain = writer.random.uniform(1e5, 1.3e5)
    up = writer.linear(writer.op("Mul", x, 100.0), WIDTH, WIDTH, gain / 100)
    return writer.op("Mul", writer.linear(writer.op("Relu", up), WIDTH, WIDTH, 300 / gain), 1 / 300)


def _large_exponential(writer, x):
    powers = writer.op("Exp", writer.op("Add", x, writer.random.uniform(10, 13)))
    return writer.op("Div", powers, writer.mean(powers))


def _tiny_square(writer, x):
    small = writer.op("Mul", x, writer.random.uniform(1.2e-4, 1.8e-4))
    return writer.op("Div", small, writer.op("Sqrt", writer.mean(writer.op("Mul", small, small))))


def _log_of_softmax(writer, x):
    shares = writer.op("Softmax", writer.op("Mul", x, writer.random.uniform(4, 5)), axis=-1)
    return writer.op("Mul", writer.op("Log", shares), 0.1)


def _running_phase(writer, x):
    steps = writer.op("Mul", writer.op("Sigmoid", x), writer.random.uniform(150, 400))
    return writer.op("Sin", writer.op("CumSum", steps, np.int64(1)))


def _large_offset(writer, x):
    shifted = writer.op("Add", x, writer.random.uniform(3000, 9000))
    return writer.op("Sub", shifted, writer.mean(shifted))


def _large_constant(writer, x):
    factor = writer.random.uniform(2e5, 9e5)
    return writer.op("Mul", writer.op("Mul", writer.op("Mul", x, 2e-3), factor), 500 / factor)


def _tiny_constant(writer, x):
    factor = writer.random.uniform(1e-8, 2e-8)
    return writer.op("Mul", writer.op("Mul", writer.op("Mul", x, 3000.0), factor), 1 / (3000 * factor))


#: By the fault's name: the kind of its cause, and what writes it.
FAULTS = {
    "large_square": ("overflow", _large_square),
    "wide_product": ("overflow", _wide_product),
    "large_exponential": ("overflow", _large_exponential),
    "tiny_square": ("underflow", _tiny_square),
    "log_of_softmax": ("underflow", _log_of_softmax),
    "running_phase": ("lost_digits", _running_phase),
    "large_offset": ("lost_digits", _large_offset),
    "large_constant": ("clipped_constant", _large_constant),
    "tiny_constant": ("clipped_constant", _tiny_constant),
}


def _outlier_channel(writer, x):
    """One channel is made huge before a product, whose weights make it small again."""
    gains = np.ones(WIDTH, np.float32)
    gains[writer.random.integers(WIDTH)] = writer.random.uniform(200, 600)
    weights = writer.random.standard_normal((WIDTH, WIDTH), np.float32) / np.sqrt(WIDTH) / gains[:, None]
    return writer.op("MatMul", writer.op("Mul", x, gains), weights)


def _outlier_weight(writer, x):
    """One row of weights is huge, for a channel that is tiny."""
    gains = np.ones(WIDTH, np.float32)
    gains[writer.random.integers(WIDTH)] = writer.random.uniform(500, 900)
    weights = writer.random.standard_normal((WIDTH, WIDTH), np.float32) / np.sqrt(WIDTH) * gains[:, None]
    return writer.op("MatMul", writer.op("Div", x, gains), weights)


#: As `FAULTS`, for INT8. They do no harm in FP16.
INT8_FAULTS = {
    "outlier_channel": ("outlier", _outlier_channel),
    "outlier_weight": ("outlier", _outlier_weight),
}


class Planted(NamedTuple):
    model: onnx.ModelProto
    #: For each fault, the module that holds it, such as "block.3/extra".
    modules: list[str]

    def save(self, folder: Path) -> Path:
        path = folder / "planted.onnx"
        onnx.save(self.model, path)
        return path


def planted(*faults, seed=0, depth=6, mask_value=LOWEST_FLOAT):
    """Blocks of causal attention and an MLP, with each of `faults` in a random block. None is healthy."""
    writer = Writer(seed)
    places = [int(place) for place in writer.random.choice(depth, len(faults), replace=False)]
    mask = writer.weight(np.triu(np.full((LENGTH, LENGTH), mask_value), 1))
    x = "x"
    for block in range(depth):
        writer.module = f"block.{block}/attention"
        keys = writer.op("Transpose", writer.linear(x, WIDTH, WIDTH, WIDTH**-0.5), perm=[0, 2, 1])
        scores = writer.op("Add", writer.op("MatMul", x, keys), mask)
        x = writer.op("Add", x, writer.op("MatMul", writer.op("Softmax", scores, axis=-1), x))
        writer.module = f"block.{block}/mlp"
        hidden = writer.op("Relu", writer.linear(x, WIDTH, 2 * WIDTH))
        x = writer.op("Add", x, writer.linear(hidden, 2 * WIDTH, WIDTH))
        writer.module = f"block.{block}/norm"
        x = writer.rms_norm(x)
        if block in places:
            writer.module = f"block.{block}/extra"
            _, write_fault = (FAULTS | INT8_FAULTS)[faults[places.index(block)]]
            x = writer.op("Add", x, write_fault(writer, x))
    writer.module = "head"
    dims = ["batch", LENGTH, WIDTH]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, dims)]
    model = writer.model(inputs, writer.linear(x, WIDTH, WIDTH), dims)
    return Planted(model, [f"block.{place}/extra" for place in places])


def sample(seed=0, batch=2):
    return {"x": np.random.default_rng([seed, 1]).standard_normal((batch, LENGTH, WIDTH), np.float32)}


def t5_like(depth=6, width=512, heads=8, hidden=2048, words=1000, seed=0):
    """An encoder with T5's norms, and T5's fault: a few channels of the residual stream grow to thousands.

    Their squares overflow FP16 in every norm after the first block. Its inputs are `ids` and `mask`, each
    [batch, sequence] of INT32.
    """
    writer = Writer(seed)
    writer.module = "embed"
    x = writer.op("Gather", 30 * writer.random.standard_normal((words, width), np.float32), "ids")
    writer.module = "mask"
    is_word = writer.op("Cast", writer.op("Unsqueeze", "mask", [1, 2]), to=TensorProto.FLOAT)
    mask = writer.op("Mul", writer.op("Sub", 1.0, is_word), LOWEST_FLOAT)
    gains = np.full(width, 30, np.float32)
    gains[writer.random.choice(width, 4, replace=False)] = 400

    def norm(x, module):
        writer.module = f"{module}/layer_norm"
        return writer.op("Mul", writer.random.uniform(0.8, 1.2, width), writer.rms_norm(x))

    def by_head(x, order, gain=1.0):
        split = writer.op("Reshape", writer.linear(x, width, width, gain), [0, 0, heads, width // heads])
        return writer.op("Transpose", split, perm=order)

    for block in range(depth):
        normed = norm(x, f"block.{block}/layer.0")
        writer.module = f"block.{block}/layer.0/SelfAttention"
        queries = by_head(normed, [0, 2, 1, 3], (width // heads) ** -0.5)
        scores = writer.op("Add", writer.op("MatMul", queries, by_head(normed, [0, 2, 3, 1])), mask)
        mixed = writer.op("MatMul", writer.op("Softmax", scores, axis=-1), by_head(normed, [0, 2, 1, 3]))
        joined = writer.op("Reshape", writer.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, width])
        x = writer.op("Add", x, writer.linear(joined, width, width, 30))

        normed = norm(x, f"block.{block}/layer.1")
        writer.module = f"block.{block}/layer.1/DenseReluDense"
        inner = writer.op("Relu", writer.linear(normed, width, hidden))
        down = writer.random.standard_normal((hidden, width), np.float32) * gains / hidden**0.5
        x = writer.op("Add", x, writer.op("MatMul", inner, down))

    dims = ["batch", "sequence"]
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT32, dims) for name in ("ids", "mask")]
    return writer.model(inputs, norm(x, "final"), [*dims, width], "hidden")


def t5_like_sample(batch=2, sequence=32, words=1000, seed=0):
    """The last quarter of the last row is padding."""
    ids = np.random.default_rng([seed, 2]).integers(0, words, (batch, sequence), np.int32)
    mask = np.ones_like(ids)
    mask[-1, sequence - sequence // 4 :] = 0
    return {"ids": ids, "mask": mask}
