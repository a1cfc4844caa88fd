from pathlib import Path

import msgspec
import pytest

import trtlab
from tests import serving_checks
from trtlab.workflows.capacity.capacity_data import CapacityData
from trtlab.workflows.capacity.caveats import SHARED_GPU

pytestmark = pytest.mark.gpu


def test_an_engine_gets_a_plan_that_a_replay_proves(backend, level, tmp_path):
    """An engine's dims have no names, so this also finds the batch by its place."""
    engine = tmp_path / "attention.engine"
    profile = {"batch": (1, 2, 2), "length": (8, 8, 8)}
    options = {"backend": backend, "progress": False}
    trtlab.build(serving_checks.attention(), engine, profile, optimization_level=level, **options)
    result = trtlab.capacity(engine, p99_ms=50, workload=["x:1x8x64"], memory_budget="8GiB", **options)
    data = result._data
    print(result.options.head(8).to_string(), result.replay.to_string(), *result.notices, sep="\n")

    assert data.traffic.why_unbatched is None
    assert set(result.options.max_batch) == {1, 2}
    assert set(result.options.contexts) == {1, 2, 3, 4, 6, 8}
    assert set(result.options.cuda_graph) == {False, True}
    assert (result.options.memory_bytes > 50 << 20).all()
    assert Path(data.engine_path).read_bytes() == engine.read_bytes()
    assert msgspec.json.decode(msgspec.json.encode(data), type=CapacityData).options == data.options
    if SHARED_GPU in result.notices:
        pytest.skip("Another process was on the GPU, so the verdict says nothing.")
    assert result.verdict in ("proved", "proved at a lower rate")
    assert result.replay.p99_ms.iloc[-1] <= 50 and result.replay.requests.iloc[-1] >= 1000
