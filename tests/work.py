"""Helpers for the tests of a model's graph and work."""

import onnx
import onnxruntime

from trtlab.network.feeds import make_feeds
from trtlab.network.signature import model_inputs
from trtlab.network.work.counter import WorkCounter


def counted(model, shape=None, observed=None):
    """FLOPs by the name of each node's first output, and elements by each tensor's name."""
    counter = WorkCounter(model)
    graph = counter.graph
    work = counter.work_at(shape or {}, observed)
    flops = {graph.tensors[node.outputs[0]].name: n for node, n in zip(graph.nodes, work.flops, strict=True)}
    elements = {tensor.name: n for tensor, n in zip(graph.tensors, work.elements, strict=True)}
    return flops, elements


def real_dims(model, shape):
    """The dims of every node's outputs in a run by ONNX Runtime."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options, ["CPUExecutionProvider"])
    arrays = session.run(names, make_feeds(model_inputs(model), shape))
    return {name: array.shape for name, array in zip(names, arrays, strict=True) if hasattr(array, "shape")}
