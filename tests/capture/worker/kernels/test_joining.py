import gzip
import sys
from pathlib import Path

import msgspec
import pytest

from trtlab.capture.worker.kernels.demangling import demangled
from trtlab.capture.worker.kernels.joining import busy_ns, typical_run
from trtlab.capture.worker.kernels.records import Launch, RangeEdge, Records

RECORDED = Path(__file__).parents[3] / "data" / "traces" / "rtx1.6-encoder.cupti.json.gz"


class Recording(msgspec.Struct):
    records: Records
    run_starts_ns: list[int]
    layer_names: set[str]


def add_launch(records, call_ns, ranges, name="kernel", duration_ns=1000, stream=7):
    """A launch that the host makes inside these ranges, and that the GPU runs long after they have closed."""
    correlation = len(records.launches) + 1
    for depth, range_name in enumerate(ranges):
        range_id = len(records.range_edges)
        records.range_edges.append(RangeEdge(call_ns - 10 + depth, range_id, range_name))
        records.range_edges.append(RangeEdge(call_ns + 10 - depth, range_id, None))
    records.call_times_ns[correlation] = call_ns
    start_ns = call_ns + 500
    records.launches.append(Launch(name, start_ns, start_ns + duration_ns, stream, correlation))


def test_every_kernel_of_a_real_recording_finds_its_layer():
    recording = msgspec.json.decode(gzip.decompress(RECORDED.read_bytes()), type=Recording)
    trace = typical_run(recording.records, recording.run_starts_ns, recording.layer_names)
    assert trace.runs == 3
    assert len(trace.kernels) * 3 == len(recording.records.launches)
    assert all(kernel.layer in recording.layer_names for kernel in trace.kernels)
    for kernel in trace.kernels:
        if kernel.name.startswith("__myl_"):  # Such a kernel and its layer are named alike.
            assert kernel.layer.rpartition("_myl")[0] == kernel.name.rpartition("_0x")[0]
    assert trace.busy_ms == pytest.approx(sum(kernel.duration_ms for kernel in trace.kernels), rel=0.05)


def test_a_myelin_layers_inner_range_is_kept():
    records = Records()
    add_launch(records, 1000, ["enqueue", "{ForeignNode[a...b]}", "myelinGraphExecute ", "a+b"])
    add_launch(records, 3000, ["enqueue", "{ForeignNode[a...b]}", "myelinGraphExecute "], stream=3)
    add_launch(records, 5000, [])
    trace = typical_run(records, [0], {"{ForeignNode[a...b]}"})
    assert [(kernel.layer, kernel.inner_range, kernel.stream) for kernel in trace.kernels] == [
        ("{ForeignNode[a...b]}", "a+b", 0),
        ("{ForeignNode[a...b]}", None, 1),
        (None, None, 0),
    ]
    assert [kernel.start_ms for kernel in trace.kernels] == [0, 0.002, 0.004]


def test_durations_are_medians_over_the_runs_that_took_the_usual_branch():
    records = Records()
    runs = [("else", 50_000), ("then", 1000), ("then", 9000), ("then", 2000)]
    starts_ns = [100_000 * (index + 1) for index in range(len(runs))]
    for start_ns, (layer, duration_ns) in zip(starts_ns, runs, strict=True):
        add_launch(records, start_ns + 100, [layer], duration_ns=duration_ns)
    trace = typical_run(records, starts_ns, {"then", "else"})
    (kernel,) = trace.kernels
    assert (kernel.layer, kernel.duration_ms, trace.busy_ms, trace.runs) == ("then", 0.002, 0.002, 3)


def test_a_run_with_an_untimed_launch_gives_no_trace():
    records = Records(launches=[Launch("kernel", 0, 0, 7, 1)], call_times_ns={1: 100})
    assert typical_run(records, [0], set()) is None


def test_busy_time_counts_overlapping_streams_once():
    spans = [(10, 50), (20, 30), (40, 70), (100, 110)]
    assert busy_ns(Launch("kernel", start, end, 0, 0) for start, end in spans) == 70


@pytest.mark.skipif(sys.platform != "linux", reason="names are demangled on Linux")
def test_mangled_names_are_made_readable():
    assert demangled("_ZN8nvinfer14copyIfEEvPT_") == "void nvinfer1::copy<float>(float*)"
    assert demangled("_Znot mangled") == "_Znot mangled"
    assert demangled("sm90_xmma_gemm") == "sm90_xmma_gemm"
