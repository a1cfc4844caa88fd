import numpy as np
import pytest

import trtlab
from tests import models
from trtlab.cli import main

pytestmark = pytest.mark.gpu


def test_a_trtexec_command_builds_and_measures_what_it_says(backend, level, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "relu.onnx").write_bytes(models.relu().SerializeToString())
    np.ones((3, 8), np.float32).tofile("x.bin")
    flags = [
        *("--onnx=relu.onnx", "--saveEngine=relu.plan", "--fp16", "--outputIOFormats=fp16:chw"),
        *("--minShapes='x':1x8", "--optShapes=x:2x8", "--maxShapes=x:4x8", "--shapes=x:3x8"),
        *("--loadInputs=x:x.bin", "--memPoolSize=workspace:64", "--maxAuxStreams=0", "--noTF32", "--refit"),
        *("--iterations=5", "--warmUp=0", "--noDataTransfers", "--profilingVerbosity=detailed"),
    ]
    if level is not None:
        flags.append(f"--builderOptimizationLevel={level}")
    ours = [f"--backend={backend}", "--no-kernel-trace"]
    assert main(["explore", *flags, *ours, "-o", "built.trtlab"]) == 0

    study = trtlab.load("built.trtlab")
    data = study._data
    assert study.profiles[["min", "opt", "max"]].to_numpy().tolist() == [["1x8", "2x8", "4x8"]], (
        study.profiles
    )
    assert [(each.shape, each.input_data) for each in data.measurements] == [({"x": (3, 8)}, "as given")]
    assert [spec.dtype for spec in (*data.inputs, *data.outputs)] == ["FP32", "FP16"], data.outputs
    assert "REFIT" in data.build.flags, data.build.flags
    assert "TF32" not in data.build.flags, data.build.flags
    assert data.build.settings.workspace_bytes == 64 * 2**20
    assert "--warmUp" in study.notices[0], study.notices

    again = trtlab.parse_trtexec(study.trtexec)
    assert again["profiles"] == [{"x": ((1, 8), (2, 8), (4, 8))}], study.trtexec
    assert again["builder_flags"] == ["REFIT"], study.trtexec
    assert study.trtexec.startswith("trtlab convert") == bool(data.build.strongly_typed), study.trtexec

    load = ["--loadEngine=relu.plan", "--fp16", "--optShapes=x:3x8", "--loadInputs=x:x.bin", "--iterations=5"]
    assert main(["explore", *load, *ours, "-o", "loaded.trtlab"]) == 0
    loaded = trtlab.load("loaded.trtlab")._data
    assert [(each.shape, each.input_data) for each in loaded.measurements] == [({"x": (3, 8)}, "as given")]
    assert loaded.outputs[0].dtype == "FP16", loaded.outputs
