import pytest

import trtlab
from tests import planted
from tests.workflows.tune.noisy_gpu import NoisyGpu


@pytest.fixture(autouse=True)
def _locks_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("TRTLAB_LOCK_DIR", str(tmp_path))


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    return planted.planted(depth=1).save(tmp_path_factory.mktemp("healthy"))


@pytest.fixture(scope="session")
def overflowing(tmp_path_factory):
    return planted.planted("large_exponential", depth=1).save(tmp_path_factory.mktemp("overflowing"))


@pytest.fixture
def gpu(monkeypatch):
    return lambda **behaviour: NoisyGpu(**behaviour).install(monkeypatch)


@pytest.fixture
def tune(healthy):
    def run(model=healthy, profiles=planted.PROFILE, **options):
        return trtlab.tune(model, profiles, progress=False, **options)

    return run
