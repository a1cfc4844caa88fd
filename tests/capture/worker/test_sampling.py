import itertools
import statistics

import numpy as np
import pytest

from trtlab.capture.worker import sampling
from trtlab.core.options.settings import MeasureSettings


class Device:
    """Plays back run times, and moves its own clock on by each."""

    def __init__(self, times_ms):
        self._times = iter(times_ms)
        self.now = 0.0

    def run(self):
        ms = next(self._times)
        self.now += ms / 1000
        return (ms,)

    def clock(self):
        return self.now


def sampled(times_ms, iterations=None):
    device = Device(times_ms)
    return sampling.sample(device.run, sampling.GPU, iterations, device.clock)[0], device.now


def test_warm_up_outlasts_a_clock_that_ramps_up():
    device = Device(itertools.chain(np.geomspace(3, 1, 250), itertools.repeat(1.0)))
    warm = sampling.warm_up(device.run, sampling.GPU, device.clock)
    assert 250 < warm.runs < 400
    assert warm.run_ms == 1


def test_warm_up_gives_up_on_a_device_that_never_settles():
    device = Device(np.geomspace(1, 1000, 3000)[::5])
    sampling.warm_up(device.run, sampling.GPU, device.clock)
    assert device.now == pytest.approx(1, abs=0.1)


def test_a_steady_engine_is_sampled_briefly_and_a_jittery_one_for_longer():
    random = np.random.default_rng(0)
    steady, _ = sampled(random.normal(2, 0.002, 9000))
    jittery, _ = sampled(random.normal(2, 0.1, 9000))
    assert len(steady) == 100
    assert len(jittery) > 300
    assert statistics.median(jittery) == pytest.approx(2, rel=0.01)


def test_a_host_whose_speed_wanders_is_not_taken_for_steady():
    spells = [1.03] * 25 + [1.0] * 50 + [1.03] * 24 + [1.0] * 9000
    samples, _ = sampled(spells)
    assert len(samples) > 200
    assert statistics.median(samples) == 1.0


@pytest.mark.parametrize("times", [np.random.default_rng(0).uniform(1, 9, 9000), [12.0] * 200])
def test_a_brief_measurement_ends_soon_however_the_times_go(times):
    device = Device(times)
    patience = sampling.stopping_rule_for(MeasureSettings(brief=True), sampling.GPU)
    sampling.warm_up(device.run, patience, device.clock)
    assert len(sampling.sample(device.run, patience, None, device.clock)[0]) >= 15
    assert device.now < 0.3


def test_sampling_has_limits():
    assert sampled(np.random.default_rng(0).uniform(1, 9, 9000))[1] == pytest.approx(1, abs=0.02)
    assert len(sampled(itertools.repeat(3000.0))[0]) == 10
    assert len(sampled(itertools.repeat(1.0), iterations=7)[0]) == 7


def test_loop_turns_add_up_namesakes_stay_apart_and_a_skipped_layer_took_no_time():
    first = [("loop", 1), ("twin", 2), ("loop", 1), ("twin", 5), ("rare", 9)]
    times = sampling.layer_times([first, first[:4], first[:4]], {"loop": 1, "twin": 2})
    assert [(time.name, time.median_ms, time.average_ms) for time in times] == [
        ("loop", 2, 2),
        ("twin", 2, 2),
        ("twin", 5, 5),
        ("rare", 0, 3),
    ]
