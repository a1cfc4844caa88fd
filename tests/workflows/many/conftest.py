import pytest


@pytest.fixture(autouse=True)
def _locks_of_its_own(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRTLAB_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))
