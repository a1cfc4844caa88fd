"""A decoder like GPT-2, with past keys and values and random weights. It needs only onnx and NumPy."""

from __future__ import annotations

import math

import numpy as np
import onnx
from onnx import TensorProto, helper

from trtlab.network.samples import _feed_forward, _GraphBuilder, _project_to_heads


def decoder(layers: int = 12, width: int = 768, heads: int = 12, vocabulary: int = 50257) -> onnx.ModelProto:
    """The defaults are GPT-2's sizes. Its norms follow each residual sum, as BERT's do."""
    graph = _GraphBuilder()
    graph.constant("one", 1.0)
    graph.constant("half", 0.5)
    graph.constant("root_two", math.sqrt(2))
    graph.constant("split_heads", [0, 0, heads, width // heads], np.int64)
    graph.constant("merge_heads", [0, 0, width], np.int64)
    graph.constant("score_scale", (width // heads) ** -0.5)
    positions, mask = _positions_and_mask(graph)
    words = graph.op("embed/word", "Gather", graph.random_weight("word", (vocabulary, width), 1), "input_ids")
    places = graph.op("embed/position", "Gather", graph.random_weight("place", (1024, width), 1), positions)
    x = graph.add_and_norm("embed", words, places, width)
    presents = {}
    for index in range(layers):
        x = _attention(graph, index, x, mask, width, presents)
        x = _feed_forward(graph, f"layer{index}/mlp", x, width)
    graph.op("head", "MatMul", x, graph.random_weight("head", (width, vocabulary), width**-0.5))

    inputs = [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "sequence"])]
    for name in presents:
        dims = ["batch", heads, "past", width // heads]
        inputs.append(helper.make_tensor_value_info(f"past_key_values.{name}", TensorProto.FLOAT, dims))
    model = graph.finish("decoder", inputs, "logits", ["batch", "sequence", vocabulary])
    for name, tensor in presents.items():
        model.graph.node.append(helper.make_node("Identity", [tensor], [f"present.{name}"], f"/{name}"))
        dims = ["batch", heads, "total", width // heads]
        model.graph.output.append(helper.make_tensor_value_info(f"present.{name}", TensorProto.FLOAT, dims))
    return model


def _positions_and_mask(graph: _GraphBuilder) -> tuple[str, str]:
    """The new tokens' positions, and what to add to their scores so that none sees a later one."""
    zero, step, two = (graph.constant(f"number{value}", value, np.int64) for value in range(3))
    new = graph.op("mask/new", "Gather", graph.op("mask/new", "Shape", "input_ids"), step)
    past = graph.op("mask/past", "Gather", graph.op("mask/past", "Shape", "past_key_values.0.key"), two)
    total = graph.op("mask/total", "Add", past, new)
    positions = graph.op("mask/rows", "Range", past, total, step)
    rows = graph.op("mask/rows", "Unsqueeze", positions, graph.constant("second", [1], np.int64))
    is_later = graph.op("mask", "Greater", graph.op("mask/columns", "Range", zero, total, step), rows)
    is_later = graph.op("mask", "Cast", is_later, to=TensorProto.FLOAT)
    return positions, graph.op("mask", "Mul", is_later, graph.constant("very_low", -10000.0))


def _attention(
    graph: _GraphBuilder, index: int, x: str, mask: str, width: int, presents: dict[str, str]
) -> str:
    scope = f"layer{index}/attention"
    query = _project_to_heads(graph, f"{scope}/query", x, width, perm=[0, 2, 1, 3])
    for kind in ("key", "value"):
        new = _project_to_heads(graph, f"{scope}/{kind}", x, width, perm=[0, 2, 1, 3])
        past = f"past_key_values.{index}.{kind}"
        presents[f"{index}.{kind}"] = graph.op(f"{scope}/{kind}", "Concat", past, new, axis=2)
    keys = graph.op(f"{scope}/scores", "Transpose", presents[f"{index}.key"], perm=[0, 1, 3, 2])
    scores = graph.op(f"{scope}/scores", "MatMul", query, keys)
    scores = graph.op(f"{scope}/scores", "Mul", scores, "score_scale")
    scores = graph.op(scope, "Softmax", graph.op(f"{scope}/scores", "Add", scores, mask), axis=-1)
    y = graph.op(f"{scope}/mix", "MatMul", scores, presents[f"{index}.value"])
    y = graph.op(scope, "Reshape", graph.op(scope, "Transpose", y, perm=[0, 2, 1, 3]), "merge_heads")
    return graph.add_and_norm(scope, x, graph.linear(f"{scope}/out", y, width, width), width)
