import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import trtlab
from tests.workloads import INPUTS, counted, logged
from trtlab.core.dims.profiles import profiles_holding, resolve_profiles
from trtlab.core.environment import Environment
from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import EngineMemory, StudyData
from trtlab.workflows.advise.advice_data import AdviceData, with_trtexec_notice
from trtlab.workflows.advise.profile_gain import latency_gain, request_cost, sample_shapes, switch_rates
from trtlab.workflows.advise.profile_search import ProfileSearch
from trtlab.workflows.advise.timed_workload import TimedWorkload

WIDE = resolve_profiles(INPUTS, {"batch": 1, "sequence": (16, 16, 512)})
TWO = resolve_profiles(INPUTS, [{"batch": 1, "sequence": ends} for ends in ((16, 16, 32), (32, 512, 512))])
WORKLOAD = counted({(1, 16): 60, (1, 32): 30, (1, 512): 10})
SAMPLE = tuple(sample_shapes(WORKLOAD, [TWO], 16))
MIB = 1 << 20


def timing(profiles, medians, switch_ms=0.0, enqueue_share=0.1, weights=100, activations=200):
    """A change of shape takes 2 ms, and a switch that much and `switch_ms`."""
    timed = [
        Measurement(
            profiles_holding(profiles, sampled.shape)[0],
            sampled.shape,
            compute_ms=(ms,) * 20,
            enqueue_ms=(ms * enqueue_share,) * 20,
            first_run_ms=ms + 2,
            first_run_after="shape",
        )
        for sampled, ms in zip(SAMPLE, medians, strict=True)
    ]
    returns = [replace(m, first_run_ms=m.first_run_ms + switch_ms, first_run_after="profile") for m in timed]
    memory = EngineMemory(weights_bytes=weights * MIB, context_bytes=activations * MIB)
    data = StudyData(
        "m", Environment(), inputs=INPUTS, profiles=profiles, memory=memory, measurements=tuple(timed)
    )
    return TimedWorkload(data, tuple(timed), tuple(returns * 2) if len(profiles) > 1 else ())


def advice(proposed, budget=None, **wide):
    timings = (timing(WIDE, (1, 2, 8), **wide), proposed)
    return trtlab.Advice(AdviceData(WORKLOAD, *WIDE, proposed.data, budget and budget * MIB, SAMPLE, timings))


def words(advice):
    return " ".join(str(advice).split())


def test_the_mean_request_counts_each_shape_and_each_switch():
    found = advice(timing(TWO, (0.5, 1, 8), switch_ms=1))
    wide, proposed = found.engines.to_dict("records")
    assert wide["request_ms"] == pytest.approx(0.6 * 1 + 0.3 * 2 + 0.1 * 8)
    assert proposed["switch_rate"] == pytest.approx(2 * 0.9 * 0.1)
    assert (proposed["switch_ms"], proposed["shape_change_ms"]) == pytest.approx((1, 2))
    assert found.latency_gain == pytest.approx(1 - (1.4 + 0.18) / 2)
    assert (found.verdict, len(found.profiles), found.memory_gain) == ("faster", 2, 0)
    assert "if they are independent" in words(found) and "proposed: no gain" in words(found)
    assert found.latency["sequence"].tolist() == [16, 32, 512]
    assert len(found.studies["wide"].latency) == 3


def test_switches_can_eat_the_gain_and_then_the_wide_profile_is_the_answer():
    found = advice(timing(TWO, (0.5, 1, 8), switch_ms=10))
    assert found.verdict == "slower"
    assert found.profiles == [{"batch": (1, 1, 1), "sequence": (16, 16, 512)}]
    assert "Keep one wide profile." in words(found) and "no switches: 30.0% less time" in words(found)
    assert "--profile" not in found.trtexec and len(found.proposal) == 2


@pytest.mark.parametrize(("enqueue_share", "verdict"), [(0.1, "faster"), (1.0, "within noise")])
def test_a_small_gain_is_noise_where_launches_set_the_time(enqueue_share, verdict):
    assert advice(timing(TWO, (0.92, 1.84, 7.36), enqueue_share=enqueue_share)).verdict == verdict


def test_an_odd_slow_switch_does_not_count():
    proposed = timing(TWO, (0.5, 1, 8), switch_ms=1)
    proposed = replace(
        proposed,
        switch_measurements=(
            replace(proposed.switch_measurements[0], first_run_ms=2000),
            *proposed.switch_measurements,
        ),
    )
    cost = request_cost(WORKLOAD, SAMPLE, proposed)
    assert cost.switch_ms == pytest.approx(1)
    assert latency_gain(request_cost(WORKLOAD, SAMPLE, timing(WIDE, (1, 2, 8))), cost).verdict == "faster"


def test_memory_decides_when_latency_does_not_and_a_budget_outranks_both():
    assert len(advice(timing(TWO, (1, 2, 8), activations=50)).profiles) == 2
    slower = timing(TWO, (2, 4, 8), activations=50)
    assert len(advice(slower).profiles) == 1
    assert (len(advice(slower, 200).profiles), advice(slower, 200).within_budget) == (2, True)
    heavier = timing(TWO, (0.5, 1, 4), weights=200)
    assert "100 MiB more weights" in words(advice(heavier))
    assert (len(advice(heavier, 350).profiles), advice(heavier, 350).within_budget) == (1, True)
    assert advice(heavier, 10).within_budget is False and "NOT MET" in words(advice(heavier, 10))


def test_the_order_of_requests_sets_the_rate_of_switches():
    bursts = logged(([(1, 16), (1, 32)] * 20 + [(1, 512)] * 10) * 2 + [(1, 16)])
    assert switch_rates(bursts, TWO) == pytest.approx([0.02, 0.02])


@pytest.mark.slow
@given(
    st.dictionaries(st.tuples(st.integers(1, 9), st.integers(1, 512)), st.integers(1, 10**6), min_size=1),
    st.integers(1, 8),
)
def test_a_sample_is_bounded_and_keeps_each_profiles_share(counts, most):
    workload = counted(counts)
    profiles = ProfileSearch(workload).propose(2)
    sample = sample_shapes(workload, [profiles], most)
    shapes = {sampled.shape["ids"] for sampled in sample}
    assert shapes <= set(counts) and len(shapes) == len(sample) == max(min(most, len(counts)), len(profiles))
    routes = [profiles_holding(profiles, sampled.shape)[0] for sampled in sample]
    shares = np.bincount(routes, [sampled.share for sampled in sample])
    assert shares == pytest.approx(np.bincount(workload.routes(profiles), workload.shares))


def test_a_sample_gives_the_mean_time_of_a_skewed_workload():
    lengths = np.random.default_rng(0).lognormal(3.7, 0.9, 50_000).clip(1, 512).astype(int)
    workload = logged([(1, length) for length in lengths])
    sample = sample_shapes(workload, [ProfileSearch(workload).propose(3)], 16)

    def time(length):
        return np.maximum(0.5, length / 64 + (length / 256) ** 2)

    assert sum(v.share * time(v.shape["ids"][1]) for v in sample) == pytest.approx(
        time(lengths).mean(), rel=0.02
    )


@pytest.mark.parametrize(
    ("backend", "version", "tool"),
    [
        ("tensorrt", "8.6.1", "trtlab build"),
        ("tensorrt", "11.0.0", "trtexec"),
        ("rtx", "1.6", "tensorrt_rtx"),
    ],
)
def test_the_flags_are_offered_to_a_program_that_has_them(backend, version, tool):
    timed = timing(TWO, (0.5, 1, 8), switch_ms=1)
    study = replace(timed.data, environment=Environment(backend, version))
    data = with_trtexec_notice(AdviceData(WORKLOAD, *WIDE, study))
    assert f"The proposal, for {tool} --profile=0" in words(trtlab.Advice(data))
    assert any("builds only one profile" in notice for notice in data.notices) == (tool == "trtlab build")
