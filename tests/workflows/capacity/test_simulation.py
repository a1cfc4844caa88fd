import math

import numpy as np
import pytest

from tests.capture.worker.serving.test_loops import Clock, Instance
from tests.workflows.service_times import capacity_data
from trtlab.capture.shared.protocol import Slot
from trtlab.capture.worker.serving import open_loop
from trtlab.workflows.capacity.capacity_data import Plan, RequestKind, ServiceTime, Sustained
from trtlab.workflows.capacity.simulation import Simulator, draw_arrivals

COUNT = 100_000
#: Its quantiles, so that the mean is 1 ms with no error of sampling.
EXPONENTIAL_MS = tuple(-np.log((np.arange(20_000) + 0.5) / 20_000))


def simulator(plan, times, count=COUNT, **fields):
    return Simulator(capacity_data(times, **fields), plan, count)


def saturation_per_s(simulated):
    outcome = simulated.saturated()
    return 1000 * len(outcome.latency_ms) / outcome.end_ms


def md1_waits_at_most(wait, load):
    """Erlang's formula, for a service time of 1."""
    terms = (load * (k - wait) for k in range(int(wait) + 1))
    return (1 - load) * sum(term**k / math.factorial(k) * math.exp(-term) for k, term in enumerate(terms))


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_md1(load):
    latency_ms = simulator(Plan(), [ServiceTime(0, 1, False, (1.0,))]).run(1000 * load).latency_ms
    assert latency_ms.mean() == pytest.approx(1 + load / (2 * (1 - load)), rel=0.02)
    assert md1_waits_at_most(np.percentile(latency_ms, 99) - 1, load) == pytest.approx(0.99, abs=0.003)


def test_mm1_has_an_exponential_latency():
    point = simulator(Plan(), [ServiceTime(0, 1, False, EXPONENTIAL_MS)]).at(500)
    assert point.p50_ms == pytest.approx(math.log(2) / 0.5, rel=0.03)
    assert point.p99_ms == pytest.approx(math.log(100) / 0.5, rel=0.05)


@pytest.mark.parametrize("servers", [2, 4])
def test_mmc_agrees_with_erlang_c(servers):
    offered = 0.7 * servers
    all_busy = offered**servers / math.factorial(servers) * servers / (servers - offered)
    waits = all_busy / (all_busy + sum(offered**k / math.factorial(k) for k in range(servers)))
    time = ServiceTime(0, 1, False, EXPONENTIAL_MS, interval_ms={servers: 0.0})
    latency_ms = simulator(Plan(contexts=servers), [time]).run(1000 * offered).latency_ms
    assert latency_ms.mean() == pytest.approx(1 + waits / (servers - offered), rel=0.03)


def test_batches_that_share_a_full_gpu_all_slow_down():
    """Under processor sharing the mean latency is the service time over 1 - load."""
    time = ServiceTime(0, 1, False, (1.0,), interval_ms={64: 1.0})
    assert simulator(Plan(contexts=64), [time]).run(700).latency_ms.mean() == pytest.approx(1 / 0.3, rel=0.04)
    assert simulator(Plan(contexts=64), [time], 4).saturated().latency_ms == pytest.approx([4.0] * 4)


def test_a_sustained_slowdown_is_not_charged_to_the_baseline():
    times = [ServiceTime(0, 1, False, (1.0,), interval_ms={2: 0.5})]
    heavy = Sustained(Plan(contexts=2), 1.25)
    assert saturation_per_s(simulator(heavy.plan, times, 100, sustained=heavy)) == pytest.approx(1600)
    assert saturation_per_s(simulator(Plan(), times, 100, sustained=heavy)) == pytest.approx(1000)
    assert saturation_per_s(
        simulator(Plan(), times, 100, sustained=Sustained(Plan(), 1.25))
    ) == pytest.approx(800)


@pytest.mark.parametrize(
    ("host_ms", "interval_ms", "per_s"), [(0.0, 0.1, 4000), (0.0, 0.4, 2500), (0.8, 0.4, 1250)]
)
def test_the_contexts_the_gpu_or_the_host_sets_the_saturation(host_ms, interval_ms, per_s):
    time = ServiceTime(0, 1, False, (1.0,), host_ms, {4: interval_ms})
    simulated = simulator(Plan(contexts=4), [time], 5000)
    assert saturation_per_s(simulated) == pytest.approx(per_s, rel=0.01)
    assert (simulated.saturated().host_share > 0.99) == (host_ms > 0)


def test_uneven_sharing_widens_the_tail_and_keeps_the_rate():
    steady, spread = (
        simulator(Plan(contexts=4), [ServiceTime(0, 1, False, (1.0,), 0.0, {4: 0.9}, {4: work})], 5000)
        for work in ((1.0,), (0.2, 1.8))
    )
    assert saturation_per_s(spread) == pytest.approx(saturation_per_s(steady), rel=0.01)
    assert spread.at(800).p99_ms > steady.at(800).p99_ms + 0.5


def test_a_lone_request_waits_out_the_delay_and_a_batch_is_padded():
    times = [ServiceTime(0, 1, False, (1.0,)), ServiceTime(0, 4, False, (2.0,))]
    assert simulator(Plan(4, queue_delay_ms=3.0), times, 100).at(0.01).p50_ms == pytest.approx(4.0)
    assert saturation_per_s(simulator(Plan(4), times, 4000)) == pytest.approx(2000)
    pairs = simulator(Plan(4), times, 4000, kinds=[RequestKind(0, 2, 1.0)])
    assert pairs.at(0.01).p50_ms == pytest.approx(2.0)
    assert saturation_per_s(pairs) == pytest.approx(1000)


def test_a_change_of_shape_is_paid_only_when_the_shape_changes():
    times = [ServiceTime(group, 1, False, (1.0,), reshape_ms=2.0) for group in (0, 1)]
    mixed = simulator(Plan(), times, 20_000, kinds=[RequestKind(0, 1, 0.5), RequestKind(1, 1, 0.5)])
    assert saturation_per_s(mixed) == pytest.approx(1000 / (1 + 2 / 2), rel=0.02)
    assert saturation_per_s(simulator(Plan(), times, 5000)) == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("plan", [Plan(), Plan(4, 0.0, 2), Plan(4, 1.5, 3)])
def test_the_workers_replay_gives_the_same_latencies_on_an_exact_clock(plan, monkeypatch):
    clock = Clock()
    monkeypatch.setattr(open_loop, "perf_counter", lambda: clock.ms / 1000)
    shapes = [(group, batch) for group in (0, 1) for batch in (1, 2, 4)]
    times = [ServiceTime(*shape, False, (1.0,), 0.05, {plan.contexts: 0.0}) for shape in shapes]
    kinds = [RequestKind(0, 1, 0.7), RequestKind(0, 2, 0.2), RequestKind(1, 1, 0.1)]
    simulated = simulator(plan, times, 1500, kinds=kinds)
    per_s = 0.7 * saturation_per_s(simulated)

    slots = [Slot(None, *shape) for shape in shapes]
    loop = open_loop.OpenLoop(plan.server_settings, slots, simulated.arrivals(per_s), give_up_ms=1000)
    replayed = loop.run(clock, [Instance(clock, 0.05, 1.0) for _ in range(plan.contexts)])
    predicted_ms = np.percentile(simulated.run(per_s).latency_ms, [50, 90, 99])
    assert np.percentile(replayed.latency_ms, [50, 90, 99]) == pytest.approx(predicted_ms, rel=0.05)


def test_arrivals_are_seeded_and_keep_the_rate_and_the_shares():
    kinds = [RequestKind(0, 1, 0.9), RequestKind(1, 4, 0.1)]
    first, again, other = (draw_arrivals(kinds, 10_000, seed) for seed in (0, 0, 1))
    assert (first.time_ms == again.time_ms).all() and (first.time_ms != other.time_ms).any()
    assert first.time_ms[-1] == pytest.approx(10_000 * 1000)
    assert (first.rows == 4).mean() == pytest.approx(0.1, abs=0.01)
