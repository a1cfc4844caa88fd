from trtlab.capture.passes.traced_dims import carried_over
from trtlab.core.study.layers import Layer, Tensor


def writer(name, dims, *nodes):
    return Layer(f"make {name}", 0, "kgen", (), (Tensor(name, dims, "FP16"),), onnx_nodes=nodes)


def test_tensors_pair_by_their_layers_and_not_by_their_names():
    ours = [writer("a", (-1, 8), "first"), writer("b", (-1, 8), "second")]
    theirs = [writer("b", (-1, 8), "first"), writer("a", (-1, 8), "second")]
    assert carried_over(ours, theirs, {"b": (2, 8), "a": (5, 8)}) == {"a": (2, 8), "b": (5, 8)}


def test_another_view_of_a_tensor_settles_one_dim_but_not_two():
    layers = [writer("flat", (-1, 8)), writer("split", (-1, -1, 4)), writer("other", (-1, 7))]
    seen = {"flat": (2, 3, 8), "split": (6, 8), "other": (6, 8)}
    assert carried_over(layers, layers, seen) == {"flat": (6, 8)}


def test_where_the_builds_differ_only_layers_that_name_their_nodes_are_trusted():
    ours = [writer("a", (-1,), "first"), writer("fused", (-1,), "x", "y"), writer("nameless", (-1,))]
    theirs = [writer("a", (-1,), "first"), writer("x", (-1,), "x"), writer("y", (-1,), "y"), ours[2]]
    assert carried_over(ours, theirs, dict.fromkeys(("a", "x", "y", "nameless"), (3,))) == {"a": (3,)}


def test_a_name_without_its_profile_and_subgraph_is_used_only_if_one_tensor_has_it():
    layers = [writer("a [profile 1]_myl1", (-1,)), writer("b_myl1", (-1,)), writer("b_myl2", (-1,))]
    assert carried_over(layers, layers, {"a": (3,), "b": (4,)}) == {"a [profile 1]_myl1": (3,)}


def test_a_count_that_divides_by_chance_settles_nothing():
    layers = [writer("padded", (-1, 224, 224, 4)), writer("turned", (-1, 224, 224, 3))]
    assert carried_over(layers, layers, dict.fromkeys(("padded", "turned"), (8, 3, 224, 224))) == {
        "turned": (8, 224, 224, 3)
    }
