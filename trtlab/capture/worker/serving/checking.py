"""Checking that instances which run at once give the outputs of one that runs alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from trtlab.capture.shared.output_error import output_error
from trtlab.capture.worker.serving.interface import Batch, Instance, Pool, finish
from trtlab.core.study.accuracy import OutputError
from trtlab.network.feeds import Feeds


def lone_outputs(pool: Pool, batch: Batch) -> Feeds:
    """The outputs of a lone instance with no CUDA graph, but for those that differ from run to run."""
    (instance,) = pool.load([batch], 1, cuda_graph=False).instances
    runs = []
    for _ in range(2):
        instance.dispatch(0)
        finish(pool, [instance])
        runs.append(instance.read_outputs())
    first, second = runs
    return {name: array for name, array in first.items() if _is_same(array, second[name])}


def worst_error(pool: Pool, instances: Sequence[Instance], expected: Sequence[Feeds]) -> OutputError | None:
    """Run every loaded batch on every instance, while the others run other batches. None if none compares."""
    errors = []
    for turn in range(len(expected)):
        indices = [(turn + offset) % len(expected) for offset in range(len(instances))]
        for instance, index in zip(instances, indices, strict=True):
            instance.dispatch(index)
        finish(pool, instances)
        for instance, index in zip(instances, indices, strict=True):
            outputs = instance.read_outputs()
            errors += [_error(name, outputs[name], array) for name, array in expected[index].items()]
    return max(errors, key=lambda error: error.severity, default=None)


def _error(name: str, got: NDArray[Any], expected: NDArray[Any]) -> OutputError:
    if _is_same(got, expected):  # The usual case, and much quicker to find out.
        return OutputError(name, max_abs_error=0.0, rel_error=0.0)
    return output_error(name, got, expected)


def _is_same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.shape == second.shape and first.tobytes() == second.tobytes()
