import numpy as np
import onnxruntime
import pytest

import trtlab
from tests.workflows.capacity.triton.triton_rules import load, warmup_feeds
from trtlab.cli import main

pytestmark = pytest.mark.slow


def test_the_model_really_runs_on_the_warm_up_data(encoder_path, tmp_path):
    workload = [{"batch": 1, "sequence": 8}, {"batch": 2, "sequence": 16}]
    profiles = {"batch": (1, 2, 4), "sequence": (8, 8, 16)}
    plan = trtlab.capacity(encoder_path, profiles, p99_ms=500, workload=workload, backend="cpu")
    folder = plan.to_triton(tmp_path)
    config = load(folder, plan._data.study)
    session = onnxruntime.InferenceSession(encoder_path)
    assert len(config.model_warmup) >= 2 and config.instance_group[0].count == plan.best["contexts"]
    for sample in config.model_warmup:
        (hidden,) = session.run(None, warmup_feeds(folder, config, sample))
        assert len(hidden) == sample.batch_size and np.isfinite(hidden).all()


def test_the_command_writes_a_repository_from_a_study_once(tmp_path, capsys):
    study = trtlab.sample_study("resnet")
    command = [
        "capacity",
        str(study.save(tmp_path / "a.trtlab")),
        "--p99-ms",
        "10",
        "--triton",
        str(tmp_path),
    ]
    assert main(command) == 0
    assert load(tmp_path / "resnet50", study._data).max_batch_size > 1
    told = capsys.readouterr().err
    assert "No Triton server has run" in told and "There is no engine" in told
    assert main(command) == 2 and "never replaced" in capsys.readouterr().err
