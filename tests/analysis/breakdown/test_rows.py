import pytest
from msgspec.structs import replace

from tests.analysis.breakdown.engines import engine, layer
from trtlab.core.errors import TrtlabWarning
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import LayerTime, Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.study import Study


def rows(*names, by="module"):
    """The count of each row, for an engine of these layers, each of which takes 1 ms."""
    measurement = Measurement(layer_times=tuple(LayerTime(name, 1.0) for name in names))
    data = StudyData("names.engine", layers=tuple(map(Layer, names)), measurements=(measurement,))
    frame = Study(data).breakdown(by)
    return dict(zip(frame["name"], frame["count"], strict=True))


def test_the_entries_of_a_plain_sequential_say_what_they_do():
    assert rows("/0/Conv", "/1/MaxPool", "/2/Conv", "/3/Gemm") == {
        "{0,2} (convolution)": 2,
        "1 (pooling)": 1,
        "3 (matmul)": 1,
    }


def test_repeated_attentions_stay_whole():
    parts = ("q/Gemm", "k/Gemm", "MatMul", "Softmax", "MatMul_1")
    names = [f"/attn_layers.{block}/{part}" for block in (0, 1) for part in parts]
    assert rows("/embed/Gather", *names, "/head/Gemm") == {"attn_layers.*": 2, "embed": 1, "head": 1}


def test_a_copy_into_a_concat_is_in_the_concats_module():
    copy = "/neck/Concat_1_/body/Resize_output_0_clone_0 copy"
    assert rows("/body/Resize", copy) == {"body": 1, "neck": 1}


def test_the_steps_of_a_normalisation_module_are_of_that_kind_however_they_are_spelled():
    steps = [f"/layer_normalization_1/{op}" for op in ("GlobalAveragePool", "Sub", "Mul")]
    assert rows(*steps, "/normal_head/Mul", by="kind") == {"normalisation": 3, "elementwise": 1}


def test_a_dynamo_export_with_no_source_lines_is_not_told_to_use_dynamo():
    data = engine("g (float[4] x) => (float[4] y) { y = Relu(x) }", [layer("relu", "kgen", "y")])
    data = replace(data, graph=replace(data.graph, module_classes={"": "Sequential"}))
    with pytest.warns(TrtlabWarning, match="no source lines outside PyTorch"):
        Study(data).breakdown("source")
