"""Models that TensorRT takes and ONNX Runtime does not as they are: repeated node names, BF16 and FP8."""

import logging

import ml_dtypes
import numpy as np
import onnx
import pytest

import trtlab
from tests import models, typed_models
from tests.typed_models import function, needs_recent_onnx, parse
from trtlab.capture.shared.events import Listener
from trtlab.capture.worker.cpu.reference import reference_outputs
from trtlab.capture.worker.cpu.session import CpuSession
from trtlab.core.dims.shapes import TensorSpec
from trtlab.formats.samples.reading import open_samples
from trtlab.network.feeds import check_feeds
from trtlab.network.model_file import read_model, write_model
from trtlab.network.precision import convert_to_half
from trtlab.network.quantization import quantize_to_int8
from trtlab.network.strong_typing import model_types

X = np.float32([[1, -2, 3, 0.5], [0, 1, 2, 4]])
TWINS = "[twin] t = Abs(x)\n [twin] a = Neg(t)"


@pytest.fixture
def saved(tmp_path):
    def save(model):
        write_model(model, tmp_path / "m.onnx")
        return tmp_path / "m.onnx"

    return save


@pytest.mark.slow
def test_repeated_names_are_explored_and_layers_keep_the_models_names():
    study = trtlab.explore(typed_models.repeated_names(), backend="cpu", iterations=3)
    assert list(study.layers.name[:2]) == ["twin", "twin_1"]
    nodes = [list(nodes) for nodes in study.layers.onnx_nodes]
    assert nodes == [["twin"], ["twin"], ["node_of_c"], ["node_of_y"]]
    assert study.timings.name.nunique() == 4
    assert any('share a name ("twin")' in notice for notice in study.notices)


@pytest.mark.parametrize(
    "rest",
    [
        f"""y = If(yes) <then_branch = one () => (float[2, 4] a) {{ {TWINS} }},
                         else_branch = two () => (float[2, 4] b) {{ [twin] b = Relu(x) }}> }}""",
        "y = local.Block(x) }" + function(f"Block (x) => (a) {{ {TWINS} }}"),
    ],
)
@needs_recent_onnx
def test_repeated_names_in_a_branch_or_a_function(saved, tmp_path, rest):
    path = saved(parse(f"g (float[2, 4] x, bool yes) => (float[2, 4] y) {{ {rest}"))
    feeds = {"x": X, "yes": np.array(True)}
    assert (CpuSession(Listener(), path, (), tmp_path).infer(0, {}, feeds)["y"] == -abs(X)).all()
    assert (reference_outputs(path, feeds, {})["y"] == -abs(X)).all()


def test_repeated_names_with_external_data(saved):
    model = models.parse("g (float[2, 4] x) => (float[2, 512] y) { a = MatMul(x, w)\n y = Neg(a) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((4, 512), np.float32), "w"))
    model.graph.node[1].name = model.graph.node[0].name
    assert reference_outputs(saved(model), {"x": X}, {})["y"][:, 0].tolist() == [-2.5, -7]


def test_repeated_names_are_converted_and_calibrated(saved, tmp_path):
    path = saved(typed_models.repeated_names())
    convert_to_half(path, tmp_path / "half.onnx")
    quantize_to_int8(path, tmp_path / "int8.onnx", [{"x": X}])
    assert model_types(read_model(tmp_path / "half.onnx")).half_types == ("FP16",)
    assert model_types(read_model(tmp_path / "int8.onnx")).quantized == ("INT8",)


@pytest.mark.parametrize("level", [logging.NOTSET, logging.INFO, logging.CRITICAL])
def test_calibration_leaves_logging_as_it_was(saved, tmp_path, level):
    logging.disable(level)
    try:
        quantize_to_int8(saved(typed_models.repeated_names()), tmp_path / "int8.onnx", [{"x": X}])
        assert logging.root.manager.disable == level
    finally:
        logging.disable(logging.NOTSET)


@pytest.mark.parametrize(
    ("name", "code", "dtype"),
    [("bfloat16", 16, ml_dtypes.bfloat16), ("float8e4m3fn", 17, ml_dtypes.float8_e4m3fn)],
)
@pytest.mark.parametrize("x", [X, X[:0], X[0, 1]])
@needs_recent_onnx
def test_narrow_floats_go_in_and_out_exactly(saved, name, code, dtype, x):
    dims = str(["n", "m"][: x.ndim]).replace("'", "").replace("[]", "")
    model = parse(
        f"""g ({name}{dims} x) => (float{dims} wide, {name}{dims} y) {{
            wide = Cast<to = 1>(x)\n negated = Neg(wide)\n y = Cast<to = {code}>(negated)
        }}"""
    )
    outputs = reference_outputs(saved(model), {"x": np.asarray(x, dtype)}, {})
    assert outputs["y"].dtype == dtype
    np.testing.assert_array_equal(outputs["wide"], x)
    np.testing.assert_array_equal(outputs["y"].astype(np.float32), -x)


@pytest.mark.slow
@needs_recent_onnx
def test_a_bf16_input_and_output_are_explored():
    model = parse(
        "g (bfloat16[n, 4] x) => (bfloat16[n, 4] y)"
        "{ a = Cast<to = 1>(x)\n b = Sin(a)\n y = Cast<to = 16>(b) }"
    )
    study = trtlab.explore(model, {"n": 8}, backend="cpu", iterations=3)
    assert study.memory[["input_bytes", "output_bytes"]].values.tolist() == [[64, 64]]
    assert len(study.timings) == 3


def test_bf16_data_is_read_from_an_npz_file(tmp_path):
    np.savez(tmp_path / "x.npz", x=X.astype(ml_dtypes.bfloat16))
    given = open_samples(tmp_path / "x.npz")[0]
    feeds = check_feeds([TensorSpec("x", "BF16", (2, 4))], given)
    np.testing.assert_array_equal(feeds["x"].astype(np.float32), X)
    with pytest.raises(trtlab.InputError, match="the input takes float32"):
        check_feeds([TensorSpec("x", "FP32", (2, 4))], given)


@needs_recent_onnx
def test_a_bf16_input_is_calibrated(saved, tmp_path):
    model = models.parse(
        "g (bfloat16[2, 4] x) => (float[2, 1] y) <float[4, 1] w = {1, 2, 3, 4}>"
        "{ a = Cast<to = 1>(x)\n y = MatMul(a, w) }"
    )
    quantize_to_int8(saved(model), tmp_path / "int8.onnx", [{"x": X.astype(ml_dtypes.bfloat16)}])
    assert model_types(read_model(tmp_path / "int8.onnx")).quantized == ("INT8",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(bfloat16[4] x) => (bfloat16[4] y) { y = Add(x, x) }", r'no BF16 kernel for node "y_node" \(Add\)'),
        ("(float[4] x) => (float8e5m2[4] y) { y = Cast<to = 19>(x) }", '"y" has the type FLOAT8E5M2'),
    ],
)
@needs_recent_onnx
def test_a_type_that_cannot_run_is_named_as_the_cause(saved, tmp_path, text, cause):
    with pytest.raises(trtlab.InputError, match=cause):
        CpuSession(Listener(), saved(parse(f"g {text}")), (), tmp_path)
