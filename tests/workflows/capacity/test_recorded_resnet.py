"""The simulation against ResNet-50 in FP16, as TensorRT-RTX 1.6 served it on an H200 under a p99 of 10 ms."""

import gzip
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from msgspec.structs import replace

from trtlab.capture.shared.events import Listener
from trtlab.workflows.capacity import replaying
from trtlab.workflows.capacity.capacity_data import LOAD, CapacityData, Option, Plan
from trtlab.workflows.capacity.measuring import service_times
from trtlab.workflows.capacity.plan_search import search_plans
from trtlab.workflows.capacity.simulation import Simulator

RECORDING = Path(__file__).parents[2] / "data" / "rtx-resnet50-capacity.json.gz"
#: The plan of the recorded replays. Its p99 hardly falls with the load, and the first replay missed.
REPLAYED = Plan(max_batch=32, contexts=4)


@pytest.fixture(scope="module")
def data():
    recorded = msgspec.json.decode(gzip.decompress(RECORDING.read_bytes()), type=CapacityData)
    return replace(recorded, service_times=service_times(recorded.timed_shapes))


@pytest.mark.parametrize("attempt", [0, 1])
def test_the_simulation_agrees_with_the_replay(data, attempt):
    replay = data.replays[attempt]
    simulator = Simulator(data, REPLAYED, replay.requests, replaying._SEED + attempt)
    predicted = simulator.at(replay.measured.requests_per_s)
    assert predicted.p99_ms == pytest.approx(replay.measured.p99_ms, rel=0.05)
    assert predicted.p50_ms == pytest.approx(replay.measured.p50_ms, rel=0.1)


def test_busy_contexts_reach_the_rate_that_was_measured(data):
    for time in data.service_times:
        for contexts, interval_ms in time.interval_ms.items():
            plan = Plan(time.batch, 0.0, contexts, time.cuda_graph)
            simulated_ms = Simulator(data, plan, 200 * time.batch).saturated().end_ms / 200
            assert simulated_ms == pytest.approx(interval_ms, rel=0.02 if time.cuda_graph else 0.15)


@pytest.mark.slow
def test_the_best_plan_has_room_and_the_rate_that_missed_is_not_offered(data):
    options = search_plans(data)
    best = options[0]
    assert best.highest.requests_per_s > 17_500
    assert Simulator(data, best.plan, 50_000, seed=7).at(LOAD * best.highest.requests_per_s).p99_ms < 7
    (replayed,) = [option for option in options if option.plan == REPLAYED]
    assert LOAD * replayed.highest.requests_per_s < 0.95 * data.replays[0].measured.requests_per_s


def test_a_sustained_run_measures_a_slowdown(data, monkeypatch):
    def slower_gpu(settings, slots, arrivals, give_up_ms):
        simulator = Simulator(data, REPLAYED, len(arrivals.time_ms), seed=1)
        return SimpleNamespace(latency_ms=simulator.run(float("inf"), slowdown=1.26).latency_ms)

    monkeypatch.setattr(replaying, "request_at", lambda *_: None)
    runner = SimpleNamespace(
        listener=Listener(), workers=SimpleNamespace(first=SimpleNamespace(replay=slower_gpu))
    )
    best = Option(REPLAYED, data.replays[0].predicted, 1.0, saturation_per_s=19_000.0)
    sustained, _ = replaying.sustain_best(runner, replace(data, options=(best,)))
    assert sustained.slowdown == pytest.approx(1.26, rel=0.01)
