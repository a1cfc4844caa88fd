"""A GPU that is really ONNX Runtime on the rounded model, into which a test can put faults."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from msgspec.structs import replace
from onnx import helper, numpy_helper

from tests.rounded_model import write_rounded_model
from trtlab.capture.planning import run_request
from trtlab.capture.shared.model_changes import choose_types
from trtlab.capture.source import read_source
from trtlab.core.environment import Environment
from trtlab.core.errors import CancelledError, RunError
from trtlab.core.study.layers import Layer
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.network.feeds import make_feeds
from trtlab.workflows.shared.runners import Runners

ENVIRONMENT = Environment("tensorrt", "0.0", "a pretended GPU")
FP32_MS = 2.0
LOWERED_MS = 1.0
#: What a broken node's output is multiplied by.
SCALE = 3


class PretendedGpu:
    """With no faults, its engines do just what the CPU predicts."""

    def __init__(
        self, broken=lambda settings: None, chosen_fp32=(), room=99, before=lambda step, engine: None
    ):
        #: From a build's settings to a node whose output the engine scales, or None.
        self.broken = broken
        #: The nodes that the builder leaves in FP32 by itself.
        self.chosen_fp32 = tuple(chosen_fp32)
        #: How many engines fit in memory.
        self.room = room
        #: Is called before each "build", "infer" and "measure".
        self.before = before
        self.engines = []
        self.timed = []

    @property
    def loaded(self):
        return [engine for engine in self.engines if engine.session is not None]

    def install(self, monkeypatch):
        monkeypatch.setattr(Runners, "why_no_gpu", lambda _: None)
        monkeypatch.setattr(Runners, "new_runner", lambda _, *given, **named: _Engine(self, *given, **named))
        return self


class _Engine:
    def __init__(self, gpu, model, profiles, settings, *, listener, **_):
        self.gpu = gpu
        self.model = model
        self.settings = settings
        self.listener = listener
        self.session = None
        self.alive = True
        inputs = read_source(model, model.name).inputs
        self.data = StudyData(model.name, inputs=inputs, profiles=profiles, environment=ENVIRONMENT)
        gpu.engines.append(self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def start(self):
        pass

    def keep_kernels(self):
        pass

    def rename(self, name):
        self.data = replace(self.data, name=name)

    def close(self):
        self.session = None
        self.alive = False

    def build(self):
        self._step("build")
        self.listener.notice(f"A notice of {self.data.name}.")
        self.kept = choose_types(self.model, self.settings).kept_nodes + self.gpu.chosen_fp32
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "engine.onnx")
            model = onnx.load(self.model)
            self.node_count = len(model.graph.node)
            _scale_output(model, self.gpu.broken(self.settings))
            onnx.save(model, path)
            if self.settings.precision != "fp32":
                write_rounded_model(path, path.with_stem("rounded"), self.settings.precision, self.kept, {})
                path = path.with_stem("rounded")
            self.plan = onnx.load(path).SerializeToString()

    def load(self):
        if len(self.gpu.loaded) >= self.gpu.room:
            raise RunError("The GPU ran out of memory while loading it.")
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        self.session = ort.InferenceSession(self.plan, options, providers=["CPUExecutionProvider"])
        layers = [Layer(node, weights_type="FP32", onnx_nodes=(node,)) for node in self.gpu.chosen_fp32]
        self.data = replace(self.data, layers=tuple(layers))

    def infer(self, shape, profile=None, inputs=None):
        self._step("infer")
        request = run_request(self.data, shape, profile, inputs)
        arrays = self.session.run(None, make_feeds(request.inputs, request.shape, request.given))
        return {output.name: array for output, array in zip(self.session.get_outputs(), arrays, strict=True)}

    def measure(self, shape, profile, settings, inputs):
        """The time grows in step with the share of the nodes that are kept."""
        self._step("measure")
        request = run_request(self.data, shape, profile, inputs)
        self.gpu.timed.append(self)
        ms = LOWERED_MS + (FP32_MS - LOWERED_MS) * len(self.kept) / self.node_count
        if self.settings.precision == "fp32":
            ms = FP32_MS
        self.data = self.data.with_measurement(Measurement(0, request.shape, compute_ms=(ms,) * 20))
        return self.data

    def _step(self, name):
        self.gpu.before(name, self)
        if not self.alive:
            raise CancelledError("The work was cancelled.")


def _scale_output(model, name):
    for index, node in enumerate(model.graph.node):
        if node.name == name:
            scale = helper.make_node("Mul", ["unscaled", "wrong_scale"], [node.output[0]], "wrong_scale")
            node.output[0] = "unscaled"
            model.graph.initializer.append(numpy_helper.from_array(np.float32(SCALE), "wrong_scale"))
            model.graph.node.insert(index + 1, scale)
            return
