"""A tuning on real engines. TensorRT builds slowly, so there it tries only FP16 and CUDA graphs."""

import os
from pathlib import Path

import msgspec
import pytest

import trtlab
from trtlab.network import samples
from trtlab.workflows.tune import search

pytestmark = pytest.mark.gpu

PROFILE = {"batch": (1, 1, 2), "sequence": (16, 32, 32)}


def test_a_small_encoder_gains_and_its_engine_is_handed_over(backend, level, tmp_path, monkeypatch):
    budget = 35
    if backend != "rtx":
        budget = 150
        every_change = search.changes_for
        monkeypatch.setattr(
            search,
            "changes_for",
            lambda *given: [each for each in every_change(*given) if each.label in ("FP16", "CUDA graphs")],
        )
    tuning = trtlab.tune(
        samples.encoder(), PROFILE, budget=budget, backend=backend, optimization_level=level, progress=False
    )
    data = tuning._data
    if folder := os.environ.get("TRTLAB_TEST_KEEP"):
        Path(folder, f"{backend}-tuning-encoder.json").write_bytes(msgspec.json.encode(data))
    seen = f"{tuning.trials.to_string()}\n{data.steps}\n{tuning.notices}"

    assert "failed" not in set(tuning.trials["outcome"]), seen
    assert tuning.verdict == "faster" and data.seconds <= budget, seen
    assert data.best_error <= 0.02, seen
    saved_ms = data.steps[0].timing.median_ms - data.steps[-1].timing.median_ms
    assert tuning.trials["saved_ms"].sum() == pytest.approx(saved_ms), seen
    assert len(data.other_shapes) == 2 and len(tuning.best.timings) and data.best.graph is not None, seen
    engine = tuning.save_engine(tmp_path / "best.engine")
    assert engine.stat().st_size == data.best.memory.engine_bytes, seen
