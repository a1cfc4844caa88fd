import pytest

import trtlab
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.options.conflicts import check_building
from trtlab.network.conversion.io_types import resolve_io_types

INPUTS = [
    TensorSpec("ids", "INT64", (1,)),
    TensorSpec("past.0", "FP32", (1,)),
    TensorSpec("past.1", "FP32", (1,)),
]
OUTPUTS = [TensorSpec("logits", "FP32", (1,)), TensorSpec("present[0]", "FP16", (1,))]


def resolve(**options):
    settings, _ = check_building(options)
    return resolve_io_types(settings, INPUTS, OUTPUTS)


def test_one_precision_is_for_all_floats():
    assert resolve(io_precision="fp16").types == dict.fromkeys(["past.0", "past.1", "logits"], "FP16")


def test_the_closest_pattern_counts_whatever_the_order():
    types = resolve(io_precision={"past.1": "fp32", "present[0]": "fp32", "past*": "bf16", "*": "fp16"}).types
    assert types == {"past.0": "BF16", "logits": "FP16", "present[0]": "FP32"}


def test_formats_are_for_all_or_for_each():
    io = resolve(input_formats=["int32:chw", "fp16:hwc8+chw16", "chw4"], output_formats="chw")
    assert io.types == {"ids": "INT32", "past.0": "FP16"}
    assert list(io.formats.values()) == [("LINEAR",), ("HWC8", "CHW16"), ("CHW4",), ("LINEAR",), ("LINEAR",)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"io_precision": {"logit": "fp16"}}, 'Did you mean "logits"'),
        ({"io_precision": {"ids": "fp16"}}, "matches no floating-point input or output"),
        ({"input_formats": ["chw", "chw"]}, 'one for each in the model\'s order: "ids", "past.0"'),
        ({"input_formats": "fp16:chw"}, 'would make floats of "ids"'),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(trtlab.InputError, match=message):
        resolve(**options)
