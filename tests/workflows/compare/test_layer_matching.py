from hypothesis import given
from hypothesis import strategies as st

from tests.workflows.compare.studies import DATA, recorded
from trtlab.core.study.layers import Layer, Tensor
from trtlab.formats.inspector import parse_inspector
from trtlab.workflows.compare.diffs.layer_matching import LayerGroup, group_layers, nodes_of


def chain(*steps):
    """Layers in a line, each given as its name and then its ONNX nodes."""
    return [
        Layer(name, inputs=(Tensor(f"t{at}"),), outputs=(Tensor(f"t{at + 1}"),), onnx_nodes=tuple(nodes))
        for at, (name, *nodes) in enumerate(map(str.split, steps))
    ]


def test_fusions_that_overlap_form_one_group():
    groups = group_layers(chain("k1 a b", "k2 c d", "k3 e"), chain("m1 a", "m2 b c", "m3 d", "m4 e"))
    assert groups == [LayerGroup((0, 1), (0, 1, 2), "onnx"), LayerGroup((2,), (3,), "onnx")]


def test_added_nodes_stay_unmatched_unless_fused():
    groups = group_layers(chain("k1 a"), chain("m0 graph_input_cast0", "m1 a graph_output_cast0", "m2 extra"))
    assert set(groups) == {
        LayerGroup((0,), (1,), "onnx"),
        LayerGroup((), (0,), None),
        LayerGroup((), (2,), None),
    }


def test_a_nameless_kernel_pairs_with_what_fills_the_same_gap():
    groups = group_layers(chain("k1 a", "k2 b", "k3 c"), chain("m1 a", "__mye1_myl0_1", "m3 c"))
    assert LayerGroup((1,), (1,), "neighbours") in groups


def test_a_nameless_kernel_joins_the_one_neighbour_that_lacks_work():
    groups = group_layers(chain("k1 a", "k2 b c"), chain("m1 a", "__mye1_myl0_1", "m3 c"))
    assert groups == [LayerGroup((0,), (0,), "onnx"), LayerGroup((1,), (1, 2), "neighbours")]


def test_a_nameless_kernel_is_not_guessed_at():
    candidate = chain("m1 a", "__mye1_myl0_1", "m3 c")
    for baseline in (chain("k1 a", "k2 c"), chain("k1 a b", "k2 c d")):
        assert LayerGroup((), (1,), None) in group_layers(baseline, candidate)


def test_a_light_epilogue_goes_with_its_producer():
    groups = group_layers(chain("k1 a", "k2 c"), chain("m1 a", "__myl_AddRelu_myl0_1", "m3 c"))
    assert groups[0] == LayerGroup((0,), (0, 1), "neighbours")


def test_generated_names_match_only_in_the_same_engine():
    kernels = [Layer("__mye12_myl0_0"), Layer("__myl_Mean_myl0_1")]
    assert [group.matched_by for group in group_layers(kernels, kernels)] == ["name", "name"]
    assert not any(group.matched_by for group in group_layers(kernels, kernels[:1]))


def test_names_stand_in_for_missing_metadata():
    assert nodes_of(Layer("Conv_0 + PWN(PWN(Sigmoid_1), Mul_2) [profile 1]")) == (
        "Conv_0",
        "Sigmoid_1",
        "Mul_2",
    )
    assert nodes_of(Layer("(Unnamed Layer* 3) [Shuffle]")) == ()
    reformat = Layer("Reformatting CopyNode for Input Tensor 0 to a + b")
    assert group_layers([Layer("a"), Layer("b")], [reformat, Layer("a + b")]) == [
        LayerGroup((0, 1), (0, 1), "name")
    ]


def test_one_myelin_layer_is_not_matched_to_a_whole_engine():
    sides = (recorded(name).layers for name in ("tensorrt-bert-base", "rtx-traced-bert"))
    groups = group_layers(*([layer for layer in layers if layer.profile == 0] for layers in sides))
    assert not any(group.matched_by for group in groups)


def test_real_resnets_of_two_runtimes_line_up_convolution_by_convolution():
    old, new = (
        [x for x in parse_inspector(next(DATA.rglob(f"{name}/layers.json")).read_text()) if x.profile == 0]
        for name in ("trt8.6-resnet50", "rtx1.6-resnet50")
    )
    matched = [group for group in group_layers(old, new) if group.matched_by]
    assert len(matched) >= 45
    convolutions = {at for at, layer in enumerate(old) if "Convolution" in layer.type}
    assert convolutions <= {at for group in matched for at in group.baseline}


steps = st.lists(
    st.tuples(st.sampled_from(["__mye1", "__myl_Add"]), st.lists(st.sampled_from("abcdefgh"), max_size=3)),
    max_size=8,
).map(lambda rows: chain(*(" ".join([f"{name}_{at}", *nodes]) for at, (name, nodes) in enumerate(rows))))


@given(steps, steps)
def test_each_layer_is_in_one_group_and_shared_nodes_are_together(baseline, candidate):
    groups = group_layers(baseline, candidate)
    assert sorted(at for group in groups for at in group.baseline) == list(range(len(baseline)))
    assert sorted(at for group in groups for at in group.candidate) == list(range(len(candidate)))
    if baseline != candidate:
        for group in groups:
            ours = {node for at in group.baseline for node in baseline[at].onnx_nodes}
            elsewhere = [layer for at, layer in enumerate(candidate) if at not in group.candidate]
            assert not any(ours.intersection(layer.onnx_nodes) for layer in elsewhere)


def test_one_epilogue_joining_a_set_does_not_let_another_past_a_named_layer():
    def layer(name, reads, writes, *nodes):
        return Layer(name, inputs=(Tensor(reads),), outputs=(Tensor(writes),), onnx_nodes=nodes)

    baseline = [
        layer("k1", "x", "t", "a"),
        layer("__myl_Cast_myl0_1", "t", "y"),
        layer("k2", "t", "u", "b"),
        layer("k3", "w", "v", "c"),
        layer("k4", "u", "z", "d"),
    ]
    groups = group_layers(baseline, chain("m1 a", "__myl_Add_myl0_1", "m3 c", "m4 d"))
    assert LayerGroup((0, 1), (0,), "neighbours") in groups
