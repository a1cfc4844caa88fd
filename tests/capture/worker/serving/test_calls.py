"""The calls about serving, in a real worker on the CPU."""

import numpy as np
import pytest

from tests import models, serving_checks
from tests.serving_checks import check_replay, poisson
from trtlab.capture.planning import run_request
from trtlab.capture.runner import Runner
from trtlab.capture.shared.protocol import Slot
from trtlab.core.errors import RunError, ShapeRefusedError
from trtlab.core.serving import Arrivals, ServingPlan

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runner():
    with Runner(serving_checks.attention(), serving_checks.PROFILES, backend="cpu") as runner:
        runner.open()
        yield runner


@pytest.fixture(scope="module")
def slots(runner):
    return serving_checks.slots_of(runner)


def test_each_number_of_contexts_is_timed_and_what_the_cpu_lacks_is_missing(runner, slots):
    times = runner.workers.first.time_service(slots[1].request, (1, 3), seconds=0.02)
    assert [(each.contexts, each.cuda_graph) for each in times.saturations] == [(1, False), (3, False)]
    assert times.output_dims == {"y": (2, 8, 64)}
    assert times.memory is None
    assert "CPU has no CUDA graphs" in times.no_graph_reason
    for each in times.saturations:
        assert len(each.batch_ms) >= 6
        assert all(np.array(each.batch_ms) >= each.dispatch_ms)


def test_each_shape_gets_samples_of_a_change(runner, slots):
    changes = runner.workers.first.time_shape_changes([slot.request for slot in slots[:2]])
    assert [len(change.extra_batch_ms) >= 3 for change in changes] == [True, True]


@pytest.mark.parametrize("plan", [ServingPlan(1, 0, 1, False), ServingPlan(4, 2, 3, False)])
def test_a_replay_follows_its_plan(runner, slots, plan):
    arrivals = poisson(300, per_s=2000, groups=2)
    replayed = runner.workers.first.replay(plan, slots, arrivals, give_up_ms=60_000)
    check_replay(replayed, plan, slots, arrivals)
    assert replayed.batch_requests.max() == plan.max_batch
    assert replayed.longest_stall_ms is None


def test_a_request_above_the_max_batch_goes_alone_and_is_padded(runner, slots):
    arrivals = Arrivals(np.zeros(3), np.zeros(3, int), np.array([3, 1, 1]))
    replayed = runner.workers.first.replay(ServingPlan(2, 0, 1, False), slots, arrivals, give_up_ms=60_000)
    assert [slots[index].batch for index in replayed.batch_slot] == [4, 2]


def test_a_plan_with_graphs_is_refused(runner, slots):
    with pytest.raises(RunError, match="plan needs CUDA graphs"):
        runner.workers.first.replay(ServingPlan(1, 0, 1, True), slots, poisson(5, 1000))


def test_random_outputs_are_not_blamed_on_the_contexts():
    model = models.parse("noise (float[n, 8] x) => (float[n, 8] y) { y = RandomNormalLike(x) }")
    with Runner(model, backend="cpu") as runner:
        runner.open()
        slot = Slot(run_request(runner.data, {"n": 1}, None, None), 0, 1)
        replayed = runner.workers.first.replay(ServingPlan(1, 0, 2, False), [slot], poisson(5, 1000))
    assert replayed.output_error is None


def test_a_shape_that_the_model_refuses_costs_no_later_shape():
    with Runner(models.even_only(), {"x": ((2,), (2,), (8,))}, backend="cpu") as runner:
        runner.open()
        odd, even = (run_request(runner.data, {"n": size}, None, None) for size in (3, 4))
        with pytest.raises(ShapeRefusedError, match="cannot run at"):
            runner.workers.first.time_service(odd, (2,))
        assert runner.workers.first.time_service(even, (2,), seconds=0).output_dims == {"y": (2, 2)}
