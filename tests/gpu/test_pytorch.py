"""Engines from PyTorch modules, checked against the modules' own answers."""

import os

import numpy as np
import pytest

import trtlab
from tests.zoo import OWN_CASES, PROFILES, exported, path_of
from tests.zoo.checks import ends
from trtlab.capture.runner import Runner

pytestmark = pytest.mark.gpu


@pytest.fixture
def options(backend, level):
    return {"backend": backend, "optimization_level": level, "iterations": 5, "progress": False}


@pytest.mark.parametrize(("device", "dtype"), [("cpu", "float32"), ("cuda", "float16"), ("cuda", "bfloat16")])
def test_the_engine_answers_as_the_module_does(device, dtype, options, tmp_path):
    from tests.torch_modules import TOKEN_PROFILE, Tagger, tokens, torch

    if device == "cuda" and not torch.cuda.is_available():
        device = "cpu"
    module = Tagger().to(device, getattr(torch, dtype))
    engine = tmp_path / "tagger.engine"
    study = trtlab.explore(
        module, TOKEN_PROFILE, inputs=tokens(), shapes=["ids:1x1", "ids:4x16"], save_engine=engine, **options
    )
    assert module.training and module.positions.device.type == device
    by_line = study.breakdown(by="source", shape="max")
    placed = by_line.share[by_line.name.str.startswith("torch_modules.py:")].sum()
    assert placed > 0.5, by_line.to_string()

    given = tokens(3, 7)
    with Runner(engine) as runner:
        runner.open()
        outputs = runner.infer("ids:3x7,mask:3x7", inputs=given)
    expected = module.eval()(**{name: tensor.to(device) for name, tensor in given.items()})
    for name, tensor in expected.items():
        wanted = tensor.detach().float().cpu().numpy()
        error = np.linalg.norm(outputs[name].astype(np.float32) - wanted) / np.linalg.norm(wanted)
        assert error < 0.03, (name, error)
        assert outputs[name].dtype.name == dtype


@pytest.mark.parametrize(("name", "exporter"), OWN_CASES)
def test_every_runtime_reads_the_opset_of_our_export(name, exporter, options, tmp_path):
    """With the exports in TRTLAB_TEST_MODELS this needs no PyTorch."""
    folder = os.environ.get("TRTLAB_TEST_MODELS") or tmp_path
    if not path_of(folder, name, exporter).exists():
        pytest.importorskip("transformers", reason="exporting needs PyTorch and transformers")
    path = exported(folder, name, exporter)
    profile = PROFILES[name]
    study = trtlab.explore(path, profile, shapes=ends(profile), accuracy=True, kernel_trace=False, **options)
    assert study.accuracy.cosine.min() > 0.999, study.accuracy.to_string()
    assert not any("opset" in notice for notice in study.notices), study.notices
