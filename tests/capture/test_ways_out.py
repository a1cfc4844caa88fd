"""Reasons that real runtimes gave, where more than one way out has a word in them."""

import pytest

from trtlab.capture.shared.ways_out import builder_way_out, parser_way_out


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("Non-zero zero point is not supported. Please set kENABLE_UINT8_AND_ASYMMETRIC", "zero points of 0"),
        ("first input has type UInt8 but must have type Float", "UINT8 only at"),
        (
            "IConditionalOutputLayer y: equal ranks when condition is not a build-time constant",
            "Both branches",
        ),
        ("Axis input must resolve to a build-time constant", "must be a constant"),
        ("Network input scales is a shape tensor and must have type Int32", "Data decides"),
    ],
)
def test_the_way_out_fits_the_reason(reason, words):
    assert words in parser_way_out(reason, "Relu")
    assert words in builder_way_out(reason, is_quantized=True, is_sized_by_data=False)


def test_a_standard_operator_that_needs_a_plugin_is_no_custom_one():
    reason = "NonZero plugin creator version 1 was not found in plugin registry"
    assert "plugin" not in parser_way_out(reason, "NonZero")
