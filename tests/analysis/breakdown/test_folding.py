from trtlab.analysis.breakdown.folding import fold_paths


def folded(*paths):
    """Each path ends in an op."""
    return fold_paths(path.rpartition("/")[::2] for path in paths)


def test_blocks_that_are_built_alike_fold_however_they_are_numbered():
    for stem in ("layer.", "layer", "layer_"):
        paths = folded(*[f"{stem}{n}/{part}/MatMul" for n in range(12) for part in ("attention", "mlp")])
        assert paths[f"{stem}11/attention"] == f"{stem}*/attention"
        assert paths[f"{stem}3"] == f"{stem}*"


def test_a_first_block_with_a_shortcut_folds_with_the_rest_but_stages_stay_apart():
    blocks = [f"layer{stage}.{n}/conv{c}/Conv" for stage in (1, 2) for n in (0, 1) for c in (1, 2)]
    paths = folded(*blocks, "layer2.0/downsample/Conv")
    assert paths["layer1.1/conv2"] == "layer1.*/conv2"
    assert paths["layer2.0/downsample"] == "layer2.*/downsample"


def test_unlike_entries_of_one_list_stay_apart_and_are_named_by_their_numbers():
    paths = folded("b.0/attention/MatMul", "b.0/norm/Div", "b.1/dense/MatMul", "b.1/norm/Div")
    assert paths["b.1/norm"] == "b.1/norm"
    paths = folded("f.0/Conv", "f.1/Relu", "f.2/MaxPool", "f.3/Conv", "f.4/Relu")
    assert [paths[f"f.{n}"] for n in range(3)] == ["f.{0,3}", "f.{1,4}", "f.2"]
    paths = folded("f.0/Conv", *[f"f.{n}/conv/Conv" for n in range(1, 18)])
    assert paths["f.9/conv"] == "f.{1-17}/conv"
