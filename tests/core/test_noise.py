import numpy as np

from trtlab.core.noise import is_noisy, median_error


def test_the_interval_holds_the_true_median_19_times_in_20():
    random = np.random.default_rng(0)
    trials = random.normal(1, 0.05, (500, 100))
    held = [abs(np.median(row) - 1) <= median_error(list(row)) * np.median(row) for row in trials]
    assert 0.92 <= np.mean(held) <= 0.99


def test_what_counts_as_noisy():
    random = np.random.default_rng(0)
    steady = list(random.normal(1, 0.005, 200))
    assert not is_noisy(steady)
    assert not is_noisy([*steady, 50.0, 80.0]), "a few outliers do not move a median"
    assert is_noisy(steady[:5])
    assert is_noisy(list(np.linspace(1, 1.13, 2000))), "drift"
    assert is_noisy(list(random.uniform(0.8, 1.2, 5000))), "spread"
