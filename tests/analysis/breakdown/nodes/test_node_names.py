import pytest

from trtlab.analysis.breakdown.nodes.node_names import NodeFinder, guessed_nodes, module_of_weight
from trtlab.core.study.model_graph import ModelGraph, Node


@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("/a/Conv + /a/Relu [profile 2]", ["/a/Conv", "/a/Relu"]),
        ("PWN(PWN(HardSigmoid_197), Mul_198)", ["HardSigmoid_197", "Mul_198"]),
        ("Conv_1 + Relu_2 || Conv_3", ["Conv_1", "Relu_2", "Conv_3"]),
        ("fc.weight + Gemm_257 + (Unnamed Layer* 306) [Shuffle]", ["Gemm_257"]),
        ("/a/q/MatMul+/a/k/MatMul_myl0_3", ["/a/q/MatMul", "/a/k/MatMul"]),
        ("/a/MatMul_1_matrix_multiply", ["/a/MatMul_1"]),
        ("xpos__mye1+shuffle_output_/a/Reshape _ /a/Transpose_final_copy", ["/a/Reshape", "/a/Transpose"]),
        ("/a/Add+maxred+sub+exp__mye15625+sum", ["/a/Add"]),
        ("[CONVOLUTION]-[aten_ops.convolution.default]-[/stem/0/convolution]", ["/stem/0/convolution"]),
        ("fc__mye15590", []),
    ],
)
def test_nodes_in_a_name_with_no_graph(name, nodes):
    assert guessed_nodes(name) == nodes


def test_myelins_spelling_finds_the_longest_name_that_fits_and_never_an_ambiguous_one():
    names = ["/b.0/MatMul", "/b.0/MatMul_1", "node_linear", "node_linear_2", "x.y", "x:y", "fc"]
    finder = NodeFinder(ModelGraph(tuple(Node(name, "MatMul") for name in names)), with_bodies=False)
    assert finder.in_name("/b_0/MatMul_1_matrix_multiply+/b_0/MatMul_matrix_multiply") == [1, 0]
    assert finder.in_name("node_linear_2_matrix_multiply") == [3]
    assert finder.in_name("x_y") == []
    assert finder.in_name("fc__mye15590") == []


def test_a_parameters_name_tells_its_module():
    assert module_of_weight("layer2.0.conv2.weight + QuantizeLinear_82 + Conv_84") == "layer2.0/conv2"
    assert module_of_weight("Conv_84") is None
