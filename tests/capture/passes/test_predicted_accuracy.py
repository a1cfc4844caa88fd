"""`accuracy=True` on the CPU, where a lower precision's error is predicted and must say so everywhere."""

import zipfile

import onnx
import pytest
from onnx import TensorProto, helper

import trtlab
from tests.planted import PROFILE, Writer, planted, sample
from trtlab.capture.shared.prediction import why_unpredictable
from trtlab.core.options.settings import BuildSettings

pytestmark = pytest.mark.slow

QUICK = {"backend": "cpu", "iterations": 2, "shapes": "x:2x32x48", "progress": False, "accuracy": True}
FAULTY = planted("large_offset", depth=2)


def explore(model=FAULTY.model, **options):
    return trtlab.explore(model, PROFILE, **{"inputs": sample(), **QUICK, **options})


@pytest.fixture(scope="module")
def study():
    return explore(precision="fp16", optimization_level=5)


@pytest.fixture(scope="module")
def fp32_study():
    return explore()


def test_a_fault_is_found_and_leads_to_the_diagnosis(study):
    [error] = study.accuracy.itertuples()
    assert error.cosine < 0.9 and error.predicted_for == "FP16"
    assert study.accuracy.attrs["origin"]["cosine"].startswith("predicted for FP16")
    [finding] = study.findings.itertuples()
    assert finding.kind == "low_accuracy" and finding.title.startswith("Predicted")
    assert "trtlab diagnose MODEL --precision fp16" in finding.advice and "orm" not in finding.advice


def test_notices_say_which_settings_served_for_what(study, fp32_study):
    notices = "\n".join(study.notices)
    assert "ignored: optimization_level." in notices and "to predict the accuracy: precision." in notices
    assert fp32_study.accuracy.empty and "the reference itself" in " ".join(fp32_study.notices)
    assert study.layers.precision.tolist() == fp32_study.layers.precision.tolist()


def test_the_label_is_in_every_view_and_file(study, tmp_path):
    heading = "Predicted FP16 accuracy"
    assert heading in str(study) and heading in study._repr_html_()
    assert heading in study.to_html(tmp_path / "report.html").read_text()
    assert "FP16" in study.to_csv(tmp_path / "accuracy.csv", "accuracy").read_text()
    with zipfile.ZipFile(study.to_excel(tmp_path / "study.xlsx")) as book:
        assert any(b"predicted for FP16" in book.read(name) for name in book.namelist())
    assert trtlab.load(study.save(tmp_path / "study.trtlab")).accuracy.predicted_for.tolist() == ["FP16"]


def test_a_comparison_and_its_gate_say_so(study, fp32_study):
    with pytest.warns(trtlab.TrtlabWarning, match="Its times are the untouched model's"):
        comparison = trtlab.compare(fp32_study, study)
    [row] = comparison.accuracy.itertuples()
    assert row.candidate_predicted_for == "FP16" and comparison.accuracy.baseline_predicted_for.isna().all()
    assert "candidate's errors are predicted for FP16" in " ".join(str(comparison).split())
    assert "timed the untouched model" in comparison.gate("900%").message


def test_kept_nodes_mend_the_prediction():
    mended = explore(precision="fp16", keep_fp32=FAULTY.modules)
    assert mended.accuracy.rel_error.max() < 0.02 and mended.findings.empty
    assert "to predict the accuracy: precision, keep_fp32." in " ".join(mended.notices)


def test_int8_is_calibrated_as_a_build_is_and_a_quantized_model_needs_its_original(tmp_path):
    path = planted("outlier_channel", depth=2).save(tmp_path)
    calibrated = explore(path, precision="int8", calibration=sample())
    assert calibrated.accuracy.predicted_for.tolist() == ["INT8"]
    assert "--precision int8" in calibrated.findings.advice[0]

    own = trtlab.convert(path, tmp_path / "own.onnx", PROFILE, precision="int8", calibration=sample())
    assert "give its FP32 export" in " ".join(explore(own).notices)
    against_original = explore(own, accuracy=path).accuracy
    assert against_original.rel_error[0] == pytest.approx(calibrated.accuracy.rel_error[0], rel=1e-3)


def test_a_random_model_draws_the_same_numbers_on_both_sides(tmp_path):
    writer = Writer()
    dims = ["batch", 32, 48]
    noisy = writer.op("Add", "x", writer.op("RandomNormalLike", "x"))
    model = writer.model([helper.make_tensor_value_info("x", TensorProto.FLOAT, dims)], noisy, dims)
    onnx.save(model, tmp_path / "random.onnx")
    study = explore(tmp_path / "random.onnx", precision="bf16")
    assert 1e-3 < study.accuracy.rel_error[0] < 1e-2 and "same draws" in " ".join(study.notices)


def test_what_tensorrt_decides_by_timing_is_not_predicted():
    study = explore(precision="best")
    notices = " ".join(study.notices)
    assert study.accuracy.empty and "ignored: precision" in notices and "cannot predict" in notices
    assert "calibration_cache" in why_unpredictable(BuildSettings(precision="int8"), (), True)
    assert "flag INT8" in why_unpredictable(BuildSettings(precision="fp16", builder_flags=("INT8",)))
    assert why_unpredictable(BuildSettings(precision="fp16", builder_flags=("FP16",))) is None
