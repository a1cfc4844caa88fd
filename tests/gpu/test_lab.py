import pytest

pytestmark = pytest.mark.gpu


def test_the_lab_builds_cancels_measures_and_saves_from_a_real_kernel(tmp_path, backend, level):
    for module in ("ipywidgets", "anywidget", "ipykernel", "jupyter_client", "nbclient"):
        pytest.importorskip(module)
    from tests.widgets.walkthrough import drive_lab

    study = drive_lab(tmp_path, backend, level)
    assert study.source.startswith("TensorRT")
    assert study._data.build.settings.precision == "fp16"
    assert "FP16" in set(study.layers.precision.dropna())


def test_the_lab_diagnoses_an_overflow_and_builds_with_its_cure(backend, level):
    if backend != "rtx":
        pytest.skip("it makes four builds, and TensorRT takes 20 s and more for each")
    for module in ("ipywidgets", "anywidget", "jupyter_client", "nbformat"):
        pytest.importorskip(module)
    from tests.widgets.walkthrough import mend_in_lab

    found, study = mend_in_lab(backend, level)
    assert found.verdict == "mended", found
    assert study.source.startswith("TensorRT")
    assert study.accuracy.rel_error.max() < 0.02, study.accuracy.to_string()
