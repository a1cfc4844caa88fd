import onnx
import pytest
from msgspec.structs import replace

import trtlab
from tests import models, typed_models
from tests.widgets.panels import QUICK
from trtlab.capture.exploration import run_exploration
from trtlab.capture.passes import model_graph
from trtlab.capture.passes.check import CheckOptions
from trtlab.capture.runner import Runner
from trtlab.capture.source import Source
from trtlab.core.options.settings import MeasureSettings
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.model_graph import nodes_by_name
from trtlab.network.work.counter import WorkCounter

pytestmark = pytest.mark.slow

PROFILE = {"batch": (1, 2, 8)}


def flops_of(data):
    return [measurement.work and measurement.work.flops for measurement in data.measurements]


def test_a_study_keeps_the_graph_and_each_shapes_work(tmp_path):
    study = trtlab.explore(models.relu(), PROFILE, shapes=["x:2x8", "x:5x8"], progress=False, **QUICK)
    study.save(tmp_path / "relu.trtlab")
    data = trtlab.load(tmp_path / "relu.trtlab")._data
    assert [(node.name, node.op) for node in data.graph.nodes] == [("y_node", "Relu")]
    assert flops_of(data) == [(16,), (40,)]


def test_unnamed_nodes_are_found_and_namesakes_have_no_flops():
    data = trtlab.explore(typed_models.repeated_names(), progress=False, **QUICK)._data
    found = nodes_by_name(data.graph)
    assert [found[layer.onnx_nodes[0]] for layer in data.layers[2:]] == [[2], [3]]
    assert flops_of(data) == [(None, None, 8, 8)]


def test_small_tensors_in_an_external_file_decide_dims(tmp_path):
    model = models.parse("g (float[n, 8] x) => (float[m, 4] y) { r = Reshape(x, to)\n y = Relu(r) }")
    to = onnx.helper.make_tensor("to", onnx.TensorProto.INT64, [2], [-1, 4])
    model.graph.initializer.append(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(to), "to"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    with Runner(tmp_path / "m.onnx", backend="cpu") as runner:
        runner.resume(runner.data.with_measurement(Measurement(shape={"x": (3, 8)})))
        assert flops_of(runner.run_check(model_graph.PASS, CheckOptions())) == [(0, 24)]


def test_an_interrupted_study_has_the_graph():
    def interrupt(data):
        if data.measurements:
            raise KeyboardInterrupt

    with Runner(models.relu(), PROFILE, backend="cpu") as runner:
        with pytest.raises(KeyboardInterrupt):
            run_exploration(runner, settings=MeasureSettings(iterations=1), on_update=interrupt)
        assert runner.data.graph.nodes[0].op == "Relu"


def test_a_failure_to_count_is_a_notice(monkeypatch):
    def fail(*_):
        raise RecursionError("too deep\nand more")

    monkeypatch.setattr(WorkCounter, "__init__", fail)
    study = trtlab.explore(models.relu(), PROFILE, shapes="x:2x8", progress=False, **QUICK)
    assert "The model's graph could not be read, so FLOPs are missing: too deep" in study.notices
    assert study._data.graph is None
    assert len(study.latency) == 1


def test_a_given_engine_has_no_graph_and_no_notice():
    with Runner(models.relu(), PROFILE, backend="cpu") as runner:
        runner._builder.source = Source("relu.engine", runner._builder.source.path, engine_backend="rtx")
        before = runner.data
        assert runner.run_check(model_graph.PASS, CheckOptions()) == before


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_lab_that_has_reloaded_its_engine_counts_from_the_models_file(is_changed, tmp_path, monkeypatch):
    open_runner = Runner.open

    def open_as_engine(runner, *_, **__):
        """A model on the CPU stands in for the lab's copy of the engine."""
        open_runner(runner)
        runner._builder.source = replace(runner._builder.source, engine_backend="rtx")
        if is_changed:
            onnx.save(models.even_only(), path)

    path = tmp_path / "relu.onnx"
    onnx.save(models.relu(), path)
    with trtlab.Lab() as lab:
        lab.open(path)
        first = lab.build(PROFILE, shapes="x:2x8", **QUICK)
        assert flops_of(lab.measure("x:3x8")._data) == [(16,), (24,)]
        assert lab.study._data.measurements[0].work is first._data.measurements[0].work

        lab._bench._worker.stop()
        monkeypatch.setattr(Runner, "open", open_as_engine)
        study = lab.measure("x:5x8")
    assert (model_graph.MODEL_CHANGED in study.notices) == is_changed
    if is_changed:
        assert flops_of(study._data)[-1] is None
    else:
        assert flops_of(study._data)[-1] == (40,)
