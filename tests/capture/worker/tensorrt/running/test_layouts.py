"""Each I/O format against the C array that NvInferRuntime.h of TensorRT 8.6 gives for it."""

import numpy as np
import pytest

from trtlab.capture.worker.tensorrt.running.layouts import FORMATS, Layout
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.errors import InputError
from trtlab.network.feeds import numpy_dtype


def up(count, multiple):
    return (count + multiple - 1) // multiple * multiple


def vector_major(k):
    return lambda n, c, *rest: (n, up(c, k) // k, *rest, k), lambda n, c, *rest: (n, c // k, *rest, c % k)


def channels_last(k):
    return lambda n, c, *rest: (n, *rest, up(c, k)), lambda n, c, *rest: (n, *rest, c)


def same(*place):
    return place


def last(n, c, h, w):
    return n, h, w, c


IMAGE = (2, 35, 3, 5)
VOLUME = (2, 35, 2, 3, 5)
#: The format, type and dims; then the C array's dims, and an element's subscript in it.
CASES = [
    ("LINEAR", "FP32", IMAGE, same, same),
    ("CHW2", "FP16", IMAGE, *vector_major(2)),
    ("CHW2", "BF16", IMAGE, *vector_major(2)),
    ("CHW4", "INT8", IMAGE, *vector_major(4)),
    ("CHW16", "FP16", IMAGE, *vector_major(16)),
    ("CHW32", "FP32", IMAGE, *vector_major(32)),
    ("CDHW32", "FP16", VOLUME, *vector_major(32)),
    ("HWC", "FP32", IMAGE, *channels_last(1)),
    ("HWC8", "FP16", IMAGE, *channels_last(8)),
    ("HWC16", "FP16", IMAGE, *channels_last(16)),
    ("DHWC", "FP32", VOLUME, *channels_last(1)),
    ("DHWC8", "FP16", VOLUME, *channels_last(8)),
    ("DLA_LINEAR", "FP16", IMAGE, lambda n, c, h, w: (n, c, h, up(w, 32)), same),
    ("DLA_LINEAR", "INT8", IMAGE, lambda n, c, h, w: (n, c, h, up(w, 64)), same),
    ("DLA_HWC4", "FP16", (2, 3, 3, 9), lambda n, c, h, w: (n, h, up(w, 8), 4), last),
    ("DLA_HWC4", "INT8", (2, 4, 3, 9), lambda n, c, h, w: (n, h, up(w, 16), 4), last),
    ("DLA_HWC4", "FP16", (2, 1, 3, 9), lambda n, c, h, w: (n, h, up(w, 32), 1), last),
]


def test_every_format_has_a_case():
    assert {case[0] for case in CASES} == FORMATS


@pytest.mark.parametrize(("name", "dtype", "dims", "array_dims", "subscript"), CASES)
def test_each_element_is_where_the_header_says(name, dtype, dims, array_dims, subscript):
    spec = TensorSpec("x", dtype, dims)
    tensor = np.random.default_rng(0).integers(1, 128, dims).astype(numpy_dtype(spec))
    expected, dirty = (np.full(array_dims(*dims), padding, tensor.dtype) for padding in (0, -1))
    for place in np.ndindex(*dims):
        expected[subscript(*place)] = dirty[subscript(*place)] = tensor[place]
    layout = Layout(spec, name)
    packed = layout.pack(tensor)
    assert packed.flags.c_contiguous
    assert packed.tobytes() == expected.tobytes()
    assert layout.size(dims) == expected.nbytes
    unpacked = layout.unpack(dirty.ravel(), dims)
    assert (unpacked.shape, unpacked.tobytes()) == (dims, tensor.tobytes())


@pytest.mark.parametrize("name", ["CHW4", "HWC8"])
@pytest.mark.parametrize("batch", [(), (2, 3), (0,)])
def test_the_channels_are_third_from_last_at_any_rank(name, batch):
    dims = (*batch, 5, 2, 3)
    tensor = np.arange(np.prod(dims), dtype=np.float16).reshape(dims)
    layout = Layout(TensorSpec("x", "FP16", dims), name)
    packed = layout.pack(tensor)
    assert packed.tobytes() == layout.pack(tensor.reshape(-1, 5, 2, 3)).tobytes()
    np.testing.assert_array_equal(layout.unpack(packed.ravel(), dims), tensor)


def test_scalars_and_types_of_half_a_byte():
    scalar = Layout(TensorSpec("x", "FP32"), "LINEAR")
    assert (scalar.size(()), scalar.unpack(np.ones(1, np.float32), ()).shape) == (4, ())
    assert Layout(TensorSpec("x", "INT4", (3, 3)), "LINEAR").size((3, 3)) == 5


@pytest.mark.parametrize(
    ("dtype", "dims", "name"),
    [("FP16", IMAGE, "???"), ("FP6", IMAGE, "LINEAR"), ("FP16", (4, 4), "HWC8")],
)
def test_what_cannot_be_sized_is_refused(dtype, dims, name):
    with pytest.raises(InputError, match=r'"x" .* cannot lay out'):
        Layout(TensorSpec("x", dtype, dims), name)
