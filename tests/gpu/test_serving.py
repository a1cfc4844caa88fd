import statistics

import numpy as np
import pytest

from tests import models, serving_checks
from tests.serving_checks import check_replay, poisson
from trtlab.capture.planning import run_request
from trtlab.capture.runner import Runner
from trtlab.capture.shared.protocol import Slot
from trtlab.core.options.settings import BuildSettings
from trtlab.core.serving import ServingPlan

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def runner(backend, level):
    settings = BuildSettings(optimization_level=level)
    with Runner(serving_checks.attention(), serving_checks.PROFILES, settings, backend=backend) as runner:
        runner.open()
        yield runner


def test_contexts_are_timed_with_and_without_graphs(runner):
    requests = [slot.request for slot in serving_checks.slots_of(runner)[:3]]
    for request in requests:
        times = runner.workers.first.time_service(request, (1, 2, 8))
        print(times.shape, f"set up in {times.setup_seconds} s", times.memory)
        for each in times.saturations:
            medians = statistics.median(each.dispatch_ms), statistics.median(each.batch_ms)
            print(each.contexts, each.cuda_graph, each.batches_per_s, "a second; dispatch, batch", medians)
        assert (times.no_graph_reason, times.fewer_contexts_reason) == (None, None)
        timed = [(each.contexts, each.cuda_graph) for each in times.saturations]
        assert timed == [(count, graph) for graph in (False, True) for count in (1, 2, 8)]
        assert times.output_dims == {"y": request.shape["x"]}
        assert times.memory.base_bytes > 50 << 20
    changes = runner.workers.first.time_shape_changes(requests)
    print("a change of shape adds", [statistics.median(change.extra_batch_ms) for change in changes])
    assert len(changes) == len(requests)


@pytest.mark.parametrize("cuda_graph", [False, True])
def test_a_replay_over_two_profiles_gives_the_right_outputs(runner, cuda_graph):
    plan = ServingPlan(4, 2.0, 3, cuda_graph)
    slots = serving_checks.slots_of(runner)
    arrivals = poisson(300, per_s=2000, groups=2)
    replayed = runner.workers.first.replay(plan, slots, arrivals, give_up_ms=10_000)
    print("p50, p99", np.percentile(replayed.latency_ms, [50, 99]), "stall", replayed.longest_stall_ms)
    print("host", replayed.host_share, "contexts", replayed.context_share, replayed.output_error)
    check_replay(replayed, plan, slots, arrivals)


def test_a_shape_tensor_follows_each_batch(backend, level):
    settings = BuildSettings(optimization_level=level)
    with Runner(models.shape_tensor(), models.SHAPE_TENSOR_PROFILE, settings, backend=backend) as runner:
        runner.open()
        slots = []
        for batch in serving_checks.BATCH_SIZES:
            shape = {"input": (batch, 32), "shape": (batch, 8, 4)}
            slots.append(Slot(run_request(runner.data, shape, None, None), 0, batch))
        times = runner.workers.first.time_service(slots[1].request, (1, 2))
        assert times.output_dims == {"y": (2, 8, 4)}
        assert "shape tensor" in times.no_graph_reason
        plan = ServingPlan(4, 1.0, 2, False)
        arrivals = poisson(200, per_s=2000)
        replayed = runner.workers.first.replay(plan, slots, arrivals, give_up_ms=10_000)
    check_replay(replayed, plan, slots, arrivals)
