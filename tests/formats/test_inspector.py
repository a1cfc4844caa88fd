import json

import pytest

from tests import recorded
from trtlab.core.study.layers import Tensor
from trtlab.formats.inspector import layer_notices, layers_from_entries, parse_inspector

ENGINES = ["rtx1.6-encoder", "rtx1.6-resnet50", "trt8.6-encoder", "trt8.6-resnet50"]


@pytest.mark.parametrize("engine", ENGINES)
def test_layers_land_in_the_profile_that_the_profiler_ran_them_in(engine):
    layers = recorded.layers(engine)
    for profile, names in recorded.profiled_names(engine).items():
        assert [layer.name for layer in layers if layer.profile == profile] == names


def test_names_alone_are_enough_to_tell_the_profiles():
    layers = recorded.layers("rtx1.6-encoder")
    from_names = layers_from_entries([layer.name for layer in layers])
    assert [layer.profile for layer in from_names] == [0] * 105 + [1] * 63
    assert "--profilingVerbosity=detailed" in layer_notices(from_names)[0]


def test_a_fused_kernel_of_rtx():
    layer = recorded.layers("rtx1.6-encoder")[1]
    assert (layer.type, layer.precision, layer.stream) == ("kgen", "FP16", 0)
    assert layer.inputs == (Tensor("x", (-1, -1), "INT32", "(Linear) Row major linear format"),)
    assert layer.weights_bytes == 2 * 512 * 8 + (30522 + 2 + 512 + 2) * 768 * 2
    assert len(layer.onnx_nodes) == 9
    assert layer.onnx_nodes[-1] == "/embeddings/GatherElements"


def test_a_convolution_of_tensorrt_8_with_raw_control_bytes():
    layer = next(layer for layer in recorded.layers("trt8.6-resnet50") if "layer1.0/downsample" in layer.name)
    assert layer.onnx_nodes == (
        "/layer1/layer1.0/downsample/downsample.0/Conv",
        "/layer1/layer1.0/Add",
        "/layer1/layer1.0/relu_2/Relu",
    )
    assert (layer.precision, layer.weights_bytes) == ("FP16", 16384 * 2)
    assert layer.inputs[0] == Tensor("/maxpool/MaxPool_output_0", (-1, 64, 56, 56))


def test_nothing_is_claimed_about_the_inside_of_a_myelin_layer():
    layers = recorded.layers("trt8.6-encoder", "p1.8x64.layers.json")
    assert (layers[1].precision, layers[1].weights_bytes) == (None, None)
    assert "TensorRT 10 and later" in layer_notices(layers)[0]


def test_onnx_node_names_may_hold_brackets():
    entry = {"Name": "a", "Metadata": "[ONNX Layer: x[0]]\x1f[ONNX Layer: y] z][ONNX Layer: w]"}
    assert layers_from_entries([entry])[0].onnx_nodes == ("x[0]", "y] z", "w")


def test_every_detailed_file_of_the_corpus(corpus):
    checked = 0
    for path in corpus.glob("*/manifest.json"):
        manifest = json.loads(path.read_text(encoding="utf-8"))
        for file in path.parent.glob("graph.*"):
            layers = parse_inspector(file.read_text(encoding="utf-8"))
            assert len(layers) == manifest["expect"]["layer_count"]
            assert all(tensor.dtype for layer in layers for tensor in layer.inputs + layer.outputs)
            checked += 1
    assert checked >= 10
