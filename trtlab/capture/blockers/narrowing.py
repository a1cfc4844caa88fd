"""Narrowing a list of nodes that fails to build down to a few that still fail, in few builds."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from trtlab.capture.blockers.searched_model import SearchedModel

#: Whether these nodes, as a model of their own, fail in the way that is being looked for.
Fails = Callable[[list[str]], bool]


def narrow(whole: SearchedModel, nodes: list[str], named: list[str], fails: Fails) -> Iterator[list[str]]:
    """Yield ever shorter lists that fail. `named` has the nodes that TensorRT's message names."""
    for guess in _guesses(whole, nodes, named):
        if len(guess) < len(nodes) and fails(guess):
            nodes = guess
            yield nodes
            break

    # Halves come first, since a build's time goes with its size.
    while (half := _failing_half(nodes, fails)) is not None:
        nodes = half
        yield nodes

    passing_count = 0
    while len(nodes) - passing_count > 1:  # Find the shortest start of the graph that fails.
        count = (passing_count + len(nodes)) // 2
        if fails(nodes[:count]):
            nodes = nodes[:count]
            yield nodes
        else:
            passing_count = count

    upstream = whole.upstream(nodes[-1])
    for guess in (nodes[-1:], [name for name in nodes if name in upstream]):
        if len(guess) < len(nodes) and fails(guess):
            nodes = guess
            yield nodes

    for shorter in _drop_runs(nodes, fails):
        nodes = shorter
        yield nodes

    if len(nodes) == 1 and whole.nodes[nodes[0]].bodies:
        yield from _narrow_in_bodies(whole, nodes[0], named, fails)


def _guesses(whole: SearchedModel, nodes: list[str], named: list[str]) -> Iterator[list[str]]:
    """The named nodes, then the stretch of the graph that they span."""
    wanted = set(named)
    for name in named:
        wanted.update(whole.holders(name))
    indices = [index for index, name in enumerate(nodes) if name in wanted]
    if len(indices) == 1:
        yield [nodes[indices[0]]]
    elif indices:
        yield nodes[indices[0] : indices[-1] + 1]


def _failing_half(nodes: list[str], fails: Fails) -> list[str] | None:
    """The first, the last or the middle half. None if the fault is spread more widely."""
    if len(nodes) < 2:
        return None
    middle = len(nodes) // 2
    quarter = len(nodes) // 4
    for half in (nodes[:middle], nodes[middle:], nodes[quarter : len(nodes) - quarter]):
        if len(half) < len(nodes) and fails(half):
            return half
    return None


def _drop_runs(nodes: list[str], fails: Fails) -> Iterator[list[str]]:
    """Try without each half, then without each quarter, and so on down to single nodes. The last stays."""
    length = len(nodes)
    while length > 1:
        length = (min(length, len(nodes)) + 1) // 2
        start = 0
        while start < len(nodes) - 1:
            end = min(start + length, len(nodes) - 1)
            shorter = nodes[:start] + nodes[end:]
            if fails(shorter):
                nodes = shorter
                yield nodes
            else:
                start = end


def _narrow_in_bodies(
    whole: SearchedModel, holder: str, named: list[str], fails: Fails
) -> Iterator[list[str]]:
    """If a loop's or branch's nodes fail outside it too, the fault is among them."""
    inner = [name for name, listed in whole.nodes.items() if listed.inside == holder]
    inner = [name for name in inner if not whole.is_helper(name)]
    if inner and fails(inner):
        yield inner
        yield from narrow(whole, inner, named, fails)
