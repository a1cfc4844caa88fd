"""Which nodes a part's name stands for."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.part_models import model_of, node, picker, stack, weight, without_modules
from trtlab.core.errors import InputError
from trtlab.network.parts.selection import ModelParts


def names(model, part):
    parts = ModelParts(model)
    selection = parts.select(part)
    return [parts.flow.nodes[index].name for index in selection.nodes], selection.inputs, selection.outputs


@pytest.mark.parametrize("spelling", ["/dec/fc", "dec/fc", "dec.fc", "fc", "/dec/fc/"])
def test_a_module_is_named_as_for_keep_fp32(spelling):
    assert ModelParts(stack()).select(spelling).name == "/dec/fc"


def test_a_part_takes_shared_constants_and_the_nameless_nodes_inside_it():
    nodes, inputs, outputs = names(stack(), "dec")
    assert nodes[:3] == ["/enc/Identity", "/dec/fc/MatMul", "Tanh_7"]
    assert (inputs, outputs) == (("hidden", "batch_size"), ("y",))


def test_constants_and_sizes_are_no_outputs():
    assert names(stack(), "enc")[1:] == (("x",), ("hidden",))


def test_a_module_that_is_called_twice_has_both_calls():
    nodes = [node("/act/Relu", "x", "a"), node("/fc/Neg", "a", "b"), node("/act_1/Relu", "b", "y")]
    parts = ModelParts(model_of(nodes, {"x": [2]}, {"y": [2]}))
    selection = parts.select("act")
    assert (selection.inputs, selection.outputs) == (("x", "b"), ("a", "y"))
    assert parts.feeds_itself(selection) == ["b"]


def test_a_quantized_input_keeps_its_q_and_dq():
    nodes = [
        node("/enc/Relu", "x", "a"),
        node("/enc/QuantizeLinear", "a scale", "q"),
        node("/enc/DequantizeLinear", "q scale", "b"),
        node("/dec/MatMul", "b w", "y"),
    ]
    model = model_of(nodes, {"x": [1, 32]}, {"y": [1, 32]}, scale=np.float32(1), w=weight(0))
    assert names(model, "dec")[:2] == ([each.name for each in nodes[1:]], ("a",))


def test_a_branch_goes_whole_and_cannot_be_cut_open():
    def branch(name):
        output = helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])
        return helper.make_graph([node(f"/dec/{name}/Neg", "a", name)], name, [], [output])

    choice = node("If_3", "flag", "y", then_branch=branch("left"), else_branch=branch("right"))
    flag = helper.make_tensor_value_info("flag", TensorProto.BOOL, [])
    model = model_of([node("/enc/Relu", "x", "a"), choice], {"x": [2], "flag": flag}, {"y": [2]})
    assert names(model, "dec") == (["If_3"], ("flag", "a"), ("y",))
    with pytest.raises(InputError, match='runs only inside the If node "If_3"'):
        names(model, "dec/left")


def test_a_model_without_modules_is_cut_at_a_node():
    model = without_modules(picker())
    assert names(model, "before:NonZero.3")[1:] == (("x",), ("hidden", "chosen"))
    assert names(model, "after:NonZero.3")[1:] == (("found", "hidden"), ("y",))
    with pytest.raises(InputError, match='no modules, so cut it at a node: "before:NODE"'):
        names(model, "dec")
    with pytest.raises(InputError, match=r'nearest names are "NonZero\.3"'):
        names(model, "before:NonZero")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("decc", 'nearest names are "dec"'),
        ("zzz", 'It has "enc", "dec"'),
        ("/", "no module"),
        ("MatMul", "no mod"),
    ],
)
def test_a_wrong_name_offers_others(name, message):
    with pytest.raises(InputError, match=message):
        names(stack(), name)


def test_a_name_of_several_modules_is_refused():
    nodes = [node("/layer.0/fc/Relu", "x", "a"), node("/layer.1/fc/Relu", "a", "y")]
    with pytest.raises(InputError, match=r'2 modules: "layer\.0/fc", "layer\.1/fc"'):
        names(model_of(nodes, {"x": [2]}, {"y": [2]}), "fc")


def test_only_what_follows_the_data_is_sized_by_it():
    assert ModelParts(stack()).flow.sized_by_data == set()
    assert ModelParts(picker()).flow.sized_by_data == {"found", "rows", "picked", "mixed", "y"}


def test_a_list_of_modules_is_a_part_and_so_are_some_of_its_modules():
    nodes = [node(f"/net/layer.{index}/fc/Relu", f"x{index}", f"x{index + 1}") for index in range(3)]
    parts = ModelParts(model_of([*nodes, node("/head/Neg", "x3", "y")], {"x0": [2]}, {"y": [2]}))
    assert parts.children("net") == ["net/layer"]
    assert parts.children("net/layer") == ["net/layer.0", "net/layer.1", "net/layer.2"]
    for name, inputs in (("layer", "x0"), ("net.layer", "x0"), ("layer.{1-2}", "x1"), ("layer.2", "x2")):
        selection = parts.select(name)
        assert (selection.inputs, selection.outputs) == ((inputs,), ("x3",))
        assert parts.select(selection.name) == selection
