"""Proving the best plan: an open-loop run on the real engine, beside the simulation of the same arrivals."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from trtlab.capture.runner import Runner
from trtlab.capture.shared.events import report_phase
from trtlab.capture.shared.protocol import Slot
from trtlab.core.serving import Replayed
from trtlab.core.workload import Floats
from trtlab.views.numbers import number
from trtlab.workflows.capacity.capacity_data import LOAD, CapacityData, LoadPoint, Plan, Replay, Sustained
from trtlab.workflows.capacity.measuring import request_at
from trtlab.workflows.capacity.simulation import Simulator, load_point

#: The shares of the predicted rate to try. None is tried twice, since a second try could hold by luck.
LOADS = (LOAD, 0.75, 0.55, 0.3)
#: With fewer requests, a p99 would rest on fewer than ten of them.
FEWEST_REQUESTS = 1000
MOST_SECONDS = 120
_USUAL_SECONDS = 3
#: A slow model is replayed for up to so many seconds, to get so many requests.
_PATIENT_SECONDS = 10
_ENOUGH_REQUESTS = 5000
_MOST_REQUESTS = 1_000_000
#: The search drew its arrivals from other seeds, so the plan was not fitted to these.
_SEED = 100
_BUSY_SHARE = 0.8
#: Long enough for a power cap to lower the clocks.
_SUSTAINED_SECONDS = 1.5


def sustain_best(runner: Runner, data: CapacityData) -> tuple[Sustained, Replayed]:
    """Run the best plan flat out, beside its simulation.

    Each shape was timed alone and briefly. A plan can be slower: the GPU may reach its power cap, and the
    activations may lie in other blocks of memory.
    """
    best = data.best
    assert best is not None
    plan = best.plan
    count = round(_SUSTAINED_SECONDS * best.saturation_per_s)
    count = min(max(count, 4 * plan.max_batch * plan.contexts), _MOST_REQUESTS)
    simulator = Simulator(data, plan, count, _SEED - 1)
    with report_phase(runner.listener, "Timing the best plan under sustained load"):
        arrivals = simulator.arrivals(np.inf)
        slots = _slots(runner, data, plan)
        replayed = runner.workers.first.replay(plan.server_settings, slots, arrivals, 1000 * MOST_SECONDS)
    # All the requests arrived at 0, so a latency is the time of an end.
    simulated_ms = simulator.saturated().latency_ms[: len(replayed.latency_ms)]
    return Sustained(plan, _half_run_ms(replayed.latency_ms) / _half_run_ms(simulated_ms)), replayed


def _half_run_ms(ends_ms: Floats) -> float:
    """From the mean end of the first half to that of the second: batches that end together do not bias it."""
    first, second = np.array_split(ends_ms, 2)
    return float(second.mean() - first.mean())


def _slots(runner: Runner, data: CapacityData, plan: Plan) -> list[Slot]:
    assert data.traffic is not None
    slots = []
    for time in data.times_of(plan):
        slots.append(Slot(request_at(runner, data.traffic, time.group, time.batch), time.group, time.batch))
    return slots


def replay_best(runner: Runner, data: CapacityData) -> Iterator[tuple[Replay, Replayed]]:
    """Replay the best plan at lower and lower rates, until one holds the p99 or would take too long."""
    best = data.best
    assert best is not None and best.highest is not None
    slots = _slots(runner, data, best.plan)
    give_up_ms = max(1000.0, 10 * data.p99_ms)

    for attempt, load in enumerate(LOADS):
        rate = load * best.highest.requests_per_s
        if rate * MOST_SECONDS < FEWEST_REQUESTS:
            runner.listener.notice(
                f"The plan was not replayed at {number(rate)} requests a second: the {FEWEST_REQUESTS:,} "
                f"requests of a real p99 would take more than {MOST_SECONDS} s."
            )
            return
        simulator = Simulator(data, best.plan, request_count(rate), _SEED + attempt)
        with report_phase(runner.listener, f"Replaying {number(rate)} requests a second"):
            arrivals = simulator.arrivals(rate)
            replayed = runner.workers.first.replay(best.plan.server_settings, slots, arrivals, give_up_ms)
        replay = judge(replayed, load, simulator.at(rate), data.p99_ms)
        yield replay, replayed
        if replay.holds or replay.outputs_changed:
            return


def request_count(requests_per_s: float) -> int:
    patient = min(_ENOUGH_REQUESTS, _PATIENT_SECONDS * requests_per_s)
    return round(min(max(FEWEST_REQUESTS, patient, _USUAL_SECONDS * requests_per_s), _MOST_REQUESTS))


def judge(replayed: Replayed, load: float, predicted: LoadPoint, p99_ms: float) -> Replay:
    """A replay that was given up has no p99, since its slowest requests were never served."""
    measured = None
    if not replayed.unserved:
        measured = load_point(predicted.requests_per_s, replayed.latency_ms)
    error = replayed.output_error
    outputs_changed = error is not None and bool(error.is_inaccurate or error.extra_nonfinite)
    return Replay(
        load,
        len(replayed.latency_ms) + replayed.unserved,
        predicted,
        measured,
        holds=measured is not None and measured.p99_ms <= p99_ms and not outputs_changed,
        host_share=replayed.host_share,
        is_driver_bound=_is_driver_bound(replayed),
        longest_stall_ms=replayed.longest_stall_ms,
        outputs_changed=outputs_changed,
    )


def _is_driver_bound(replayed: Replayed) -> bool:
    """Whether the driver was busier than the contexts, or usually kept a free context waiting for long."""
    if replayed.host_share >= max(_BUSY_SHARE, replayed.context_share):
        return True
    return bool(np.median(replayed.host_wait_ms) > np.median(replayed.batch_ms) / 2)
