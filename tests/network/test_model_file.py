import numpy as np
import onnx
import onnxruntime
import pytest

import trtlab
from tests.models import cosine, parse
from trtlab.cli import main
from trtlab.network.feeds import make_feeds
from trtlab.network.model_file import read_model, write_model
from trtlab.network.precision import convert_to_half
from trtlab.network.signature import model_inputs

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 90387606\n"


@pytest.fixture
def external(tmp_path):
    write_model(trtlab.sample_model("encoder"), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[: len(content) // 2], "is truncated"),
        (lambda content: content[:-6], "is truncated"),
        (lambda content: b"", "is empty"),
        (lambda content: POINTER, "Git LFS pointer.*git lfs pull"),
        (lambda content: b"PK\x03\x04" + content, "PyTorch checkpoint"),
        (lambda content: b"\n<!doctype html>", "web page"),
    ],
)
def test_a_bad_model_file_is_refused_by_name(resnet_path, tmp_path, change, message):
    (tmp_path / "bad.onnx").write_bytes(change(resnet_path.read_bytes()))
    with pytest.raises(trtlab.InputError, match=f'bad.onnx" .*{message}'):
        trtlab.explore(tmp_path / "bad.onnx")


def test_a_mistyped_path_gets_a_suggestion(resnet_path):
    with pytest.raises(trtlab.InputError, match=r'no file .*Did you mean "resnet.onnx"'):
        trtlab.explore(resnet_path.with_name("resnet.onx"))


@pytest.mark.parametrize(
    ("content", "message"), [(None, "which is missing"), (b"x" * 9000, "is truncated"), (POINTER, "Git LFS")]
)
def test_bad_external_data_is_refused_by_name(external, content, message):
    data = external.with_name("model.onnx.data")
    data.unlink() if content is None else data.write_bytes(content)
    with pytest.raises(trtlab.InputError, match=f"model.onnx.data.*{message}"):
        trtlab.explore(external)


def test_external_data_may_not_lie_outside_the_folder(external):
    model = read_model(external)
    next(tensor for tensor in model.graph.initializer if tensor.external_data).external_data[0].value = "../x"
    external.write_bytes(model.SerializeToString())
    with pytest.raises(trtlab.InputError, match="outside its folder"):
        read_model(external)


def test_a_proto_without_its_external_data(external):
    with pytest.raises(trtlab.InputError, match="external data is not loaded"):
        trtlab.explore(onnx.load(external, load_external_data=False))


def run(path, feeds):
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, feeds)[0]


def test_fp16_conversion_keeps_the_io_types_and_the_answer(external, tmp_path):
    convert_to_half(external, tmp_path / "half.onnx")
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    half = read_model(tmp_path / "half.onnx")
    assert onnx.TensorProto.FLOAT not in {tensor.data_type for tensor in half.graph.initializer}
    feeds = make_feeds(model_inputs(half), {"ids": (2, 9), "mask": (2, 9)})
    got = run(tmp_path / "half.onnx", feeds)
    assert got.dtype == np.float32
    assert cosine(got, run(external, feeds)) > 0.9999


def test_fp16_conversion_of_unnamed_nodes_and_of_one_that_stays_fp32(tmp_path):
    model = parse(
        "g (float[n] x) => (float[n] y) { a = Neg(x)\n b = Max(a, x)\n c = Min(b, b)\n y = Add(c, a) }"
    )
    for node in model.graph.node:
        node.name = ""
    onnx.save(model, tmp_path / "full.onnx")
    convert_to_half(tmp_path / "full.onnx", tmp_path / "half.onnx")
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    assert list(run(tmp_path / "half.onnx", {"x": np.array([-2, 3], np.float32)})) == [4, 0]


def test_no_output_may_replace_the_external_data(external):
    data = external.with_name("model.onnx.data")
    with pytest.raises(trtlab.InputError, match="already uses that file"):
        trtlab.build(external, data)
    assert main(["explore", str(external), "-o", str(data)]) == 2


def test_nor_may_one_replace_a_reference_s_or_an_advised_model_s(external):
    (data,) = (path for path in external.parent.iterdir() if path != external)
    with pytest.raises(trtlab.InputError, match="already uses that file"):
        trtlab.explore(trtlab.sample_model(), accuracy=external, save_engine=data)
    with pytest.raises(trtlab.InputError, match="already uses that file"):
        trtlab.advise(external, [{"batch": 1}], timing_cache=data)


def test_a_name_that_ends_in_a_slash_is_a_folder(tmp_path):
    with pytest.raises(trtlab.InputError, match="it is a folder"):
        trtlab.sample_study("resnet").save(f"{tmp_path}/out/")
    assert not list(tmp_path.iterdir())


def test_a_data_file_in_the_current_folder_is_no_obstacle(external, monkeypatch):
    monkeypatch.chdir(external.parent)
    assert (
        len(trtlab.explore(trtlab.sample_model(), shapes="ids:1x4", backend="cpu", iterations=1).latency) == 1
    )
