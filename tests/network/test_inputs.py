import numpy as np
import pytest

import trtlab
from tests import models
from trtlab.core.dims.profiles import resolve_shape
from trtlab.core.dims.shapes import TensorSpec
from trtlab.network.feeds import check_feeds, make_feeds
from trtlab.network.signature import model_inputs

IDS = TensorSpec("ids", "INT64", ("batch", "sequence"), index_limit=2000)


def test_the_graph_tells_the_vocabulary_size():
    assert model_inputs(trtlab.sample_model()) == (IDS, TensorSpec("mask", "INT64", ("batch", "sequence")))


def test_shape_tensors_are_found_through_arithmetic_but_not_through_shape():
    model = models.parse(
        """g (float[?] x, int64[1] rows, int64[2] like, int64 k) => (float[a, b] y, int64[2] z, int64 w)
        <int64[1] two = {2}> {
            twice = Mul(rows, two)
            width = Shape(like)
            to = Concat<axis = 0>(twice, width)
            y = Reshape(x, to)
            z = Neg(like)
            w = Neg(k)
        }"""
    )
    found = {spec.name: spec.is_shape_tensor for spec in model_inputs(model)}
    assert found == {"x": False, "rows": True, "like": False, "k": False}


def test_weights_listed_as_inputs_are_not_inputs():
    model = models.parse("g (float[n] x, float[1] w) => (float[n] y) <float[1] w = {2}> { y = Mul(x, w) }")
    assert [spec.name for spec in model_inputs(model)] == ["x"]


def test_generated_data_is_valid_and_repeatable():
    names = {
        "attention_mask": "INT64",
        "token_type_ids": "INT64",
        "position_ids": "INT32",
        "pixels": "UINT8",
        "key_padding_mask": "BOOL",
        "features": "FP16",
        "weights": "BF16",
    }
    inputs = [IDS, *(TensorSpec(name, dtype, (None, None)) for name, dtype in names.items())]
    shape = {spec.name: (4, 300) for spec in inputs} | {"lengths": (4,)}
    inputs.append(TensorSpec("lengths", "INT64", (None,)))
    feeds = make_feeds(inputs, shape)
    assert 0 <= feeds["ids"].min() < 100 and 1900 < feeds["ids"].max() < 2000
    assert feeds["attention_mask"].all()
    assert not feeds["token_type_ids"].any() and not feeds["key_padding_mask"].any()
    assert list(feeds["position_ids"][3]) == list(range(300))
    assert list(feeds["lengths"]) == [300] * 4
    assert feeds["pixels"].max() > 200
    assert feeds["features"].dtype == np.float16 and feeds["weights"].dtype.name == "bfloat16"
    assert all(np.array_equal(array, make_feeds(inputs, shape)[name]) for name, array in feeds.items())


def test_a_voices_settings_are_neutral_and_its_lengths_count_the_input_of_their_name():
    inputs = [
        TensorSpec("text", "INT64", ("batch", "phonemes")),
        TensorSpec("mel", "FP32", ("batch", 80, "frames")),
        *(TensorSpec(name, "INT64", ("batch",)) for name in ("mel_lengths", "text_lengths")),
        TensorSpec("scales", "FP32", (3,)),
    ]
    feeds = make_feeds(inputs, resolve_shape(inputs, {"batch": 1, "phonemes": 7, "frames": 50}))
    assert [feeds[spec.name].tolist() for spec in inputs[2:]] == [[50], [7], [1, 1, 1]]


@pytest.mark.parametrize("past", [0, 5])
def test_a_decoders_positions_and_branch_follow_its_past(past):
    inputs = [
        *(TensorSpec(name, "INT64", (1, "new")) for name in ("input_ids", "position_ids")),
        TensorSpec("past_key", "FP32", (1, 2, "past", 4)),
        TensorSpec("use_cache_branch", "BOOL", (1,)),
    ]
    feeds = make_feeds(inputs, resolve_shape(inputs, {"new": 2, "past": past}))
    assert feeds["position_ids"].tolist() == [[past, past + 1]]
    assert feeds["use_cache_branch"].tolist() == [past > 0]


def test_given_data_is_cut_or_repeated_to_fit():
    given = check_feeds([IDS], {"ids": [[1, 2, 3], [4, 5, 6]]})
    assert make_feeds([IDS], {"ids": (3, 2)}, given)["ids"].tolist() == [[1, 2], [4, 5], [1, 2]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"idz": [[1]]}, 'unknown input "idz". Did you mean "ids"'),
        ({"ids": [1, 2]}, "is 2, but the input is batchxsequence"),
        ({"ids": [[0.5]]}, "type float64, but the input takes int64"),
        ({"ids": [[2000]]}, "table of 2000 rows"),
        ([1, 2], "dict of arrays"),
    ],
)
def test_bad_data_is_refused_by_name(given, message):
    with pytest.raises(trtlab.InputError, match=message):
        check_feeds([IDS], given)


def test_integers_that_the_type_cannot_hold_are_refused():
    with pytest.raises(trtlab.InputError, match="holds -1 to 300, which uint8 cannot"):
        check_feeds([TensorSpec("pixels", "UINT8", (None,))], {"pixels": [-1, 300]})
