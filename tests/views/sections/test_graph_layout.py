"""The graph's layout, folded and open, as a real browser works it out."""

import json
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import recorded
from tests.big_study import big_study
from tests.views.browser import add_modules, launched
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.study_data import StudyData
from trtlab.formats.inspector import parse_inspector
from trtlab.formats.study_file import read_study
from trtlab.views.sections.graph import graph_payload

pytestmark = pytest.mark.browser
STUDIES = Path(__file__).parents[2] / "data" / "studies"
LAY_OUT = """(text) => {
  const [payload, areOpen] = JSON.parse(text);
  const model = createGraphModel(payload, []);
  if (areOpen) model.modules.forEach((module, place) => { module.isOpen = areOpen[place % areOpen.length]; });
  model.arrange();
  const describe = (box) => ({
    label: box.label,
    ids: (box.layers ?? [box]).map(({ id }) => id),
    isTensor: Boolean(box.isTensor),
    x: box.x,
    left: box.x - box.width / 2,
    right: box.x + box.width / 2,
    top: box.y,
    bottom: box.isOpen ? box.frameBottom : box.y + box.height,
  });
  const boxes = model.boxes.filter((box) => !box.isOpen);
  return JSON.stringify({
    boxes: boxes.map(describe),
    frames: model.boxes.filter((box) => box.isOpen).map(describe),
    edges: model.edges.map(({ from, to, lane }) => [boxes.indexOf(from), boxes.indexOf(to), lane]),
  });
}"""
ALL_OPEN = [True]
ALL_FOLDED = [False]


@pytest.fixture(scope="module")
def lay_out():
    """A function from a study, and a pattern of which modules are open, to what is drawn."""
    with launched() as browser:
        page = browser.new_page()
        add_modules(page)

        def laid_out(data, are_open=None):
            payload = graph_payload(data, 0)
            drawing = json.loads(page.evaluate(LAY_OUT, json.dumps([payload, are_open])))
            return drawing | {"links": payload["edges"]}

        yield laid_out


def wired(name, inputs, outputs, kind="kgen"):
    return Layer(name, 0, kind, tuple(map(Tensor, inputs)), tuple(map(Tensor, outputs)))


def study_of(*layers):
    return StudyData("x", layers=layers)


def width(drawing):
    middles = [box["x"] for box in drawing["boxes"]]
    return max(middles) - min(middles)


def overlap(one, other):
    across = one["left"] <= other["right"] and other["left"] <= one["right"]
    return across and one["top"] <= other["bottom"] and other["top"] <= one["bottom"]


def is_within(box, frame):
    across = frame["left"] < box["left"] and box["right"] < frame["right"]
    return across and frame["top"] < box["top"] and box["bottom"] < frame["bottom"]


def assert_tidy(drawing):
    """No two boxes overlap, no edge passes through a box, and a frame holds its own layers and no others."""
    boxes = drawing["boxes"]
    assert not any(overlap(one, other) for one, other in combinations(boxes, 2))
    for start, end, lane in drawing["edges"]:
        top, bottom = sorted((boxes[start]["bottom"], boxes[end]["top"]))
        passed = [box for box in boxes if top <= box["top"] < bottom]
        assert (lane is not None) == bool(passed)
        assert not any(box["left"] <= lane <= box["right"] for box in passed)
    for frame in drawing["frames"]:
        for box in boxes:
            if box["ids"][0] in frame["ids"]:
                assert is_within(box, frame)
            elif not box["isTensor"]:
                assert not overlap(box, frame)
    assert_true_edges(drawing)


def assert_true_edges(drawing):
    """Two boxes have an edge if and only if a tensor joins them."""
    place_of = {held: place for place, box in enumerate(drawing["boxes"]) for held in box["ids"]}
    joined = {(place_of[writer], place_of[reader]) for writer, reader in drawing["links"]}
    drawn = [(start, end) for start, end, _ in drawing["edges"]]
    assert sorted(drawn) == sorted((start, end) for start, end in joined if start != end)


@pytest.mark.parametrize("are_open", [None, ALL_OPEN, ALL_FOLDED, [True, False, False]])
@pytest.mark.parametrize("engine", ["rtx1.6-encoder", "rtx1.6-resnet50", "trt8.6-encoder", "trt8.6-resnet50"])
def test_recorded_engines_flow_downwards_however_they_are_folded(lay_out, engine, are_open):
    drawing = lay_out(study_of(*recorded.layers(engine)), are_open)
    assert_tidy(drawing)
    boxes = drawing["boxes"]
    assert all(boxes[start]["bottom"] < boxes[end]["top"] for start, end, _ in drawing["edges"])


def test_bert_opens_as_its_twelve_blocks(lay_out):
    drawing = lay_out(read_study(STUDIES / "rtx-bert-fp16.trtlab"))
    folded = [box["label"] for box in drawing["boxes"] if len(box["ids"]) > 1]
    assert folded == [f"layer{block}" for block in range(12)]
    assert len(drawing["boxes"]) < 20


def test_corpus_graphs_are_tidy(lay_out, corpus):
    paths = sorted(corpus.glob("*/graph.json"))
    assert paths
    for path in paths:
        data = study_of(*parse_inspector(path.read_text("utf-8")))
        assert_tidy(lay_out(data))
        assert_tidy(lay_out(data, ALL_OPEN))


tensors = st.lists(st.sampled_from("abcdefghijkl"), max_size=3)
names = st.sampled_from(["layer", "/Add", "/a/Add", "/a/x/Add", "/a/y/Add", "/b/Add", "/b/x/Add"])
layers = st.builds(wired, names, tensors, tensors, st.sampled_from(["kgen", "Constant", "jmp"]))


@settings(deadline=None)
@given(st.lists(layers, max_size=25), st.lists(st.booleans(), min_size=1, max_size=4))
def test_any_wiring_is_tidy_however_it_is_folded(lay_out, layers, are_open):
    assert_tidy(lay_out(study_of(*layers), are_open))


def test_a_module_that_is_left_and_entered_again_shows_no_loop(lay_out):
    names = ["/a/Conv", "/a/Relu", "/b/Conv", "/b/Relu", "/a/Add", "/a/Mul"]
    drawing = lay_out(study_of(*(wired(name, [f"t{at}"], [f"t{at + 1}"]) for at, name in enumerate(names))))
    assert [box["label"] for box in drawing["boxes"]] == ["t0", "a (part)", "b", "a (part)", "t6"]
    assert sorted(drawing["edges"]) == [[place, place + 1, None] for place in range(4)]


def test_a_decoders_cache_tensors_stay_beside_their_blocks(lay_out):
    layers = []
    for block in range(8):
        inputs = [f"t{block}", f"past{block}"]
        layers.append(wired(f"/model/h.{block}/Concat", inputs, [f"a{block}", f"present{block}"]))
        layers.append(wired(f"/model/h.{block}/MatMul", [f"a{block}"], [f"t{block + 1}"]))
    drawing = lay_out(study_of(*layers))
    assert_tidy(drawing)
    assert [frame["label"] for frame in drawing["frames"]] == ["model"]
    assert all(lane is None for _, _, lane in drawing["edges"])


def test_names_only_layers_are_in_reading_order_with_no_edges(lay_out):
    drawing = lay_out(study_of(*(Layer(f"n{order}") for order in range(10))))
    places = [(box["top"], box["x"]) for box in drawing["boxes"]]
    assert places == sorted(set(places))
    assert drawing["edges"] == []


def test_constants_sit_just_above_their_readers(lay_out):
    constants = [wired(f"c{i}", [], [f"w{i}"], "Constant") for i in range(50)]
    chain = [wired(f"l{i}", [f"t{i}", f"w{i}"], [f"t{i + 1}"]) for i in range(50)]
    drawing = lay_out(study_of(*constants, *chain))
    assert all(lane is None for _, _, lane in drawing["edges"])
    assert {box["x"] for box in drawing["boxes"] if 50 <= box["ids"][0] < 100} == {0}


def test_crowds_of_constants_and_tensorless_layers_stay_narrow(lay_out):
    constants = [wired(f"c{i}", [], [f"w{i}"], "Constant") for i in range(100)]
    reader = wired("all", ["x", *(f"w{i}" for i in range(100))], ["y"])
    drawing = lay_out(study_of(*constants, *[wired("wait", [], [])] * 40, reader))
    assert_tidy(drawing)
    assert width(drawing) < 1600


def test_a_deep_network_is_one_narrow_piece(lay_out):
    drawing = lay_out(big_study(1000, 2), ALL_OPEN)
    assert len({box["top"] for box in drawing["boxes"]}) > 700
    assert width(drawing) < 1200
