import pytest

from tests.workloads import INPUTS
from trtlab import InputError
from trtlab.cli.flags.profiles import profiles_from_flags, with_dim_flags_repeated
from trtlab.core.dims.profiles import resolve_profiles
from trtlab.core.dims.shapes import TensorSpec

WANTED = resolve_profiles(INPUTS, {"batch": (1, 8, 32), "sequence": 64})


@pytest.mark.parametrize(
    "given",
    [
        {"batch": "1:8:32", "sequence": "64"},
        {"batch": "1, 8, 32", "sequence": 64},
        {"batch": {"max": 32, "min": 1, "opt": 8}, "sequence": 64},
        {"ids": "1x64:8x64:32x64"},
        {"ids": {"min_shape": (1, 64), "opt_shape": "8x64", "max_shape": [32, 64]}},
        {"min": "ids:1x64", "opt": {"batch": 8, "sequence": 64}, "max": {"ids": (32, 64)}},
        profiles_from_flags([("dim", "batch=1:8:32,sequence=64")]),
        profiles_from_flags([("dim", "batch=1,8,32 sequence=64")]),
        profiles_from_flags([("dim", "ids=1x64:8x64:32x64")]),
    ],
)
def test_each_spelling_of_a_range(given):
    assert resolve_profiles(INPUTS, given) == WANTED


def test_one_dim_needs_no_name():
    [profile] = resolve_profiles([TensorSpec("x", "FP32", ("n", 3))], {"min": 1, "opt": 8, "max": 32})
    assert (profile.min, profile.opt, profile.max) == ({"x": (1, 3)}, {"x": (8, 3)}, {"x": (32, 3)})


def test_one_dim_flag_takes_several_words():
    assert with_dim_flags_repeated(["--dim", "a=1", "b=2", "m"]) == ["--dim", "a=1", "--dim", "b=2", "m"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"batch": "1:32"}, r"expected \(min, opt, max\)"),
        ({"batch": {"min": 1, "max": 32}}, 'expected the keys "min", "opt" and "max"'),
        ({"batch": "1:a:3", "sequence": 1}, "whole numbers"),
        ({"min": 1, "opt": 8, "max": 32}, 'which of "batch", "sequence"'),
    ],
)
def test_the_rest_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        resolve_profiles(INPUTS, given)
