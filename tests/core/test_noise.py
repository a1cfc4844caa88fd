import numpy as np

from trtlab.core.noise import is_noisy, is_placement_sensitive, median_error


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


def test_placement_matters_only_when_the_blocks_are_apart_in_every_round_and_by_over_five_percent():
    assert is_placement_sensitive([1.0, 1.01, 0.99], [1.26, 1.25, 1.27])
    assert is_placement_sensitive([1.26, 1.25, 1.27], [1.0, 1.01, 0.99])
    assert not is_placement_sensitive([1.0, 1.3, 0.99], [1.26, 1.25, 1.27])
    assert not is_placement_sensitive([1.0, 1.001], [1.04, 1.041])
    assert not is_placement_sensitive([1.0], [])
