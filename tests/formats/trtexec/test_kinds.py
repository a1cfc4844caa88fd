"""Each kind of file, read alone."""

import json

import pandas as pd
import pytest

import trtlab
from tests.formats import written
from tests.recorded import DATA
from trtlab.analysis.exports import key_figures


@pytest.fixture
def load(tmp_path):
    return lambda text: trtlab.load(written.folder(tmp_path, {"file": text}) / "file")


def said(study, words):
    return any(words in notice for notice in study.notices)


def test_a_summary_fills_the_latency_row_without_samples(load):
    study = load(written.run_log(compute=2))
    row = study.latency.iloc[0]
    assert study.source == "TensorRT 10.3.0 on Orin"
    assert list(row[["shape", "median_ms", "p90_ms", "p99_ms", "host_latency_ms"]]) == [
        "x:4x8",
        2,
        2.4,
        3,
        2.5,
    ]
    assert list(row[["throughput_qps", "samples", "cuda_graph", "h2d_ms"]]) == [100, 20, True, 0.25]
    assert row[["iqr_ms", "noisy", "first_run_ms"]].isna().all()
    assert study._data.measurements[0].compute_ms == ()
    assert study.latency.attrs["origin"]["median_ms"] == "measured by trtexec"


def test_the_build_options_of_a_run_that_built_nothing_are_ignored(load):
    study = load(written.run_log())
    assert study.profiles.empty
    assert "Precision" not in key_figures(study._data)["options"]


def test_a_build_log(load):
    study = load(written.build_log())
    figures = key_figures(study._data)
    assert study.profiles[["min", "opt", "max"]].to_numpy().tolist() == [
        ["1x8", "4x8", "16x8"],
        ["32x8", "32x8", "64x8"],
    ]
    assert [figures[key] for key in ("activation_bytes", "scratch_bytes", "weights_bytes")] == [
        2048,
        32,
        9000,
    ]
    assert key_figures(study._data, profile=0)["activation_bytes"] == study._data.memory.context_bytes == 4096
    assert key_figures(study._data, profile=0)["scratch_bytes"] == 64
    assert (study.name, figures["options"]["Model"]) == ("net.onnx", "net.onnx")
    assert "ada" not in json.dumps(figures)


def test_the_summary_of_tensorrt_7(load):
    lines = [
        "Timing trace has 0 queries over 3 s",
        "Host Latency",
        "median: 7 ms (end to end 10 ms)",
        "throughput: 0 qps",
        "Enqueue Time",
        "median: 0.4 ms",
        "GPU Compute",
        "median: 5 ms",
        "percentile: 6 ms at 99%",
    ]
    row = load(written.logged(lines, "--onnx=a.onnx")).latency.iloc[0]
    assert list(row[["median_ms", "p99_ms", "host_latency_ms", "enqueue_ms"]]) == [5, 6, 7, 0.4]
    assert row[["throughput_qps", "samples"]].isna().all()


@pytest.mark.parametrize(
    ("printed", "version"), [("8001", "8.0.1"), ("8502", "8.5.2"), ("101601", "10.16.1")]
)
def test_versions(load, printed, version):
    text = written.logged([], "").replace("100300", printed)
    assert load(text).source.startswith(f"TensorRT {version} on")


def test_a_failed_run_says_why(load, tmp_path):
    study = load(
        written.logged(["|[03/04/2025-09:00:00] [E] [TRT] No such plugin"], "--onnx=a.onnx", "FAILED")
    )
    assert said(study, "FAILED. The cause: No such plugin")
    assert "A trtexec run FAILED" in study.to_html(tmp_path / "x.html").read_text(encoding="utf-8")


def test_shapes_with_colons_and_shape_tensors(load):
    lines = [
        "Set input shape tensor size to: 2x16",
        "Input binding for x:0 with dimensions 4x8 is created.",
        "Input binding for size with dimensions 2 is created.",
        written.metric("GPU Compute Time", 1),
    ]
    assert load(written.logged(lines, "")).latency["shape"][0] == "'x:0':4x8,size:2x16"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["Profile: Enabled", "Separate profiling: Disabled"], "profiler on"),
        (["Streams: 4"], "4 streams"),
        (["Batch: 8"], "implicit batch"),
    ],
)
def test_a_latency_that_is_not_that_of_one_undisturbed_query(load, options, words):
    assert said(load(written.run_log(options=options)), words)


def test_a_trace_drops_its_warm_up(load):
    study = load(written.times(first=0, rows=30))
    row, figures = study.latency.iloc[0], key_figures(study._data)
    assert list(row[["median_ms", "max_ms", "host_latency_ms", "samples", "enqueue_ms"]]) == [
        1,
        1,
        1.5,
        10,
        0.05,
    ]
    assert row.throughput_qps == pytest.approx(10 / 0.0915)
    assert (figures["times_count"], figures["warmup_rows"]) == (30, 20)
    assert said(study, "default of 200 ms")


def test_enqueue_times_with_too_few_digits_are_missing(load):
    assert load(written.times(first=5000)).latency.enqueue_ms.isna().all()


def test_a_trace_of_tensorrt_7(load):
    text = written.times().replace("h2dMs", "inMs").replace("d2hMs", "outMs").replace("H2d", "In")
    row = load(text.replace("D2h", "Out")).latency.iloc[0]
    assert list(row[["median_ms", "h2d_ms", "host_latency_ms"]]) == [1, 0.25, 1.5]
    assert row.enqueue_ms is pd.NA


def test_a_profile_with_only_averages(load):
    rows = [
        {key: value for key, value in row.items() if key != "medianMs"}
        for row in json.loads(written.profile())
    ]
    timings = load(json.dumps(rows)).timings
    assert timings.average_ms.tolist() == [0.1, 0.2, 0.3]
    assert timings.median_ms.isna().all()


def test_a_profile_with_unescaped_names_and_nan(load):
    names = ['say "hi"', r"C:\models\x", "plain"]
    assert load(written.profile(names=names).replace(": 33", ": -nan")).timings.name.tolist() == names


@pytest.mark.parametrize(
    ("lines", "median"),
    [
        (
            [
                "   Layer   Time (ms)   Avg. Time (ms)   Time %",
                "  [a] 7   1.00   0.1000   100.0",
                "  Total 1.00 0.1 100.0",
            ],
            pd.NA,
        ),
        (
            [
                "Layer Time (ms) Avg. Time (ms) Median Time (ms) Time %",
                "[a] 7 1.00 0.1 0.09 100.0",
                "Total 1 0.1 0.09 100",
            ],
            0.09,
        ),
        ([written.TABLE[1], " 1.00 0.1000 0.0900 100.0   [a] 7", " 1.00 0.1000 0.0900 100.0   Total"], 0.09),
    ],
)
def test_the_three_tables(load, lines, median):
    timings = load(written.logged(lines, "")).timings
    assert [timings[key].tolist() for key in ("name", "average_ms", "median_ms")] == [
        ["[a] 7"],
        [0.1],
        [median],
    ]


def test_the_one_line_listing(load):
    study = load(written.logged(written.ONE_LINE, ""))
    row = study.layers.iloc[0]
    assert study.layers.name.tolist() == ["a, b [x]", "call_myl1_0"]
    assert (row.outputs, row.input_dims, row.weights_bytes) == (("{t, 1}", "y"), (-1, 8), 1600)
    assert (row.onnx_nodes, row.tactic, row.stream) == (("a", "b, Note: c"), "0x05", 1)
    assert study.layer_info("a, b [x]")["Kernel"] == [5, 5]
    assert study.tensors.role.tolist() == ["input", "activation", "output"]
    assert study.tensors.size_bytes.tolist() == [pd.NA, pd.NA, 4]


def test_names_alone_in_a_log(load):
    study = load(written.logged(["Layers:", "|a + b", "|c", "|", "|Bindings:", "|x"], ""))
    assert study.layers.name.tolist() == ["a + b", "c"]


def test_the_builders_listing(load):
    layers = load(written.logged(written.BUILDER, "")).layers
    assert layers.inputs.tolist() == [("x",), ("t0", "(Unnamed Layer* 2) [C]_out"), ()]
    assert layers.input_dims.tolist() == [(-1, 8), (-1, 8), None]
    assert layers.weights_bytes.isna().all()


def test_the_last_of_several_builds_in_a_python_log(load):
    def build(size):
        lines = [
            "Max Scratch Memory: 0 bytes",
            f"Total Activation Memory: {size} bytes",
            "Engine generation completed in 1 seconds.",
        ]
        return "".join(f"[07/07/2026-06:12:18] [TRT] [I] {line}\n" for line in lines)

    study = load(build(900) + build(100))
    assert study._data.memory.context_bytes == 100
    assert said(study, "2 builds")


def test_metadata_of_trex(load):
    study = load(written.METADATA)
    row = study.latency.iloc[0]
    assert list(row[["shape", "median_ms", "p99_ms", "host_latency_ms", "cuda_graph"]]) == [
        "x:4x8",
        1,
        1.5,
        1.5,
        False,
    ]
    assert row[["h2d_ms", "p90_ms", "samples"]].isna().all()
    assert said(load(written.METADATA.replace("1.0 ms", "soon")), '"GPU Compute Time" are not numbers')
    assert load('[{"Name": "TITAN", "ComputeCapability": [7, 5]}]').source.endswith("on TITAN")


def test_io_tensors_give_the_inputs_and_profiles():
    study = trtlab.load(DATA / "recorded" / "rtx1.6-encoder" / "layers.json")
    assert study.profiles["max"].tolist() == ["32x512", "8x64"]
    assert study.layers.profile.value_counts().tolist() == [105, 63]
    assert [spec.dims for spec in study._data.outputs] == [(None, None, 768)]


def test_unknown_types_and_fields_are_kept_and_wrong_ones_are_unknown(load):
    tensor = {"Name": "x", "Dimensions": "1x8", "Datatype": "Posit8"}
    entry = {"Name": "a", "LayerType": "Warp9", "Inputs": [tensor], "StreamId": "0", "Novel": {"k": 1}}
    study = load(json.dumps({"Layers": [entry]}))
    assert list(study.layers.iloc[0][["type", "input_type", "input_dims"]]) == ["Warp9", "Posit8", None]
    assert study.layer_info("a") == entry
    assert said(study, '"Dimensions", "StreamId"')
    with pytest.raises(trtlab.InputError, match='Did you mean "a"'):
        study.layer_info("aa")
