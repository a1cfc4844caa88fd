"""keep_fp32, the types and formats of inputs and outputs, and the options of weak typing, in real engines."""

import subprocess
import sys

import pytest

import trtlab
from tests import overflowing

pytestmark = pytest.mark.gpu

#: A weakly typed build may choose FP32 for any layer. These leave it no choice.
ALL_FP16 = {"layer_precisions": {"*": "fp16"}, "layer_output_types": {"*": "fp16"}}
OBEY = "OBEY_PRECISION_CONSTRAINTS"


@pytest.fixture(scope="module")
def is_weakly_typed(backend):
    """TensorRT is asked in another process, so that the tests' own stays off the GPU."""
    if backend == "rtx":
        return False
    check = "import tensorrt; print(hasattr(tensorrt.BuilderFlag, 'FP16'))"
    return subprocess.check_output([sys.executable, "-c", check], text=True).split()[-1] == "True"


@pytest.fixture
def weak_typing(is_weakly_typed):
    if not is_weakly_typed:
        pytest.skip("only TensorRT 8.6 and 10 have weak typing")


@pytest.fixture(scope="module")
def explore(backend, level):
    def run(model, **options):
        common = {"backend": backend, "optimization_level": level, "shapes": [{"batch": 4}], "iterations": 5}
        defaults = {"kernel_trace": False, "accuracy": True, "inputs": overflowing.data()}
        return trtlab.explore(model, overflowing.PROFILE, **common, **(defaults | options))

    return run


def seen(study):
    layers = study.layers[["name", "type", "precision", "input_type", "output_type", "onnx_nodes"]]
    return f"{layers.to_string()}\n{study.accuracy.to_string()}\n{study.notices}"


def precisions(study, node):
    """Those of the layers that hold a node, without the copies around them."""
    found = set()
    for layer in study.layers.itertuples():
        holds_node = node in layer.onnx_nodes or node in layer.name
        if holds_node and not layer.name.startswith("Reformatting"):
            found.add(str(layer.precision))
    return found


def io_types(study):
    return {spec.name: spec.dtype for spec in (*study._data.inputs, *study._data.outputs)}


def is_right(study, tolerance=0.02):
    (row,) = study.accuracy.itertuples()
    return row.nan_count + row.inf_count == 0 and row.rel_error < tolerance


def test_the_model_overflows_in_fp16(explore, is_weakly_typed):
    options = {}
    if is_weakly_typed:
        options = ALL_FP16 | {"layer_precisions": {"*": "fp16", "/stem/Con": "fp32"}, "builder_flags": [OBEY]}
    study = explore(overflowing.model(), precision="fp16", **options)
    assert not is_right(study, tolerance=0.1), seen(study)
    assert "FP32" not in precisions(study, "/wide/down/Conv"), seen(study)
    if is_weakly_typed:
        assert any('"/stem/Con"' in text and '"/stem/Conv"' in text for text in study.notices), seen(study)


def test_keep_fp32_mends_it_and_leaves_the_rest_in_fp16(explore, is_weakly_typed):
    options = ALL_FP16 if is_weakly_typed else {}
    study = explore(overflowing.model(), precision="fp16", keep_fp32="wide", **options)
    assert is_right(study), seen(study)
    assert "FP32" in precisions(study, "/wide/up/Conv"), seen(study)
    assert "FP32" in precisions(study, "/wide/down/Conv"), seen(study)
    assert "FP16" in precisions(study, "/head/Conv"), seen(study)
    build = study._data.build
    assert build.kept_nodes == ("/wide/up/Conv", "/wide/Relu", "/wide/down/Conv")
    assert (OBEY in build.flags) == is_weakly_typed, build.flags


def test_fp16_inputs_and_outputs_need_no_cast_and_are_checked_and_traced(explore, is_weakly_typed):
    options = ALL_FP16 | {"builder_flags": [OBEY]} if is_weakly_typed else {}
    model = overflowing.model(gain=1)
    study = explore(model, precision="fp16", io_precision="fp16", inputs=None, kernel_trace=True, **options)
    assert io_types(study) == {"x": "FP16", "y": "FP16"}
    assert study.memory.input_bytes[0] == overflowing.data()["x"].nbytes // 2
    assert "FP32" not in set(study.tensors.dtype.dropna()), study.tensors.to_string()
    assert is_right(study), seen(study)
    assert len(study.kernels) >= 5, study.notices


def test_one_output_in_fp16_from_an_fp32_engine(explore):
    study = explore(overflowing.model(), io_precision={"y": "fp16"})
    assert io_types(study) == {"x": "FP32", "y": "FP16"}
    assert is_right(study), seen(study)  # The overflow shows that nothing else went to FP16.


def test_bf16_inputs_and_outputs_take_the_users_fp32_data(explore, backend):
    if backend != "rtx":
        pytest.skip("TensorRT 8 has no BF16")
    study = explore(overflowing.model(), precision="bf16", io_precision="bf16")
    assert io_types(study) == {"x": "BF16", "y": "BF16"}
    assert is_right(study, tolerance=0.05), seen(study)


def test_formats_with_types(explore):
    formats = {"input_formats": "fp16:hwc8", "output_formats": "fp16:hwc8"}
    study = explore(overflowing.model(gain=1), precision="fp16", **formats)
    assert io_types(study) == {"x": "FP16", "y": "FP16"}
    ends = study.tensors[study.tensors.name.isin(["x", "y"])]
    assert len(ends) == 2, study.tensors.to_string()
    assert not any("linear" in str(text).lower() for text in ends.format), ends.to_string()
    assert is_right(study), seen(study)


def test_int8_leaves_a_kept_module_unquantized(explore, backend):
    if backend == "rtx":
        pytest.skip("TensorRT-RTX 1.6 cannot build an INT8 convolution")
    study = explore(overflowing.model(), precision="int8", calibration=overflowing.data(), keep_fp32="wide")
    assert "INT8" in precisions(study, "/mix/Conv"), seen(study)
    assert precisions(study, "/wide/up/Conv") == {"FP32"}, seen(study)
    assert is_right(study, tolerance=0.1), seen(study)


def test_int8_leaves_a_kept_product_unquantized(backend):
    if backend != "rtx":
        pytest.skip("TensorRT 8 shows no layer of a transformer")
    options = {"backend": backend, "shapes": ["ids:2x16"], "iterations": 5, "kernel_trace": False}
    model = trtlab.sample_model("encoder")
    products = [node.name for node in model.graph.node if node.op_type == "MatMul"]
    errors = []
    for kept in (None, products[1:]):
        study = trtlab.explore(model, precision="int8", keep_fp32=kept, accuracy=True, **options)
        errors.append(study.accuracy.rel_error[0])
    assert errors[1] < errors[0] / 2, errors


@pytest.mark.usefixtures("weak_typing")
def test_best_runs_int8_on_placeholder_ranges(explore):
    options = {"layer_precisions": {"/mix/Conv": "int8"}, "builder_flags": [OBEY]}
    study = explore(overflowing.model(gain=1), precision="best", **options)
    assert {"FP16", "INT8"} <= set(study._data.build.flags)
    assert "INT8" in precisions(study, "/mix/Conv"), seen(study)
    assert any("placeholder ranges" in text for text in study.notices), seen(study)


@pytest.mark.usefixtures("weak_typing")
def test_a_calibration_cache_gives_the_scales_and_keep_fp32_holds(explore, tmp_path):
    model = overflowing.model()
    cache = tmp_path / "scales.cache"
    cache.write_bytes(overflowing.calibration_cache(model).replace("\n", "\r\n").encode())
    forced = {"/wide/up/Conv": "int8", "/wide/down/Conv": "int8", "/mix/Conv": "int8"}
    study = explore(model, calibration_cache=cache, keep_fp32="wide/up", layer_precisions=forced)
    assert "INT8" in precisions(study, "/wide/down/Conv"), seen(study)
    assert "FP32" in precisions(study, "/wide/up/Conv"), seen(study)
    assert is_right(study, tolerance=0.1), seen(study)  # Placeholder ranges would clip "wide" to nothing.
    assert not any("placeholder" in text for text in study.notices), seen(study)
