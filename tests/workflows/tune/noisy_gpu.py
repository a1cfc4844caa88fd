"""A pretended GPU whose engines take the time that a test says, with the noise that real ones have."""

import json
import random
import statistics
import threading
from pathlib import Path

from msgspec import json as structs
from msgspec.structs import replace

from tests.workflows.pretended_gpu import PretendedGpu, _Engine
from trtlab.capture.planning import run_request
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.environment import Environment
from trtlab.core.errors import CancelledError
from trtlab.core.study.measurements import Measurement, Method, Placement
from trtlab.core.study.study_data import Build
from trtlab.workflows.shared.runners import Runners

RTX = Environment("rtx", "1.6.0", "a pretended GPU", "9.0")


def usual_ms(run):
    """FP16 halves the time, FP16 I/O takes a fifth off that, and nothing else matters."""
    ms = 4.0
    if run.settings.precision != "fp32":
        ms = 2.0
    if run.settings.io_precision:
        ms *= 0.8
    return ms


class Run:
    """What a time may depend on."""

    def __init__(self, engine, request, cuda_graph):
        self.settings = engine.settings
        self.profiles = engine.data.profiles
        self.device = engine.device
        #: How many processes loaded an engine with these settings before this one.
        self.earlier_loads = engine.earlier_loads
        self.profile = request.profile
        self.batch = next(iter(request.shape.values()))[0]
        self.cuda_graph = cuda_graph


class NoisyGpu(PretendedGpu):
    def __init__(
        self,
        ms=usual_ms,
        launch_ms=0.1,
        process_noise=0.0,
        placement_noise=0.0,
        seed=0,
        environment=lambda device: RTX,
        ignored=(),
        capturable=True,
        throttled_from=None,
        **faults,
    ):
        super().__init__(**faults)
        #: From a `Run` to the GPU's own time.
        self.ms = ms
        #: No run but a CUDA graph's is quicker than this. Each process has a speed of its own for it.
        self.launch_ms = launch_ms
        self.process_noise = process_noise
        #: Each block of memory slows an engine by up to this share.
        self.placement_noise = placement_noise
        self.seed = seed
        self.environment = environment
        #: The fields of the settings that make no difference to the plan.
        self.ignored = ignored
        self.capturable = capturable
        #: The least batch at which it reaches its power limit.
        self.throttled_from = throttled_from
        #: By a plan's bytes, the engine that first built it. It stands for the cache on disk.
        self.plans = {}
        self.builds = []
        self.loads = []
        self.lock = threading.RLock()

    def install(self, monkeypatch):
        monkeypatch.setattr(Runners, "new_runner", lambda _, *given, **named: _Noisy(self, *given, **named))
        return self


class _Noisy(_Engine):
    def __init__(self, gpu, model, profiles, settings, *, listener, device=0, **_):
        self.is_engine = profiles is None
        if self.is_engine:
            self.content = Path(model).read_bytes()
            first = gpu.plans[self.content]
            vars(self).update(vars(first), is_engine=True, session=None, alive=True, listener=listener)
            gpu.engines.append(self)
        else:
            super().__init__(gpu, model, profiles, settings, listener=listener)
        self.device = device
        self.closed = threading.Event()
        self.data = replace(self.data, environment=gpu.environment(device), measurements=())

    def close(self):
        super().close()
        self.closed.set()

    def hang(self):
        """As a build that takes far too long. Only closing ends it."""
        assert self.closed.wait(60)
        raise CancelledError("The work was cancelled.")

    def build(self):
        if self.is_engine:
            return
        fields = json.loads(structs.encode(self.settings))
        fields = {name: value for name, value in fields.items() if name not in self.gpu.ignored}
        self.content = structs.encode([fields, self.data.profiles, self.data.environment])
        first = self.gpu.plans.get(self.content)
        if first is None:
            super().build()
            self.gpu.builds.append(self.settings)
            self.gpu.plans[self.content] = self
        else:
            self.plan, self.kept, self.node_count = first.plan, first.kept, first.node_count
        build = Build(self.settings, "converted", cached=first is not None, strongly_typed=True)
        self.data = replace(self.data, build=build)

    def save_engine(self, path):
        Path(path).write_bytes(self.content)

    def load(self, options=None):
        self._step("load")
        with self.gpu.lock:
            super().load()
            self.earlier_loads = self.gpu.loads.count(self.content)
            self.gpu.loads.append(self.content)
        self.random = random.Random(f"{self.gpu.seed} {self.content} {self.earlier_loads}")
        self.host = 1 + self.random.uniform(0, self.gpu.process_noise)
        self.blocks = [1 + self.random.uniform(0, self.gpu.placement_noise) for _ in range(2)]
        dtype = "FP16" if self.settings.io_precision else "FP32"
        outputs = tuple(TensorSpec(output.name, dtype, (-1,)) for output in self.session.get_outputs())
        self.data = replace(self.data, outputs=outputs)
        return self.data

    def resume(self, data):
        self.data = data

    def run_check(self, check, options):
        return self.data

    def measure(self, shape, profile, settings, inputs):
        self._step("measure")
        request = run_request(self.data, shape, profile, inputs)
        self.gpu.timed.append(self)
        as_graph = settings.cuda_graph and self.gpu.capturable
        launch_ms = 0.01 if as_graph else self.gpu.launch_ms * self.host
        run = Run(self, request, as_graph)
        own_ms = self.gpu.ms(run)
        first, second = (max(own_ms * block, launch_ms) for block in self.blocks)
        samples = tuple(first * self.random.gauss(1, 0.004) for _ in range(40))
        measured = Measurement(
            request.profile,
            request.shape,
            Method("cuda_events", cuda_graph=as_graph),
            compute_ms=samples,
            enqueue_ms=(launch_ms,) * 40,
        )
        if self.gpu.throttled_from and run.batch >= self.gpu.throttled_from:
            measured = replace(measured, state=replace(measured.state, throttled=("power",)))
        if settings.kernel_trace:
            measured = replace(measured, placement=Placement((statistics.median(samples),), (second,)))
        self.data = self.data.with_measurement(measured)
        return self.data
