import statistics

import pytest

from trtlab.capture.worker import sampling
from trtlab.capture.worker.throughput import Throughput, plan_bursts


class Host:
    """A run takes `ms_at(seconds so far)`, alone or in a burst."""

    def __init__(self, ms_at):
        self._ms_at = ms_at
        self.now = 0.0
        self.bursts = []

    def run(self):
        ms = self._ms_at(self.now)
        self.now += ms / 1000
        return (ms,)

    def burst(self, length):
        self.bursts.append(length)
        return sum(self.run()[0] for _ in range(length))


def measured(host, run_ms, iterations=None):
    throughput = Throughput(host.burst, run_ms)
    (samples,) = sampling.sample(
        throughput.interleave_with(host.run), sampling.GPU, iterations, lambda: host.now
    )
    return samples, throughput.finish()


@pytest.mark.parametrize(("first", "then"), [(0.9, 1.3), (1.3, 0.9)])
def test_a_change_of_speed_as_sampling_ends_leaves_throughput_and_median_in_agreement(first, then):
    samples, qps = measured(Host(lambda now: first if now < 0.12 * first else then), first, iterations=100)
    assert statistics.median(samples) == first
    assert qps == pytest.approx(1000 / first)


def test_one_stalled_burst_does_not_count():
    spans = iter([10, 10, 500, 10, 10])
    assert Throughput(lambda length: next(spans), 1.0).finish() == 1000


@pytest.mark.parametrize("run_ms", [0.004, 0.3, 1.0, 3.4, 11.0, 900.0])
@pytest.mark.parametrize("iterations", [None, 1, 7, 100, 1000])
def test_bursts_are_as_planned_and_never_among_the_samples_kept(run_ms, iterations):
    host = Host(lambda now: run_ms)
    plan = plan_bursts(run_ms)
    samples, qps = measured(host, run_ms, iterations)
    assert set(samples) == {run_ms}
    assert len(samples) == (iterations or len(samples))
    assert qps == pytest.approx(1000 / run_ms, rel=1e-3)
    assert set(host.bursts) == {plan.length}
    assert max(plan.fewest, len(samples) // plan.gap) <= len(host.bursts)
    assert len(host.bursts) <= max(plan.fewest, len(samples) // plan.gap + 1)
    assert plan.gap >= max(20, 2 * plan.length)


def test_a_run_too_short_to_time_has_a_bounded_burst():
    assert plan_bursts(0.0).length == 500
