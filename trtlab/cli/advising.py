"""`trtlab advise`."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

import trtlab
from trtlab.cli.capturing import BUILD_OPTIONS, add_build_options
from trtlab.core.errors import printable
from trtlab.formats.atomic import check_outputs

_OPTIONS = ("max_profiles", "memory_budget", "max_shapes", "inputs", "iterations")
_VALUES = ("profiles", "trtexec", "verdict", "latency_gain", "latency_noise", "memory_gain", "within_budget")
_FRAMES = ("proposal", "engines", "latency")
_OVER_BUDGET = 1


def add_commands(commands: Any) -> None:
    text = "propose profiles for a workload, and measure them against one wide profile"
    parser = commands.add_parser("advise", help=text, description=text, allow_abbrev=False)
    parser.set_defaults(run=_advise)
    add = parser.add_argument
    add("model", metavar="MODEL", help="an ONNX model")
    add(
        "--workload", required=True, metavar="FILE", help="CSV or JSON Lines: the shapes that production sees"
    )
    add("--max-profiles", type=int, default=3, metavar="K", help="default: %(default)s")
    add("--memory-budget", metavar="SIZE", help="for the weights and one context's activations, such as 2GiB")
    add(
        "--format", choices=("text", "json", "python", "trtexec"), default="text", help="default: %(default)s"
    )
    add_build_options(parser, shape_flags=False)
    add = parser.add_argument_group("measuring").add_argument
    add("--max-shapes", type=int, default=16, metavar="N", help="how many to time; default: %(default)s")
    add("--inputs", metavar="X.npz", help="arrays by input name, cut or repeated to fit each shape")
    add("--iterations", type=int, metavar="N", help="time exactly N runs of each shape")


def _advise(arguments: argparse.Namespace) -> int:
    read = [arguments.model, arguments.workload, arguments.inputs, arguments.calibration]
    check_outputs([arguments.timing_cache], read)
    options = {name: getattr(arguments, name) for name in BUILD_OPTIONS + _OPTIONS}
    advice = trtlab.advise(arguments.model, arguments.workload, **options)
    if arguments.format == "json":
        print(json.dumps(_as_json(advice), indent=2))
    elif arguments.format == "text":
        print(advice)
    else:
        print(advice, file=sys.stderr)
        print(printable(getattr(advice, arguments.format)))
    return _OVER_BUDGET if advice.within_budget is False else 0


def _as_json(advice: trtlab.Advice) -> dict[str, Any]:
    values = {name: getattr(advice, name) for name in _VALUES}
    frames = {name: json.loads(getattr(advice, name).to_json(orient="records")) for name in _FRAMES}
    return {"source": advice.proposal.attrs["source"], **values, **frames, "notices": advice.notices}
