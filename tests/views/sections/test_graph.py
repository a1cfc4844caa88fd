import json

from msgspec.structs import replace

import trtlab
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.study_data import StudyData
from trtlab.views.sections.graph import graph_payload


def column(payload, name):
    return [payload["words"][word] for word in payload["boxes"][name]]


def test_a_later_profile_has_its_own_layers_and_the_engines_ends():
    study = trtlab.sample_study("encoder")
    payload = graph_payload(study._data, 1)
    count = payload["layers"]
    boxes = payload["boxes"]
    assert boxes["name"] == [*study.layers.query("profile == 1").name, "ids", "mask", "hidden"]
    assert column(payload, "kind")[count:] == ["input", "input", "output"]
    assert {count, count + 1, count + 2} <= {box for edge in payload["edges"] for box in edge}
    assert payload["words"][boxes["writes"][count][0]] == "batch×sequence INT64"
    assert payload == graph_payload(replace(study._data, measurements=()), 1)
    assert json.loads(json.dumps(payload, allow_nan=False)) == payload


def test_loose_tensors_are_not_called_the_engines_inputs():
    layer = Layer("only", 0, "kgen", (Tensor("x"),), (Tensor("y"),))
    payload = graph_payload(StudyData("x", layers=(layer,)), 0)
    assert column(payload, "type") == ["kgen", "No layer writes it", "No layer reads it"]
    assert payload["tree"] is None


def test_with_no_tensors_listed_modules_keep_the_execution_order():
    names = ["/a/Conv", "/a/Relu", "/b/Conv", "/a/Add", "/a/Mul"]
    payload = graph_payload(StudyData("x", layers=tuple(map(Layer, names))), 0)
    assert payload["tree"] == [{"path": "a", "members": [0, 1]}, 2, {"path": "a", "members": [3, 4]}]
    assert "execution order" in payload["notes"][0]
