"""The recipe of docs/architecture.md: a function, and its entry in the list. Existing fields hold results."""

import os

import pytest
from msgspec.structs import replace

import trtlab
from tests import models
from trtlab.capture.passes import all_passes
from trtlab.capture.passes.all_passes import PASSES
from trtlab.capture.passes.check import Check
from trtlab.capture.runner import Runner
from trtlab.capture.shared.bound_shape import ShapePass

OPTIONS = {"backend": "cpu", "iterations": 3, "shapes": ["x:1x8", "x:2x8"], "progress": False}


def note_process(bound, settings, measurement):
    bound.run()
    return replace(measurement, warmup_rows=os.getpid())


def mark_shapes(context):
    for measurement in context.data.measurements:
        yield replace(measurement, warmup_rows=len(measurement.compute_ms))


def fail_after_one_shape(context):
    yield next(mark_shapes(context))
    raise trtlab.RunError("The check failed.")


def results(study):
    return [measurement.warmup_rows for measurement in study._data.measurements]


def test_a_new_shape_pass_runs_in_the_worker_at_every_shape(monkeypatch):
    monkeypatch.setattr(all_passes, "PASSES", [ShapePass(note_process), *PASSES])
    study = trtlab.explore(models.relu(), **OPTIONS)
    first, second = results(study)
    assert first == second and first not in (None, os.getpid())
    assert study.latency.samples.tolist() == [3, 3] and len(study.timings) == 2


def test_a_check_that_fails_keeps_what_it_had_found(monkeypatch):
    monkeypatch.setattr(all_passes, "PASSES", [*PASSES, Check(lambda options: True, fail_after_one_shape)])
    with pytest.raises(trtlab.RunError, match="The check failed") as caught:
        trtlab.explore(models.relu(), **OPTIONS)
    assert results(caught.value.study) == [3, None]


def test_the_lab_runs_a_new_check_after_a_build_and_after_one_more_shape(monkeypatch):
    monkeypatch.setattr(all_passes, "PASSES", [*PASSES, Check(lambda options: True, mark_shapes)])
    lab = trtlab.Lab(models.relu())
    try:
        lab.build({"batch": (1, 1, 4)}, backend="cpu", iterations=3, shapes=["x:1x8"])
        assert results(lab.study) == [3]
        lab.measure("x:3x8")
        assert results(lab.study) == [3, 3]
    finally:
        lab.close()


def test_a_runners_study_cannot_be_assigned():
    with Runner(models.relu(), backend="cpu") as runner, pytest.raises(AttributeError):
        runner.data = runner.data
