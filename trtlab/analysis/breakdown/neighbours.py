"""Placing the parts of a run that name no node, by the parts around them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set

from trtlab.analysis.breakdown.nodes import operators
from trtlab.analysis.breakdown.parts import NO_LAYER, Part, PartPlan
from trtlab.core.module_paths import common_module
from trtlab.core.study.layers import Layer, Tensor

#: A nameless part of one of these kinds prepares data for another, as a reformat or a cast does.
_HELPER_KINDS = frozenset({operators.MOVEMENT, operators.ELEMENTWISE, operators.CONTROL})


def place_by_neighbours(parts: Sequence[Part], plans: Sequence[PartPlan]) -> None:
    """Put each unplaced part with the part that it serves, or in the module that holds both neighbours."""
    is_placed = [plan.module is not None for plan in plans]
    unplaced = []
    for index, (part, plan) in enumerate(zip(parts, plans, strict=True)):
        is_subgraph = plan.kind in (operators.MYELIN, operators.DLA)
        if not is_placed[index] and part.name != NO_LAYER and not is_subgraph:
            unplaced.append(index)
    helpers = {
        index for index in unplaced if plans[index].kind in _HELPER_KINDS and not parts[index].is_piece
    }
    layers = [plan.layer for plan in plans]
    readers = _placed_readers(layers, is_placed, helpers)
    writers = _placed_writers(layers, is_placed, helpers)
    before, after = _nearest_placed(is_placed)

    for index in unplaced:
        plan = plans[index]
        previous, following = before[index], after[index]
        neighbour = readers.get(index, writers.get(index))
        if plan.kind == operators.ELEMENTWISE:
            neighbour = writers.get(index, neighbour)  # It adds the bias or the activation of that part.
        if following == index + 1 and _leads_into_next(parts[index], plan, plans[following]):
            neighbour = following
        if neighbour is not None:
            plan.module = plans[neighbour].module
            plan.source = plan.source or plans[neighbour].source
        elif previous is not None and following is not None:
            plan.module = common_module([plans[previous].module, plans[following].module])


def _leads_into_next(part: Part, plan: PartPlan, next_plan: PartPlan) -> bool:
    """With no tensors listed, a copy goes with the next part, and a product with the copy after it."""
    if plan.layer.outputs and not part.is_piece:
        return False
    if plan.kind == operators.MOVEMENT:
        return True
    return part.is_piece and plan.kind == operators.MATMUL and next_plan.kind == operators.MOVEMENT


def _placed_readers(layers: Sequence[Layer], is_placed: Sequence[bool], helpers: Set[int]) -> dict[int, int]:
    """For each helper, the first placed part that reads its output, perhaps through other helpers."""
    links = [(part, layer.outputs, layer.inputs) for part, layer in enumerate(layers)]
    return _follow(reversed(links), is_placed, helpers)


def _placed_writers(layers: Sequence[Layer], is_placed: Sequence[bool], helpers: Set[int]) -> dict[int, int]:
    """For each helper, the last placed part that writes its input, perhaps through other helpers."""
    links = [(part, layer.inputs, layer.outputs) for part, layer in enumerate(layers)]
    return _follow(links, is_placed, helpers)


def _follow(
    links: Iterable[tuple[int, Sequence[Tensor], Sequence[Tensor]]],
    is_placed: Sequence[bool],
    helpers: Set[int],
) -> dict[int, int]:
    """Each link is a part, the tensors that lead back to parts already seen, and those that lead on."""
    part_of_tensor: dict[str, int] = {}
    found: dict[int, int] = {}
    for part, leading_back, leading_on in links:
        if part in helpers:
            linked = [part_of_tensor[tensor.name] for tensor in leading_back if tensor.name in part_of_tensor]
            if linked:
                found[part] = linked[0]
        if is_placed[part] or part in found:
            for tensor in leading_on:
                part_of_tensor[tensor.name] = found.get(part, part)
    return found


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
