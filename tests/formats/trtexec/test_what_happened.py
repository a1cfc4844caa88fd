"""Logs whose flags, wrapping, rounding or copies could pass for something that did not happen."""

import json
import textwrap
import zipfile

import pytest

import trtlab
from tests.formats import written
from tests.formats.written import folder
from tests.recorded import DATA
from trtlab.formats.inspector import parse_inspector
from trtlab.formats.trtexec.log.wrapping import unwrap

CASES = DATA / "cases"


def load(root, text):
    return trtlab.load(folder(root, {"run.log": text}))


def at_column(line, width):
    return [line[start : start + width] for start in range(0, len(line), width)]


def at_column_stripped(line, width):
    return [part.rstrip() for part in at_column(line, width)]


def wrapped(text, wrap, width):
    return "\n".join("\n".join(wrap(line, width)) for line in text.split("\n"))


@pytest.mark.parametrize("wrap", [at_column, at_column_stripped, textwrap.wrap])
@pytest.mark.parametrize("width", [30, 41, 57, 72, 80, 100, 120, 132, 150])
def test_a_wrapped_log_gives_the_whole_logs_figures(tmp_path, wrap, width):
    text = written.run_log(more=written.TABLE)
    whole = load(tmp_path, text)
    study = load(tmp_path, wrapped(text, wrap, width))
    assert study._data.measurements == whole._data.measurements
    assert "is wrapped at" in study.notices[0]


def test_no_other_case_is_taken_for_wrapped():
    wrapped = [path.parent.name for path in CASES.glob("*/*") if unwrap(path.read_text("utf-8")).width]
    assert wrapped == ["wrapped-log"]


def test_an_overridden_shape_is_the_only_profile():
    (profile,) = trtlab.load(CASES / "shape-overridden-to-1")._data.profiles
    assert profile.min == profile.max == {"frames": (1, 3, 1, 1)}


def test_a_shape_that_defaults_at_run_time(tmp_path):
    line = "Shape missing for input with dynamic shape: xAutomatically setting shape to: 1x8"
    study = load(tmp_path, written.logged([line, written.metric("GPU Compute Time", 1)], "--loadEngine=a"))
    assert study.latency["shape"].tolist() == ["x:1x8"]
    assert "dynamic dim to 1" in study.notices[0]


def test_a_shape_flag_for_a_static_engine(tmp_path):
    study = load(tmp_path, written.run_log().replace("x with dimensions 4x8", "x with dimensions 1x8"))
    assert "asks for x:4x8, but ran at x:1x8" in study.notices[0]


def test_a_failed_capture_is_no_graph_run():
    assert trtlab.load(CASES / "cuda-graph-capture-failed").latency.cuda_graph.tolist() == [False]


@pytest.mark.parametrize(("version", "graph"), [("v100300", False), ("v110000", True)])
def test_an_excerpt_takes_its_versions_defaults(tmp_path, version, graph):
    text = written.logged([written.metric("GPU Compute Time", 1)], "--loadEngine=a")
    method = load(tmp_path, text.replace("v100300", version))._data.measurements[0].method
    assert (method.cuda_graph, method.transfers) == (graph, not graph)


def test_layers_have_their_device(tmp_path):
    text = (CASES / "dla-gpu-fallback" / "run.log").read_text("utf-8")
    assert [layer.device for layer in load(tmp_path, text)._data.layers] == ["DLA"] * 2 + ["GPU"] * 3
    assert "ran nothing" in "".join(load(tmp_path, text.replace("[DlaLayer]", "")).notices)


def test_runs_with_different_settings_are_labelled():
    labels = [run.run_settings for run in trtlab.load(CASES / "mixed-settings-sweep")._data.measurements]
    assert labels == ["CUDA graph off, transfers on", "CUDA graph on, transfers off"]


@pytest.mark.parametrize("left_out", ["&&&& RUNNING", "&&&&"])
def test_runs_without_their_banners_are_all_read(tmp_path, left_out):
    lines = "".join(written.run_log(batch, batch) for batch in (1, 4, 16)).splitlines(keepends=True)
    study = load(tmp_path, "".join(line for line in lines if not line.startswith(left_out)))
    assert study.latency.x_0.tolist() == study.latency.median_ms.tolist() == [1, 4, 16]


@pytest.mark.parametrize("copy", ["{} (1).{}", "Copy of {}.{}", "backup/{}.{}", "{}.{}.bak"])
@pytest.mark.parametrize("copied", ["profile.json", "times.json", "layers.json", "run.log"])
def test_a_copy_changes_nothing(tmp_path, copy, copied):
    files = {
        "run.log": written.run_log(),
        "layers.json": written.layers(),
        "profile.json": written.profile(),
        "times.json": written.times(),
    }
    alone = trtlab.load(folder(tmp_path, files))
    assert trtlab.load(folder(tmp_path, {copy.format(*copied.split(".")): files[copied]})) == alone


def test_torch_tensorrts_perfetto_layout(tmp_path):
    event = {"name": 'a "b"', "ph": "X", "ts": 0, "dur": 300, "tid": 1, "pid": "e Engine Execution"}
    text = json.dumps([event], indent=2)
    for content in (text, text.replace("\\", "")):
        study = load(tmp_path, content)
        assert (study.timings.name[0], study.timings.average_ms[0]) == ('a "b"', 0.3)
        assert "over all profiled runs" in study.notices[0]


@pytest.mark.parametrize("value", ["inf", "-inf", "-nan(ind)", "[-inf, inf]"])
def test_a_bare_inf_and_a_local_function(tmp_path, value):
    metadata = "[ONNX Layer: n | Local Function: f]"
    text = f'{{"Layers": [{{"Name": "a: inf, b", "Beta": {value}, "Metadata": "{metadata}"}}]}}'
    for (layer,) in (parse_inspector(text), load(tmp_path, text)._data.layers):
        assert (layer.name, layer.onnx_nodes) == ("a: inf, b", ("n",))


def test_a_zip_with_another_manifest(tmp_path):
    with zipfile.ZipFile(tmp_path / "files.zip", "w") as archive:
        archive.writestr("manifest.json", '{"files": []}')
    for path in (tmp_path / "files.zip", tmp_path):
        with pytest.raises(trtlab.InputError, match="Unzip it first"):
            trtlab.load(path)


@pytest.mark.parametrize("margin", ["> ", "    ", "2025-03-04T09:00:00.1234567Z ", "trt-1  | "])
def test_a_log_that_was_wrapped_and_then_quoted(tmp_path, margin):
    text = (CASES / "wrapped-log" / "run.log").read_text("utf-8")
    assert load(tmp_path, textwrap.indent(text, margin)) == load(tmp_path, text)


def test_a_blank_line_after_each_line(tmp_path):
    text = (CASES / "shape-overridden-to-1" / "run.log").read_text("utf-8")
    assert load(tmp_path, text.replace("\n", "\n\n")) == load(tmp_path, text)


@pytest.mark.parametrize("width", [80, 120, 160])
@pytest.mark.parametrize("wrap", [at_column, textwrap.wrap])
def test_a_wrapped_failure_keeps_its_cause(tmp_path, wrap, width):
    text = (CASES / "workspace-too-small" / "build.log").read_text("utf-8")
    assert (
        "384 MiB, and the workspace limit is 16 MiB" in load(tmp_path, wrapped(text, wrap, width)).notices[0]
    )


def layer_list(names):
    tensor = "[ { Name: t, Location: Device, Dimensions: [1,8], Format/Datatype: Half }]"
    rest = f'Inputs: {tensor}, Outputs: {tensor}, Weights: {{"Type": "Half", "Count": 64}}, StreamId: 0'
    return ["[I] Layers:", *(f"Name: {name}, LayerType: gemm, {rest}" for name in names)]


@pytest.mark.parametrize("width", range(60, 230, 7))
def test_a_wrapped_list_of_layers_loses_none(tmp_path, width):
    names = ["first", "second layer", "third"]
    study = load(tmp_path, wrapped("\n".join(layer_list(names)) + "\n", at_column, width))
    assert study.layers.name.tolist() == names


def test_a_message_within_a_list_of_layers(tmp_path):
    lines = layer_list("abc")
    lines.insert(2, "[I] [TRT] Loaded engine size: 1 MiB")
    assert load(tmp_path, "\n".join(lines) + "\n").layers.name.tolist() == ["a", "b", "c"]
    lines[3] = lines[3].replace(", LayerType", ",\nLayerType")
    assert "Only 2 of the 3 layers" in load(tmp_path, "\n".join(lines) + "\n").notices[0]


def test_tensorrt_7_lists_each_devices_layers_on_one_line(tmp_path):
    lines = [
        "--------------- Layers running on DLA: ",
        "{conv1,relu1}, {fc}, ",
        "--------------- Layers running on GPU: ",
        "prob, a + b, ",
    ]
    layers = load(tmp_path, written.logged(lines, "--useDLACore=0")).layers
    assert layers.name.tolist() == ["{conv1,relu1}", "{fc}", "prob", "a + b"]
    assert layers.device.tolist() == ["DLA", "DLA", "GPU", "GPU"]


@pytest.mark.parametrize(("flags", "is_told"), [("--useDLACore=0", True), ("--fp16", False)])
def test_a_warning_alone_shows_that_the_dla_ran_nothing(tmp_path, flags, is_told):
    line = "[W] [TRT] DLA requests all profiles have same min. All dla layers are falling back to GPU"
    assert ("ran nothing" in "".join(load(tmp_path, written.logged([line], flags)).notices)) == is_told


def test_polygraphys_log(tmp_path):
    study = load(
        tmp_path, "[I] Building\n[E] 4: Error Code 4: Internal Error (No profile)\n[!] Invalid Engine.\n"
    )
    assert "FAILED. The cause: Error Code 4: Internal Error (No profile)" in study.notices[0]
    assert "trtexec" not in repr(study)
    study = load(tmp_path, "[W] Detected layernorm nodes in FP16.\n")
    assert study.findings.kind.tolist() == ["precision_warning"]


def test_torch_tensorrts_files_of_two_engines_and_a_total_of_zero(tmp_path):
    files = {path.name: path.read_text("utf-8") for path in (CASES / "torchtrt-trex-trace").glob("_*")}
    files = {name: text.replace(": 75,", ": -nan,") for name, text in files.items()}
    assert trtlab.load(folder(tmp_path, files)).timings.average_ms.tolist() == [0.3, 0.1]
    others = {name.replace("acc_0", "acc_2"): text.replace("stem", "neck") for name, text in files.items()}
    with pytest.raises(trtlab.InputError, match=r'2\. "_run_on_acc_2\w+.trace", "_run_on_acc_2.*\n.*compare'):
        trtlab.load(folder(tmp_path, others))
