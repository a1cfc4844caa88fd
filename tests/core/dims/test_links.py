"""Dims that follow from others: by a formula in their name, or as a decoder's do."""

import pytest

from trtlab import InputError
from trtlab.core.dims import formulas
from trtlab.core.dims.axes import find_axes, free_dims
from trtlab.core.dims.default_profile import covering_profile, default_profile
from trtlab.core.dims.profiles import resolve_profile, resolve_shape, resolve_shapes
from trtlab.core.dims.shapes import TensorSpec, format_shape
from trtlab.core.dims.sweep import sweep_shapes

PROFILE = {"batch": (1, 2, 4), "new": (1, 1, 16), "past": (0, 8, 32)}
SCALED = (TensorSpec("image", "FP32", (1, 3, "16*_h", 8)), TensorSpec("hint", "FP32", (1, "32*_h + 1")))


def decoder(mask, batch="batch", new="new", past="past"):
    names = [f"past.{layer}.{kind}" for layer in range(4) for kind in ("key", "value")]
    return (
        TensorSpec("input_ids", "INT64", (batch, new)),
        TensorSpec("attention_mask", "INT64", (batch, mask)),
        *(TensorSpec(name, "FP32", (batch, 2, past, 8)) for name in names),
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a + b", 12),
        ("2*a - 1", 13),
        ("((a - 1)//2) + 1", 4),
        ("floor(a/2) + ceiling(b/2)", 6),
        ("Max(1, b - a)", 1),
        ("CeilToInt(IntTrueDiv(a, 2))", 4),
        ("a // (b - 5)", None),
        ("a ** 99999999", None),
        ("a.real", None),
        ("print(a)", None),
        ("batch size", None),
        ("-" * 399 + "a", -7),
    ],
)
def test_a_formula_is_arithmetic_and_nothing_else(text, value):
    assert formulas.evaluate(text, {"a": 7, "b": 5}) == value


@pytest.mark.parametrize("name", ["batch-size", "height/8", "num frames", "a + b", "2*a*b", "class"])
def test_a_name_that_links_to_nothing_is_a_plain_axis(name):
    inputs = (TensorSpec("x", "FP32", (name, 4)),)
    assert resolve_shape(inputs, {name: 7}) == {"x": (7, 4)}


@pytest.mark.parametrize("mask", ["past + new", "new+past", "past + 1", "total_sequence_length", "s22", None])
def test_a_mask_spans_the_past_and_the_new_tokens_whatever_it_is_called(mask):
    inputs = decoder(mask)
    assert [axis.name for axis in find_axes(inputs)] == ["batch", "new", "past"]
    for profile in (resolve_profile(inputs, PROFILE), default_profile(inputs)):
        shapes = sweep_shapes(inputs, profile)
        assert len(shapes) > 8
        assert shapes[0]["past.3.value"] == (1, 2, 0, 8)
        assert all(s["attention_mask"][1] == s["past.0.key"][2] + s["input_ids"][1] for s in shapes)


def test_a_mask_as_long_as_the_encoders_output_is_not_linked():
    inputs = (*decoder("source"), TensorSpec("encoder_hidden_states", "FP32", ("batch", "source", 8)))
    assert [axis.name for axis in find_axes(inputs)] == ["batch", "new", "source", "past"]


def test_one_new_token_may_be_static():
    shape = resolve_shape(decoder("total", batch=1, new=1), {"past": 5})
    assert shape["attention_mask"] == (1, 6)


def test_an_engines_unnamed_dims_are_three_axes():
    inputs = decoder(None, None, None, None)
    assert [axis.name for axis in find_axes(inputs)] == ["input_ids_0", "input_ids_1", "past.0.key_2"]
    shape = resolve_shape(inputs, "input_ids:2x3,past.2.value:2x2x5x8")
    assert format_shape(shape) == "input_ids:2x3,attention_mask:2x8,past.*:2x2x5x8"


def test_a_stated_formula_cannot_be_contradicted():
    with pytest.raises(InputError, match=r'"attention_mask" is 9, but .* "past \+ new", which is 8'):
        resolve_shape(decoder("past + new"), "input_ids:1x3,attention_mask:1x9,past.*:1x2x5x8")


def test_a_guessed_link_can_be_overruled_and_then_tells_shapes_apart():
    inputs = decoder("total")
    profile = resolve_profile(inputs, PROFILE | {"total": 64})
    shapes = sweep_shapes(inputs, profile)
    assert shapes == [profile.min, profile.opt, profile.max]
    assert free_dims(inputs, shapes)[-1].name == "total"
    assert free_dims(inputs, sweep_shapes(inputs, resolve_profile(inputs, PROFILE))) == find_axes(inputs)


def test_a_profile_that_covers_prefill_and_decoding_has_a_max_that_can_run():
    inputs = decoder("past + new")
    shapes = resolve_shapes(inputs, [{"batch": 1, "new": 16, "past": 0}, {"batch": 1, "new": 1, "past": 32}])
    profile = covering_profile(inputs, shapes)
    assert (profile.min["attention_mask"], profile.max["attention_mask"]) == ((1, 1), (1, 48))
    assert resolve_profile(inputs, profile) == profile


@pytest.mark.parametrize("given", [{"_h": (1, 4, 12)}, {"16*_h": (16, 64, 192)}])
def test_a_scaled_dim_takes_only_its_multiples(given):
    shapes = sweep_shapes(SCALED, resolve_profile(SCALED, given))
    assert [shape["image"][2] for shape in shapes] == [16, 32, 64, 128, 192]
    assert all(shape["hint"][1] == 2 * shape["image"][2] + 1 for shape in shapes)
    assert default_profile(SCALED).opt["image"][2] == 224


def test_a_size_between_the_multiples_is_refused_with_the_nearest():
    with pytest.raises(InputError, match="The nearest sizes are 96 and 112"):
        resolve_shape(SCALED, "image:1x3x100x8")


def test_a_formula_with_no_size_is_refused():
    inputs = (TensorSpec("x", "FP32", ("n",)), TensorSpec("y", "FP32", ("n - 2",)))
    with pytest.raises(InputError, match='"y" is "n - 2", which is then no size'):
        resolve_shape(inputs, {"n": 1})


def test_wildcards_stand_only_for_inputs_of_one_shape_and_read_back():
    parts = {"decoder": "past", "encoder": "source"}
    inputs = tuple(
        TensorSpec(f"kv.{layer}.{part}", "FP32", (dim, 8))
        for layer in range(5)
        for part, dim in parts.items()
    )
    shape = resolve_shape(inputs, {"past": 0, "source": 7})
    assert format_shape(shape) == "kv.*.decoder:0x8,kv.*.encoder:7x8"
    assert format_shape(shape, wildcards=False).count(":") == 10
    assert resolve_shape(inputs, format_shape(shape)) == shape
    with pytest.raises(InputError, match=r'unknown input "k\.\*"'):
        resolve_shape(inputs, "k.*:0x8")


@pytest.mark.parametrize("dtype", ["FP16", "BF16"])
@pytest.mark.parametrize("past_first", [False, True])
def test_a_decoder_is_told_in_any_float_type_and_order_of_dims(dtype, past_first):
    ids, mask, *_ = decoder("past + 1")
    past = TensorSpec("past.0", dtype, ("past", "batch", 8) if past_first else ("batch", "past", 8))
    shape = resolve_shape((ids, mask, past), {"batch": 2, "new": 8, "past": 16})
    assert shape["attention_mask"] == (2, 24)
    assert shape["past.0"] == ((16, 2, 8) if past_first else (2, 16, 8))


@pytest.mark.parametrize(("name", "dims"), [("input-1", (None, 3, None)), ("x", ("dim-0", 3, "dim-1"))])
def test_a_hyphen_in_a_name_is_no_minus(name, dims):
    inputs = (TensorSpec(name, "FP32", dims),)
    assert resolve_profile(inputs, {name: ((1, 3, 8), (2, 3, 64), (4, 3, 99))}).max == {name: (4, 3, 99)}
