"""Profile advice on an engine whose times follow a formula, so that the best profiles are known."""

import math

import numpy as np
from msgspec.structs import replace

import trtlab
from trtlab.capture.shared.events import Listener
from trtlab.capture.source import open_source
from trtlab.core.environment import Environment
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import EngineMemory, StudyData
from trtlab.workflows.advise.job import AdviceJob

#: Short requests of two sizes in turn, and then a burst of long ones.
BURSTS = [{"batch": 1, "sequence": size} for size in ([8, 32] * 100 + [128] * 100) * 3]


class ModelledRunner:
    """A run takes 30% longer for each doubling from its profile's opt, and a switch adds `switch_ms`."""

    listener = Listener()

    def __init__(self, source, profiles, switch_ms, fails):
        self.data = StudyData(source.name, Environment(), inputs=source.inputs, profiles=tuple(profiles))
        self._switch_ms, self._fails, self._profile, self.is_closed = switch_ms, fails, 0, False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.is_closed = True

    def rename(self, name):
        self.data = replace(self.data, name=name)

    def build(self):
        if self._fails:
            raise trtlab.RunError("The GPU ran out of memory.")

    def load(self):
        self.data = replace(self.data, memory=EngineMemory(weights_bytes=1 << 20, context_bytes=1 << 20))

    def infer(self, shape, profile, inputs):
        self._profile = profile

    def measure(self, shape, profile, settings, inputs):
        doublings = np.abs(np.log2(shape["ids"]) - np.log2(self.data.profiles[profile].opt["ids"])).sum()
        ms = math.sqrt(math.prod(shape["ids"])) / 10 * (1 + 0.3 * float(doublings))
        first_run = {"first_run_ms": ms + 1, "first_run_after": "shape"}
        if profile != self._profile:
            first_run = {"first_run_ms": ms + 1 + self._switch_ms, "first_run_after": "profile"}
        self._profile = profile
        run = Measurement(profile, shape, compute_ms=(ms,) * 20, enqueue_ms=(ms / 10,) * 20, **first_run)
        others = [other for other in self.data.measurements if other.shape != shape]
        self.data = replace(self.data, measurements=(*others, run))
        return self.data


def modelled_advice(path, workload, switch_ms, failing_build=None, **limits):
    """The advice, and how many profiles each engine had that was built for it."""
    source = open_source(path, path.parent)
    runners = []

    def new_runner(profiles):
        assert all(runner.is_closed for runner in runners)
        runners.append(ModelledRunner(source, profiles, switch_ms, len(runners) == failing_build))
        return runners[-1]

    advice = AdviceJob(source, workload, **limits).run(new_runner)
    assert all(runner.is_closed for runner in runners)
    return advice, [len(runner.data.profiles) for runner in runners]
