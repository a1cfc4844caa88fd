import numpy as np
import pytest

from trtlab import InputError
from trtlab.core.dims.default_profile import default_profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.formats.samples.reading import open_samples
from trtlab.network.data.checked_samples import CheckedSamples
from trtlab.network.data.shape_data import about_samples

IMAGE = [TensorSpec("image", "FP32", ("batch", 3, 4, 4))]
TEXT = [TensorSpec(name, "INT64", ("batch", "sequence")) for name in ("input_ids", "attention_mask")]
IMAGES = np.ones((2, 3, 4, 4), np.float32)
IDS = np.ones((2, 5), np.int64)
LABELS = np.arange(2)


def check(inputs, given):
    return CheckedSamples(inputs, open_samples(given))


def own_shapes(inputs, given):
    checked = check(inputs, given)
    return [checked.shape_of(group, default_profile(inputs)) for group in checked.survey.groups]


def test_keys_that_are_no_inputs_are_named_once_and_left_out():
    checked = check(TEXT, [{"input_ids": IDS, "labels": LABELS, "text": ["a", "b"]}] * 3)
    assert list(checked.feeds(2)) == ["input_ids"]
    assert about_samples(checked) == [
        'The model has no input for "labels", "text" in inputs, so that data was left out.',
        'Data was generated for "attention_mask", since inputs has none.',
    ]


@pytest.mark.parametrize(
    "batch",
    [IMAGES, (IMAGES, LABELS), [LABELS, IMAGES], ({"image": IMAGES}, LABELS), (IMAGES, [{"boxes": 1}] * 2)],
)
def test_the_images_of_a_batch_with_no_names_are_found(batch):
    assert check(IMAGE, iter([batch])).feeds(0)["image"].shape == IMAGES.shape


@pytest.mark.parametrize(
    ("inputs", "given", "message"),
    [
        (TEXT, {"input_ids": IDS, "atention_mask": IDS}, 'Did you mean "attention_mask"'),
        (TEXT, [{"input_ids": IDS, "mask": IDS}], 'Sample 0 of inputs: .*Did you mean "attention_mask"'),
        (IMAGE, {"pixel_values": IMAGES}, 'unknown input "pixel_values", .* The inputs are "image"'),
        (TEXT, [(IDS, IDS)], "do not tell which is for"),
        (IMAGE, [(IMAGES, IMAGES)], "do not tell which is for"),
        (IMAGE, [IMAGES, IMAGES, IMAGES[0]], "Sample 2 of inputs: .*lacks the batch dim"),
        (IMAGE, [{"image": "a.png"}], "not an array .it holds text"),
        (
            TEXT,
            [{"input_ids": IDS, "attention_mask": IDS}, {"input_ids": IDS}],
            "Sample 1 .* the first sample has",
        ),
        (
            TEXT,
            [{"input_ids": IDS, "attention_mask": IDS[:, :2]}],
            'Sample 0 .*"sequence" is 5 for "input_ids" and 2',
        ),
        ([TensorSpec("x", "INT64", (2, 5))], [IDS, IDS[:1]], "Sample 1 .*drop_last"),
    ],
)
def test_a_bad_sample_is_named_with_its_fault(inputs, given, message):
    with pytest.raises(InputError, match=message):
        check(inputs, given)


def test_an_unnamed_dim_that_the_samples_lack_moves_with_its_like():
    unnamed = [TensorSpec(spec.name, "INT32", (None, None)) for spec in TEXT]
    assert own_shapes(unnamed, [{"input_ids": IDS}]) == [{"input_ids": (2, 5), "attention_mask": (2, 5)}]


@pytest.mark.parametrize(("mask", "past"), [(None, 0), (5, 0), (12, 7)])
def test_a_decoders_past_follows_from_its_mask(mask, past):
    inputs = [
        TEXT[0],
        TensorSpec("attention_mask", "INT64", ("batch", "total")),
        TensorSpec("past_key", "FP32", ("batch", 2, "past", 4)),
    ]
    sample = {"input_ids": IDS}
    if mask:
        sample["attention_mask"] = np.ones((2, mask), int)
    (shape,) = own_shapes(inputs, [sample])
    assert (shape["past_key"], shape["attention_mask"]) == ((2, 2, past, 4), (2, past + 5))


def test_a_shape_tensors_values_are_part_of_a_samples_shape():
    inputs = [TEXT[0], TensorSpec("size", "INT64", (2,), is_shape_tensor=True)]
    checked = check(inputs, [{"input_ids": IDS, "size": [5, 2]}])
    assert checked.shape_of(checked.survey.groups[0], None) == {"input_ids": (2, 5), "size": (5, 2)}
    assert list(checked.feeds(0)) == ["input_ids"]


def test_a_shape_runs_on_a_sample_of_that_shape_or_else_the_nearest():
    checked = check(TEXT[:1], [np.ones((1, length), int) for length in (4, 50, 20, 21)])
    assert [checked.nearest({"input_ids": (1, length)}) for length in (21, 20, 64, 1)] == [3, 2, 1, 0]
