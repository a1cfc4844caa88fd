"""The worker's calls about serving. `WorkerCalls` says what each does."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter, time

from trtlab.capture.shared.protocol import RunRequest, Slot
from trtlab.capture.worker.serving.checking import lone_outputs, worst_error
from trtlab.capture.worker.serving.interface import Batch, Instance, NoGraphError, Pool
from trtlab.capture.worker.serving.open_loop import OpenLoop
from trtlab.capture.worker.serving.saturation import BatchTimes, saturate, time_one_batch
from trtlab.core.collector import gc_paused
from trtlab.core.errors import RunError
from trtlab.core.serving import Arrivals, Replayed, Saturation, ServiceTimes, ServingPlan, ShapeChange

_WARM_UP_SECONDS = 0.03
_SHAPE_CHANGE_SECONDS = 0.5
_MIN_SHAPE_CHANGES = 3
_MAX_SHAPE_CHANGES = 20


class ServingCalls:
    """The part of `Service` that times and replays serving."""

    #: Made when an engine or a model is loaded.
    _pool: Pool

    def time_service(
        self, request: RunRequest, contexts: Sequence[int], cuda_graph: bool = True, seconds: float = 0.05
    ) -> ServiceTimes:
        pool = self._pool
        batch = _batch_for(request)
        started = time()
        start = perf_counter()
        instances, shortage = pool.load([batch], max(contexts), cuda_graph=False)
        setup_seconds = perf_counter() - start
        saturations = _saturations(pool, instances, contexts, seconds, cuda_graph=False)
        output_dims = {name: array.shape for name, array in instances[0].read_outputs().items()}

        no_graph_reason = None
        if cuda_graph:
            try:
                instances, graph_shortage = pool.load([batch], len(instances), cuda_graph=True)
            except (NoGraphError, RunError) as error:
                no_graph_reason = str(error)
            else:
                shortage = shortage or graph_shortage
                saturations += _saturations(pool, instances, contexts, seconds, cuda_graph=True)
        return ServiceTimes(
            profile=request.profile,
            shape=request.shape,
            saturations=tuple(saturations),
            output_dims=output_dims,
            setup_seconds=round(setup_seconds, 3),
            memory=pool.memory(),
            no_graph_reason=no_graph_reason,
            fewer_contexts_reason=shortage,
            state=pool.state(started),
        )

    def time_shape_changes(self, requests: Sequence[RunRequest]) -> tuple[ShapeChange, ...]:
        pool = self._pool
        batches = [_batch_for(request) for request in requests]
        (instance,) = pool.load(batches, 1, cuda_graph=False).instances
        changed: list[list[BatchTimes]] = [[] for _ in batches]
        unchanged: list[list[BatchTimes]] = [[] for _ in batches]
        deadline = perf_counter() + _SHAPE_CHANGE_SECONDS
        with gc_paused():
            for turn in range(_MAX_SHAPE_CHANGES):
                if turn >= _MIN_SHAPE_CHANGES and perf_counter() > deadline:
                    break
                for index in range(len(batches)):
                    changed[index].append(time_one_batch(pool, instance, index))
                    unchanged[index].append(time_one_batch(pool, instance, index))
        return tuple(map(_shape_change, changed, unchanged))

    def replay(
        self, plan: ServingPlan, slots: Sequence[Slot], arrivals: Arrivals, give_up_ms: float = 1000.0
    ) -> Replayed:
        pool = self._pool
        loop = OpenLoop(plan, slots, arrivals, give_up_ms)
        batches = [_batch_for(slots[index].request) for index in loop.slot_indices]
        expected = [lone_outputs(pool, batch) for batch in batches]
        try:
            instances, shortage = pool.load(batches, plan.contexts, plan.cuda_graph)
        except NoGraphError as error:
            raise RunError(f"The plan needs CUDA graphs. {error}") from None
        if shortage is not None:
            raise RunError(f"Only {len(instances)} of the plan's {plan.contexts} contexts run. {shortage}")
        saturate(pool, instances, _WARM_UP_SECONDS, plan.cuda_graph)
        started = time()
        replayed = loop.run(pool, instances)
        return replace(
            replayed, state=pool.state(started), output_error=worst_error(pool, instances, expected)
        )


def _batch_for(request: RunRequest) -> Batch:
    return Batch(request.profile, request.shape, request.feeds())


def _saturations(
    pool: Pool, instances: Sequence[Instance], counts: Sequence[int], seconds: float, cuda_graph: bool
) -> list[Saturation]:
    """Time each count of instances. A count that there are too few for gives way to all that there are."""
    saturate(pool, instances[:1], _WARM_UP_SECONDS, cuda_graph)
    possible_counts = sorted({min(count, len(instances)) for count in counts})
    return [saturate(pool, instances[:count], seconds, cuda_graph) for count in possible_counts]


def _shape_change(changed: Sequence[BatchTimes], unchanged: Sequence[BatchTimes]) -> ShapeChange:
    """Samples are not clipped at 0, so that noise does not add up to a cost."""
    usual_dispatch_ms = statistics.median(times.dispatch_ms for times in unchanged)
    usual_batch_ms = statistics.median(times.batch_ms for times in unchanged)
    return ShapeChange(
        extra_dispatch_ms=tuple(round(times.dispatch_ms - usual_dispatch_ms, 4) for times in changed),
        extra_batch_ms=tuple(round(times.batch_ms - usual_batch_ms, 4) for times in changed),
    )
