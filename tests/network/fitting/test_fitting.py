import numpy as np
import pytest

from trtlab.core.dims.profiles import resolve_shape
from trtlab.core.dims.shapes import TensorSpec
from trtlab.network.data.shape_data import data_for_shape
from trtlab.network.feeds import make_feeds

IDS = TensorSpec("input_ids", "INT64", ("batch", "sequence"))
MASK = TensorSpec("attention_mask", "INT64", ("batch", "sequence"))
POSITIONS = TensorSpec("position_ids", "INT64", ("batch", "sequence"))
LENGTHS = TensorSpec("input_lengths", "INT64", ("batch",))
DECODER = [
    IDS,
    TensorSpec("attention_mask", "INT64", ("batch", "total")),
    POSITIONS,
    TensorSpec("past_key", "FP32", ("batch", 1, "past", 1)),
]
RIGHT = {"input_ids": [[1, 2, 3], [4, 0, 0]], "attention_mask": [[1, 1, 1], [1, 0, 0]]}
LEFT = {"input_ids": [[1, 2, 3], [0, 0, 4]], "attention_mask": [[1, 1, 1], [0, 0, 1]]}


def fit(inputs, given, **sizes):
    """The feeds as lists, and what the user is told."""
    shape = resolve_shape(inputs, sizes)
    data = data_for_shape(inputs, shape, given)
    feeds = make_feeds(inputs, shape, data.given)
    assert {name: array.shape for name, array in feeds.items()} == shape
    return {name: array.tolist() for name, array in feeds.items()}, data


@pytest.mark.parametrize("given", [RIGHT, LEFT])
@pytest.mark.parametrize(
    ("sequence", "ids", "change"), [(5, [[1, 2, 3, 1, 2], [4] * 5], "repeated"), (2, [[1, 2], [4, 4]], "cut")]
)
def test_real_tokens_fill_a_new_length_with_no_holes_or_empty_rows(given, sequence, ids, change):
    feeds, data = fit([IDS, MASK, LENGTHS], given | {"input_lengths": [3, 1]}, batch=2, sequence=sequence)
    assert feeds == {
        "input_ids": ids,
        "attention_mask": [[1] * sequence] * 2,
        "input_lengths": [sequence] * 2,
    }
    assert data.change == change
    assert '"attention_mask", "input_lengths" changed to match' in data.notices[1]


def test_the_holes_in_an_attention_mask_are_closed():
    feeds, _ = fit(
        [IDS, MASK], {"input_ids": [[1, 0, 2]], "attention_mask": [[1, 0, 1]]}, batch=1, sequence=4
    )
    assert feeds == {"input_ids": [[1, 2, 1, 2]], "attention_mask": [[1] * 4]}


def test_padding_stays_where_only_the_batch_changes():
    feeds, data = fit([IDS, MASK, LENGTHS], RIGHT | {"input_lengths": [3, 1]}, batch=3, sequence=3)
    assert feeds["attention_mask"] == [[1, 1, 1], [1, 0, 0], [1, 1, 1]] and feeds["input_lengths"] == [
        3,
        1,
        3,
    ]
    assert len(data.notices) == 1


def test_data_of_the_very_shape_is_untouched():
    feeds, data = fit([IDS, MASK], LEFT, batch=2, sequence=3)
    assert (feeds, data.change, data.notices) == (LEFT, "as given", ())


def test_generated_masks_and_lengths_agree_with_the_given_ones():
    assert fit([IDS, MASK, LENGTHS], RIGHT, batch=2, sequence=3)[0]["input_lengths"] == [3, 1]
    given = {"input_ids": RIGHT["input_ids"], "input_lengths": [3, 1]}
    assert (
        fit([IDS, MASK, LENGTHS], given, batch=2, sequence=3)[0]["attention_mask"] == RIGHT["attention_mask"]
    )
    assert fit([IDS, LENGTHS], {"input_ids": [[1, 2]]}, batch=1, sequence=9)[0]["input_lengths"] == [9]


@pytest.mark.parametrize(("sequence", "change"), [(96, "repeated"), (12, "as given"), (5, "cut")])
def test_given_lengths_follow_generated_tokens(sequence, change):
    feeds, data = fit([IDS, LENGTHS], {"input_lengths": [12]}, batch=1, sequence=sequence)
    assert (feeds["input_lengths"], data.change) == ([sequence], change)


def test_lengths_that_a_function_made_for_the_shape_are_kept():
    feeds, data = fit([IDS, LENGTHS], lambda shape: {"input_lengths": [12]}, batch=1, sequence=96)
    assert (feeds["input_lengths"], data.change) == ([12], "as given")


def test_each_input_of_lengths_follows_its_own_dim():
    inputs = [
        TensorSpec("text", "INT64", ("batch", "tokens")),
        TensorSpec("mel", "FP32", ("batch", 1, "frames")),
        TensorSpec("text_lens", "INT64", ("batch",)),
        TensorSpec("mel_lens", "FP32", ("batch",)),
        TensorSpec("max_length", "INT64", (1,)),
    ]
    given = {
        "text": [[1, 0]],
        "mel": [[[7, 8, 0, 0]]],
        "text_lens": [1],
        "mel_lens": [0.5],
        "max_length": [50],
    }
    feeds, _ = fit(inputs, given, batch=1, tokens=2, frames=5)
    assert feeds == given | {"mel": [[[7, 8, 7, 8, 7]]], "mel_lens": [1]}


def test_time_may_come_before_the_batch():
    inputs = [TensorSpec("x", "FP32", ("time", "batch")), TensorSpec("seq_lens", "INT32", ("batch",))]
    feeds, _ = fit(inputs, {"x": [[1, 3], [2, 0]], "seq_lens": [2, 1]}, time=3, batch=2)
    assert feeds == {"x": [[1, 3], [2, 3], [1, 3]], "seq_lens": [3, 3]}


@pytest.mark.parametrize(
    ("spec", "mask", "real"),
    [
        (TensorSpec("key_padding_mask", "BOOL", IDS.dims), [[False] * 3, [False, True, True]], False),
        (TensorSpec("padding_mask", "INT64", IDS.dims), RIGHT["attention_mask"], 1),
        (
            TensorSpec("mask", "FP32", ("batch", 1, 1, "sequence")),
            [[[[0, 0, 0]]], [[[0, -np.inf, -np.inf]]]],
            0,
        ),
        (TensorSpec("mask", "INT64", ("batch", "sequence", "sequence")), [[[1] * 3] * 3, [[1, 0, 0]] * 3], 1),
    ],
)
def test_masks_of_other_conventions(spec, mask, real):
    feeds, _ = fit([IDS, spec], {"input_ids": RIGHT["input_ids"], spec.name: mask}, batch=2, sequence=4)
    assert feeds["input_ids"][1] == [4] * 4
    assert np.unique(feeds[spec.name]).tolist() == [real]


@pytest.mark.parametrize("dims", [("sequence", "sequence"), ("batch", 1, "sequence", "sequence")])
@pytest.mark.parametrize(
    ("dtype", "visible", "hidden"), [("FP32", 0, -np.inf), ("BOOL", False, True), ("INT64", 1, 0)]
)
@pytest.mark.parametrize("sequence", [2, 7])
def test_a_causal_mask_stays_causal(dims, dtype, visible, hidden, sequence):
    def causal(size):
        return np.where(np.tri(size), visible, hidden).reshape((1,) * (len(dims) - 2) + (size, size)).tolist()

    inputs = [IDS, TensorSpec("mask", dtype, dims)]
    feeds, _ = fit(inputs, {"input_ids": [[1, 2, 3]], "mask": causal(3)}, batch=1, sequence=sequence)
    assert feeds["mask"] == causal(sequence)


@pytest.mark.parametrize("given", [RIGHT, LEFT])
def test_a_causal_mask_with_padding(given):
    inputs = [IDS, TensorSpec("mask", "INT64", ("batch", "sequence", "sequence"))]
    mask = np.tri(3, dtype=int) * np.array(given["attention_mask"])[:, np.newaxis]
    feeds, _ = fit(inputs, {"input_ids": given["input_ids"], "mask": mask}, batch=2, sequence=4)
    assert feeds["input_ids"][1] == [4] * 4 and feeds["mask"] == [np.tri(4).tolist()] * 2


def test_positions_go_on_counting_from_where_they_began():
    given = RIGHT | {"position_ids": [[2, 3, 4], [2, 1, 1]]}
    feeds, _ = fit([IDS, MASK, POSITIONS], given, batch=2, sequence=5)
    assert feeds["position_ids"] == [[2, 3, 4, 5, 6]] * 2


@pytest.mark.parametrize(("past", "sequence"), [(4, 1), (2, 1), (2, 3), (0, 5)])
@pytest.mark.parametrize("prompt_past", [{}, {"past_key": np.zeros((2, 1, 0, 1))}])
def test_a_prompt_fits_a_decoder_at_any_past(past, sequence, prompt_past):
    given = LEFT | {"position_ids": [[0, 1, 2], [1, 1, 0]]} | prompt_past
    feeds, data = fit(DECODER, given, batch=2, past=past, sequence=sequence)
    assert feeds["attention_mask"] == [[1] * (past + sequence)] * 2
    assert feeds["input_ids"][1] == [4] * sequence
    assert feeds["position_ids"] == [list(range(past, past + sequence))] * 2
    assert data.change != "as given"


def test_a_decoders_padded_past_is_filled_with_its_real_part():
    past = np.array([0, 7, 8]).reshape(1, 1, 3, 1)
    given = {"input_ids": [[5]], "attention_mask": [[0, 1, 1, 1]], "past_key": past}
    assert fit(DECODER, given, batch=1, past=3, sequence=1)[0]["position_ids"] == [[2]]
    feeds, _ = fit(DECODER, given, batch=1, past=4, sequence=1)
    assert np.ravel(feeds["past_key"]).tolist() == [7, 8, 7, 8] and feeds["position_ids"] == [[4]]


def test_a_decoders_generated_positions_skip_the_padding():
    assert fit(DECODER, LEFT, batch=2, past=0, sequence=3)[0]["position_ids"] == [[0, 1, 2], [0, 0, 0]]


@pytest.mark.parametrize(
    ("spec", "values"),
    [
        (MASK, [[0, 1, 2]]),
        (TensorSpec("mask", "INT64", IDS.dims), [[1, 0, 1]]),
        (POSITIONS, [[0, 1, 0]]),
        (LENGTHS, [480]),
        (TensorSpec("n", "INT64", ("batch",)), [3]),
        (TensorSpec("mask", "INT64", ("batch", "sequence", "sequence")), [[[1, 0, 0], [1, 1, 0], [0, 1, 1]]]),
    ],
)
def test_what_cannot_be_kept_consistent_is_said(spec, values):
    given = {"input_ids": [[1, 2, 3]], spec.name: values}
    assert (
        f'cannot tell how "{spec.name}" should follow'
        in fit([IDS, spec], given, batch=1, sequence=8)[1].notices[-1]
    )
    assert fit([IDS, spec], given, batch=1, sequence=3)[1].notices == ()


@pytest.mark.parametrize(("dtype", "is_told"), [("FP16", True), ("BF16", False)])
def test_data_that_overflows_its_input_is_said(dtype, is_told):
    data = data_for_shape([TensorSpec("x", dtype, (2,))], {"x": (2,)}, {"x": [1.5, 1e6]})
    assert any("beyond 65504" in notice for notice in data.notices) == is_told
