"""Small models, and samples for them, that show what data a run was given."""

import numpy as np

from tests import models


def voice():
    """Like a Piper voice, its output is as long as `input_lengths` says, however many tokens there are."""
    return models.parse(
        """voice (int64[batch, phonemes] input, int64[batch] input_lengths) => (float[batch, frames] audio)
        <int64[1] zero = {0}, int64[1] one = {1}> {
            longest = ReduceMax(input_lengths)
            real = Slice(input, zero, longest, one)
            audio = Cast<to = 1>(real)
        }"""
    )


def masked_sum():
    """`gap` is 0 just where each row's length is the number of ones in its mask."""
    return models.parse(
        """masked (float[batch, sequence] x, float[batch, sequence] mask, int32[batch] lengths)
        => (float[batch] total, float[batch] gap) <int64[1] one = {1}> {
            real = Mul(x, mask)
            total = ReduceSum<keepdims = 0>(real, one)
            ones = ReduceSum<keepdims = 0>(mask, one)
            counted = Cast<to = 1>(lengths)
            gap = Sub(ones, counted)
        }"""
    )


def root():
    """It differs from `safe_root` above 100, and gives NaN below 0."""
    return models.parse(
        """root (float[batch, length] x) => (float[batch, length] y) <float most = {100}> {
            clipped = Min(x, most)
            y = Sqrt(clipped)
        }"""
    )


def safe_root():
    return models.parse(
        "safe (float[batch, length] x) => (float[batch, length] y) { a = Abs(x)\n y = Sqrt(a) }"
    )


def root_samples():
    """Of these 8, number 3 is clipped, 5 gives NaN, and 7 is longer than 16."""
    lengths = (4, 4, 6, 6, 9, 9, 9, 40)
    samples = [{"x": np.full((1, length), 4, np.float32), "labels": np.ones(1)} for length in lengths]
    samples[3]["x"][0, -1] = 10_000
    samples[5]["x"][0, -1] = -1
    return samples
