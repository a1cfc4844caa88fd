"""The kernel trace, the CUDA graph's time, the second block of memory and the peaks."""

import os
import statistics

import pytest

import trtlab
from tests import models
from trtlab.capture.passes import peaks
from trtlab.capture.passes.kernels import NOT_TRACED
from trtlab.cli import main

pytestmark = pytest.mark.gpu

TWO_PROFILES = [{"batch": (1, 2, 4), "sequence": 32}, {"batch": 64, "sequence": 128}]
SHAPES = [{"batch": 1, "sequence": 32}, {"batch": 64, "sequence": 128}]

#: Takes CUPTI in each worker before trtlab can, as Nsight does.
OTHER_TOOL = """
import ctypes
from cuda.pathfinder import load_nvidia_dynamic_lib
cupti = ctypes.CDLL(load_nvidia_dynamic_lib("cupti").abs_path)
assert cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None, None) == 0
"""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels") / "encoder.engine"


@pytest.fixture(scope="module")
def study(encoder_path, engine, backend, level):
    options = {"backend": backend, "optimization_level": level, "save_engine": engine}
    return trtlab.explore(encoder_path, TWO_PROFILES, precision="fp16", shapes=SHAPES, **options)


def skip_if_shared(study):
    if study.latency.other_processes.any() or any("Another process" in text for text in study.notices):
        pytest.skip("another process is using the GPU")


def test_each_kernel_is_joined_to_a_layer_of_its_profile(study):
    data = study._data
    assert len(data.measurements) == 2
    for measurement in data.measurements:
        trace = measurement.trace
        assert trace is not None, study.notices
        names = {layer.name for layer in data.layers if layer.profile == measurement.profile}
        total_ms = sum(kernel.duration_ms for kernel in trace.kernels)
        placed_ms = sum(kernel.duration_ms for kernel in trace.kernels if kernel.layer in names)
        assert placed_ms >= 0.99 * total_ms
        assert len(trace.kernels) > 10
        assert all(min(kernel.grid + kernel.block) > 0 for kernel in trace.kernels if kernel.registers)
        assert 0 < trace.empty_launch_ms < 0.01


def test_the_time_is_placed_in_the_models_modules(study):
    for shape in SHAPES:
        breakdown = study.breakdown(shape=shape)
        assert breakdown.attrs["coverage"]["in_module"] >= 0.85
        assert breakdown.share[breakdown.name.str.contains("attention")].sum() > 0.2


def test_busy_time_lies_under_the_graphs_time_and_that_under_the_latency(study):
    skip_if_shared(study)
    for measurement in study._data.measurements:
        median_ms = statistics.median(measurement.compute_ms)
        assert 0.4 * measurement.graph_ms < measurement.trace.busy_ms < 1.05 * measurement.graph_ms
        assert measurement.graph_ms < 1.05 * median_ms
        first_block_ms = statistics.median(measurement.placement.first_block_ms)
        assert first_block_ms == pytest.approx(median_ms, rel=0.3)


def test_an_engine_is_traced_too_and_the_option_turns_it_all_off(study, engine):
    options = {"shapes": ["ids:1x32,mask:1x32"], "iterations": 10}
    (traced,) = trtlab.explore(engine, **options)._data.measurements
    kernels = study._data.measurements[0].trace.kernels
    assert [kernel.name for kernel in traced.trace.kernels] == [kernel.name for kernel in kernels]

    plain = trtlab.explore(engine, kernel_trace=False, **options)._data
    (measurement,) = plain.measurements
    assert (measurement.trace, measurement.graph_ms, measurement.placement, plain.peaks) == (None,) * 4
    assert not any(notice.startswith(NOT_TRACED) for notice in plain.notices)


def test_where_cupti_is_taken_the_study_says_so_once(study, engine, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(OTHER_TOOL)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    untraced = trtlab.explore(engine, shapes=["ids:1x32,mask:1x32", "ids:2x32,mask:2x32"], iterations=10)
    (notice,) = [notice for notice in untraced.notices if "Kernels were not traced" in notice]
    assert "taken by another tool" in notice
    assert all(measurement.trace is None for measurement in untraced._data.measurements)
    assert untraced.timings.median_ms.notna().all()


@pytest.mark.parametrize("model", [models.branch, models.loop])
def test_control_flow_is_traced(model, backend, level):
    study = trtlab.explore(model(), backend=backend, optimization_level=level, iterations=10)
    assert all(measurement.trace.kernels for measurement in study._data.measurements), study.notices
    assert study.timings.median_ms.notna().all()


def test_both_blocks_are_timed_as_graphs_where_the_samples_are(study, engine):
    graphed = trtlab.explore(engine, shapes=["ids:1x32,mask:1x32"], cuda_graph=True)
    latency = graphed.latency.iloc[0]
    assert latency.graph_ms == pytest.approx(latency.median_ms)
    assert latency.second_block_ms > 0
    skip_if_shared(graphed)
    assert latency.second_block_ms == pytest.approx(latency.median_ms, rel=0.3)


def test_peaks_are_measured_once(study, engine, monkeypatch, capsys):
    monkeypatch.setattr(peaks, "_measured", {})
    options = {"shapes": ["ids:1x32,mask:1x32"], "iterations": 10}
    first = trtlab.explore(engine, **options)
    skip_if_shared(first)
    rates = first._data.peaks
    print(rates)
    assert 1e10 < rates.bytes_per_s < 1e14
    assert all(1e11 < rate < 1e17 for rate in rates.flops_per_s.values())

    monkeypatch.setattr(peaks, "_measured", {})
    assert trtlab.explore(engine, **options)._data.peaks == rates
    assert main(["cache"]) == 0
    assert "copy  peak rate" in capsys.readouterr().out


def test_narrower_precisions_have_higher_peaks(backend, monkeypatch):
    precisions = ["FP32", "TF32", "FP16", "INT8"]
    if backend == "rtx":
        precisions += ["BF16", "FP8"]
    monkeypatch.setattr(peaks, "precisions_in", lambda data: precisions)
    study = trtlab.explore(models.relu(), {"batch": 1}, backend=backend, iterations=10)
    skip_if_shared(study)
    rates = study._data.peaks.flops_per_s
    print(study._data.peaks)
    assert list(rates.keys() ^ precisions) == [], study.notices
    assert rates["TF32"] < rates["FP16"] <= rates["INT8"]
    if backend != "rtx":  # Its MatMul runs at the rate of TF32 even with that turned off.
        assert rates["FP32"] < rates["TF32"]
