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
