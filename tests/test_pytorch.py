"""From a PyTorch module to a study, an engine or an ONNX file, through the public functions."""

import subprocess
import sys
from pathlib import Path

import nbformat
import onnx
import pytest
from nbclient import NotebookClient

import trtlab
from tests.torch_modules import TOKEN_PROFILE, Tagger, line_of, nn, tokens, torch
from tests.widgets.jupyter import write_kernel_spec

pytestmark = pytest.mark.slow
QUICK = {"backend": "cpu", "iterations": 2, "progress": False}

CELL = """\
import torch, trtlab

class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(64, 64)

    def forward(self, x):
        gate = self.linear(x)
        return x * gate.softmax(-1)

study = trtlab.explore(Gate(), inputs=torch.ones(1, 64), backend="cpu", iterations=2, progress=False)
print(sorted(study.breakdown(by="source").name))
"""


def test_one_call_goes_from_a_module_to_time_by_line(tmp_path):
    study = trtlab.explore(Tagger(), TOKEN_PROFILE, inputs=tokens() | {"labels": torch.ones(1)}, **QUICK)
    assert study.name == "Tagger"
    assert {"batch", "sequence"} <= set(study.latency.columns)
    assert 'Not passed to Tagger: "labels".' in study.notices

    by_line = study.breakdown(by="source", shape="max").set_index("name").share
    assert line_of("hidden = self.up") in by_line
    assert all(name.startswith(("torch_modules.py:", "(")) for name in by_line.index)
    assert any(name.startswith("blocks.") for name in study.breakdown().name)
    study.to_html(tmp_path / "report.html")
    assert str(Path(__file__).parent) not in (tmp_path / "report.html").read_text()


def test_a_class_from_a_notebook_cell_has_its_lines(tmp_path, monkeypatch):
    for name, value in write_kernel_spec(tmp_path).items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    NotebookClient(notebook, timeout=300).execute()
    printed = "".join(output.text for output in notebook.cells[0].outputs if output.name == "stdout")
    assert printed.strip() == "['cell Gate:10', 'cell Gate:9']"


def test_a_loaders_batches_choose_the_profile_and_are_all_checked():
    data = torch.utils.data.TensorDataset(torch.randn(5, 4), torch.arange(5))
    loader = torch.utils.data.DataLoader(data, batch_size=3)
    study = trtlab.explore(nn.Linear(4, 2), inputs=loader, accuracy=True, **QUICK)
    assert sorted(study.latency.batch) == [2, 3]
    assert any('got only "input"' in notice for notice in study.notices)


def test_every_sample_is_run_when_an_inputs_value_decides_a_shape():
    class Repeat(nn.Module):
        def forward(self, x, count):
            return x.expand(count.item(), -1).exp()

    samples = [{"x": torch.ones(1, 4), "count": torch.tensor([count])} for count in (3, 7)]
    study = trtlab.explore(Repeat(), inputs=samples, **QUICK)
    assert list(study.latency["shape"]) == ["x:1x4,count:3", "x:1x4,count:7"]
    study = trtlab.explore(Repeat(), inputs=samples[0], **QUICK)
    assert list(study.latency["shape"]) == ["x:1x4,count:3"]


def test_a_repeat_comes_from_the_cache_and_changed_weights_do_not(tmp_path, capsys):
    pytest.importorskip("tensorrt_rtx")
    module = nn.Sequential(nn.Linear(64, 64), nn.ReLU())

    def was_cached():
        trtlab.build(
            module, tmp_path / "a.engine", {"batch": (1, 2, 4)}, inputs=torch.randn(1, 64), backend="rtx"
        )
        return "cache" in capsys.readouterr().err

    assert [was_cached(), was_cached()] == [False, True]
    module[0].weight.data[0, 0] += 1
    assert not was_cached()


def test_convert_writes_the_export(tmp_path):
    path = tmp_path / "half.onnx"
    trtlab.convert(nn.Linear(4, 2), path, {"batch": (1, 2, 4)}, inputs=torch.ones(1, 4), precision="fp16")
    graph = onnx.load(path).graph
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert {tensor.data_type for tensor in graph.initializer} == {onnx.TensorProto.FLOAT16}


def test_a_loader_calibrates_a_module_whose_example_has_another_form(tmp_path):
    data = torch.utils.data.TensorDataset(100 * torch.rand(8, 16), torch.arange(8))
    options = {"precision": "int8", "calibration": torch.utils.data.DataLoader(data, batch_size=4)}
    path = trtlab.convert(
        nn.Linear(16, 16), tmp_path / "q.onnx", inputs={"rows": torch.ones(1, 16)}, **options
    )
    graph = onnx.load(path).graph
    [quantize] = [node for node in graph.node if node.input[0] == "rows"]
    [scale] = [tensor for tensor in graph.initializer if tensor.name == quantize.input[1]]
    assert onnx.numpy_helper.to_array(scale) == pytest.approx(100 / 127, rel=0.1)


def test_a_checkpoint_is_refused_and_never_unpickled(tmp_path):
    marker = tmp_path / "unpickled"

    class Trap:
        def __reduce__(self):
            return Path.touch, (marker,)

    torch.save(Trap(), tmp_path / "model.pt")
    for use in (trtlab.explore, trtlab.Lab):
        with pytest.raises(trtlab.InputError, match=r"PyTorch checkpoint.*Load the module yourself"):
            use(tmp_path / "model.pt")
    assert not marker.exists()


def test_pytorch_is_not_imported_unless_a_module_is_given():
    script = f"""
import sys, trtlab
trtlab.explore(trtlab.sample_model("resnet"), shapes={{"batch": 1}}, **{QUICK})
trtlab.Lab(trtlab.sample_model()).close()
print([name for name in ("torch", "onnxscript") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
