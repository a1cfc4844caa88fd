"""Made-up service times, put through the real search, in each state that the views must show."""

from functools import cache

import numpy as np
from msgspec.structs import replace

from tests.views.studies import HOSTILE
from trtlab.core.dims.shapes import Place
from trtlab.core.environment import Environment
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.capacity.capacity_data import (
    CapacityData,
    LoadPoint,
    Replay,
    RequestKind,
    ServiceTime,
    Traffic,
)
from trtlab.workflows.capacity.caveats import NOT_COUNTED
from trtlab.workflows.capacity.plan_search import search_plans

GPU = Environment("tensorrt", "10.3.0", "Test GPU")
GIB = 2**30


def _service_time(batch, cuda_graph):
    busy_ms = 0.25 + 0.08 * batch
    host_ms = 0.03 if cuda_graph else 0.45
    samples = (busy_ms + host_ms + 0.3) * np.random.default_rng(batch).normal(1, 0.02, 20)
    intervals = {1: float(samples.mean()), 4: max(busy_ms, host_ms)}
    memory = {"base_bytes": GIB, "context_bytes": GIB // 4}
    return ServiceTime(0, batch, cuda_graph, tuple(samples.tolist()), host_ms, intervals, **memory)


def measured(p99_ms=5.0, **changes):
    return CapacityData(
        StudyData("encoder", environment=GPU),
        p99_ms,
        wanted_per_s=50_000,
        traffic=Traffic(0, ({"ids": (1, 128)},), (RequestKind(0, 1, 1.0),), (Place("ids", 0),)),
        service_times=tuple(_service_time(batch, graph) for batch in (1, 4, 16) for graph in (False, True)),
        **changes,
    )


@cache
def searched(p99_ms=5.0, memory_budget=None):
    data = measured(p99_ms, memory_budget=memory_budget)
    return replace(data, options=search_plans(data), notices=(NOT_COUNTED,), finished=True)


def replayed(*loads_and_p99s):
    """A p99 of None is a replay that was given up."""
    data = searched()
    replays = []
    for load, p99_ms in loads_and_p99s:
        rate = load * data.best.highest.requests_per_s
        seen = p99_ms and LoadPoint(rate, p99_ms / 2, p99_ms)
        holds = p99_ms is not None and p99_ms <= data.p99_ms
        replays.append(Replay(load, 20_000, LoadPoint(rate, 2.0, 4.25 * load), seen, holds))
    return replace(data, replays=tuple(replays))


def hostile():
    data = replayed((0.9, 4.1))
    name = "".join(HOSTILE)
    traffic = replace(
        data.traffic, groups=({name: (1, 128)},), batch_places=(Place(name, 0),), is_padded=True
    )
    study = StudyData(HOSTILE[1] + "<img src=x>\x1b[2J", environment=replace(GPU, device=name))
    return replace(data, study=study, traffic=traffic, notices=HOSTILE)


def on_cpu():
    data = replayed((0.9, 4.1))
    return replace(data, study=StudyData("encoder", environment=Environment("cpu", "1.20", "Test CPU")))


STATES = {
    "proved": lambda: replayed((0.9, 4.1)),
    "proved lower": lambda: replayed((0.9, None), (0.75, 6.2), (0.55, 3.4)),
    "not proved": lambda: replayed((0.9, 80.0), (0.75, 7.0)),
    "computed": lambda: replace(searched(), from_study=True),
    "too slow": lambda: searched(0.3),
    "too large": lambda: searched(memory_budget=GIB // 2),
    "not replayed yet": lambda: replace(searched(), finished=False),
    "measuring": measured,
    "just begun": lambda: CapacityData(StudyData("encoder"), 5.0),
    "cpu": on_cpu,
    "hostile": hostile,
}
