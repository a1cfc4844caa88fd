import pytest

import trtlab
from tests.workflows.compare.studies import recorded, run, slowed, study
from trtlab import Study, compare
from trtlab.cli import main
from trtlab.core.study.study_data import Imported


@pytest.mark.filterwarnings("always::trtlab.TrtlabWarning")
def test_the_baselines_warning_has_its_name_and_is_printed_once(tmp_path, capsys):
    studies = {
        "old": study(run(1), imported=Imported(status="FAILED")),
        "a": study(run(2)),
        "b": study(run(3)),
    }
    paths = [tmp_path / f"{name}.trtlab" for name in studies]
    for path, each in zip(paths, studies.values(), strict=True):
        each.save(path)
    assert main(["compare", *map(str, paths)]) == 0
    lines = "".join(capsys.readouterr()).splitlines()
    assert [line for line in lines if "FAILED" in line] == [
        "Warning: old: Its trtexec run ended with FAILED."
    ]


@pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")
def test_many_noisy_samples_widen_the_band():
    disturbed = run(1, compute_ms=(1.0, 1.0, 1.3, 1.3, 1.6) * 200)
    comparison = compare(study(disturbed), study(run(1)))
    assert comparison.latency.verdict[0] == "within noise"
    assert "noisy at 1 of 1 shape" in repr(comparison)


@pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")
def test_the_gate_stays_sharp_on_steady_gpu_figures():
    data = recorded("tensorrt-bert-base")
    assert set(compare(Study(data), Study(slowed(data, 1.06))).latency.verdict) == {"slower"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::trtlab.TrtlabWarning")
def test_two_builds_of_one_model_on_the_cpu_say_what_was_ignored():
    options = {
        "backend": "cpu",
        "shapes": [{"batch": 1, "sequence": 16}],
        "iterations": 10,
        "progress": False,
    }
    model = trtlab.sample_model()
    builds = {name: trtlab.explore(model, precision=name, **options) for name in ("fp32", "fp16")}
    comparison = compare(builds)
    assert comparison.latency.noise.min() >= 0.8
    for view in (repr(comparison), comparison._repr_html_()):
        assert view.index("Noise: ±") < view.index("ignored: precision") < view.index("by shape")
