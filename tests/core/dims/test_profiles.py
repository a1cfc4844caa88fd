import numpy as np
import pytest

from trtlab import InputError
from trtlab.core.dims.default_profile import covering_profile, default_profile
from trtlab.core.dims.profiles import (
    Profile,
    profiles_holding,
    resolve_profiles,
    resolve_shape,
    resolve_shapes,
)
from trtlab.core.dims.shapes import TensorSpec

TEXT = (TensorSpec("ids", "INT64", ("batch", "seq")), TensorSpec("mask", "INT64", ("batch", "seq")))
IMAGE = (TensorSpec("image", "FP32", (None, 3, 224, 224)),)
RESHAPE = (TensorSpec("x", "FP32", ("rows", 32)), TensorSpec("shape", "INT64", (3,), is_shape_tensor=True))


def both(dims):
    return {"ids": dims, "mask": dims}


@pytest.mark.parametrize(
    "given",
    [
        {"batch": (1, 8, 32), "seq": (8, 64, 512)},
        {"ids": ((1, 8), (8, 64), (32, 512))},
        {"mask": ["1x8", "8x64", "32x512"], "batch": [1, 8, 32]},
        {"ids": np.array([[1, 8], [8, 64], [32, 512]]), "seq": np.array([8, 64, 512])},
    ],
)
def test_each_spelling_gives_the_same_profile(given):
    assert resolve_profiles(TEXT, [given]) == (Profile(both((1, 8)), both((8, 64)), both((32, 512))),)


@pytest.mark.parametrize("given", [{"batch": 4, "seq": 16}, {"ids": (4, 16)}, {"ids": "4x16"}])
def test_one_size_or_shape_is_min_opt_and_max(given):
    assert resolve_profiles(TEXT, given) == (Profile(*[both((4, 16))] * 3),)


def test_an_unnamed_dim_goes_by_its_input_and_axis():
    assert resolve_profiles(IMAGE, {"image_0": (1, 2, 4)})[0].max == {"image": (4, 3, 224, 224)}


def test_a_shape_tensor_takes_values_which_may_be_negative():
    (profile,) = resolve_profiles(RESHAPE, {"rows": (1, 2, 4), "shape": (-1, 8, 4)})
    assert profile.max == {"x": (4, 32), "shape": (-1, 8, 4)}
    assert RESHAPE[1].dims_at(profile.max) == (3,)


@pytest.mark.parametrize(
    ("inputs", "given", "message"),
    [
        (
            TEXT,
            {"idz": "1x8"},
            'Profile 0: unknown input "idz". Did you mean "ids"? The inputs are "ids", "mask"',
        ),
        (TEXT, {"ids": ((1,), (8,), (32,))}, 'input "ids": min 1 has rank 1, but the input has rank 2'),
        (
            TEXT,
            {"ids": ((1, 8), (8, 600), (8, 512))},
            'Profile 0, input "ids": opt 8x600 exceeds max 8x512 in dimension 1. '
            "Each dimension needs min <= opt <= max.",
        ),
        (TEXT, {"batch": (64, 8, 32), "seq": 8}, 'dim "batch": min 64 exceeds max 32'),
        (
            IMAGE,
            {"image": ["1x3x224x224", "1x3x224x224", "1x3x256x224"]},
            "dimension 2, which is static at 224",
        ),
        (TEXT, {"batch": (1, 8, 32)}, 'gives no size for "seq"'),
        (TEXT, {"ids": "1x8", "mask": "1x9"}, '"seq" is 8 for "ids" and 9 for "mask"'),
        (TEXT, {"batch": (1, 8), "seq": 8}, "expected (min, opt, max)"),
        (TEXT, {"ids": (1, 8, 32)}, "expected three shapes"),
        (TEXT, {"batch": (1, 2.5, 4), "seq": 8}, "whole numbers"),
        (TEXT, {"ids": "-1x8"}, "has -1 in dimension 0"),
        (TEXT, {"batch": 2**40, "seq": 8}, "must be one size from 0"),
        (RESHAPE, {"rows": 1}, 'no values for the shape tensor "shape"'),
        (RESHAPE, {"rows": 1, "shape": "3"}, "Give its values, not its dims"),
        (TEXT, [], "list of one or more"),
        (TEXT, [(1, 8, 32)], "Profile 0 must be a dict"),
    ],
)
def test_a_bad_profile_is_refused_by_name(inputs, given, message):
    with pytest.raises(InputError) as caught:
        resolve_profiles(inputs, given)
    assert message in str(caught.value)


def test_a_shape_is_found_in_each_profile_that_holds_it():
    profiles = resolve_profiles(TEXT, [{"batch": (1, 2, 8), "seq": 8}, {"batch": (8, 8, 32), "seq": 8}])
    assert profiles_holding(profiles, resolve_shape(TEXT, "ids:8x8")) == [0, 1]
    assert profiles_holding(profiles, resolve_shape(TEXT, {"batch": 9, "seq": 8})) == [1]
    with pytest.raises(InputError, match="ids:33x8,mask:33x8 is outside every profile: profile 0 takes"):
        profiles_holding(profiles, both((33, 8)))


def test_repeated_shapes_count_once():
    assert resolve_shapes(TEXT, ["ids:2x8", {"batch": 2, "seq": 8}]) == [both((2, 8))]


@pytest.mark.parametrize(
    ("dtype", "dims", "ends"),
    [
        ("INT64", ("batch_size", "sequence_length"), [(1, 16), (8, 128), (32, 256)]),
        ("INT64", (None, None), [(1, 16), (8, 128), (32, 256)]),
        ("FP32", ("N", "num_channels", "height", "width"), [(n, 3, 224, 224) for n in (1, 8, 32)]),
        ("FP32", (1, 3, None, None), [(1, 3, side, side) for side in (128, 224, 512)]),
        ("FP32", (1, 10), [(1, 10)] * 3),
    ],
)
def test_the_default_profile(dtype, dims, ends):
    assert default_profile([TensorSpec("x", dtype, dims)]) == Profile(*({"x": end} for end in ends))


def test_the_values_of_a_shape_tensor_are_not_guessed():
    with pytest.raises(InputError, match='"shape" is a shape tensor'):
        default_profile(RESHAPE)


def test_a_covering_profile_is_the_narrowest():
    profile = covering_profile(TEXT, [both((8, 16)), both((1, 512)), both((2, 32))])
    assert profile == Profile(both((1, 16)), both((8, 16)), both((8, 512)))
