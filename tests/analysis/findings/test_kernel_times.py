"""Findings in studies with a kernel trace."""

import pandas as pd
import pytest
from msgspec.structs import replace

from tests.analysis.findings.test_findings import conv, engine, found, sweep
from tests.traced import traced_t5
from trtlab.analysis.summary import summarize
from trtlab.core.study.kernels import Kernel, KernelTrace
from trtlab.views.findings import describe_findings


def traced(data, *kernel_ms_by_shape):
    """Give each layer one kernel at each shape, or none where its time is 0."""
    measurements = []
    for measurement, times in zip(data.measurements, kernel_ms_by_shape, strict=True):
        timed = zip(data.layers, times, strict=True)
        kernels = tuple(Kernel("kernel", 0, ms, layer=layer.name) for layer, ms in timed if ms)
        measurements.append(replace(measurement, trace=KernelTrace(kernels, sum(times), runs=1)))
    return replace(data, measurements=tuple(measurements))


def mixed_engine():
    """The profiler gives 1 ms for each of its five layers."""
    return engine(conv(), ("Reformat", "FP32", 64), conv("FP32"), ("Reformat", "FP16", 64), conv())


def test_findings_rank_by_kernel_time_and_keep_the_profilers_cost():
    assert list(found(mixed_engine())) == ["reformat", "fp32_layers"]
    assert "by the profiler" in found(mixed_engine())["reformat"].evidence
    assert pd.isna(found(mixed_engine())["reformat"].kernel_cost_ms)

    data = traced(mixed_engine(), [0.5, 0.04, 0.9, 0.06, 0.5])
    assert list(found(data)) == ["fp32_layers", "reformat"]
    reformat = found(data)["reformat"]
    assert (reformat.cost_ms, reformat.share) == (2, 0.4)
    assert (reformat.kernel_cost_ms, reformat.kernel_share) == pytest.approx((0.1, 0.05))
    assert reformat.layers == ("layer3", "layer1")
    assert "0.1 ms of all kernels' 2 ms" in reformat.evidence
    assert describe_findings(summarize(data))["found"][1]["cost"] == "up to 0.100 ms (5.0% of kernel time)"


def test_layers_whose_time_is_only_the_profilers_overhead_are_no_finding():
    assert list(found(traced(mixed_engine(), [0.5, 0.01, 0.9, 0, 0.5]))) == ["fp32_layers"]


def test_growth_that_the_profilers_overhead_hides_shows_in_kernel_time():
    data = sweep({64: 1.0, 128: 2.2}, dim="sequence")
    assert "superlinear" not in found(data)
    growth = found(traced(data, [0.5], [1.7]))["superlinear"]
    assert (growth.cost_ms, growth.kernel_cost_ms) == pytest.approx((0.2, 0.7))
    assert "their kernel time 3.4 times" in growth.evidence


def test_a_launch_bound_shape_costs_what_a_graph_saved():
    data = traced(sweep({1: 0.04}, enqueue_ms=(0.04,) * 30, graph_ms=0.02), [0.01])
    launches = found(data)["launch_bound"]
    assert (launches.cost_ms, launches.share) == pytest.approx((0.02, 0.5))
    assert "idles for 0.03 ms of each run. As a CUDA graph it took 0.02 ms." in launches.evidence


def test_a_traced_myelin_layer_is_not_called_hidden():
    note = describe_findings(summarize(traced_t5("trt8.6")))["note"]
    assert "the inside of Myelin" not in note
    assert "their time is divided by module" in note
