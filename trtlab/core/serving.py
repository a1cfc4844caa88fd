"""What is measured of serving, and the batching rule that a simulation and a replay share.

A context serves one batch at a time: it copies the inputs in, runs, and copies the outputs back. One host
thread dispatches for all the contexts. Times are by the wall clock.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from trtlab.core.dims.shapes import Dims, Shape
from trtlab.core.study.accuracy import OutputError
from trtlab.core.study.measurements import DeviceState
from trtlab.core.workload import Floats, Integers


class Saturation(Struct, frozen=True):
    """Some contexts at one shape, each given a new batch as soon as the host sees that it is free."""

    contexts: int
    cuda_graph: bool
    batches_per_s: float
    #: For each batch, the time that the host spent in queueing its copies and its run.
    dispatch_ms: tuple[float, ...]
    #: For each batch, from the start of its dispatch until the host saw that its outputs were back.
    batch_ms: tuple[float, ...]


class ServingMemory(Struct, frozen=True):
    """The parts of the GPU memory that the driver reported, after all the shapes that were timed so far."""

    #: The CUDA context, the engine and its kernels.
    base_bytes: int
    #: What each context adds, with its activations, inputs and outputs.
    context_bytes: int
    #: The part of that which is activations: enough for any shape of any profile, as by TensorRT's default.
    activation_bytes: int
    #: What one CUDA graph adds. None if none was captured.
    graph_bytes: int | None = None


class ServiceTimes(Struct, frozen=True):
    """How long batches of one shape take, with their copies from and to page-locked memory."""

    profile: int
    shape: Shape
    #: Without CUDA graphs and then with them, from the fewest contexts up.
    saturations: tuple[Saturation, ...]
    output_dims: dict[str, Dims]
    #: The time that making the contexts and compiling their kernels took.
    setup_seconds: float
    #: None on the CPU.
    memory: ServingMemory | None = None
    #: Why nothing was timed as a CUDA graph, though that was asked for.
    no_graph_reason: str | None = None
    #: Why fewer contexts were timed than were asked for.
    fewer_contexts_reason: str | None = None
    #: The GPU just afterwards. None on the CPU.
    state: DeviceState | None = None


class ShapeChange(Struct, frozen=True):
    """Samples of how much longer a batch takes without a CUDA graph if its context last ran another shape."""

    extra_dispatch_ms: tuple[float, ...]
    #: This includes the extra dispatch.
    extra_batch_ms: tuple[float, ...]


class ServingPlan(Struct, frozen=True):
    """The settings of a server with a dynamic batcher."""

    max_batch: int
    queue_delay_ms: float
    contexts: int
    cuda_graph: bool


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Requests in the order of their arrival."""

    time_ms: Floats
    #: Requests have one group if their shapes differ only in the batch dim.
    group: Integers
    #: Each request's own batch size.
    rows: Integers


@dataclass(frozen=True, eq=False)
class Replayed:
    """What a plan did with some arrivals. Times count from the arrivals' 0."""

    #: For each request that was served, from its planned arrival until its outputs were back.
    latency_ms: Floats
    #: The last requests, which were never served since the queue had grown too long. No p99 then holds.
    unserved: int

    #: For each batch: its number of requests, the index of the slot that it ran at, and its context.
    batch_requests: Integers
    batch_slot: Integers
    batch_context: Integers
    #: For each batch: when its dispatch began, and the two times that `Saturation` describes.
    start_ms: Floats
    dispatch_ms: Floats
    batch_ms: Floats
    #: For each batch: how long it was ready, with a context free, before the host got to it.
    host_wait_ms: Floats

    #: The share of the time that the host spent dispatching. Near 1, the host was the limit.
    host_share: float
    #: The mean share of the time that a context held a batch. Near 1, the device was the limit.
    context_share: float
    #: The longest time for which the host, between dispatches, lost the CPU. None on the CPU backend.
    longest_stall_ms: float | None
    #: The worst output of contexts that ran at once, against a run alone. None if lone runs differ too.
    output_error: OutputError | None = None
    #: The GPU just afterwards. None on the CPU.
    state: DeviceState | None = None


class Batching(NamedTuple):
    """For each request, the batch that it leads if it is at the head of the queue.

    From `ready_ms[head]` on, a free context takes the requests from `head` up to, and not including,
    `end[head]`, as far as they have arrived.
    """

    ready_ms: Floats
    end: Integers


def batching(arrivals: Arrivals, plan: ServingPlan, largest_batch: Mapping[int, int]) -> Batching:
    """Apply the rule of Triton's dynamic batcher. `largest_batch` has each group's largest measured size.

    A batch is the requests at the head of the one queue that are of one group and fit. It is ready once it
    is full, the next request cannot join it, or its first request has waited the queue delay.
    """
    count = len(arrivals.time_ms)
    indices = np.arange(count)
    limit_by_group = np.zeros(max(largest_batch) + 1, np.int64)
    for group, largest in largest_batch.items():
        limit_by_group[group] = min(largest, plan.max_batch)
    limit = limit_by_group[arrivals.group]

    rows_before = np.concatenate([[0], np.cumsum(arrivals.rows)])
    end_by_size = np.searchsorted(rows_before, rows_before[:-1] + limit, side="right") - 1
    group_starts = np.append(np.flatnonzero(np.diff(arrivals.group)) + 1, count)
    end_by_group = group_starts[np.searchsorted(group_starts, indices, side="right")]
    # A request that is larger than the limit goes alone.
    end = np.maximum(np.minimum(end_by_size, end_by_group), indices + 1)

    is_full = rows_before[end] - rows_before[:-1] >= limit
    closing_request = np.where(is_full, end - 1, end)
    closed_ms = np.append(arrivals.time_ms, np.inf)[closing_request]
    return Batching(np.minimum(closed_ms, arrivals.time_ms + plan.queue_delay_ms), end)
