"""Finding a small set of nodes whose staying in FP32 brings the error within tolerance."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from trtlab.capture.worker.faults.pruning import Nodes, joined, prune
from trtlab.capture.worker.faults.suspects import Suspect, Suspects
from trtlab.capture.worker.faults.trials import Trials

#: A cure aims at this share of the tolerance, which leaves room for a real engine and for other data.
_AIM = 0.5
#: Where error is born everywhere each gain is dear, so the aim is more modest.
_AIM_WITH_ALL_KEPT = 0.8
#: Once a cure is within tolerance, the aim is worth no more than this further share of the model's work.
_WORTH_OF_AIM = 0.1
#: Pruning may add this share to the error of a cure that misses the aim.
_SLACK = 0.1
#: How far upstream of the suspects the first wider cures reach, in nodes.
_DEPTHS = (3, 10)
#: The rest of the allowed work is for telling the causes apart.
_PRUNING_SHARE = 0.8


class Start(NamedTuple):
    """A cure that works, and may be far larger than it needs to be."""

    groups: list[Nodes]
    #: The error that a smaller one may have.
    goal: float


def first_cure(trials: Trials, suspects: Suspects) -> Start | None:
    """Try ever more nodes. None if the error is too large even with all of them kept."""
    tolerance = trials.request.tolerance
    everything = frozenset(node.name for node in suspects.keepable)
    modest: Start | None = None
    for groups in _widening_cures(trials, suspects):
        kept = joined(groups)
        is_last = kept >= everything
        if modest is not None:
            extra_share = trials.map.share(kept) - trials.map.share(joined(modest.groups))
            if extra_share > _WORTH_OF_AIM or not trials.is_within():
                break
        if not is_last and not trials.is_within():
            continue
        error = trials.error(kept)
        aim = _AIM * tolerance
        if is_last:
            aim = _AIM_WITH_ALL_KEPT * tolerance
        if error <= aim:
            return Start(groups, aim)
        if error <= tolerance and modest is None:
            modest = Start(groups, min(tolerance, error * (1 + _SLACK)))
    return modest


def smallest_cure(trials: Trials, start: Start, report: Callable[[Nodes], None]) -> tuple[Nodes, bool]:
    """The nodes of `start` that are needed, and whether the limit of work let all be tried.

    `report` gets the best cure so far after each trial.
    """
    best = joined(start.groups)
    was_stopped = False

    def is_enough(kept: Nodes) -> bool:
        nonlocal best
        is_good = trials.error(kept) <= start.goal
        if is_good:
            best = kept
        report(best)
        return is_good

    def may_go_on() -> bool:
        nonlocal was_stopped
        was_stopped = not trials.is_within(_PRUNING_SHARE)
        return not was_stopped

    nodes = trials.map.nodes
    ordered = sorted(start.groups, key=lambda group: max(nodes[name].position for name in group))
    dear = [group for group in ordered if any(nodes[name].is_product for name in group)]
    cheap = [group for group in ordered if not any(nodes[name].is_product for name in group)]
    prune([dear, cheap], is_enough, trials.map.cost, may_go_on)
    return best, not was_stopped


def with_margin(trials: Trials, suspects: Suspects, kept: Nodes) -> Nodes:
    """Add the like of the cure's faults that these samples only just spare, or where they do no harm yet."""
    extra: list[Suspect] = []
    if any(suspect.nodes <= kept for suspect in suspects.too_large):
        extra += suspects.near_limit()
    if any(suspect.nodes <= kept for suspect in suspects.too_small):
        extra += [each for each in suspects.too_small if not _has_product(trials, each.nodes)]
    wider = kept | joined(suspect.nodes for suspect in extra)
    if trials.error(wider) > trials.request.tolerance:
        return kept
    return wider


def _has_product(trials: Trials, names: Iterable[str]) -> bool:
    return any(trials.map.nodes[name].is_product for name in names)


def _widening_cures(trials: Trials, suspects: Suspects) -> Iterator[list[Nodes]]:
    """Each cure has the groups of the one before, and more. The last has every node."""
    groups: list[Nodes] = []
    for more in _additions(trials, suspects):
        kept = joined(groups)
        new = [group for group in dict.fromkeys(more) if not group <= kept]
        if new:
            groups = groups + new
            yield groups


def _additions(trials: Trials, suspects: Suspects) -> Iterator[list[Nodes]]:
    def singly(names: set[str]) -> list[Nodes]:
        return [frozenset([node.name]) for node in suspects.keepable if node.name in names]

    yield [each.nodes for each in (*suspects.too_large, *suspects.too_small)]
    yield [each.nodes for each in suspects.magnifiers]
    yield [each.nodes for each in suspects.masks]
    # A magnifier also magnifies the rounding of all that comes before it.
    sensitive = joined(each.nodes for each in (*suspects.magnifiers, *suspects.too_small))
    for depth in _DEPTHS:
        yield singly(trials.map.upstream(sensitive, depth))
    strong = [each.node.name for each in suspects.magnifiers if each.error > trials.request.tolerance]
    yield singly(trials.map.upstream(strong))
    yield singly({node.name for node in suspects.keepable if not node.is_product and not node.has_bodies})
    yield singly(trials.map.upstream(sensitive))
    yield singly({node.name for node in suspects.keepable})
