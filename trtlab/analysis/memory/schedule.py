"""When each layer can run, on an axis of the layers' `order`: its window among streams, and the loops."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from trtlab.core.layers import Layer

Span = tuple[int, int]


def windows(
    layers: Sequence[Layer], reads: Sequence[Iterable[Hashable]], writes: Sequence[Iterable[Hashable]]
) -> list[Span]:
    """The first and last place in the order at which each layer may be running.

    A layer of the main stream runs at its own place. One of another stream may overlap every main layer
    that is not bound to come before or after it, by a signal and a wait or by the data that they share.
    """
    streams = Counter(layer.stream for layer in layers if layer.stream is not None)
    if len(streams) < 2:
        return [(order, order) for order in range(len(layers))]
    main = streams.most_common(1)[0][0]
    lanes = [main if layer.stream is None else layer.stream for layer in layers]
    needs = _predecessors(layers, lanes, reads, writes)
    mains = [order for order, lane in enumerate(lanes) if lane == main]
    rank = {order: index for index, order in enumerate(mains)}
    # By rank among the main layers: the last that comes before each layer, and the first that comes after.
    before, after = [-1] * len(layers), [len(mains)] * len(layers)
    for order, earlier in enumerate(needs):
        before[order] = max((rank.get(other, before[other]) for other in earlier), default=-1)
    for order in reversed(range(len(layers))):
        for other in needs[order]:
            after[other] = min(after[other], rank.get(order, after[order]))
    spans = []
    for order in range(len(layers)):
        beside = [] if order in rank else range(before[order] + 1, after[order])
        ends = [mains[beside[0]], mains[beside[-1]]] if beside else []
        spans.append((min([order, *ends]), max([order, *ends])))
    return spans


def loops(
    layers: Sequence[Layer], reads: Sequence[Iterable[Hashable]], writes: Sequence[Iterable[Hashable]]
) -> list[Span]:
    """The bodies of loops, inner ones first. A loop ends in a jump back to its start.

    Where the inspector names no targets, it starts at the first read of data that it writes again later.
    """
    jumps = [order for order, layer in enumerate(layers) if layer.is_jump]
    if not jumps:
        return []
    place = {layer.name: order for order, layer in enumerate(layers)}
    found, named = set(), False
    for order in jumps:
        targets = [value for key, value in (layers[order].raw or {}).items() if key.startswith("JumpTarget")]
        named |= bool(targets)
        found |= {(place[name], order) for name in targets if isinstance(name, str) and name in place}
    if not named:
        first_read: dict[Hashable, int] = {}
        for order in range(jumps[-1]):
            for key in reads[order]:
                first_read.setdefault(key, order)
            for key in first_read.keys() & writes[order]:
                found.add((first_read[key], next(jump for jump in jumps if jump > order)))
    return sorted((span for span in found if span[0] < span[1]), key=lambda span: span[1] - span[0])


def _predecessors(
    layers: Sequence[Layer],
    lanes: Sequence[int],
    reads: Sequence[Iterable[Hashable]],
    writes: Sequence[Iterable[Hashable]],
) -> list[list[int]]:
    """For each layer, the earlier ones that it directly waits for."""
    last_of_lane: dict[int, int] = {}
    signals: dict[str, int] = {}
    writers: dict[Hashable, dict[int, int]] = defaultdict(dict)
    needs = []
    for order, (layer, lane) in enumerate(zip(layers, lanes, strict=True)):
        earlier = [writer for key in reads[order] for writer in writers[key].values()]
        event = str((layer.raw or {}).get("EventId"))
        if layer.type == "signal":
            signals[event] = order
        elif layer.type == "wait" and event in signals:
            earlier.append(signals[event])
        if lane in last_of_lane:
            earlier.append(last_of_lane[lane])
        last_of_lane[lane] = order
        for key in writes[order]:
            writers[key][lane] = order
        needs.append(earlier)
    return needs
