"""When each layer can run, given the engine's auxiliary streams and loops.

Time is counted in layers: moment N is when the layer of `order` N runs. The arguments `reads` and `writes`
name the buffers that each layer reads and writes.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence

from trtlab.core.study.layers import Layer

#: A first and a last `order`, both included.
Span = tuple[int, int]


def run_windows(layers: Sequence[Layer], reads: Sequence[set[str]], writes: Sequence[set[str]]) -> list[Span]:
    """For each layer, the span in which it may be running.

    A layer on the main stream runs at its own `order`. One on an auxiliary stream may overlap any layer of
    the main stream, unless an event or a shared buffer forces that layer to run before or after it.
    """
    windows = [(order, order) for order in range(len(layers))]
    layers_per_stream = Counter(layer.stream for layer in layers if layer.stream is not None)
    if len(layers_per_stream) < 2:
        return windows
    main_stream, _ = layers_per_stream.most_common(1)[0]
    streams = [main_stream if layer.stream is None else layer.stream for layer in layers]
    main_layers = [order for order, stream in enumerate(streams) if stream == main_stream]
    main_index = {order: index for index, order in enumerate(main_layers)}

    dependencies = _direct_dependencies(layers, streams, reads, writes)
    last_before = _last_main_layer_before(dependencies, main_index)
    first_after = _first_main_layer_after(dependencies, main_index)
    for order, stream in enumerate(streams):
        overlapped = range(last_before[order] + 1, first_after[order])
        if stream != main_stream and overlapped:
            first = min(order, main_layers[overlapped[0]])
            last = max(order, main_layers[overlapped[-1]])
            windows[order] = (first, last)
    return windows


def _direct_dependencies(
    layers: Sequence[Layer], streams: Sequence[int], reads: Sequence[set[str]], writes: Sequence[set[str]]
) -> list[list[int]]:
    """For each layer, the earlier ones that it waits for: for their data, their event or their stream."""
    last_on_stream: dict[int, int] = {}
    signal_of_event: dict[str, int] = {}
    last_writer_by_stream: dict[str, dict[int, int]] = defaultdict(dict)
    dependencies = []
    for order, layer in enumerate(layers):
        stream = streams[order]
        waits_for: list[int] = []
        for buffer in reads[order]:
            waits_for += last_writer_by_stream[buffer].values()

        event = str((layer.raw or {}).get("EventId"))
        if layer.type == "signal":
            signal_of_event[event] = order
        elif layer.type == "wait" and event in signal_of_event:
            waits_for.append(signal_of_event[event])

        if stream in last_on_stream:
            waits_for.append(last_on_stream[stream])
        dependencies.append(waits_for)

        last_on_stream[stream] = order
        for buffer in writes[order]:
            last_writer_by_stream[buffer][stream] = order
    return dependencies


def _last_main_layer_before(dependencies: Sequence[list[int]], main_index: dict[int, int]) -> list[int]:
    """For each layer, the index on the main stream of the last layer that must end before it, or -1."""
    last_before = [-1] * len(dependencies)
    for order, waits_for in enumerate(dependencies):
        for earlier in waits_for:
            index = main_index.get(earlier, last_before[earlier])
            last_before[order] = max(last_before[order], index)
    return last_before


def _first_main_layer_after(dependencies: Sequence[list[int]], main_index: dict[int, int]) -> list[int]:
    """For each layer, the index on the main stream of the first layer that waits for it, or one past all."""
    first_after = [len(main_index)] * len(dependencies)
    for order in reversed(range(len(dependencies))):
        index = main_index.get(order, first_after[order])
        for earlier in dependencies[order]:
            first_after[earlier] = min(first_after[earlier], index)
    return first_after


def loop_bodies(layers: Sequence[Layer], reads: Sequence[set[str]], writes: Sequence[set[str]]) -> list[Span]:
    """The span of each loop, inner ones first. A loop ends in a jump back to its start."""
    jumps = [order for order, layer in enumerate(layers) if layer.is_jump]
    if not jumps:
        return []
    if any(_jump_targets(layers[jump]) for jump in jumps):
        spans = _spans_from_targets(layers, jumps)
    else:
        spans = _spans_from_rewrites(jumps, reads, writes)
    bodies = [(start, end) for start, end in spans if start < end]
    return sorted(bodies, key=lambda body: body[1] - body[0])


def _jump_targets(layer: Layer) -> list[object]:
    return [value for key, value in (layer.raw or {}).items() if key.startswith("JumpTarget")]


def _spans_from_targets(layers: Sequence[Layer], jumps: Sequence[int]) -> set[Span]:
    """From each layer that the inspector names as a jump's target, to that jump."""
    order_by_name = {layer.name: order for order, layer in enumerate(layers)}
    spans = set()
    for jump in jumps:
        for target in _jump_targets(layers[jump]):
            if isinstance(target, str) and target in order_by_name:
                spans.add((order_by_name[target], jump))
    return spans


def _spans_from_rewrites(
    jumps: Sequence[int], reads: Sequence[set[str]], writes: Sequence[set[str]]
) -> set[Span]:
    """With no targets named: from the first read of a buffer that is written later, to the next jump."""
    first_read: dict[str, int] = {}
    spans = set()
    for order in range(jumps[-1]):
        for buffer in reads[order]:
            first_read.setdefault(buffer, order)
        for buffer in first_read.keys() & writes[order]:
            next_jump = jumps[bisect_right(jumps, order)]
            spans.add((first_read[buffer], next_jump))
    return spans
