"""`explore` end to end on ONNX Runtime's CPU provider."""

import subprocess

import numpy as np
import pytest

import trtlab
from tests import models
from trtlab.capture.client.process import WorkerProcess
from trtlab.network.model_file import write_model

QUICK = {"backend": "cpu", "iterations": 5}
FRAMES = ("profiles", "layers", "tensors", "latency", "timings", "memory")


@pytest.fixture(scope="module")
def study(encoder_path):
    profiles = [{"batch": (1, 1, 2), "sequence": (8, 8, 16)}, {"ids": ((2, 16), (2, 16), (2, 256))}]
    return trtlab.explore(encoder_path, profiles, precision="fp16", transfers=True, **QUICK)


@pytest.mark.slow
def test_every_profile_is_swept(study):
    latency = study.latency
    assert list(zip(latency.profile, latency.batch, latency.sequence, strict=True)) == [
        *[(0, batch, length) for batch in (1, 2) for length in (8, 16)],
        *[(1, 2, length) for length in (16, 32, 64, 128, 256)],
    ]
    assert list(latency.point.dropna()) == ["min,opt", "max", "min,opt", "max"]
    assert (latency.samples == 5).all()
    assert (latency.median_ms > 0).all()
    assert latency["shape"][0] == "ids:1x8,mask:1x8"


def test_every_frame_says_cpu_and_what_only_tensorrt_knows_is_missing(study):
    for name in FRAMES:
        assert getattr(study, name).attrs["backend"] == "cpu"
        assert "CPU, not TensorRT" in getattr(study, name).attrs["source"]
    assert study.latency[["enqueue_ms", "h2d_ms", "sm_clock_mhz", "cuda_graph"]].isna().all(axis=None)
    assert study.memory[["activation_bytes", "total_bytes"]].isna().all(axis=None)
    assert study.layers.tactic.isna().all()
    notices = " ".join(study.notices)
    assert "ignored: precision" in notices
    assert "ignored: transfers" in notices


def test_every_node_is_timed_at_every_shape(study):
    names = list(study.layers.query("profile == 0").name)
    for _, timed in study.timings.groupby(["profile", "shape"]):
        assert list(timed.name) == names
        assert timed.share.sum() == pytest.approx(1)


def test_every_node_of_the_model_is_traced_to_a_layer(study):
    nodes = {node.name for node in trtlab.sample_model().graph.node}
    assert set(study.layers.onnx_nodes.explode().dropna()) == nodes
    fused = study.layers[study.layers.type == "BiasGelu"].onnx_nodes.iloc[0]
    assert {"/layer0/mlp/up/Add", "/layer0/mlp/gelu/Erf"} < set(fused)


def test_tensors_have_dynamic_dims_and_real_ones_at_a_shape(study):
    name = "/layer0/attention/Softmax_output"
    assert study.tensors.set_index("name").loc[name].dims.iloc[0][0] == -1
    tensors = study.tensors_at({"sequence": 64}).set_index("name")
    assert (tensors.dims[name], tensors.size_bytes[name]) == ((2, 2, 64, 64), 2 * 2 * 64 * 64 * 4)
    assert tensors.size_bytes.notna().all()
    assert (tensors.role["ids"], tensors.role["hidden"]) == ("input", "output")


def test_memory(study):
    memory = study.memory
    assert list(memory.io_bytes) == list(memory.batch * memory.sequence * (2 * 8 + 128 * 4))
    stored = sum(len(tensor.raw_data) for tensor in trtlab.sample_model().graph.initializer)
    assert memory.weights_bytes[0] == pytest.approx(stored, rel=0.01)


def test_a_fresh_study_round_trips(study, tmp_path):
    study.save(tmp_path / "x.trtlab")
    assert trtlab.load(tmp_path / "x.trtlab") == study


def test_shape_tensor_reference_case():
    models.check_shape_tensor_reference("cpu")


def test_a_shape_tensor_moves_with_the_dim_that_it_repeats():
    study = trtlab.explore(models.shape_tensor(), models.SHAPE_TENSOR_PROFILE, **QUICK)
    assert list(study.latency.rows) == list(study.latency.shape_0) == [1, 2, 4, 8, 16, 18]
    assert "shape_1" not in study.latency


@pytest.mark.slow
def test_with_no_profile_one_is_chosen_and_the_proto_is_untouched():
    model = trtlab.sample_model("resnet")
    study = trtlab.explore(model, layer_timing=False, **QUICK)
    assert list(study.profiles.iloc[0][["min", "max"]]) == ["1x3x64x64", "32x3x64x64"]
    assert "No profile was given" in study.notices[0]
    assert study.timings.empty
    assert model == trtlab.sample_model("resnet")


def test_external_data_and_the_verbose_log(tmp_path, capsys):
    write_model(trtlab.sample_model("resnet"), tmp_path / "model.onnx")
    trtlab.explore(tmp_path / "model.onnx", shapes=({"batch": n} for n in (2, 3)), verbose=True, **QUICK)
    unbound, *bound = capsys.readouterr().err.split("bound to ")
    assert "image [-1x3x64x64, FP32]" in unbound
    assert ["image [2x3x64x64, FP32]" in bound[0], "image [3x3x64x64, FP32]" in bound[1]] == [True, True]


def test_given_data_decides_a_data_dependent_shape():
    data = {"x": np.array([1, 0, 0], np.float32)}
    study = trtlab.explore(models.non_zero(), shapes=["x:3", "x:30"], inputs=data, **QUICK)
    assert list(study.memory.output_bytes) == [8, 80]


def test_a_branch_counts_once():
    study = trtlab.explore(models.branch(), {"batch": 2}, **QUICK)
    assert list(study.timings.type) == ["If"]


@pytest.mark.slow
def test_a_chosen_shape_that_cannot_run_is_skipped_but_a_named_one_is_an_error():
    model = models.parse(
        "g (float[n] x) => (float[m, 3] y) <int64[2] to = {-1, 3}> { r = Relu(x)\n y = Reshape(r, to) }"
    )
    study = trtlab.explore(model, {"n": (3, 6, 12)}, **QUICK)
    assert list(study.latency.n) == [3, 6, 12]
    assert any("skipped (x:4; x:8)" in notice for notice in study.notices)
    with pytest.raises(trtlab.InputError, match=r"cannot run at x:13.*y_node") as caught:
        trtlab.explore(model, {"n": (3, 6, 13)}, **QUICK)
    assert list(caught.value.study.latency.n) == [3, 6]


def test_a_dim_that_is_named_like_a_column_does_not_replace_it():
    model = models.parse("g (float[profile] x) => (float[profile] y) { y = Relu(x) }")
    row = trtlab.explore(model, {"profile": 7}, **QUICK).latency.iloc[0]
    assert (row.profile, row.dim_profile) == (0, 7)


def test_an_unsupported_operator_is_reported_with_its_node():
    with pytest.raises(trtlab.InputError, match=r'Unsupported operator.*node "y_node" \(acme::Frobnicate\)'):
        trtlab.explore(models.unsupported(), **QUICK)


@pytest.fixture
def spawned(monkeypatch):
    """The processes that the test starts."""
    processes = []

    class Recorded(subprocess.Popen):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            processes.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return processes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "cuda"}, "Unknown backend"),
        ({"iterations": 0}, "iterations must be"),
        ({"save_engine": "."}, "it is a folder"),
    ],
)
def test_mistakes_are_refused_before_a_worker_starts(spawned, options, message):
    with pytest.raises(trtlab.InputError, match=message):
        trtlab.explore(models.relu(), **options)
    assert spawned == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profiles": {"batch": (1, 2, 4)}, "shapes": ["x:5x8"]}, "outside every profile"),
        ({"inputs": {"z": [1]}}, 'unknown input "z"'),
        ({"accuracy": b"ftrt\0\0\0\0"}, "is an engine"),
    ],
)
def test_mistakes_that_only_the_model_shows_never_wait_for_the_worker(spawned, monkeypatch, options, message):
    """The worker starts while the model is read, so it exists by then, and must be ended."""
    monkeypatch.setattr(WorkerProcess, "_wait_for_result", lambda _: pytest.fail("waited for the worker"))
    with pytest.raises(trtlab.InputError, match=message):
        trtlab.explore(models.relu(), **options)
    (worker,) = spawned
    assert worker.wait(timeout=30) != 0


@pytest.mark.network
def test_minilm(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    path = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    study = trtlab.explore(path, {"batch_size": (1, 1, 2), "sequence_length": (16, 32, 128)}, **QUICK)
    assert study.latency["shape"][0] == "input_ids:1x16,attention_mask:1x16,token_type_ids:1x16"
    assert len(study.latency) == 8
    assert study.memory.weights_bytes[0] == pytest.approx(90e6, rel=0.02)
    assert study.memory.output_bytes.iloc[-1] == 2 * 128 * 384 * 4
    assert len(study.timings) == 8 * len(study.layers) > 800
    assert {"MatMul", "Gemm"} & set(study.timings.nlargest(5, "median_ms").type)
    study.save(tmp_path / "minilm.trtlab")
    assert "CPU, not TensorRT" in trtlab.load(tmp_path / "minilm.trtlab").to_html(
        tmp_path / "x.html"
    ).read_text("utf-8")


def test_what_a_branch_reads_from_outside_stays_alive():
    model = models.parse(
        """g (float[n] x, bool flag) => (float[n] y) {
            r = Relu(x)
            y = If(flag) <then_branch = a () => (float[n] p) { p = Neg(r) },
                          else_branch = b () => (float[n] q) { q = Abs(r) }>
        }"""
    )
    assert trtlab.explore(model, {"n": 100}, **QUICK).liveness().activation_bytes.tolist() == [400, 400]


def test_dims_left_over_from_a_static_export_are_not_believed():
    model = models.parse("g (float[n, 8] x) => (float[n, 8] y) <float[1, 8] r> { r = Relu(x)\n y = Neg(r) }")
    study = trtlab.explore(model, {"n": 64}, layer_timing=False, **QUICK)
    assert study.tensors.set_index("name").dims["r"] == (-1, 8)
    assert study.liveness().attrs["peak_activation_bytes"] == 64 * 8 * 4
