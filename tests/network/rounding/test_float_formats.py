import ml_dtypes
import numpy as np
import pytest

from trtlab.network.rounding.float_formats import BF16, FP16, rounded, with_bits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, for the overflows.


def hard_values():
    """Any bits at all, every FP16 value, and the ties between those with their neighbours."""
    anything = np.random.default_rng(0).integers(0, 2**32, 200_000, np.uint32).view(np.float32)
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-1] + halves[1:]) / 2, np.float32([65520, -65520]))
    return np.concatenate([anything, halves, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])


def test_the_quick_rounding_to_fp16_gives_the_bits_of_a_cast():
    values = hard_values()
    expected = values.astype(np.float16).astype(np.float32)
    got = rounded(values, FP16)
    is_number = ~np.isnan(expected)
    assert np.array_equal(np.isnan(got), ~is_number)
    assert np.array_equal(got[is_number].view(np.uint32), expected[is_number].view(np.uint32))


def test_eight_bits_are_bf16_but_nothing_overflows():
    values = hard_values()
    expected = values.astype(ml_dtypes.bfloat16).astype(np.float32)
    got = with_bits(values, BF16.bits)
    in_range = np.isfinite(expected)
    assert np.array_equal(got[in_range], expected[in_range])
    assert np.array_equal(got[~in_range], values[~in_range], equal_nan=True)


def test_scalars_and_views_keep_their_dims():
    assert with_bits(np.array(2049, np.float32), 11).shape == ()
    assert rounded(np.array(2049, np.float32), FP16).tolist() == 2048
    turned = np.random.default_rng(0).standard_normal((100, 90), np.float32).T
    assert np.array_equal(rounded(turned, FP16), turned.astype(np.float16))


def test_spacing():
    assert [FP16.spacing(value) for value in (1, 2047, 2048, 60000, 1e-9)] == [2**-10, 1, 2, 32, 2**-24]
    assert BF16.spacing(300) == 2
