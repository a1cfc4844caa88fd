"""The closed and the open loop on a clock that the test drives, so that every time has one right value."""

import numpy as np
import pytest

from trtlab.capture.shared.protocol import Slot
from trtlab.capture.worker.serving import open_loop, saturation
from trtlab.core.serving import Arrivals, ServingPlan

SLOTS = [Slot(None, 0, batch) for batch in (4, 1, 2, 8)]
TICK_MS = 0.01


class Clock:
    """Also the pool. Time passes only in a wait or a dispatch."""

    spins = True

    def __init__(self):
        self.ms = 0.0
        #: When the host next loses the CPU, and for how long.
        self.stall = (np.inf, 0)

    def wait(self, seconds):
        self.ms += TICK_MS
        if self.ms >= self.stall[0]:
            self.ms += self.stall[1]
            self.stall = (np.inf, 0)


class Instance:
    def __init__(self, clock, dispatch_ms, batch_ms):
        self.clock = clock
        self.dispatch_ms = dispatch_ms
        self.batch_ms = batch_ms

    def dispatch(self, index):
        self.done_ms = self.clock.ms + self.batch_ms
        self.clock.ms += self.dispatch_ms

    def is_done(self):
        return self.clock.ms >= self.done_ms - 1e-9


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (open_loop, saturation):
        monkeypatch.setattr(module, "perf_counter", lambda: clock.ms / 1000)
    return clock


def replay(clock, plan, time_ms, dispatch_ms=0.1, batch_ms=1.0, give_up_ms=1000):
    count = len(time_ms)
    arrivals = Arrivals(np.array(time_ms, float), np.zeros(count, int), np.ones(count, int))
    instances = [Instance(clock, dispatch_ms, batch_ms) for _ in range(plan.contexts)]
    return open_loop.OpenLoop(plan, SLOTS, arrivals, give_up_ms).run(clock, instances)


@pytest.mark.parametrize(
    ("contexts", "dispatch_ms", "per_s"), [(1, 0.1, 1000), (4, 0.1, 4000), (8, 0.5, 2000)]
)
def test_the_rate_is_that_of_the_contexts_or_of_the_host(clock, contexts, dispatch_ms, per_s):
    instances = [Instance(clock, dispatch_ms, 1.0) for _ in range(contexts)]
    result = saturation.saturate(clock, instances, 0.05, cuda_graph=False)
    assert result.batches_per_s == pytest.approx(per_s, rel=0.01)
    assert set(result.dispatch_ms) == {dispatch_ms}
    assert set(result.batch_ms) == {1.0}


def test_a_batch_waits_for_the_delay_and_grows_until_a_context_is_free(clock):
    replayed = replay(clock, ServingPlan(4, 0.5, 1, False), [0, 0.2, 0.6, 0.7, 1.4, 5, 5, 5, 5.1])
    assert replayed.batch_requests.tolist() == [2, 3, 4]
    assert [SLOTS[index].batch for index in replayed.batch_slot] == [2, 4, 4]
    assert replayed.start_ms == pytest.approx([0.5, 1.5, 5.1], abs=2 * TICK_MS)


def test_a_stall_of_the_host_counts_against_every_request_that_it_delays(clock):
    clock.stall = (3, 20)
    replayed = replay(clock, ServingPlan(8, 0, 1, False), [0, 5, 10, 15, 30])
    assert replayed.latency_ms == pytest.approx([1, 19, 14, 9, 1], abs=3 * TICK_MS)
    assert replayed.longest_stall_ms == pytest.approx(20, abs=2 * TICK_MS)
    assert replayed.host_wait_ms.max() == pytest.approx(18, abs=2 * TICK_MS)


@pytest.mark.parametrize(("dispatch_ms", "host_share", "context_share"), [(0.05, 0.2, 1), (1, 1, 0.25)])
def test_an_overload_ends_early_and_shows_its_limit(clock, dispatch_ms, host_share, context_share):
    time_ms = np.arange(10_000) * 0.05
    replayed = replay(clock, ServingPlan(1, 0, 4, False), time_ms, dispatch_ms, give_up_ms=50)
    assert replayed.unserved == 10_000 - len(replayed.latency_ms) > 9000
    assert clock.ms < 70
    assert replayed.host_share == pytest.approx(host_share, rel=0.03)
    assert replayed.context_share == pytest.approx(context_share, rel=0.03)
