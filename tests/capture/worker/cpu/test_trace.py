"""Reading ONNX Runtime's trace, which each test has it write."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests import models
from trtlab.capture.shared.events import Listener
from trtlab.capture.worker.cpu import session
from trtlab.capture.worker.cpu.bound_model import BoundModel
from trtlab.capture.worker.cpu.layers import graph_layers, read_trace
from trtlab.core.options.settings import MeasureSettings
from trtlab.network.graph import name_nodes

FEEDS = {"x": np.ones((300, 300), np.float32)}


def two_nodes():
    model = models.parse("g (float[300, 300] x) => (float[300, 300] y) { a = MatMul(x, x)  y = Tanh(a) }")
    name_nodes(model.graph)
    return model


def by_end(events):
    return sorted(events, key=lambda event: (event["ts"] + event["dur"], -event["ts"]))


@pytest.fixture
def trace(tmp_path):
    model = two_nodes()
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "trace")
    running = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for _ in range(4):
        running.run(None, FEEDS)
    events = json.loads(Path(running.end_profiling()).read_text())
    return by_end(events), graph_layers(model.graph, model.graph)


def node_reports(events):
    nodes = [event for event in events if event["name"].endswith("_kernel_time")]
    return [(event["name"].removesuffix("_kernel_time"), event["dur"] / 1000) for event in nodes]


@pytest.mark.parametrize("order", [by_end, lambda events: sorted(events, key=lambda event: event["ts"])])
def test_runs_are_the_same_whether_events_come_by_their_end_or_their_start(trace, order):
    events, layers = trace
    runs, written = read_trace(order(events), layers)
    reports = node_reports(events)
    assert runs == [reports[start : start + 2] for start in (0, 2, 4, 6)]
    assert written["y"].dims == (300, 300)


def test_a_run_in_which_the_trace_filled_up_is_left_out(trace):
    events, layers = trace
    nodes = [index for index, event in enumerate(events) if event["name"].endswith("_kernel_time")]
    assert [len(run) for run in read_trace(events[: nodes[6] + 1], layers)[0]] == [2, 2, 2]
    assert read_trace(events[: nodes[0] + 1], layers) == ([], {})


@pytest.mark.parametrize(("runs_kept", "samples"), [(7, [5, 5]), (4, [2, 2]), (1, [])])
def test_a_full_trace_is_told(tmp_path, monkeypatch, runs_kept, samples):
    def read_full_trace(events, layers):
        ends = [index for index, event in enumerate(by_end(events)) if event["name"] == "model_run"]
        return read_trace(by_end(events)[: ends[runs_kept - 1] + 2], layers)

    (path := tmp_path / "model.onnx").write_bytes(two_nodes().SerializeToString())
    listener = Listener()
    notices = []
    listener.notice = notices.append
    monkeypatch.setattr(session, "read_trace", read_full_trace)
    cpu = session.CpuSession(listener, path, (), tmp_path)
    profiled = BoundModel(cpu, 0, {"x": (300, 300)}, FEEDS).profile_layers(MeasureSettings(iterations=5))
    assert [len(time.samples_ms) for time in profiled.times] == samples
    assert ["million events" in text for text in notices] == [True] * (runs_kept < 7)
