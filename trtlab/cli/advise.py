"""`trtlab advise`."""

from __future__ import annotations

import argparse
import json
from typing import Any

import trtlab
from trtlab.cli.capturing import BUILD_OPTIONS, add_build_options
from trtlab.cli.command import add_command, add_shared, tell
from trtlab.core.errors import printable

_OPTIONS = ("max_profiles", "memory_budget", "max_shapes", "inputs", "iterations")
_VALUES = ("profiles", "trtexec", "verdict", "latency_gain", "latency_noise", "memory_gain", "within_budget")
_FRAMES = ("proposal", "engines", "latency")
_OVER_BUDGET = 1


def add_commands(commands: Any) -> None:
    text = "propose profiles for a workload, and measure them against one wide profile"
    parser = add_command(commands, "advise", _advise, text, "Exits with 1 if the memory budget is not met.")
    add = parser.add_argument
    add("model", metavar="MODEL", help="an ONNX model")
    add(
        "--workload", required=True, metavar="FILE", help="CSV or JSON Lines: the shapes that production sees"
    )
    add("--max-profiles", type=int, default=3, metavar="K", help="the most to propose; default: %(default)s")
    add("--memory-budget", metavar="SIZE", help="for the weights and one context's activations, such as 2GiB")
    add(
        "--format", choices=("text", "json", "python", "trtexec"), default="text", help="default: %(default)s"
    )
    add_build_options(parser, shape_flags=False)
    group = parser.add_argument_group("measuring")
    group.add_argument(
        "--max-shapes", type=int, default=16, metavar="N", help="how many to time; default: %(default)s"
    )
    add_shared(group, "--inputs", "--iterations")


def _advise(arguments: argparse.Namespace) -> int:
    options = {name: getattr(arguments, name) for name in BUILD_OPTIONS + _OPTIONS}
    advice = trtlab.advise(arguments.model, arguments.workload, **options)
    if arguments.format == "json":
        print(json.dumps(_as_json(advice), indent=2))
    elif arguments.format == "text":
        print(advice)
    else:
        tell(str(advice))
        print(printable(getattr(advice, arguments.format)))
    return _OVER_BUDGET if advice.within_budget is False else 0


def _as_json(advice: trtlab.Advice) -> dict[str, Any]:
    values = {name: getattr(advice, name) for name in _VALUES}
    frames = {name: json.loads(getattr(advice, name).to_json(orient="records")) for name in _FRAMES}
    return {"source": advice.proposal.attrs["source"], **values, **frames, "notices": advice.notices}
