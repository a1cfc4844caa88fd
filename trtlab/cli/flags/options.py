"""The flags of the options that core/options/settings.py declares."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from functools import partial
from typing import Any

from trtlab.cli.command import shape_argument
from trtlab.core.options.declaration import (
    Argument,
    Choice,
    File,
    Name,
    PluginFiles,
    Shapes,
    Size,
    Switch,
    SwitchOrModel,
    WholeNumber,
)
from trtlab.core.options.list_kinds import ListKind
from trtlab.core.options.special_kinds import Budget, Function


def add_option_flags(group: Any, options: Iterable[Argument]) -> None:
    """Add each option's flags to a parser or to one of its groups."""
    for argument in options:
        option = argument.option
        # A flag that is left out adds nothing to the namespace, so the function's own default applies.
        shared = {"dest": argument.name, "default": argparse.SUPPRESS}
        group.add_argument(*option.flags, **shared, **_flag_form(argument))
        for flag, value in option.shortcuts.items():
            text = f"the same as {option.flags[0]} {value}"
            group.add_argument(flag, **shared, action="store_const", const=value, help=text)
        if isinstance(option.kind, SwitchOrModel):
            group.add_argument(
                option.kind.model_flag, **shared, metavar="X.onnx", help=option.kind.model_help
            )


def given_options(parsed: argparse.Namespace, options: Iterable[Argument]) -> dict[str, Any]:
    """The keyword arguments for those of these options whose flags were given."""
    return {argument.name: getattr(parsed, argument.name) for argument in options if argument.name in parsed}


def add_quiet_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", dest="progress", action="store_false", help="show no progress")


def add_verbose_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-v", "--verbose", action="store_true", help="show the log and the inspector's views")


def _flag_form(argument: Argument) -> dict[str, Any]:
    """How argparse reads and describes an option of this kind."""
    kind = argument.option.kind
    text = argument.option.help.replace("%", "%%")
    if isinstance(kind, Switch):
        if argument.default:
            return {"action": "store_false", "help": f"do not {text}"}
        return {"action": "store_true", "help": text}
    if isinstance(kind, ListKind):
        items_of = partial(kind.items_of, argument.name)
        text += "; use commas or repeat for more"
        return {"action": "extend", "type": items_of, "metavar": kind.metavar, "help": text}
    if argument.default is not None:
        text += f"; default: {argument.default}"
    if isinstance(kind, Choice):
        return {"metavar": "|".join(kind.labels), "help": text}
    if isinstance(kind, WholeNumber):
        metavar = f"{kind.low}-{kind.high}" if kind.has_few_values else "N"
        return {"type": int, "metavar": metavar, "help": text}
    if isinstance(kind, Size):
        return {"metavar": "SIZE", "help": text}
    if isinstance(kind, Budget):
        return {"metavar": "BUDGET", "help": text}
    if isinstance(kind, Function):
        return {"metavar": "FILE.py:NAME", "help": text}
    if isinstance(kind, File | Name):
        return {"metavar": kind.metavar, "help": text}
    if isinstance(kind, PluginFiles):
        return {"action": "append", "metavar": "FILE", "help": f"{text}; repeat for more"}
    if isinstance(kind, Shapes):
        text += "; batch=8 names it by dim; repeat for more"
        return {"action": "append", "type": shape_argument, "metavar": "SPEC", "help": text}
    return {"help": text}
