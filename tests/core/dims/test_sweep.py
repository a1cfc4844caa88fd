from hypothesis import given
from hypothesis import strategies as st

from trtlab.core.dims.profiles import resolve_profile
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.dims.sweep import sweep_shapes


def sweep(**ranges):
    inputs = [TensorSpec("x", "FP32", tuple(ranges))]
    return [shape["x"] for shape in sweep_shapes(inputs, resolve_profile(inputs, ranges))]


def test_one_dim_gets_powers_of_two():
    assert sweep(batch=(1, 16, 64)) == [(1,), (2,), (4,), (8,), (16,), (32,), (64,)]


def test_two_dims_get_a_grid():
    assert sweep(batch=(1, 8, 32), seq=(16, 128, 512)) == [
        (batch, seq) for batch in (1, 2, 8, 32) for seq in (16, 32, 128, 512)
    ]


def test_dims_with_one_range_move_together_and_keep_their_multiple():
    sides = sweep(height=(224, 224, 512), width=(224, 224, 512))
    assert len(sides) >= 5
    assert all(height == width and height % 32 == 0 for height, width in sides)


def test_a_fixed_profile_has_one_shape():
    assert sweep(batch=4) == [(4,)]


@given(st.lists(st.lists(st.integers(0, 5000), min_size=3, max_size=3).map(sorted), min_size=1, max_size=5))
def test_a_sweep_holds_the_three_ends_and_stays_inside(ranges):
    shapes = sweep(**{f"d{index}": span for index, span in enumerate(ranges)})
    assert set(zip(*ranges, strict=True)) <= set(shapes)
    assert len(set(shapes)) == len(shapes) <= 18
    assert all(
        low <= size <= high for dims in shapes for size, (low, _, high) in zip(dims, ranges, strict=True)
    )
