"""What the commands share: how one is declared, the flags that several take, and how they talk on stderr."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from trtlab.core.errors import InputError, did_you_mean, printable
from trtlab.core.settings import BACKENDS, BUILD_PRECISIONS


class Parser(argparse.ArgumentParser):
    """Answers a mistake with one plain message, as the commands do, and not with a page of usage."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.allow_abbrev = False

    def parse_known_args(self, *arguments: Any, **keywords: Any) -> Any:
        """A command's own parser refuses what is left over, since it knows the flags that were meant."""
        parsed, rest = super().parse_known_args(*arguments, **keywords)
        if rest and rest[0].startswith("-"):
            flag = rest[0].partition("=")[0]
            flags = self._option_string_actions
            is_precision = flag[2:] in BUILD_PRECISIONS and "--precision" in flags
            hint = f' Did you mean "--precision {flag[2:]}"?' if is_precision else did_you_mean(flag, flags)
            raise InputError(f'{self.prog} has no flag "{flag}".{hint} See `{self.prog} --help`.')
        return parsed, rest

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def shape_argument(text: str) -> str | dict[str, int]:
    """A shape by its dims, `batch=8, sequence=64`, as the tables print it. Other text is left as it is."""
    sizes = [re.fullmatch(r"\s*([^=]+?)\s*=\s*([0-9]{1,18})\s*", item) for item in text.split(",")]
    named = {size[1]: int(size[2]) for size in sizes if size}
    return named if len(named) == len(sizes) else text


#: Flags that mean the same in several commands.
_SHARED: dict[str, dict[str, Any]] = {
    "--shapes": {
        "action": "append",
        "type": shape_argument,
        "metavar": "SPEC",
        "help": "measure this shape, like ids:8x64 or batch=8, and not a sweep; repeat for more",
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
    parser: argparse.ArgumentParser = commands.add_parser(name, help=text, description=text, epilog=epilog)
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
