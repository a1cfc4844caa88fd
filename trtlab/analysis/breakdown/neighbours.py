"""Placing the parts of a run that name no node, by the parts around them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set

from trtlab.analysis.breakdown.nodes import operators
from trtlab.analysis.breakdown.parts import NO_LAYER, Part, PartPlan
from trtlab.analysis.breakdown.placing import common_module
from trtlab.core.layers import Layer

#: A nameless part of one of these kinds prepares data for another, as a reformat or a cast does.
_HELPER_KINDS = frozenset({operators.MOVEMENT, operators.ELEMENTWISE, operators.CONTROL})


def place_by_neighbours(parts: Sequence[Part], plans: Sequence[PartPlan]) -> None:
    """Put each unplaced part with the part that it serves, or in the module that holds both neighbours."""
    is_placed = [plan.module is not None for plan in plans]
    unplaced = []
    for index, (part, plan) in enumerate(zip(parts, plans, strict=True)):
        if not is_placed[index] and part.name != NO_LAYER and plan.kind != operators.MYELIN:
            unplaced.append(index)
    helpers = {
        index for index in unplaced if plans[index].kind in _HELPER_KINDS and not parts[index].is_piece
    }
    served = _served_parts([plan.layer for plan in plans], is_placed, helpers)
    before, after = _nearest_placed(is_placed)

    for index in unplaced:
        plan = plans[index]
        previous, following = before[index], after[index]
        neighbour = served.get(index)
        if following == index + 1 and _leads_into_next(parts[index], plan, plans[following]):
            neighbour = following
        if neighbour is not None:
            plan.module = plans[neighbour].module
            plan.source = plan.source or plans[neighbour].source
        elif previous is not None and following is not None:
            plan.module = common_module(plans[previous].module, plans[following].module)


def _leads_into_next(part: Part, plan: PartPlan, next_plan: PartPlan) -> bool:
    """With no tensors listed, a copy goes with the next part, and a product with the copy after it."""
    if plan.layer.outputs and not part.is_piece:
        return False
    if plan.kind == operators.MOVEMENT:
        return True
    return part.is_piece and plan.kind == operators.MATMUL and next_plan.kind == operators.MOVEMENT


def _served_parts(layers: Sequence[Layer], is_placed: Sequence[bool], helpers: Set[int]) -> dict[int, int]:
    """For each helper, the placed part that reads its output, or else the one that writes its input.

    `layers` has each part's layer. An opened Myelin layer reads in its first piece and writes in its last.
    """
    reader: dict[str, int] = {}
    served: dict[int, int] = {}
    for part in reversed(range(len(layers))):
        if part in helpers:
            _follow(part, [tensor.name for tensor in layers[part].outputs], reader, served)
        if is_placed[part] or part in served:
            for tensor in layers[part].inputs:
                reader[tensor.name] = served.get(part, part)

    writer: dict[str, int] = {}
    for part in range(len(layers)):
        if part in helpers and part not in served:
            _follow(part, [tensor.name for tensor in layers[part].inputs], writer, served)
        if is_placed[part] or part in served:
            for tensor in layers[part].outputs:
                writer[tensor.name] = served.get(part, part)
    return served


def _follow(part: int, tensors: Sequence[str], parts: Mapping[str, int], served: dict[int, int]) -> None:
    for tensor in tensors:
        if tensor in parts:
            served[part] = parts[tensor]
            return


def _nearest_placed(is_placed: Sequence[bool]) -> tuple[list[int | None], list[int | None]]:
    """For each part, the nearest placed part before it, and the nearest after it."""
    before: list[int | None] = [None] * len(is_placed)
    after: list[int | None] = [None] * len(is_placed)
    for part in range(1, len(is_placed)):
        before[part] = before[part - 1]
        if is_placed[part - 1]:
            before[part] = part - 1
    for part in reversed(range(len(is_placed) - 1)):
        after[part] = after[part + 1]
        if is_placed[part + 1]:
            after[part] = part + 1
    return before, after
