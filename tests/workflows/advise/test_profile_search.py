import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.dims.test_links import decoder
from tests.workloads import INPUTS, counted
from trtlab.core.dims.profiles import resolve_profiles
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.workload import workload_from_rows
from trtlab.workflows.advise.profile_gain import switch_rates
from trtlab.workflows.advise.profile_search import ProfileSearch


@st.composite
def small_cases(draw):
    rank = draw(st.integers(1, 3))
    sizes = st.tuples(*[st.sampled_from([1, 2, 3, 8, 20, 64, 100, 512])] * rank)
    counts = draw(st.dictionaries(sizes, st.integers(1, 1000), min_size=1, max_size=6))
    inputs = [TensorSpec("x", "FP32", tuple("abc"[:rank]))]
    return counts, workload_from_rows(inputs, np.array(list(counts)), np.array(list(counts.values()), float))


def cost(counts, shapes, opt):
    """The documented model. Of axes that are always equal, one counts."""
    axes = {tuple(shape[axis] for shape in counts): axis for axis in range(len(opt))}.values()
    return sum(
        counts[shape] * math.sqrt(math.prod(shape)) * abs(math.log2(shape[axis] / opt[axis]))
        for shape in shapes
        for axis in axes
    )


def divisions(shapes, most):
    """Every way to cut the shapes along an axis, and the parts again, into at most so many groups."""
    yield [shapes]
    for axis in range(len(shapes[0]) if most > 1 else 0):
        for edge in sorted({shape[axis] for shape in shapes})[:-1]:
            below = [shape for shape in shapes if shape[axis] <= edge]
            above = [shape for shape in shapes if shape[axis] > edge]
            for count in range(1, most):
                for one, other in itertools.product(divisions(below, count), divisions(above, most - count)):
                    yield one + other


def largest(groups):
    return max(math.prod(map(max, zip(*group, strict=True))) for group in groups)


def least_cost(counts, group):
    return min(cost(counts, group, opt) for opt in itertools.product(*map(set, zip(*group, strict=True))))


@pytest.mark.slow
@given(small_cases(), st.integers(1, 4), st.sampled_from([1, 2, 8, math.inf]))
def test_the_search_equals_brute_force(case, most, slack):
    counts, workload = case
    search, every = ProfileSearch(workload), list(divisions(list(counts), most))
    assert search.least_limit(most) == min(map(largest, every))
    limit = search.least_limit(most) * slack
    best = min(sum(least_cost(counts, g) for g in groups) for groups in every if largest(groups) <= limit)

    profiles = search.propose(most, limit)
    first = {shape: next(each for each in profiles if {"x": shape} in each) for shape in counts}
    assert sum(cost(counts, [shape], each.opt["x"]) for shape, each in first.items()) == pytest.approx(best)
    assert len(profiles) <= most
    assert all(math.prod(each.max["x"]) <= limit for each in profiles)
    assert resolve_profiles(workload.inputs, profiles) == profiles


def switch_rate(counts, log, groups):
    """The share of requests that follow one of another group: in the log, or else if they are independent."""
    if log is None:
        shares = [sum(counts[shape] for shape in group) / sum(counts.values()) for group in groups]
        return sum(share * (1 - share) for share in shares)
    group_of = {shape: index for index, group in enumerate(groups) for shape in group}
    return sum(group_of[one] != group_of[other] for one, other in itertools.pairwise(log)) / (len(log) - 1)


@pytest.mark.slow
@given(small_cases(), st.integers(2, 4), st.sampled_from([0.1, 1, 5, 1000]), st.booleans(), st.randoms())
def test_with_a_price_on_switches_the_search_equals_brute_force(case, most, price, is_logged, random):
    counts, workload = case
    log = None
    if is_logged:
        log = [shape for shape in random.choices(list(counts), k=12) for _ in range(random.randint(1, 5))]
        counts = Counter(log)
        workload = workload_from_rows(workload.inputs, np.array(log))
        if workload.order is None:
            log = None
    total_weight = sum(count * math.sqrt(math.prod(shape)) for shape, count in counts.items())
    best = min(
        sum(least_cost(counts, g) for g in groups) / total_weight + price * switch_rate(counts, log, groups)
        for groups in divisions(list(counts), most)
    )
    search = ProfileSearch(workload)
    profiles = search.propose(most, switch_price=price)
    found = search.doublings(profiles) + price * switch_rates(workload, profiles).sum()
    assert found == pytest.approx(best, abs=1e-9)


@given(small_cases(), st.integers(1, 4))
def test_with_no_limit_the_profiles_hold_all_that_the_wide_one_does(case, most):
    counts, workload = case
    profiles = ProfileSearch(workload).propose(most)
    sizes = [
        {near for size in seen for near in (size - 1, size, size + 1) if min(seen) <= near <= max(seen)}
        for seen in zip(*counts, strict=True)
    ]
    twins = [
        (a, b) for a, b in itertools.combinations(range(len(sizes)), 2) if all(s[a] == s[b] for s in counts)
    ]
    for shape in itertools.product(*sizes):
        assert any({"x": shape} in each for each in profiles) or any(shape[a] != shape[b] for a, b in twins)


def test_a_limit_gives_up_only_the_corner_that_no_request_uses():
    search = ProfileSearch(counted({(64, 32): 10, (32, 16): 10, (4, 512): 10, (1, 256): 10}))
    assert [each.max["ids"] for each in search.propose(1)] == [(64, 512)]
    assert {each.max["ids"] for each in search.propose(2, search.least_limit(2))} == {(64, 32), (4, 512)}


def test_more_sizes_than_the_grid_has_lines_still_find_the_clusters():
    random = np.random.default_rng(0)
    centres = np.array([(200, 30), (200, 900), (10, 4000)])
    sizes = (centres[random.integers(3, size=30_000)] * random.uniform(0.8, 1.2, (30_000, 2))).astype(int)
    workload = workload_from_rows(INPUTS, sizes)
    profiles = ProfileSearch(workload).propose(3)
    assert (workload.routes(profiles) >= 0).all()
    found = sorted((each.opt["ids"] for each in profiles), key=lambda dims: dims[1])
    assert np.array(found) == pytest.approx(centres, rel=0.1)


def test_every_end_is_a_size_that_was_seen_and_equal_axes_stay_equal():
    inputs = [TensorSpec("image", "FP32", (1, 3, None, None))]
    sides = np.array([64, 96, 128, 512, 1024])
    for each in ProfileSearch(workload_from_rows(inputs, np.column_stack([sides, sides]))).propose(3):
        for *_, height, width in (end["image"] for end in (each.min, each.opt, each.max)):
            assert height == width and height in sides


@pytest.mark.slow
def test_many_axes():
    inputs = [TensorSpec(f"x{index}", "FP32", (None,)) for index in range(40)]
    workload = workload_from_rows(inputs, np.random.default_rng(0).integers(0, 1000, (50, 40)))
    profiles = ProfileSearch(workload).propose(2)
    assert len(workload.sizes) == 50 and len(profiles) == 2 and (workload.routes(profiles) >= 0).all()


@pytest.mark.parametrize("mask", ["total", "past + new"])
def test_a_decoders_mask_follows_its_past_and_its_new_tokens(mask):
    workload = workload_from_rows(decoder(mask), np.array([[1, 16, 0], [1, 1, 20], [4, 1, 200]]))
    assert workload.elements([4, 1, 200]) == 4 * 1 + 4 * 201 + 8 * (4 * 2 * 200 * 8)
    profiles = ProfileSearch(workload).propose(2)
    assert len(profiles) == 2
    assert all(any(workload.shape(sizes) in each for each in profiles) for sizes in workload.sizes)
