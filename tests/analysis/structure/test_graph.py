import pytest

from tests import recorded
from trtlab.analysis.structure.graph import edges
from trtlab.core.study.layers import Layer, Tensor


def pairs(*lines):
    """Each line is `inputs > outputs`, or the type of a layer with no tensors."""
    layers = []
    for line in lines:
        if ">" in line:
            sides = [tuple(map(Tensor, side.split())) for side in line.split(">")]
            layers.append(Layer(line, 0, "kgen", *sides))
        else:
            layers.append(Layer(line, type=line))
    return [(edge.writer, edge.reader) for edge in edges(layers)]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        pytest.param(["x > a", "a > b", "a b > y"], [(0, 1), (0, 2), (1, 2)], id="residual"),
        pytest.param(["x > a", "a a > y"], [(0, 1)], id="read twice"),
        pytest.param(["x > cat", "x > cat", "cat > y"], [(0, 2), (1, 2)], id="concatenation"),
        pytest.param(["x > a", "a > a", "a > a", "a > y"], [(0, 1), (1, 2), (2, 3)], id="in place"),
        pytest.param(["x > x", "x > y"], [(0, 1)], id="input updated in place"),
        pytest.param(["signal", "x > a", "wait", "unwritten a > y"], [(1, 3)], id="no tensors, no writer"),
        pytest.param(
            ["x > flag", "flag >", "x > arm", "jmp", "x > arm", "arm > y"],
            [(0, 1), (2, 5), (4, 5)],
            id="conditional",
        ),
        pytest.param(["x state > a", "a > state"], [(0, 1), (1, 0)], id="loop"),
        pytest.param(["x > s", "s > a", "a > s", "jmp"], [(0, 1), (1, 2), (2, 1)], id="loop with a start"),
        pytest.param(["x > y", "y > a", "a > y"], [(0, 1), (1, 2)], id="a later write is no loop"),
        pytest.param([], [], id="no layers"),
    ],
)
def test_wiring(lines, expected):
    assert pairs(*lines) == expected


def test_unnamed_tensors_join_nothing():
    assert edges([Layer("a", outputs=(Tensor(""),)), Layer("b", inputs=(Tensor(""),))]) == []


@pytest.mark.parametrize("engine", ["rtx1.6-encoder", "rtx1.6-resnet50", "trt8.6-resnet50"])
def test_recorded_engines_have_an_edge_for_each_shared_tensor(engine):
    everything = recorded.layers(engine)
    for profile in {layer.profile for layer in everything}:
        layers = [layer for layer in everything if layer.profile == profile]
        shared = {
            (writer, reader, written.name)
            for writer, one in enumerate(layers)
            for reader, other in enumerate(layers)
            for written in one.outputs
            if any(written.name == read.name for read in other.inputs)
        }
        assert len(shared) > 50
        assert set(edges(layers)) == shared
