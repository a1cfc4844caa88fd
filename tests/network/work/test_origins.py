import pytest

from tests import models
from trtlab.core.study.model_graph import GraphTensor, nodes_by_name
from trtlab.network import samples
from trtlab.network.model_file import read_model, write_model
from trtlab.network.precision import convert_to_half
from trtlab.network.work.counter import WorkCounter

LINEAR = "/env/site-packages/torch/nn/modules/linear.py"

NAMELESS = """g (float[4, 8] x, float[8, 8] w, bool c) => (float[4, 8] y) {
    a = Tanh(x)
    first = local.Block(a, w)
    second = local.Block(first, w)
    y = If(c) <then_branch = yes () => (float[4, 8] p) { p = local.Block(second, w) },
               else_branch = no () => (float[4, 8] q) { q = Sigmoid(second) }>
}
<domain: "local", opset_import: ["" : 17]>
Block (i, k) => (o) { h = MatMul(i, k)\n o = Erf(h) }
"""


def from_dynamo(model, scopes, classes, trace=""):
    """The graph, once the model's last node has the dynamo exporter's metadata."""
    metadata = model.graph.node[-1].metadata_props
    metadata.add(key="pkg.torch.onnx.name_scopes", value=repr(scopes))
    metadata.add(key="pkg.torch.onnx.class_hierarchy", value=repr(classes))
    metadata.add(key="pkg.torch.onnx.stack_trace", value=trace)
    return WorkCounter(model).graph


def traceback(*frames):
    return "\n".join(f'  File "{path}", line {line}, in forward\n    x = f(1): 2' for path, line in frames)


def test_the_dynamo_exporters_modules_classes_and_source():
    graph = from_dynamo(
        models.relu(),
        ["", "encoder.layer.0", "encoder.layer.0.query", "linear_2"],
        ["app.Model", "app.Layer", "torch.nn.modules.linear.Linear", "aten.linear.default"],
        traceback(("/home/ada/train.py", 9), ("/home/ada/torch/model.py", 212), (LINEAR, 134)),
    )
    assert (graph.nodes[0].module, graph.nodes[0].source) == ("encoder/layer.0/query", "model.py:212")
    assert graph.module_classes == {
        "": "Model",
        "encoder/layer.0": "Layer",
        "encoder/layer.0/query": "Linear",
    }


@pytest.mark.parametrize(
    ("scopes", "module"),
    [
        (["", "relu"], ""),
        (["", "block.act@1", "relu"], "block/act"),
        (["", "layers.slice(None, 2, None)._modules.1", "relu"], "layers.1"),
        (["_empty_nn_module_stack_from_metadata_hook", "sym_size_int_4"], None),
    ],
)
def test_the_dynamo_exporters_odd_scopes(scopes, module):
    assert from_dynamo(models.relu(), scopes, []).nodes[0].module == module


@pytest.mark.parametrize(("weight", "module"), [("stem.conv.weight", "stem/conv"), ("val_3", "stem")])
def test_a_conv_that_took_in_its_batch_norm_is_not_the_batch_norms(weight, module):
    model = models.parse(
        "g (float[1, 1, 2, 2] x) => (float y) <float[1, 1, 1, 1] w = {1}> { y = Conv(x, w) }"
    )
    model.graph.node[0].input[1] = model.graph.initializer[0].name = weight
    graph = from_dynamo(
        model, ["", "stem", "stem.bn", "norm"], ["Net", "Stem", "nn.BatchNorm2d", "aten.norm"]
    )
    assert graph.nodes[0].module == module


@pytest.mark.parametrize(
    ("doc_string", "source"),
    [
        (
            f"{LINEAR}(134): forward\n/home/ada/net (2)/model.py(31): forward\n/run.py(5): <module>\n",
            "model.py:31",
        ),
        (traceback((r"C:\Users\ada\net.py", 7), (r"C:\env\Lib\torch\nn\modules\conv.py", 9)), "net.py:7"),
        (r"C:\env\site-packages\torch\functional.py(9): einsum" "\nD:net.py(3): forward", "net.py:3"),
        (traceback((LINEAR, 134), ("<eval_with_key>.3", 5)), None),
        ("Rectifies its input (1): see the paper", None),
    ],
)
def test_a_source_is_a_file_of_the_models_own_and_has_no_folder(doc_string, source):
    model = models.relu()
    model.graph.node[0].doc_string = doc_string
    assert WorkCounter(model).graph.nodes[0].source == source


def test_a_module_with_weights_of_its_own_is_no_second_call():
    model = models.parse("g (float[2] x) => (float[2] y) { a = Mul(x, w)\n b = Mul(a, w)\n y = Mul(b, v) }")
    for node, name in zip(model.graph.node, ["/fc/Mul", "/fc_1/Mul", "/fc_2/Mul"], strict=True):
        node.name = name
    model.graph.node[2].input[1] = "net.fc_2.weight"
    assert [node.module for node in WorkCounter(model).graph.nodes] == ["fc", "fc", "fc_2"]


def test_the_sample_encoder_reads_as_attention_and_feed_forward():
    graph = WorkCounter(samples.encoder()).graph
    blocks = {"/".join(node.module.split("/")[:2]) for node in graph.nodes if node.op == "MatMul"}
    assert blocks == {"layer0/attention", "layer0/mlp", "layer1/attention", "layer1/mlp"}
    assert GraphTensor("word.weight", "FP32", is_constant=True) in graph.tensors
    assert GraphTensor("/embed/Shape_output", "INT64") in graph.tensors


@pytest.fixture
def nameless():
    model = models.parse(NAMELESS, '"" : 17, "local" : 1')
    model.graph.node[0].name = ""
    model.graph.node[1].name = "/blocks.0/Block"
    model.graph.node[2].name = "/blocks.1/Block"
    return model


def test_a_functions_nodes_are_in_the_module_of_each_call(nameless):
    before = nameless.SerializeToString()
    graph = WorkCounter(nameless).graph
    assert [node.module for node in graph.nodes[:5]] == [None, "blocks.0", "blocks.0", "blocks.1", "blocks.1"]
    assert nodes_by_name(graph)["/blocks.1/Block"] == [3, 4]
    assert nodes_by_name(graph)["y_node"] == [8]
    assert nodes_by_name(graph, with_bodies=True)["y_node"] == [5, 6, 7, 8]
    assert nameless.SerializeToString() == before


def test_a_call_that_is_named_after_its_last_child_is_in_the_module_of_its_weights(nameless):
    nameless.graph.node[1].name = "/blocks.0/act/Block"
    nameless.graph.node[1].input[1] = "blocks.0.fc.weight"
    assert WorkCounter(nameless).graph.nodes[1].module == "blocks.0"


def test_each_name_from_tensorrts_parser_finds_one_node(nameless):
    trt = pytest.importorskip("tensorrt_rtx")
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(nameless.SerializeToString())
    texts = {network[index].metadata for index in range(network.num_layers)} - {""}

    found = nodes_by_name(WorkCounter(nameless).graph)
    indices = [found[text.removeprefix("[ONNX Layer: ").removesuffix("]")] for text in texts]
    assert {tuple(each) for each in indices} == {(index,) for index in range(9)}


def test_a_converted_model_has_the_graphs_names(nameless, tmp_path):
    names = {node.name for node in WorkCounter(nameless).graph.nodes if node.inside is None}
    write_model(nameless, tmp_path / "model.onnx")
    convert_to_half(tmp_path / "model.onnx", tmp_path / "half.onnx")
    assert {
        node.name for node in read_model(tmp_path / "half.onnx").graph.node if node.op_type != "Cast"
    } == names


def test_a_strided_shortcut_reads_a_quarter_of_its_input():
    nodes = WorkCounter(samples.resnet()).graph.nodes
    partial = {node.name: node.input_share for node in nodes if node.input_share != 1}
    assert partial == {"/stage2.0/shortcut/Conv": 0.25, "/stage3.0/shortcut/Conv": 0.25}
