"""A model over protobuf's limit of 2 GB. It needs about 10 GB of memory, so it runs only on request."""

import os

import numpy as np
import onnx
import pytest

import trtlab
from tests import models
from trtlab.capture.runner import Runner

pytestmark = pytest.mark.skipif(not os.environ.get("TRTLAB_TEST_LARGE"), reason="set TRTLAB_TEST_LARGE=1")

ROWS = 280_000
WIDTH = 1024
TABLE_BYTES = ROWS * WIDTH * 4


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Adds a row of one table to that of another. Only the last rows are not zero."""
    path = tmp_path_factory.mktemp("large") / "large.onnx"
    model = models.parse(
        f"large (int64[n] ids) => (float[n, {WIDTH}] y) {{"
        " a = Gather(first, ids)\n b = Gather(second, ids)\n y = Add(a, b) }"
    )
    with path.with_name("large.data").open("wb") as file:
        for index, name in enumerate(("first", "second")):
            tensor = model.graph.initializer.add(
                name=name, dims=(ROWS, WIDTH), data_type=onnx.TensorProto.FLOAT
            )
            tensor.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": "large.data", "offset": index * TABLE_BYTES, "length": TABLE_BYTES}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            file.seek((index + 1) * TABLE_BYTES - WIDTH * 4)
            file.write(np.full(WIDTH, index + 1, np.float32).tobytes())
    path.write_bytes(model.SerializeToString())
    return path


def check(model, backend):
    with Runner(model, {"n": 2}, backend=backend) as runner:
        assert runner.open().memory.weights_bytes == pytest.approx(2 * TABLE_BYTES, rel=0.01)
        y = runner.infer({"n": 2}, inputs={"ids": [0, ROWS - 1]})["y"]
        assert runner.measure({"n": 2}).measurements[0].layer_times
    assert y.tolist() == [[0] * WIDTH, [3] * WIDTH]


def test_on_the_cpu_from_a_proto(large):
    check(onnx.load(large), "cpu")


@pytest.mark.gpu
def test_on_the_gpu(large):
    check(large, "auto")


def test_conversion_to_fp16_and_a_build(large, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    engine = trtlab.build(large, tmp_path / "large.engine", {"n": 2}, precision="fp16", backend="rtx")
    assert engine.stat().st_size == pytest.approx(TABLE_BYTES, rel=0.05)
