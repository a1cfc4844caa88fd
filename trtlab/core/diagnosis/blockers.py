"""What stops a model from building, and which of its modules build."""

from __future__ import annotations

from msgspec import Struct


class Blocker(Struct, frozen=True):
    """One node that the runtime refuses. Where no node is at fault, `node` and `op` are None."""

    #: "parser" or "builder".
    stage: str
    node: str | None
    op: str | None
    module: str | None
    #: In the runtime's own words.
    reason: str
    advice: str
    #: For a node outside the main graph, such as 'inside node "loop" (Loop)' or 'in the function "Block"'.
    inside: str | None = None
    #: For the builder: the nodes of the small subgraph that fails in the same way, if one was found.
    subgraph: tuple[str, ...] = ()


class BuildFailure(Struct, frozen=True):
    """Why one parse or build failed. Its error has this as `_build_failure`."""

    #: "parser" or "builder".
    stage: str
    #: "nodes" where some of the model's nodes may be at fault, and "crash" if they ended the process too.
    #: Otherwise "memory", "profile", "option", "opset" or "graph".
    kind: str
    reason: str
    advice: str
    #: All that the parser complained of.
    blockers: tuple[Blocker, ...] = ()


class BuildCheck(Struct, frozen=True):
    """Whether a model builds, and if not, all that was found to stop it."""

    builds: bool
    #: The parser's in the order of the graph, and then the builder's as they were found.
    blockers: tuple[Blocker, ...] = ()
    #: The path of a small ONNX file on which the builder fails as it does on the model.
    reproducer: str | None = None
    #: The shell command that builds it, from its own folder.
    reproducer_command: str | None = None
    notices: tuple[str, ...] = ()


class Part(Struct, frozen=True):
    """A module of the model, taken as a model of its own."""

    #: As `part=` takes it, such as "/dec".
    name: str
    nodes: int
    #: Of the whole model's time on the CPU.
    share: float | None = None
    #: None if it was not tried.
    builds: bool | None = None
    #: Why it does not build, or was not tried.
    reason: str | None = None
