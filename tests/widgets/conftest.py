import pytest

import trtlab


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with trtlab.Lab() as lab:
        yield lab
