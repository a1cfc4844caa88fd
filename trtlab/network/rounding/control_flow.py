"""If, Loop and Scan, run trip by trip so that the nodes in their bodies can be rounded and watched."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from onnx import helper

from trtlab.network.rounding.program import Step

#: Runs the body of this attribute on its inputs, and gives its outputs.
RunBody = Callable[[str, list[Any]], list[Any]]


def run_control_flow(step: Step, inputs: list[Any], run_body: RunBody) -> list[Any]:
    """The step's outputs."""
    if step.op == "Loop":
        return _loop(step, inputs, run_body)
    if step.op == "Scan":
        return _scan(step, inputs, run_body)
    if inputs[0].item():
        return run_body("then_branch", [])
    return run_body("else_branch", [])


def _loop(step: Step, inputs: list[Any], run_body: RunBody) -> list[Any]:
    limit, condition, *states = inputs
    if condition is None:
        condition = np.array(True)
    trips: Iterable[int] = itertools.count()
    if limit is not None:
        trips = range(limit.item())
    rows: list[list[Any]] = [[] for _ in step.outputs[len(states) :]]
    for trip in trips:
        if not condition.item():
            break
        condition, *results = run_body("body", [np.array(trip, np.int64), condition, *states])
        for row, result in zip(rows, results[len(states) :], strict=False):
            row.append(result)
        states = results[: len(states)]
    return [*states, *[_stacked(row, 0) for row in rows]]


def _scan(step: Step, inputs: list[Any], run_body: RunBody) -> list[Any]:
    attributes = {each.name: helper.get_attribute_value(each) for each in step.node.attribute}

    def setting(name: str, index: int) -> int:
        if name not in attributes:
            return 0
        return int(attributes[name][index])

    state_count = len(inputs) - attributes["num_scan_inputs"]
    states = inputs[:state_count]
    scanned = []
    for index, array in enumerate(inputs[state_count:]):
        array = np.moveaxis(array, setting("scan_input_axes", index), 0)
        if setting("scan_input_directions", index):
            array = array[::-1]
        scanned.append(array)

    rows: list[list[Any]] = [[] for _ in step.outputs[state_count:]]
    for slices in zip(*scanned, strict=False):
        results = run_body("body", [*states, *[np.array(each, order="C") for each in slices]])
        states = results[:state_count]
        for row, result in zip(rows, results[state_count:], strict=False):
            row.append(result)
    for index, row in enumerate(rows):
        if setting("scan_output_directions", index):
            row.reverse()
    return [*states, *[_stacked(row, setting("scan_output_axes", index)) for index, row in enumerate(rows)]]


def _stacked(row: list[Any], axis: int) -> Any:
    if not row:
        return np.zeros(0, np.float32)
    return np.stack(row, axis)
