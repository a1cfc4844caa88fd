"""Strong or weak typing, for each runtime, kind of model and precision, and what the user is told of it."""

from pathlib import Path

import onnx
import pytest

import trtlab
from tests import models, typed_models
from trtlab.analysis.summary import build_phrases
from trtlab.capture.building.typing_notices import about_typing
from trtlab.capture.runner import Runner
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.building.network_typing import choose_typing
from trtlab.core.options.settings import BuildSettings
from trtlab.core.study.study_data import Build
from trtlab.network.strong_typing import model_types

FEATURES = {
    8: {"has_strong_types": False, "has_precision_flags": True},
    10: {"has_strong_types": True, "has_precision_flags": True},
    11: {"has_strong_types": True, "has_precision_flags": False},
}
FP16 = typed_models.product("float16")
BF16 = typed_models.product("bfloat16")
HALF_SCALES = typed_models.quantized("float16")
#: Loaded as a plugin, it has TensorRT-RTX, which is always strongly typed, pass for TensorRT 10.
AS_TENSORRT_10 = """
import gc
from trtlab.capture.worker.tensorrt.compat import Api
for found in gc.get_objects():
    if type(found) is Api:
        found.has_precision_flags = True
"""


def typing_of(release, model, precision="fp32", **settings):
    types = model_types(model)
    calibration = ()
    if precision == "int8" and not types.quantized:
        calibration = ({},)
    settings = BuildSettings(precision, **settings)
    request = BuildRequest("m", Path(), (), (), settings, Path(), calibration=calibration, **types._asdict())
    return choose_typing(request, **FEATURES[release])


@pytest.mark.parametrize(
    ("model", "precision", "flags"),
    [
        (models.relu(), "fp32", ()),
        (models.relu(), "fp16", ("FP16",)),
        (models.relu(), "int8", ("INT8",)),
        (models.fp8_product(), "fp8", ("FP8",)),
        (typed_models.quantized("float"), "fp16", ("FP16", "INT8")),
        (FP16, "fp16", ("FP16",)),
        (BF16, "bf16", ("BF16",)),
    ],
)
def test_builder_flags_are_kept_where_they_serve(model, precision, flags):
    assert typing_of(10, model, precision) == (False, flags, ())


@pytest.mark.parametrize(
    ("model", "precisions", "reason"),
    [
        (FP16, ["fp32", "bf16", "int8"], "FP16 tensors"),
        (BF16, ["fp32", "fp16", "int8"], "BF16 tensors"),
        (HALF_SCALES, ["fp32", "fp16", "bf16", "int8"], "Q/DQ with FP16 scales"),
        (typed_models.attention(), ["fp32", "fp16", "bf16", "int8"], "Attention nodes"),
        (typed_models.int8_and_fp8(), ["fp32", "fp16", "int8", "fp8"], "mix of INT8 and FP8"),
    ],
)
def test_a_model_that_calls_for_strong_typing(model, precisions, reason):
    for precision in precisions:
        assert typing_of(10, model, precision) == (True, (), (reason,))
        assert typing_of(10, model, precision, strongly_typed=True) == (True, (), ())
        assert typing_of(11, model, precision) == (True, (), ())
        weak = typing_of(8, model, precision)
        assert (weak.strongly_typed, weak.reasons) == (False, (reason,))


def test_tensorrt_8_says_what_it_cannot_do():
    with pytest.raises(trtlab.SetupError, match="no strongly typed networks"):
        typing_of(8, FP16, strongly_typed=True)
    build = Build(BuildSettings(), "as_is", strongly_typed=False, strong_typing_reasons=("FP16 tensors",))
    (notice,) = about_typing(build, ["FP16"])
    assert "such as FP32. Choose the precision fp16" in notice
    assert "--stronglyTyped" not in notice


def test_fp16_does_not_claim_to_convert_bf16():
    (notice,) = about_typing(Build(BuildSettings("fp16"), "converted", strongly_typed=True), ["BF16"])
    assert "stay BF16" in notice


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "precision", "reason"),
    [
        (FP16, "fp32", "FP16 tensors"),
        (HALF_SCALES, "fp16", "Q/DQ with FP16 scales"),
        (typed_models.attention(), "fp16", "Attention nodes"),
    ],
)
def test_a_real_build_says_so_and_so_does_its_cached_engine(tmp_path, model, precision, reason):
    pytest.importorskip("tensorrt_rtx")
    onnx.save(model, tmp_path / "m.onnx")
    (tmp_path / "ten.py").write_text(AS_TENSORRT_10)
    options = {"backend": "rtx", "build_only": True, "plugins": tmp_path / "ten.py"}
    for is_cached in (False, True):
        with Runner(tmp_path / "m.onnx", None, BuildSettings(precision), **options) as runner:
            runner.start()
            runner.build()
        assert runner.data.build.cached == is_cached
        assert f"strongly typed for the model's {reason}" in build_phrases(runner.data)
        assert any("built strongly typed" in notice and reason in notice for notice in runner.data.notices)
