"""The effect of each builder option in the engine. No DLA is needed, so none is run."""

import json
import platform
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import trtlab
from tests.reference_cases import with_weights
from trtlab.analysis.memory.ledger import PARTS
from trtlab.capture.shared.backends import MODULES
from trtlab.network import samples

pytestmark = pytest.mark.gpu

MIB = 1 << 20
QUICK = {"iterations": 5, "kernel_trace": False}
READ_ENGINE = """
import importlib, json, sys
trt = importlib.import_module(sys.argv[1])
logger = trt.Logger(trt.Logger.ERROR)
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(open(sys.argv[2], "rb").read())
sources = trt.TacticSource.__members__.items()
print(json.dumps({
    "aux_streams": engine.num_aux_streams,
    "refittable": engine.refittable,
    "level": engine.hardware_compatibility_level.name,
    "sources": [name for name, source in sources if engine.tactic_sources >> int(source) & 1],
}), flush=True)
"""


def weights(*dims):
    return np.random.default_rng(dims).standard_normal(dims, np.float32) / np.float32(dims[0] ** 0.5)


def branches():
    """Three convolutions that can run side by side."""
    text = """branches (float[1, 16, 32, 32] x) => (float[1, 16, 32, 32] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, u)
        b = Conv<pads = [2, 2, 2, 2]>(x, v)
        c = Conv<pads = [3, 3, 3, 3]>(x, w)
        ab = Mul(a, b)
        y = Mul(ab, c)
    }"""
    return with_weights(text, u=weights(16, 16, 3, 3), v=weights(16, 16, 5, 5), w=weights(16, 16, 7, 7))


def products(width=2048):
    """Eight MatMuls, with 16 MiB of weights each at the default width."""
    steps = [f"p{index} = MatMul(h{index}, w{index})\n h{index + 1} = Tanh(p{index})" for index in range(8)]
    text = f"products (float[n, {width}] h0) => (float[n, {width}] h8) {{ {' '.join(steps)} }}"
    matrix = weights(width, width)
    return with_weights(text, **{f"w{index}": np.roll(matrix, index, 0) for index in range(8)})


@pytest.fixture
def explore(backend, level, tmp_path):
    """Gives the study, and what TensorRT itself says of the saved engine."""

    def run(model, profiles=None, **options):
        engine = tmp_path / "x.engine"
        options = {"backend": backend, "optimization_level": level, **QUICK, **options}
        study = trtlab.explore(model, profiles, save_engine=engine, **options)
        command = [sys.executable, "-c", READ_ENGINE, MODULES[backend], engine]
        printed = subprocess.run(command, capture_output=True, text=True, check=False)
        lines = [line for line in printed.stdout.splitlines() if line.startswith("{")]
        assert lines, printed
        return study, json.loads(lines[-1])

    return run


@pytest.fixture(scope="module")
def can_stream(backend):
    check = f"import {MODULES[backend]} as trt; trt.ICudaEngine.weight_streaming_budget_v2"
    return subprocess.run([sys.executable, "-c", check], capture_output=True, check=False).returncode == 0


def test_max_aux_streams_decides_how_many_streams_run(explore, backend):
    model, profiles, options = branches(), None, {}
    if backend == "rtx":  # It spreads a large attention over streams.
        model = samples.encoder(1, 768, 12)
        profiles = {"batch": (1, 8, 32), "sequence": (64, 256, 512)}
        options = {"precision": "fp16", "shapes": [{"batch": 8, "sequence": 256}]}
    seen = {}
    for most in (0, 2):
        study, engine = explore(model, profiles, max_aux_streams=most, **options)
        seen[most] = (engine["aux_streams"], sorted({layer.stream or 0 for layer in study._data.layers}))
    assert seen[0] == (0, [0]), seen
    aux_streams, streams = seen[2]
    assert aux_streams <= 2 and 1 < max(aux_streams + 1, len(streams)) <= 3, seen


def test_a_tactic_source_that_is_turned_off_reaches_the_builder(explore, backend):
    """An engine lists only the sources that its chosen tactics need, so the builder is asked too."""
    module = MODULES[backend]

    def check_sources(builder, network, config):
        sources = sys.modules[module].TacticSource
        assert not config.get_tactic_sources() >> int(sources.EDGE_MASK_CONVOLUTIONS) & 1
        assert config.get_tactic_sources() >> int(sources.JIT_CONVOLUTIONS) & 1

    _, engine = explore(branches(), tactic_sources=["-EDGE_MASK_CONVOLUTIONS"], configure=check_sources)
    assert "EDGE_MASK_CONVOLUTIONS" not in engine["sources"], engine


def test_hardware_compatibility_is_the_engines_level(explore, backend):
    if backend == "rtx":
        with pytest.raises(trtlab.SetupError, match="has no hardware_compatibility"):
            explore(branches(), hardware_compatibility="ampere+")
        return
    study, engine = explore(branches(), hardware_compatibility="ampere+", accuracy=True)
    assert engine["level"] == "AMPERE_PLUS", engine
    assert study.accuracy.cosine[0] > 0.999, study.accuracy


def test_a_builder_flag_makes_the_engine_refittable(explore):
    try:
        study, engine = explore(branches(), builder_flags=["REFIT"], accuracy=True)
    except trtlab.RunError as error:
        if "the driver is too old for this runtime's PTX" in str(error):
            pytest.skip("this runtime needs a newer driver to build a refittable engine")
        raise
    assert engine["refittable"], engine
    assert study.accuracy.cosine[0] > 0.999, study.accuracy
    assert not any("stripped" in notice for notice in study.notices), study.notices


def test_configure_marks_an_output_that_is_then_measured(explore):
    def expose(builder, network, config):
        for index in range(network.num_layers):
            tensor = network.get_layer(index).get_output(0)
            if tensor.name == "ab":
                network.mark_output(tensor)

    study, _ = explore(branches(), configure=expose, accuracy=True)
    data = study._data
    assert {spec.name for spec in data.outputs} == {"y", "ab"}, data.outputs
    assert study.memory.output_bytes[0] == 2 * 16 * 32 * 32 * 4, study.memory
    assert study.accuracy.set_index("output").cosine["y"] > 0.999, study.accuracy
    assert data.build.configure == "expose"


def test_our_version_compatible_engine_loads_and_a_saved_one_needs_trust(
    backend, level, tmp_path, monkeypatch
):
    options = {"backend": backend, "optimization_level": level, "version_compatible": True, **QUICK}
    if backend == "rtx":
        with pytest.raises(trtlab.SetupError, match="has no version_compatible"):
            trtlab.explore(branches(), **options)
        return
    if find_spec("tensorrt_lean") is None:
        pytest.skip("needs tensorrt-lean")
    # TensorRT 8.6 asks for the library by its whole version, and the wheel's file has only the major one.
    for library in Path(find_spec("tensorrt_lean").origin).parent.glob("libnvinfer_lean.so.8"):
        (tmp_path / f"libnvinfer_lean.so.{version('tensorrt_lean')}").symlink_to(library)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("TRTLAB_ALLOW_HOST_CODE", raising=False)
    engine = tmp_path / "x.engine"
    study = trtlab.explore(branches(), save_engine=engine, accuracy=True, **options)
    assert engine.stat().st_size > 5 * MIB, "the plan holds no lean runtime"
    assert study.accuracy.cosine[0] > 0.999, study.accuracy
    again = trtlab.explore(branches(), **options | {"kernel_trace": True})
    assert again._data.build.cached
    assert len(again.kernels) > 0, again.notices
    with pytest.raises(trtlab.InputError, match="TRTLAB_ALLOW_HOST_CODE=1"):
        trtlab.explore(engine, **QUICK)


def test_the_budget_moves_weights_off_the_gpu_and_the_ledger_adds_up(backend, can_stream, tmp_path):
    options = {"shapes": [{"h0": (4, 2048)}], **QUICK}
    model = products()
    if not can_stream:
        with pytest.raises(trtlab.SetupError, match=r"has no weight_streaming.*TensorRT 11"):
            trtlab.explore(model, backend=backend, weight_streaming=True, **options)
        return
    engine = tmp_path / "x.engine"
    whole = trtlab.explore(model, backend=backend, weight_streaming=True, save_engine=engine, **options)
    rows = {None: whole.ledger().iloc[0]}
    for budget in ("50%", 0, "auto"):
        study = trtlab.explore(engine, weight_streaming_budget=budget, accuracy=model, **options)
        assert study.accuracy.cosine[0] > 0.999, (budget, study.accuracy)
        rows[budget] = study.ledger().iloc[0]
    seen = {budget: row.to_dict() for budget, row in rows.items()}

    streamable = rows[None].streaming_budget_bytes
    assert streamable > 100 * MIB, seen
    streamed = [row.streamed_weights_bytes for row in rows.values()]
    assert streamed == [0, streamable - streamable // 2, streamable, 0], seen
    for row in rows.values():
        assert abs(row.weights_bytes - row.streaming_budget_bytes) < 20 * MIB, seen
        assert row[list(PARTS)].sum() == row.accounted_bytes, seen
        assert abs(row.unexplained_bytes) < 16 * MIB, seen
        assert row.held_activation_bytes >= row.streaming_scratch_bytes, seen
    assert rows[0].streaming_scratch_bytes > 0, seen
    assert rows[0].driver_bytes < rows[None].driver_bytes - 32 * MIB, seen


def test_the_kernel_trace_and_the_traced_dims_run_within_the_budget(backend, can_stream):
    if not can_stream:
        pytest.skip("this runtime takes no budget")
    options = {"shapes": [{"n": 4}], "concrete_dims": True, "iterations": 5}
    study = trtlab.explore(
        products(), {"n": (1, 4, 8)}, backend=backend, weight_streaming_budget=0, **options
    )
    # Copying 128 MiB from the host takes milliseconds, and the MatMuls alone take a tenth of one.
    kernels = study.kernels
    assert (kernels.start_ms + kernels.duration_ms).max() > 1, (kernels.to_string(), study.notices)
    assert study.ledger().known_share[0] > 0.5, (study.ledger().to_string(), study.notices)


def test_a_gpu_with_no_dla_says_so_before_it_builds(backend):
    if platform.machine() == "aarch64":
        pytest.skip("this device may have a DLA")
    with pytest.raises(trtlab.SetupError, match=r"no DLA core|has no dla_core"):
        trtlab.explore(branches(), backend=backend, dla_core=0, **QUICK)
