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


def test_stages_fold_however_many_blocks_they_hold():
    blocks = [f"stages.{stage}/layers.{n}" for stage, depth in enumerate([3, 3, 9, 3]) for n in range(depth)]
    paths = folded(*[f"{block}/{part}/Conv" for block in blocks for part in ("dwconv", "pwconv")])
    assert paths["stages.2/layers.8/dwconv"] == "stages.*/layers.*/dwconv"


def test_the_few_plain_steps_of_a_repeated_block_stay_apart():
    paths = folded(*[f"features.{block}/conv.{step}/Conv" for block in range(4) for step in range(3)])
    assert paths["features.3/conv.1"] == "features.*/conv.1"


def test_keras_blocks_fold_though_their_layers_are_numbered_through_the_model():
    paths = folded(
        *[f"block/{name}/MatMul" for name in ("attention", "dense", "dense_1")],
        *[f"block_1/{name}/MatMul" for name in ("attention_1", "dense_2", "dense_3")],
        "dense_4/MatMul",
    )
    assert paths["block/attention"] == paths["block_1/attention_1"] == "block*/attention*"
    assert paths["block_1/dense_3"] == "block*/dense*"
    assert paths["dense_4"] == "dense_4"


def test_numbered_names_that_every_block_has_stay_apart():
    paths = folded(*[f"h.{block}/ln_{number}/Div" for block in (0, 1) for number in (1, 2)])
    assert paths["h.1/ln_2"] == "h.*/ln_2"
