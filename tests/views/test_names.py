import pytest

from tests.views.studies import recorded
from trtlab.views.names import layer_labels, printable
from trtlab.views.numbers import number


def labels(folder, width=68):
    layers = [layer for layer in recorded(folder).layers if layer.profile == 0]
    return layer_labels([(order, layer.name, layer.onnx_nodes) for order, layer in enumerate(layers)], width)


def test_a_generated_kernel_is_named_after_its_main_onnx_node():
    found = labels("rtx1.6-encoder")
    assert found[13] == "#13 encoder/layer.0/attention/self/Softmax +3 (gemm_mha_v2)"
    assert found[2] == "#2 encoder/layer.0/attention/self/value/MatMul +2"


def test_a_narrow_label_keeps_the_block_number():
    assert labels("rtx1.6-encoder", 36)[14] == "#14 …/layer.0/…/output/dense/MatMul"


@pytest.mark.parametrize("folder", ["rtx1.6-encoder", "rtx1.6-resnet50", "trt8.6-resnet50"])
@pytest.mark.parametrize("width", [28, 68])
def test_labels_fit(folder, width):
    assert max(map(len, labels(folder, width))) <= width


def test_long_names_that_differ_only_in_the_middle_stay_apart():
    found = layer_labels([(None, f"{'a' * 150}{index}{'b' * 150}", ()) for index in range(500)], 40)
    assert len(set(found)) == 500
    assert max(map(len, found)) <= 40


def test_control_characters_are_spelled_out():
    assert printable("a\x1b[2J\n\u202e卷") == "a\\x1b[2J\\n\\u202e卷"


@pytest.mark.parametrize(
    ("value", "text"), [(None, "-"), (0, "0"), (0.0012345, "0.00123"), (9.996, "10.0"), (12345.6, "12,346")]
)
def test_numbers(value, text):
    assert number(value) == text
