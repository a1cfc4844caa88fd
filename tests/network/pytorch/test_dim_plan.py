import pytest

from trtlab import InputError
from trtlab.network.pytorch.dim_names import named_inputs
from trtlab.network.pytorch.dim_plan import editable_inputs, plan_dims, tracing_shape

TOKENS = {"input_ids": (1, 5), "attention_mask": (1, 5)}
DECODER = {"input_ids": (2, 1), "attention_mask": (2, 8), "past.0": (2, 4, 7, 16), "past.1": (2, 4, 7, 16)}


def named(example):
    is_integer = {name: any(word in name for word in ("ids", "mask", "lengths")) for name in example}
    return named_inputs(example, {name: "INT64" if is_integer[name] else "FP32" for name in example})


def plan(example, profiles=None, shapes=None, more=()):
    return plan_dims(named(example), [example, *more], profiles, shapes)


def dims(inputs):
    return [spec.dims for spec in inputs]


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ({"x": (1, 3, 8, 8)}, [("batch", "channels", "height", "width")]),
        ({"x": (1, 8, 8, 3)}, [("batch", "height", "width", "channels")]),
        ({"audio": (2, 800), "mask": (2, 800)}, [("batch", "samples")] * 2),
        ({"ids": (2, 5), "decoder_ids": (2, 5)}, [("batch", "sequence"), ("batch", "decoder_sequence")]),
        ({"ids": (2, 5), "other_ids": (2, 6)}, [("batch", "sequence"), ("batch", "other_ids_sequence")]),
        ({"ids": (1, 5), "lengths": (1,), "speed": (1,)}, [("batch", "sequence"), ("batch",), ("speed_0",)]),
        ({"features": (2, 5)}, [("batch", "features_1")]),
    ],
)
def test_dims_get_readable_names(example, expected):
    assert dims(named(example)) == expected


@pytest.mark.parametrize(
    "profile",
    [
        {"input_ids": ((1, 2), (2, 8), (4, 16))},
        {"*": ("1x2", "2x8", "4x16")},
        {"batch": (1, 2, 4), "sequence": "2:8:16"},
        {"min": "input_ids:1x2", "opt": "input_ids:2x8", "max": "input_ids:4x16"},
    ],
)
def test_an_input_that_the_profile_leaves_out_follows_its_like(profile):
    planned = plan(TOKENS, profile)
    assert dims(planned.inputs) == [("batch", "sequence")] * 2
    assert planned.profiles[0].max == {"input_ids": (4, 16), "attention_mask": (4, 16)}


def test_only_what_varies_is_dynamic_and_only_what_moves_together_is_tied():
    profiles = [{"a": (2, 4), "b": ((1, 4), (2, 4), (3, 4))}, {"a": (8, 4), "b": (2, 4)}]
    assert dims(plan({"a": (2, 4), "b": (2, 4)}, profiles).inputs) == [("batch", 4), ("b_batch", 4)]


def test_a_decoders_mask_spans_the_past_and_the_new_tokens():
    planned = plan(DECODER, {"sequence": (1, 1, 8), "past": (0, 16, 32)})
    assert planned.profiles[0].max["attention_mask"] == (2, 40)
    assert planned.inputs[2].dims == (2, 4, "past", 16)
    assert tracing_shape(planned, DECODER) == planned.profiles[0].max
    assert editable_inputs(named(DECODER), planned.inputs)[2].dims == ("batch", 4, "past", 16)


def test_no_dynamic_dim_is_traced_at_one():
    planned = plan(TOKENS, [{"batch": 1, "sequence": (1, 4, 8)}, {"batch": (1, 2, 4), "sequence": 1}])
    assert tracing_shape(planned, TOKENS)["input_ids"] == (4, 8)


def test_with_no_profile_the_shapes_or_the_samples_say_what_varies():
    longer = {"input_ids": (1, 9), "attention_mask": (1, 9)}
    assert dims(plan(TOKENS, more=[longer]).inputs) == [(1, "sequence")] * 2
    assert plan(TOKENS, shapes="input_ids:1x9").shapes == (longer,)
    guessed = plan(TOKENS)
    assert guessed.is_guess
    assert dims(guessed.inputs) == [("batch", 5)] * 2


@pytest.mark.parametrize(
    ("profiles", "message"),
    [
        ({"input_id": ((1, 5),) * 3}, 'Did you mean "input_ids"'),
        ({"batch": (4, 2, 1)}, "min 4x5 exceeds max 1x5"),
        ({"input_ids": ((1,), (2,), (3,))}, "has rank 1"),
        ([], "profiles must be a list"),
        ([3], "Profile 0 must be a dict"),
    ],
)
def test_a_wrong_profile_is_refused_before_the_export(profiles, message):
    with pytest.raises(InputError, match=message):
        plan(TOKENS, profiles)
