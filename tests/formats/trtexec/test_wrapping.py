"""Logs that were wrapped in each of the usual ways are read whole, or else say what was lost."""

import re
import textwrap

import pytest

from tests.formats import written
from tests.formats.trtexec.test_what_happened import CASES, at_column, layer_list, load, wrapped
from trtlab.formats.trtexec.log.wrapping import unwrap

NAMES = [
    "stem.weight + QuantizeLinear_4 + Conv_6 + Relu_7",
    "Add_10",
    "Reformatting CopyNode for Input Tensor 0 to {ForeignNode[(Unnamed Layer* 7) [Shuffle]...Resize_18]}",
    "head",
]


def keeping_spaces(line, width):
    """As `fold -s` wraps."""
    parts = []
    while len(line) > width:
        end = line.rfind(" ", 0, width) + 1 or width
        parts.append(line[:end])
        line = line[end:]
    return [*parts, line]


def keeping_words(line, width):
    return textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


every_way = pytest.mark.parametrize("wrap", [at_column, textwrap.wrap, keeping_spaces, keeping_words])
WIDTHS = (60, 72, 80, 100, 120)
PREFIXES = ("", "trt-1  | ", "[job 7] ")


def unspaced(text):
    """A single break does not show whether it took the place of a space."""
    return text.replace(" ", "")


def variants(text, wrap):
    for prefix in PREFIXES:
        for width in WIDTHS:
            yield wrapped(textwrap.indent(text, prefix, lambda _: True), wrap, width)


@every_way
def test_a_padded_table_keeps_every_row(tmp_path, wrap):
    table = [
        "=== Profile (100 iterations ) ===",
        f"{'Layer':>110}   Time (ms)   Avg. Time (ms)   Time %",
        *(f"{name:>110}{25:12.2f}{0.25:17.4f}{25:9.1f}" for name in NAMES),
        f"{'Total':>110}{100:12.2f}{1:17.4f}{100:9.1f}",
    ]
    for text in variants(written.run_log(more=table), wrap):
        (measurement,) = load(tmp_path, text)._data.measurements
        assert [(row.name, row.average_ms) for row in measurement.layer_times] == [(n, 0.25) for n in NAMES]
        assert (measurement.printed.median_ms, measurement.printed.p99_ms) == (1, 1.5)


@every_way
@pytest.mark.parametrize("listed", [written.BUILDER, ["Layers:", *(f"|{n}" for n in layer_list(NAMES)[1:])]])
def test_a_list_keeps_every_layer_and_tensor(tmp_path, wrap, listed):
    whole = written.build_log(more=listed)
    layers = load(tmp_path, whole)._data.layers
    assert len(layers) >= 3
    for text in variants(whole, wrap):
        assert load(tmp_path, text)._data.layers == layers


@every_way
def test_paddles_layers(tmp_path, wrap):
    whole = (CASES / "paddle-engine-info" / "run.log").read_text("utf-8")
    layers = load(tmp_path, whole)._data.layers
    assert len(layers) == 3
    for prefix in ("", "trt-1  | "):
        for width in WIDTHS:
            text = wrapped(textwrap.indent(whole, prefix), wrap, width)
            assert load(tmp_path, text)._data.layers == layers


def test_a_layer_too_broken_to_find_is_counted(tmp_path):
    text = (CASES / "paddle-engine-info" / "run.log").read_text("utf-8")
    study = load(tmp_path, text.replace('"pool2d (', '"pool2d\n('))
    assert len(study.layers) == 2
    assert re.match("1 of the layers .* could not be read", study.notices[0])


def test_any_prefix_that_was_added_after_wrapping(tmp_path):
    text = (CASES / "wrapped-log" / "run.log").read_text("utf-8")
    assert load(tmp_path, textwrap.indent(text, "[job 7] ")) == load(tmp_path, text)


def test_a_stray_line_in_a_table_is_no_wrapping():
    table = [*written.TABLE[:3], "|Warning from another thread", *written.TABLE[3:]]
    assert unwrap(written.run_log(more=table)).width is None


def test_a_broken_list_by_device_is_told(tmp_path):
    lines = ["--- Layers running on DLA: ", "{a,b}, ", "--- Layers running on GPU: ", "c, d, pro", "|b, "]
    study = load(tmp_path, written.logged(lines, "--useDLACore=0"))
    assert study.layers.empty
    assert "lists of layers by device" in study.notices[0]


@every_way
@pytest.mark.parametrize("width", WIDTHS)
def test_a_short_log_keeps_its_cause(tmp_path, wrap, width):
    cause = "Error Code 4: Internal Error (the input has a dynamic shape, but no profile has been defined)"
    text = f"[03/04/2025-09:00:00] [TRT] [E] 4: [network.cpp::validate::3047] {cause}\nKilled\n"
    notices = load(tmp_path, wrapped(text, wrap, width)).notices
    assert unspaced(f"The cause: {cause}.") in unspaced(notices[0])
    assert "is wrapped at" in notices[1]


@every_way
def test_names_in_wrapped_json(tmp_path, wrap):
    text = '{"Layers": [' + "\n,".join(f'"{name}"' for name in NAMES) + '\n],\n"Bindings": ["x"\n]}\n'
    names = load(tmp_path, wrapped(text, wrap, 72)).layers.name
    assert list(map(unspaced, names)) == list(map(unspaced, NAMES))


@every_way
@pytest.mark.parametrize("width", WIDTHS)
def test_json_that_was_on_one_line(tmp_path, wrap, width):
    whole = load(tmp_path, written.METADATA)._data.measurements
    assert load(tmp_path, wrapped(written.METADATA, wrap, width))._data.measurements == whole
