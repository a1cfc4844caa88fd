import json
import os
from pathlib import Path

import pytest

import trtlab
from tests.formats.expectations import check
from tests.recorded import DATA

CORPUS = os.environ.get("TRTLAB_CORPUS")
SETS = sorted(path.parent.name for path in Path(CORPUS).glob("*/manifest.json")) if CORPUS else ["every set"]

#: These are several engines, and so are for `compare`.
SEVERAL_ENGINES = {"build-per-batch"}
CASES = [folder for folder in sorted((DATA / "cases").iterdir()) if folder.name not in SEVERAL_ENGINES]


def saves_exactly(folder, tmp_path):
    study = trtlab.load(folder)
    study.save(tmp_path / "saved.trtlab")
    return trtlab.load(tmp_path / "saved.trtlab") == study


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_a_case(folder, capsys, tmp_path):
    check(folder, json.loads((folder / "expect.json").read_bytes()), capsys, tmp_path)
    assert saves_exactly(folder, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", SETS)
def test_a_set_of_the_corpus(corpus, name, capsys, tmp_path):
    check(corpus / name, json.loads((corpus / name / "manifest.json").read_bytes()), capsys, tmp_path)
    assert saves_exactly(corpus / name, tmp_path)


@pytest.mark.parametrize(
    ("layers", "profile"),
    [
        ("trt8-mobilenet-qat/graph.json", "trt8-resnet18-qat/profile.json"),
        ("trt10.16-mnist/graph.log", "trt10.16-mnist-profile-log/run.log"),
    ],
)
def test_a_real_profile_of_another_engine(corpus, layers, profile):
    with pytest.raises(trtlab.InputError, match=f'{Path(profile).name}" is a profile of another engine'):
        trtlab.load(corpus / layers, corpus / profile)
