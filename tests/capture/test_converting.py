"""`trtlab.convert`, and the checks of a calibration cache. Neither needs TensorRT."""

import numpy as np
import onnx
import pytest

import trtlab
from tests import overflowing, typed_models
from trtlab.capture.building import converting
from trtlab.capture.building.type_checks import check_types
from trtlab.capture.shared.events import Listener
from trtlab.capture.source import open_source
from trtlab.cli import main
from trtlab.core.options.settings import BuildSettings
from trtlab.formats.calibration_cache import read_calibration_cache
from trtlab.network.model_file import read_whole_model, write_model

#: Loaded as a plugin, it saves the model that the worker hands to TensorRT's parser.
SAVE_PARSED = """
import onnx, tensorrt_rtx
parse = tensorrt_rtx.OnnxParser.parse_from_file
def parse_and_save(parser, path):
    onnx.save(onnx.load(path), {target!r})
    return parse(parser, path)
tensorrt_rtx.OnnxParser.parse_from_file = parse_and_save
"""


@pytest.fixture
def path(tmp_path):
    write_model(overflowing.model(), tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def readers_of_dequantized(model):
    dequantized = {node.output[0] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    return [node.name for node in model.graph.node if dequantized.intersection(node.input)]


@pytest.mark.slow
def test_it_writes_the_model_that_a_build_parses(path, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    (tmp_path / "save.py").write_text(SAVE_PARSED.format(target=str(tmp_path / "parsed.onnx")))
    options = {"precision": "fp16", "keep_fp32": "wide", "io_precision": {"y": "fp16"}, "sparsity": "force"}
    trtlab.build(path, tmp_path / "m.engine", backend="rtx", plugins=tmp_path / "save.py", **options)
    written = trtlab.convert(path, tmp_path / "half.onnx", **options)
    assert written.read_bytes() == (tmp_path / "parsed.onnx").read_bytes()


def test_the_command_writes_one_file_and_says_what_it_did(path, tmp_path, capsys):
    output = tmp_path / "out" / "half.onnx"
    flags = ["--fp16", "--keep-fp32", "wide", "--io-precision", "fp16"]
    assert main(["convert", str(path), "-o", str(output), *flags]) == 0
    *changes, wrote = capsys.readouterr().out.splitlines()
    assert changes == ["Converted m.onnx to FP16.", "Kept 3 nodes in FP32.", 'Changed "x", "y" to FP16.']
    assert str(output) in wrote
    assert list(output.parent.iterdir()) == [output]
    onnx.checker.check_model(output, full_check=True)


def test_int8_leaves_the_kept_nodes_out(path, tmp_path):
    options = {"precision": "int8", "calibration": overflowing.data()}
    model = onnx.load(trtlab.convert(path, tmp_path / "int8.onnx", keep_fp32="wide", **options))
    assert readers_of_dequantized(model) == ["/stem/Conv", "/mix/Conv", "/head/Conv"]
    with pytest.raises(trtlab.InputError, match="leaves nothing to quantize"):
        trtlab.convert(path, tmp_path / "none.onnx", keep_fp32="Conv", **options)


@typed_models.needs_recent_onnx
def test_a_kept_node_bypasses_the_models_own_qdq(tmp_path):
    model = onnx.load(
        trtlab.convert(typed_models.quantized("float"), tmp_path / "m.onnx", keep_fp32="MatMul")
    )
    assert [(node.op_type, list(node.input)) for node in model.graph.node] == [("MatMul", ["x", "w"])]


def test_a_large_model_has_its_weights_beside_it_and_never_over_the_sources(path, tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "_LARGEST_SINGLE_FILE", 1000)
    output = trtlab.convert(path, tmp_path / "out" / "half.onnx", precision="fp16")
    assert sorted(file.name for file in output.parent.iterdir()) == ["half.onnx", "half.onnx.data"]
    stem = onnx.numpy_helper.to_array(onnx.load(output).graph.initializer[0])
    expected = onnx.numpy_helper.to_array(read_whole_model(path).graph.initializer[0])
    np.testing.assert_allclose(stem, expected, atol=1e-3)

    renamed = path.rename(tmp_path / "renamed.onnx")  # Its weights are still in m.onnx.data.
    with pytest.raises(trtlab.InputError, match="already uses that file"):
        trtlab.convert(renamed, path, precision="fp16")
    assert not path.exists()


def test_a_failure_leaves_the_source_and_an_earlier_output(path, tmp_path):
    for source_file in (path, tmp_path / "m.onnx.data"):
        with pytest.raises(trtlab.InputError, match="already uses that file"):
            trtlab.convert(path, source_file, precision="fp16")
    (tmp_path / "old.onnx").write_text("old")
    with pytest.raises(trtlab.InputError, match="no ONNX file can say"):
        trtlab.convert(path, tmp_path / "old.onnx", precision="best")
    assert (tmp_path / "old.onnx").read_text() == "old"


def test_options_that_change_nothing_are_told(path, tmp_path):
    listener = Listener()
    told = []
    listener.notice = told.append
    converting.convert_model(path, tmp_path / "same.onnx", None, {"keep_fp32": "wide"}, listener)
    assert "keep_fp32 has no effect" in told[0]
    assert "a copy" in told[1]


@pytest.fixture(scope="module")
def cache_text():
    return overflowing.calibration_cache(overflowing.model())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_cache_that_went_through_windows_is_read(cache_text, tmp_path, encoding):
    (tmp_path / "c").write_bytes(cache_text.replace("\n", "\r\n").encode(encoding))
    cache = read_calibration_cache(tmp_path / "c")
    assert cache.content == cache_text.encode()
    assert cache.scales["x"] == pytest.approx(np.abs(overflowing.data()["x"]).max() / 127)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-4], "damaged: line 10"),
        (lambda text: text.replace("b: ", "b "), "damaged: line 3"),
        (lambda text: text.partition("\n")[0], "holds no scales"),
        (lambda text: text.partition("\n")[2], "is not a calibration cache"),
        (lambda text: text.replace(": ", ".7: "), 'for another model: "m.onnx" lacks 9 of its 9 tensors'),
    ],
)
def test_a_bad_cache_is_refused(path, cache_text, tmp_path, change, message):
    (tmp_path / "c").write_text(change(cache_text))
    with pytest.raises(trtlab.InputError, match=message):
        trtlab.explore(path, backend="cpu", calibration_cache=tmp_path / "c")


def test_missing_scales_are_told_and_the_parsers_own_tensors_are_no_fault(path, cache_text, tmp_path):
    made_up = "".join(f"(Unnamed Layer* {index}) [Shuffle]_output: 3c000000\n" for index in range(30))
    (tmp_path / "c").write_text(cache_text.replace("\nb: ", "\nup_output: ") + made_up)
    (notice,) = check_types(open_source(path, tmp_path), BuildSettings(), tmp_path / "c")
    assert '1 of the 5 convolutions and matrix products ("b")' in notice
