import math

import numpy as np
import pytest

from trtlab.core.serving import Arrivals, ServingPlan, batching


def arrivals_of(time_ms, group, rows):
    return Arrivals(np.array(time_ms, float), np.array(group), np.array(rows))


def test_a_batch_is_ready_when_it_is_full_or_closed_or_has_waited():
    arrivals = arrivals_of([0, 1, 2, 3, 4, 50], group=[0, 0, 0, 1, 1, 1], rows=[1, 1, 1, 1, 4, 1])
    rule = batching(arrivals, ServingPlan(2, 10.0, 1, False), {0: 8, 1: 8})
    assert rule.end.tolist() == [2, 3, 3, 4, 5, 6]
    assert rule.ready_ms.tolist() == [1, 2, 3, 4, 4, 60]


def led_by(head, arrivals, limit, delay_ms):
    """The same rule, one request at a time."""
    end = head + 1
    rows = arrivals.rows[head]
    closed_ms = arrivals.time_ms[head]
    while rows < limit:
        if end == len(arrivals.rows):
            closed_ms = math.inf
            break
        closed_ms = arrivals.time_ms[end]
        if arrivals.group[end] != arrivals.group[head] or rows + arrivals.rows[end] > limit:
            break
        rows += arrivals.rows[end]
        end += 1
    return min(closed_ms, arrivals.time_ms[head] + delay_ms), end


@pytest.mark.parametrize("seed", range(12))
def test_the_rule_agrees_with_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    arrivals = arrivals_of(
        np.cumsum(random.exponential(1, 200)),
        group=random.choice(2, 200, p=[0.85, 0.15]),
        rows=random.choice([1, 1, 1, 2, 5], 200),
    )
    plan = ServingPlan(int(random.choice([1, 4, 16])), float(random.choice([0, 2, 50])), 1, False)
    largest = {0: 16, 1: 8}
    rule = batching(arrivals, plan, largest)
    for head, group in enumerate(arrivals.group):
        limit = min(plan.max_batch, largest[group])
        assert (rule.ready_ms[head], rule.end[head]) == led_by(head, arrivals, limit, plan.queue_delay_ms)
