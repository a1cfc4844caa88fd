"""A model, requests and checks of serving that the CPU and GPU tests share."""

import numpy as np

from tests.reference_cases import with_weights
from trtlab.capture.planning import run_request
from trtlab.capture.shared.protocol import Slot
from trtlab.core.serving import Arrivals

BATCH_SIZES = (1, 2, 4)
LENGTHS = (8, 16)
#: The second profile alone holds the longer requests.
PROFILES = [
    {"x": ((1, 8, 64), (2, 8, 64), (4, 8, 64))},
    {"x": ((1, 9, 64), (2, 16, 64), (4, 16, 64))},
]


def attention():
    """It has activations, so contexts that shared memory would spoil each other's outputs."""
    weights = np.random.default_rng(0).normal(0, 0.1, (64, 64)).astype(np.float32)
    return with_weights(
        """attention (float[batch, length, 64] x) => (float[batch, length, 64] y) {
            q = MatMul(x, w)
            k = Transpose<perm = [0, 2, 1]>(x)
            scores = MatMul(q, k)
            shares = Softmax(scores)
            mixed = MatMul(shares, x)
            y = MatMul(mixed, w)
        }""",
        w=weights,
    )


def slots_of(runner):
    slots = []
    for group, length in enumerate(LENGTHS):
        for batch in BATCH_SIZES:
            request = run_request(runner.data, {"x": (batch, length, 64)}, None, None)
            slots.append(Slot(request, group, batch))
    return slots


def poisson(count, per_s, groups=1):
    random = np.random.default_rng(0)
    time_ms = np.cumsum(random.exponential(1000 / per_s, count))
    return Arrivals(time_ms, random.integers(groups, size=count), np.ones(count, np.int64))


def check_replay(replayed, plan, slots, arrivals):
    """All that holds however fast the machine is."""
    assert replayed.unserved == 0
    assert len(replayed.latency_ms) == len(arrivals.time_ms)
    assert replayed.output_error.rel_error < 1e-2, replayed.output_error
    ends = np.cumsum(replayed.batch_requests)
    for end, count, index, start_ms in zip(
        ends, replayed.batch_requests, replayed.batch_slot, replayed.start_ms, strict=True
    ):
        rows = arrivals.rows[end - count : end].sum()
        assert count == 1 or rows <= plan.max_batch
        assert set(arrivals.group[end - count : end]) == {slots[index].group}
        assert slots[index].batch / 2 < rows <= slots[index].batch
        assert start_ms >= arrivals.time_ms[end - 1]
    done_ms = replayed.start_ms + replayed.batch_ms
    np.testing.assert_allclose(
        replayed.latency_ms, np.repeat(done_ms, replayed.batch_requests) - arrivals.time_ms
    )
    for context in range(plan.contexts):
        own = replayed.batch_context == context
        assert own.any()
        assert (replayed.start_ms[own][1:] >= done_ms[own][:-1] - 1e-6).all()
    assert (replayed.host_wait_ms >= 0).all()
    assert 0 < replayed.host_share <= 1
    assert 0 < replayed.context_share <= 1
