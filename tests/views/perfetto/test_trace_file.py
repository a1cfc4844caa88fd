import json
from collections import defaultdict

import pytest
from msgspec.structs import replace

from tests.traced import RUNTIMES, traced_t5
from tests.views.studies import changed, hostile, on_cpu, synthetic
from trtlab import InputError, Study
from trtlab.core.study.kernels import Kernel, KernelTrace


def written(data, tmp_path, **where):
    return json.loads(Study(data).to_trace(tmp_path / "run.json", **where).read_text())


def tracks(document):
    """Each track's slices, with their `parents`. It fails if one lies only partly inside another."""
    events = document["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    found = defaultdict(list)
    stacks = defaultdict(list)
    for event in sorted((event for event in events if event["ph"] == "X"), key=lambda event: event["ts"]):
        start = round(event["ts"] * 1000)
        end = start + round(event["dur"] * 1000)
        stack = stacks[event["tid"]]
        while stack and stack[-1]["end"] <= start:
            stack.pop()
        assert 0 <= start < end
        assert not stack or end <= stack[-1]["end"], event["name"]
        piece = event | {"start": start, "end": end, "parents": list(stack)}
        stack.append(piece)
        found[names[event["tid"]]].append(piece)
    return found


def of_category(slices, category):
    return [piece for piece in slices if piece["cat"] == category]


def traced(*kernels):
    return changed(synthetic(), trace=KernelTrace(kernels, busy_ms=0.01, runs=5))


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("shape", ["min", "max"])
def test_each_kernel_keeps_its_duration_and_lies_in_its_layer_and_module(runtime, shape, tmp_path):
    data = traced_t5(runtime)
    document = written(data, tmp_path, shape=shape)
    rows = Study(data).kernels
    rows = rows[rows["shape"] == document["otherData"]["shape"]]
    kernels = of_category(tracks(document)["Stream 0"], "kernel")
    assert [kernel["name"] for kernel in kernels] == rows.name.tolist()
    assert [kernel["dur"] / 1000 for kernel in kernels] == pytest.approx(rows.duration_ms.tolist())
    for kernel, layer, module in zip(kernels, rows.layer, rows.module.fillna(""), strict=True):
        assert [parent["name"] for parent in of_category(kernel["parents"], "layer")] == [layer]
        assert "/".join(parent["name"] for parent in of_category(kernel["parents"], "module")) == module


def test_a_module_has_its_kernels_time_and_a_layer_its_floor(tmp_path):
    slices = tracks(written(traced_t5(), tmp_path, shape="max"))["Stream 0"]
    rows = Study(traced_t5()).breakdown(shape="max").set_index("name")
    kernel_ms = sum(piece["args"]["kernel_ms"] for piece in slices if piece["name"] == "DenseReluDense")
    assert kernel_ms == pytest.approx(rows.time_ms["block.*/layer.1/DenseReluDense"])
    args = next(
        piece["args"] for piece in slices if piece["args"].get("onnx_nodes", "").endswith("wo/MatMul")
    )
    assert (args["flops"], args["bound"]) == (2 * 16 * 256 * 2048 * 512, "compute")


def test_it_says_where_the_figures_come_from(tmp_path):
    document = written(traced_t5(), tmp_path, shape={"batch": 1}, profile=0)
    (note,) = tracks(document)["Read me"]
    assert "Tracing widens the gaps" in note["name"]
    assert note["args"] == document["otherData"]
    assert "CUPTI" in note["args"]["origin"] and "H100" in note["args"]["source"]


def test_streams_overlap_but_the_kernels_of_one_do_not(tmp_path):
    data = traced(
        Kernel("a", 0, 0.005, 0, "flat"),
        Kernel("b", 0.001, 0.005, 1, "linear"),
        Kernel("c", 0.004, 0.002, 0, "square"),
        Kernel("memset", 0.020, 0.001, 0),
    )
    found = tracks(written(data, tmp_path))
    spans = {name: [(k["start"], k["end"]) for k in of_category(found[name], "kernel")] for name in found}
    assert spans["Stream 0"] == [(0, 5000), (5000, 7000), (20000, 21000)]
    assert spans["Stream 1"] == [(1000, 6000)]
    assert of_category(found["Stream 0"], "kernel")[1]["args"]["traced_start_ms"] == 0.004


def test_a_damaged_trace_still_nests(tmp_path):
    data = traced(Kernel("a", -1, 0, 0, "flat"), Kernel("b", 1e308, -3, 0, "?"), Kernel("c", 0, 1e308, 0))
    assert len(of_category(tracks(written(data, tmp_path))["Stream 0"], "kernel")) == 3


def test_without_a_trace_the_profilers_times_lie_end_to_end(tmp_path):
    found = tracks(written(on_cpu(synthetic()), tmp_path))
    spans = [(piece["name"], piece["start"], piece["end"]) for piece in found["Layers end to end"]]
    assert spans == [("flat", 0, 500_000), ("linear", 500_000, 540_000), ("square", 540_000, 541_600)]
    assert "laid end to end" in found["Read me"][0]["name"]
    assert "on the CPU" in found["Read me"][0]["args"]["origin"]


def test_names_stay_text(tmp_path):
    assert all(event["name"].isprintable() for event in written(hostile(), tmp_path)["traceEvents"])


@pytest.mark.parametrize(
    "data", [changed(synthetic(), layer_times=()), replace(synthetic(), measurements=())]
)
def test_with_no_times_nothing_is_written(data, tmp_path):
    with pytest.raises(InputError, match=r"trtlab\.explore"):
        Study(data).to_trace(tmp_path / "run.json")
    assert not list(tmp_path.iterdir())
