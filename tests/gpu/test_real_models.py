"""ResNet-50 and BERT-base, end to end in FP16."""

import numpy as np
import onnxruntime
import pytest

import trtlab
from tests.models import cosine
from trtlab.capture.exploration import run_exploration
from trtlab.capture.runner import Runner
from trtlab.core.options.settings import BuildSettings
from trtlab.network import samples
from trtlab.network.feeds import make_feeds
from trtlab.network.signature import model_inputs

pytestmark = pytest.mark.gpu


def explore_and_compare(model, path, profiles, backend, level, compared):
    """The study, once the engine's outputs agree with ONNX Runtime's at each (profile, shape) compared."""
    path.write_bytes(model.SerializeToString())
    reference = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    with Runner(path, profiles, BuildSettings("fp16", optimization_level=level), backend=backend) as runner:
        study = trtlab.Study(
            run_exploration(runner, save_engine=path.with_suffix(".engine"), concrete_dims=True)
        )
        for profile, shape in compared:
            feeds = make_feeds(model_inputs(model), shape)
            if "mask" in feeds:
                feeds["mask"][0, -5:] = 0
            (expected,) = reference.run(None, feeds)
            (got,) = runner.infer(shape, profile, feeds).values()
            print(f"{path.name} profile {profile} {shape}: cosine {cosine(got, expected):.6f}")
            assert got.shape == expected.shape
            assert got.dtype == np.float32
            assert cosine(got, expected) >= 0.999
    return study


def check_figures(study, parameters):
    latency = study.latency
    memory = study.memory
    layers = study.layers
    timings = study.timings
    assert (latency.median_ms > 0).all()
    assert (latency.median_ms <= latency.p90_ms).all()
    assert (latency.p90_ms <= latency.p99_ms).all()
    assert latency[["enqueue_ms", "first_run_ms", "throughput_qps", "sm_clock_mhz"]].notna().all(axis=None)
    alone = latency[latency.other_processes.fillna(0) == 0]  # A shared GPU splits a burst's time.
    assert (alone.throughput_qps * alone.median_ms / 1000).between(0.8, 1.3).all()
    assert 0.9 < (latency.layer_sum_ms / latency.median_ms).median() < 3
    assert timings.order.notna().all(), "every timed layer is in its profile's table"
    for (profile, _), timed in timings.groupby(["profile", "shape"]):
        assert list(timed.name) == list(layers[layers.profile == profile].name)
    # TensorRT 8.6 keeps some weights in FP32, and a copy of a fused subgraph's for each profile.
    most = 2.1 if "RTX" in study.source else 4 * study.profiles.profile.nunique()
    assert 1.9 < memory.weights_bytes[0] / parameters < most
    assert (memory.context_activation_bytes > 0).all()
    assert (memory.activation_bytes <= memory.profile_activation_bytes).all()
    assert study.tensors.dtype.notna().all()
    ledger = study.ledger()
    assert (ledger.known_share >= 0.99).all()
    assert (ledger.live_peak_bytes <= ledger.held_activation_bytes).all()
    assert list(study.memory_timeline.phase.unique()) == ["build", "load", "run"]
    if "RTX" in study.source and "whole GPU" not in ledger.attrs["origin"]["driver_bytes"]:
        assert (ledger.unexplained_bytes.abs() < 0.02 * ledger.driver_bytes).all()


def parameter_count(model):
    return sum(np.prod(tensor.dims) for tensor in model.graph.initializer)


def test_resnet50(backend, level, keep, tmp_path):
    model = samples.resnet((3, 4, 6, 3), 64, 224, 1000)
    compared = [(0, {"image": (batch, 3, 224, 224)}) for batch in (1, 16, 64)]
    study = explore_and_compare(
        model, tmp_path / "resnet50.onnx", {"batch": (1, 16, 64)}, backend, level, compared
    )
    keep(study, "resnet50")

    assert list(study.latency.batch) == [1, 2, 4, 8, 16, 32, 64]
    assert study.latency.median_ms.iloc[-1] > 2 * study.latency.median_ms.iloc[0]
    assert list(study.memory.io_bytes) == [batch * (3 * 224 * 224 + 1000) * 4 for batch in study.memory.batch]
    convolutions = {node.name for node in model.graph.node if node.op_type == "Conv"}
    # TensorRT-RTX 1.6 names no node for two of the 53 convolutions, which it turns into matrix products.
    assert len(convolutions - set(study.layers.onnx_nodes.explode())) <= 2
    assert (study.layers.precision == "FP16").sum() >= 50
    assert study.tensors_at({"batch": 4}).set_index("name").dims["image"] == (4, 3, 224, 224)
    check_figures(study, parameter_count(model))


def test_bert_base_with_two_profiles(backend, level, keep, tmp_path):
    model = samples.encoder(12, 768, 12, 30522)
    profiles = [
        {"batch": (1, 1, 8), "sequence": (16, 32, 64)},
        {"batch": (1, 8, 32), "sequence": (64, 256, 512)},
    ]
    sizes = [(0, (1, 16)), (0, (8, 64)), (1, (8, 64)), (1, (3, 500))]
    compared = [(profile, {"ids": dims, "mask": dims}) for profile, dims in sizes]
    study = explore_and_compare(model, tmp_path / "bert-base.onnx", profiles, backend, level, compared)
    keep(study, "bert-base")

    latency = study.latency
    assert list(latency.groupby("profile").size()) == [16, 16]
    assert list(latency.first_run_after[[0, 1, 16]]) == ["load", "shape", "profile"]
    assert latency.median_ms.iloc[-1] > 5 * latency.median_ms.iloc[0]
    assert list(study.memory.output_bytes) == list(latency.batch * latency.sequence * 768 * 4)
    assert set(study.layers.profile) == {0, 1}
    check_figures(study, parameter_count(model))
