"""`part=` on explore, build and convert."""

import shlex

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper

import trtlab
from tests.part_models import PROFILE, hidden_of_stack, model_of, node, picker, stack, stack_samples
from trtlab.capture.exporting import as_onnx_job
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Listener
from trtlab.cli import main
from trtlab.core.errors import InputError
from trtlab.core.options.settings import BuildSettings
from trtlab.network.model_file import write_model
from trtlab.network.signature import model_inputs
from trtlab.widgets.state.options import python_for

pytestmark = pytest.mark.slow
QUICK = {"backend": "cpu", "iterations": 1, "progress": False}


def run(model, **feeds):
    return ort.InferenceSession(model.SerializeToString()).run(None, feeds)[0]


def job_on(model, part, profiles, **arguments):
    return as_onnx_job({"model": model, "part": part, "profiles": profiles, **arguments}, Listener())


def test_a_written_part_computes_what_it_did_in_the_model_at_any_shape(tmp_path):
    write_model(stack(), tmp_path / "stack.onnx")  # With external data.
    fixed = {"batch": (1, 1, 1), "length": (4, 4, 4)}
    part = onnx.load(trtlab.convert(tmp_path / "stack.onnx", tmp_path / "dec.onnx", fixed, part="dec"))
    onnx.checker.check_model(part, full_check=True)
    assert [(spec.name, spec.dims) for spec in model_inputs(part)] == [("hidden", ("batch", "2*length", 32))]
    x = np.random.default_rng(0).standard_normal((3, 7, 32), np.float32)
    np.testing.assert_allclose(run(part, hidden=hidden_of_stack(x)), run(stack(), x=x), atol=1e-4)

    study = trtlab.explore(tmp_path / "dec.onnx", shapes="hidden:1x8x32", **QUICK)
    assert '"dec.onnx" holds only part dec of stack.onnx.' in study.notices


def test_a_study_of_a_part_says_so_and_its_command_cuts_the_same_part(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(stack(), "stack.onnx")
    profiles = [PROFILE, {"batch": (8, 8, 8), "length": (4, 4, 8)}]
    shapes = ["x:2x5x32", "x:8x4x32"]
    study = trtlab.explore("stack.onnx", profiles, part="/dec", shapes=shapes, **QUICK)
    study.save("dec.trtlab")
    study = trtlab.load("dec.trtlab")
    assert study.name == "part dec of stack.onnx"
    assert "No figure here is the whole model's" in study.notices[0]
    assert not any("ignored" in notice for notice in study.notices)
    assert list(study.latency["shape"]) == ["hidden:2x10x32", "hidden:8x8x32"]
    assert study.latency.input_data.isna().all()
    assert not any("enc" in name for name in study.breakdown().name)
    study.to_html("dec.html")
    assert "part dec of stack.onnx" in (tmp_path / "dec.html").read_text()

    _, convert, build = study.trtexec.splitlines()
    assert "--onnx=stack.dec.onnx --profile=0 --minShapes=hidden:1x8x32 --optShapes=hidden:2x16x32" in build
    assert main(shlex.split(convert)[1:]) == 0
    assert [spec.name for spec in model_inputs(onnx.load("stack.dec.onnx"))] == ["hidden"]

    whole = trtlab.explore("stack.onnx", profiles, shapes=shapes, **QUICK)
    assert "only the part dec, and the baseline is of a whole model" in " ".join(
        trtlab.compare(whole, study).notices
    )


def test_the_parts_samples_and_calibration_are_computed_from_the_users():
    samples = stack_samples()
    batch = stack_samples([40])  # Outside the profile.
    given = {"inputs": iter(samples), "accuracy": True, "precision": "int8", "calibration": batch}
    with job_on(stack(), "dec", None, **given) as job:
        derived = job.arguments["inputs"]
        by_name = {derived.name(index): derived[index] for index in range(len(derived))}
        assert sorted(by_name) == ["0", "1", "2", "3"]
        for name, sample in by_name.items():
            np.testing.assert_allclose(sample["hidden"], hidden_of_stack(samples[int(name)]["x"]), atol=1e-4)
        (calibration,) = [job.arguments["calibration"][0]]
        np.testing.assert_allclose(calibration["hidden"], hidden_of_stack(batch[0]["x"]), atol=1e-4)
        assert job.arguments["profiles"][0].max == {"hidden": (2, 32, 32)}


def test_a_dim_that_the_data_decides_has_the_range_that_the_samples_gave():
    samples = [{"x": np.zeros((16, 32), np.float32)} for _ in range(3)]
    for sample, rows in zip(samples, (5, 2, 11), strict=True):
        sample["x"][:rows] = 3
    with job_on(picker(), "dec", None, inputs=samples) as job:
        (profile,) = job.arguments["profiles"]
    assert [shape["picked"][0] for shape in (profile.min, profile.opt, profile.max)] == [2, 5, 11]
    assert "only what 3 runs gave, picked_dim0 from 2 to 11, and other data" in " ".join(job.notices)


def test_random_dims_are_the_same_in_every_job():
    found = []
    for _ in range(2):
        with job_on(picker(noisy=True), "dec", {"length": (100, 400, 900)}) as job:
            found.append((job.arguments["profiles"], job.arguments["model"].read_bytes()))
            assert all(shape in job.arguments["profiles"][0] for shape in job.arguments["shapes"])
    assert found[0] == found[1]


def test_a_size_that_no_input_has_comes_in_as_a_shape_tensor():
    nodes = [
        node("/enc/Shape", "x", "dims"),
        node("/enc/ReduceSum", "x", "total"),
        node("/dec/Expand", "total dims", "y"),
    ]
    model = model_of(nodes, {"x": ["length", 3]}, {"y": ["length", 3]})
    study = trtlab.explore(model, {"length": (2, 4, 8)}, part="dec", shapes="x:5x3", **QUICK)
    assert list(study.latency["shape"]) == ["total:1x1,dims:5x3"]
    assert "(5) gave (5, 3)" in " ".join(study.notices)


def test_a_multiple_of_an_inputs_dim_is_computed_in_the_part(tmp_path):
    nodes = [
        node("/enc/Shape", "x", "dims"),
        node("/enc/Mul", "dims heads", "folded"),
        node("/enc/Concat", "x x", "wide", axis=1),
        node("/dec/Reshape", "wide folded", "y"),
    ]
    model = model_of(nodes, {"x": ["batch", 3]}, {"y": [None, 3]}, heads=[2, 1])
    part = onnx.load(trtlab.convert(model, tmp_path / "dec.onnx", part="dec"))
    assert run(part, wide=np.ones((37, 6), np.float32)).shape == (74, 3)


def test_a_module_that_is_a_local_function_keeps_its_name():
    body = [node("Relu", "a", "b"), node("Neg", "b", "c")]
    block = helper.make_function("local", "Block", ["a"], ["c"], body, [helper.make_opsetid("", 17)])
    nodes = [
        node("/enc/Block", "x", "hidden", domain="local"),
        node("/dec/Block", "hidden", "y", domain="local"),
    ]
    model = model_of(nodes, {"x": [2, 3]}, {"y": [2, 3]})
    model.functions.append(block)
    model.opset_import.append(helper.make_opsetid("local", 1))
    study = trtlab.explore(model, part="dec", **QUICK)
    assert list(study.latency["shape"]) == ["hidden:2x3"]
    assert [each.module for each in study._data.graph.nodes] == ["dec", "dec"]


def test_a_part_before_an_operator_that_the_cpu_lacks_is_taken_and_one_after_it_is_refused(tmp_path):
    nodes = [
        node("/enc/Relu", "x", "a"),
        node("/mid/Mine", "a", "b", domain="mine"),
        node("/dec/Neg", "b", "y"),
    ]
    model = model_of(nodes, {"x": [2, 3]}, {"y": [2, 3]})
    model.opset_import.append(helper.make_opsetid("mine", 1))
    for part, operator in (("enc", "Relu"), ("mid", "Mine")):
        written = onnx.load(trtlab.convert(model, tmp_path / "part.onnx", part=part))
        assert [each.op_type for each in written.graph.node] == [operator]
    with pytest.raises(InputError, match=r'running the model on the CPU.*"/mid/Mine"'):
        trtlab.convert(model, tmp_path / "part.onnx", part="dec")


def test_int8_on_generated_data_says_so(tmp_path, capsys):
    trtlab.convert(stack(), tmp_path / "dec.onnx", PROFILE, part="dec", precision="int8", keep_fp32="dec/out")
    assert "calibrated on generated data" in capsys.readouterr().err
    quantized = [
        each.input[0] for each in onnx.load(tmp_path / "dec.onnx").graph.node if "Quant" in each.op_type
    ]
    assert "hidden" in quantized and "gated" not in quantized


def test_the_model_is_never_overwritten_by_its_part(tmp_path):
    path = tmp_path / "stack.onnx"
    onnx.save(stack(), path)
    with pytest.raises(InputError):
        trtlab.convert(path, path, part="dec")
    assert main(["convert", str(path), "-o", str(path), "--part", "dec"]) != 0
    assert onnx.load(path) == stack()


def test_a_whole_model_is_never_measured_under_a_parts_name():
    with pytest.raises(InputError, match="Only explore, build and convert take a part"):
        Runner(stack(), PROFILE, BuildSettings(part="dec"), backend="cpu")


def test_each_part_has_its_own_engine_in_the_cache(tmp_path, capsys):
    pytest.importorskip("tensorrt_rtx")
    for part, is_cached in (("dec", False), ("enc", False), ("/dec", True)):
        trtlab.build(stack(), tmp_path / "part.engine", PROFILE, part=part, precision="fp16", backend="rtx")
        assert ("came from the cache" in capsys.readouterr().err) == is_cached
    with pytest.raises(InputError, match="already built, so it has no parts"):
        trtlab.explore(tmp_path / "part.engine", part="dec")


def test_a_grid_and_the_lab_take_a_part(tmp_path):
    path = tmp_path / "stack.onnx"
    onnx.save(stack(), path)
    grid = {"part": ["enc", "dec"]}
    tradeoff = trtlab.explore_many(path, grid, profiles=PROFILE, shapes="x:2x8x32", **QUICK)
    assert [study.name for study in tradeoff.studies.values()] == [
        "part enc of stack.onnx",
        "part dec of stack.onnx",
    ]

    lab = trtlab.Lab(path)
    try:
        lab.build(PROFILE, part="dec", backend="cpu", iterations=1, shapes="x:2x8x32")
        study = lab.measure("hidden:1x12x32")
        assert study.name == "part dec of stack.onnx"
        assert list(study.latency["shape"]) == ["hidden:1x12x32", "hidden:2x16x32"]
        python = python_for(lab._bench.current, "")
        assert "part='dec'" in python and "hidden" not in python
    finally:
        lab.close()


def test_a_pytorch_module_has_parts():
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.enc = torch.nn.Conv1d(4, 8, 3, stride=2)
            self.dec = torch.nn.Sequential(torch.nn.Conv1d(8, 8, 1), torch.nn.ReLU())

        def forward(self, x):
            return self.dec(self.enc(x))

    profile = {"x": ((1, 4, 9), (2, 4, 17), (4, 4, 33))}
    example = {"x": torch.ones(2, 4, 17)}
    study = trtlab.explore(Net().eval(), profile, inputs=example, part="dec", shapes="x:2x4x17", **QUICK)
    assert study.name == "part dec of Net"
    assert study.latency["shape"][0].endswith(":2x8x8")
    assert list(study.latency.input_data) == ["as given"]
