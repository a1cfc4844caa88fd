import pytest

from trtlab.analysis.time.kernel_times import kernel_layers
from trtlab.core.study.kernels import Kernel
from trtlab.core.study.layers import Layer


@pytest.mark.parametrize(
    ("layers", "launches", "expected"),
    [
        ("aba", "aaba", [0, 0, 1, 2]),
        ("aab", "aab", [0, 1, 2]),
        ("aab", "aaaab", [0, 0, 1, 1, 2]),
        ("aab", "ab", [0, 2]),
        ("ab", "abxab", [0, 1, None, 0, 1]),
    ],
)
def test_layers_that_share_a_name_each_get_their_kernels(layers, launches, expected):
    kernels = [Kernel("kernel", 0, 1, layer=name) for name in launches]
    assert kernel_layers([Layer(name) for name in layers], kernels) == expected
