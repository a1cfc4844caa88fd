import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import trtlab
from tests import recorded
from tests.big_study import big_study
from trtlab.core.layers import Layer, Tensor
from trtlab.core.study_data import StudyData
from trtlab.formats.inspector import parse_inspector
from trtlab.views.sections.graph import graph_payload


def column(payload, name):
    return [payload["words"][word] for word in payload["boxes"][name]]


def wired(name, inputs, outputs, kind="kgen"):
    return Layer(name, 0, kind, tuple(map(Tensor, inputs)), tuple(map(Tensor, outputs)))


def width(payload):
    return max(payload["boxes"]["x"]) - min(payload["boxes"]["x"])


def assert_tidy(payload):
    """No two boxes overlap, and no edge passes through a box."""
    xs = payload["boxes"]["x"]
    ys = payload["boxes"]["y"]
    step = payload["row_height"]
    halves = [payload["widths"][kind] / 2 for kind in column(payload, "kind")]
    assert min(ys, default=0) == 0
    for a, b in combinations(range(len(xs)), 2):
        assert ys[a] != ys[b] or abs(xs[a] - xs[b]) > halves[a] + halves[b]
    for start, end, *lane in payload["edges"]:
        assert bool(lane) == (ys[end] - ys[start] != step)
        top, bottom = sorted((ys[start] + step, ys[end]))
        assert all(abs(lane[0] - xs[box]) > halves[box] for box, y in enumerate(ys) if top <= y < bottom)


@pytest.mark.parametrize("engine", ["rtx1.6-encoder", "rtx1.6-resnet50", "trt8.6-encoder", "trt8.6-resnet50"])
def test_recorded_engines_flow_downwards(engine):
    payload = graph_payload(StudyData(engine, layers=recorded.layers(engine)), 0)
    assert_tidy(payload)
    assert all(
        payload["boxes"]["y"][start] < payload["boxes"]["y"][end] for start, end, *_ in payload["edges"]
    )
    assert json.loads(json.dumps(payload, allow_nan=False)) == payload


def test_corpus_graphs_are_tidy(corpus):
    paths = sorted(corpus.glob("*/graph.json"))
    assert paths
    for path in paths:
        assert_tidy(graph_payload(StudyData("x", layers=parse_inspector(path.read_text("utf-8"))), 0))


names = st.lists(st.sampled_from("abcdefghijkl"), max_size=3)


@given(st.lists(st.tuples(names, names, st.sampled_from(["kgen", "Constant", "jmp"])), max_size=25))
def test_any_wiring_is_tidy(entries):
    assert_tidy(graph_payload(StudyData("x", layers=tuple(wired("layer", *entry) for entry in entries)), 0))


def test_a_later_profile_has_its_own_layers_and_the_engines_ends():
    study = trtlab.sample_study("encoder")
    payload = graph_payload(study._data, 1)
    count = payload["layers"]
    boxes = payload["boxes"]
    assert boxes["name"] == [*study.layers.query("profile == 1").name, "ids", "mask", "hidden"]
    assert column(payload, "kind")[count:] == ["input", "input", "output"]
    assert {count, count + 1, count + 2} <= {box for edge in payload["edges"] for box in edge[:2]}
    assert payload["words"][boxes["writes"][count][0]] == "batch×sequence INT64"
    assert payload == graph_payload(replace(study._data, measurements=()), 1)


def test_loose_tensors_are_not_called_the_engines_inputs():
    payload = graph_payload(StudyData("x", layers=(wired("only", ["x"], ["y"]),)), 0)
    assert column(payload, "type") == ["kgen", "No layer writes it", "No layer reads it"]


def test_names_only_layers_are_in_reading_order_with_no_edges():
    payload = graph_payload(StudyData("x", layers=tuple(Layer(f"n{i}") for i in range(10))), 0)
    places = list(zip(payload["boxes"]["y"], payload["boxes"]["x"], strict=True))
    assert places == sorted(set(places))
    assert payload["edges"] == []
    assert "execution order" in payload["notes"][0]


def test_constants_sit_just_above_their_readers():
    constants = [wired(f"c{i}", [], [f"w{i}"], "Constant") for i in range(50)]
    chain = [wired(f"l{i}", [f"t{i}", f"w{i}"], [f"t{i + 1}"]) for i in range(50)]
    payload = graph_payload(StudyData("x", layers=(*constants, *chain)), 0)
    assert all(len(edge) == 2 for edge in payload["edges"])
    assert set(payload["boxes"]["x"][50:100]) == {0}


def test_crowds_of_constants_and_tensorless_layers_stay_narrow():
    constants = [wired(f"c{i}", [], [f"w{i}"], "Constant") for i in range(100)]
    reader = wired("all", ["x", *(f"w{i}" for i in range(100))], ["y"])
    payload = graph_payload(StudyData("x", layers=(*constants, *[wired("wait", [], [])] * 40, reader)), 0)
    assert_tidy(payload)
    assert width(payload) < 1600


def test_a_deep_network_is_one_narrow_piece():
    data = big_study(1000, 2)
    payload = graph_payload(data, 0)
    assert len({layer.name for layer in data.layers}) == payload["layers"] == 1000
    assert max(payload["boxes"]["y"]) > 700 * payload["row_height"]
    assert width(payload) < 1200
