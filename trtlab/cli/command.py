"""What the commands share: how one is declared, the flags that several take, and how they talk on stderr."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterable
from typing import Any

from trtlab.core.errors import printable
from trtlab.core.settings import BACKENDS

#: Flags that mean the same in several commands.
_SHARED: dict[str, dict[str, Any]] = {
    "--shapes": {
        "action": "append",
        "metavar": "SPEC",
        "help": "measure this shape, such as ids:8x64, and not a sweep; repeat for more",
    },
    "--inputs": {"metavar": "X.npz", "help": "arrays by input name, cut or repeated to fit each shape"},
    "--iterations": {
        "type": int,
        "metavar": "N",
        "help": "time exactly N runs of each shape; default: until the median is stable",
    },
    "--backend": {
        "metavar": "|".join(BACKENDS),
        "help": "default: auto, which takes the CPU if there is no GPU",
    },
    "-q --quiet": {"dest": "progress", "action": "store_false", "help": "show no progress"},
}


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int | None], text: str, epilog: str = ""
) -> argparse.ArgumentParser:
    """`run` returns the exit code, or None for 0."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=text, description=text, epilog=epilog, allow_abbrev=False
    )
    parser.set_defaults(run=run)
    return parser


def add_shared(group: Any, *flags: str, **more: Any) -> None:
    for flag in flags:
        group.add_argument(*flag.split(), **_SHARED[flag], **more)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def tell_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        tell(f"Notice: {notice}")
