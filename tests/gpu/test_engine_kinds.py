"""Engines that trtlab would not build itself, and CUDA calls from TensorRT's threads."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.gpu.engine_kinds import FORMATS
from trtlab.capture.runner import Runner
from trtlab.capture.shared.backends import BINDINGS, MODULES, is_installed
from trtlab.core.options.settings import MeasureSettings

pytestmark = pytest.mark.gpu

QUICK = MeasureSettings(iterations=5, transfers=True)
ON_A_THREAD = """
import os
from concurrent.futures import ThreadPoolExecutor
from trtlab.capture.worker.cuda.{} import {} as Binding
cuda = Binding(0)
def on_a_new_thread(call, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call, *arguments).result()
address = on_a_new_thread(cuda.allocate, 1 << 20)
assert on_a_new_thread(cuda.used_bytes) > 1 << 20
on_a_new_thread(cuda.free, address)
cuda.free(cuda.allocate(1))
os._exit(0)
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def engine(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    python("-m", "tests.gpu.engine_kinds", MODULES[backend], folder)

    def path(kind):
        if not (folder / f"{kind}.engine").exists():
            pytest.skip(f"this runtime did not build the {kind} engine")
        return folder / f"{kind}.engine"

    return path


def test_each_io_format_is_fed_and_read_in_its_own_order(engine):
    names = json.loads(engine("formats").with_suffix(".json").read_text())
    random = np.random.default_rng(0)
    given = {
        f"{side}_{name}": random.integers(1, 2000, FORMATS[name][1]).astype(np.float32)
        for name in names
        for side in ("x", "to")
    }
    shape = {name: array.shape for name, array in given.items()}
    with Runner(engine("formats")) as runner:
        runner.open()
        got = runner.infer(shape, inputs=given)
        (measurement,) = runner.measure(shape, settings=QUICK).measurements
    pairs = [pair for name in names for pair in ((f"x_{name}", f"from_{name}"), (f"to_{name}", f"y_{name}"))]
    assert [target for source, target in pairs if not np.array_equal(got[target], given[source])] == []
    stored = sum(got[f"y_{name}"].nbytes // 5 * (5 + FORMATS[name][2]) for name in names)
    assert measurement.input_bytes == measurement.output_bytes == stored


def test_a_static_first_profile_an_empty_input_and_a_shape_as_output(engine):
    with Runner(engine("edges")) as runner:
        data = runner.open()
        assert [profile.max["x"] for profile in data.profiles] == [(1, 3), (4, 5)]
        for rows, columns in ((1, 3), (4, 5), (2, 0), (1, 3)):
            x = np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)
            tail = np.full((rows, 2), -1, np.float32)
            got = runner.infer({"x": x.shape, "tail": tail.shape}, inputs={"x": x, "tail": tail})
            np.testing.assert_array_equal(got["y"], np.hstack([x, tail]))
            assert list(got["dims"]) == [rows, columns + 2]
        data = runner.measure({"x": (4, 5), "tail": (4, 2)}, settings=QUICK)
    assert data.measurements[0].input_bytes == 4 * 7 * 4
    assert all(layer.type for layer in data.layers)
    assert not any("weights" in notice or "in place" in notice for notice in data.notices)


def test_an_engine_that_can_stream_its_weights_runs(engine):
    with Runner(engine("streaming")) as runner:
        runner.open()
        got = runner.infer({"x": (1, 4)}, inputs={"x": np.ones((1, 4), np.float32)})
    assert got["y"].tolist() == [[16, 20]]


def test_an_engine_without_its_weights_says_so(engine):
    with Runner(engine("stripped")) as runner:
        assert any("weights stripped" in notice for notice in runner.open().notices)


@pytest.mark.parametrize(
    ("binding", "module", "name"),
    [("pycuda", "with_pycuda", "PyCuda"), ("cuda-bindings", "with_bindings", "CudaBindings")],
)
def test_memory_is_taken_and_given_back_from_any_thread(binding, module, name):
    if not is_installed(BINDINGS[binding]):
        pytest.skip(f"{binding} is not installed")
    python("-c", ON_A_THREAD.format(module, name))
