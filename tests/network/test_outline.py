import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import trtlab
from trtlab.network.model_file import read_model


@pytest.fixture
def model():
    model = trtlab.sample_model("encoder")
    large = np.ones(20_000, np.float32)
    model.graph.node.append(helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(large)))
    model.graph.initializer.append(helper.make_tensor("listed", onnx.TensorProto.FLOAT, [20_000], large))
    model.doc_string = "x" * 100_000
    return model


def test_only_the_large_weights_are_left_out(model, tmp_path):
    onnx.save(model, tmp_path / "x.onnx")
    large = [tensor for tensor in model.graph.initializer if len(tensor.raw_data) >= 64 << 10]
    assert 0 < len(large) < len(model.graph.initializer) - 1
    for tensor in [*large, model.graph.node[-1].attribute[0].t]:
        tensor.raw_data = b""
    model.graph.initializer[-1].ClearField("float_data")
    assert read_model(tmp_path / "x.onnx", weights=False) == model


def test_a_cut_or_random_file_is_refused(model, tmp_path):
    content = model.SerializeToString()
    random = np.random.default_rng(0)
    cuts = [content[:end] for end in (1, 5, len(content) - 1, *random.integers(6, len(content) - 9, 20))]
    for broken in [*cuts, *(random.bytes(300) for _ in range(50)), b"\x3a" + b"\xff" * 20]:
        (tmp_path / "x.onnx").write_bytes(broken)
        with pytest.raises(trtlab.InputError, match="is truncated"):
            read_model(tmp_path / "x.onnx", weights=False)
