"""The checks, which only an engine gets. A model on the CPU stands in for the engine."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests import models
from trtlab.capture.passes import accuracy, dims
from trtlab.capture.passes.check import CheckContext, CheckOptions
from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import Listener
from trtlab.core.environment import Environment
from trtlab.core.errors import RunError
from trtlab.core.options.settings import MeasureSettings


@pytest.fixture
def runner():
    with Runner(models.relu(), {"batch": (1, 2, 4)}, backend="cpu") as runner:
        runner.open()
        for batch in (1, 3):
            runner.measure({"batch": batch}, settings=MeasureSettings(iterations=2))
        runner.resume(replace(runner.data, environment=Environment("rtx")))
        yield runner


def test_accuracy_is_added_to_each_shape(runner):
    data = runner.run_check(accuracy.PASS, CheckOptions(accuracy=True))
    assert [measurement.accuracy[0].max_abs_error for measurement in data.measurements] == [0, 0]
    assert "checked on generated data" in data.notices[-1]


def test_an_interrupted_check_keeps_the_shapes_that_it_had_checked(runner):
    def interrupt_at_three(shape):
        if shape["x"][0] == 3:
            raise KeyboardInterrupt
        return {}

    with pytest.raises(KeyboardInterrupt):
        runner.run_check(accuracy.PASS, CheckOptions(inputs=interrupt_at_three, accuracy=True))
    assert [len(measurement.accuracy) for measurement in runner.data.measurements] == [1, 0]


def test_dims_come_from_the_traced_build_one_shape_at_a_time(runner):
    untraced = tuple(replace(measurement, tensor_dims={}) for measurement in runner.data.measurements)
    data = replace(runner.data, measurements=untraced)

    def trace(request):
        if request.shape["x"][0] == 3:
            raise RunError("The worker process crashed.")
        return {"y": request.shape["x"]}

    @contextmanager
    def second(phase):
        yield SimpleNamespace(load_tracer=lambda plan, options: data.layers, trace=trace)

    workers = SimpleNamespace(first=SimpleNamespace(can_trace=lambda: True), second=second)
    builder = SimpleNamespace(source=SimpleNamespace(is_engine=False), build_traced=lambda *_: "plan")
    checked = dims.PASS.run(CheckContext(data, CheckOptions(), Listener(), workers, builder))
    assert next(checked).tensor_dims == {"y": (1, 8)}
    with pytest.raises(RunError):
        next(checked)
