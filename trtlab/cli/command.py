"""What the commands share: how one is declared, and how they talk on stderr."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from trtlab.capture.console import print_to_stderr
from trtlab.core.errors import InputError, did_you_mean
from trtlab.core.options.settings import BUILD_PRECISIONS

_NAMED_SIZE = re.compile(r"\s*(?P<dim>[^=]+?)\s*=\s*(?P<size>[0-9]{1,18})\s*")


class Parser(argparse.ArgumentParser):
    """Answers a mistake with one plain message, as the commands do, and not with a page of usage."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.allow_abbrev = False

    def parse_known_args(self, *arguments: Any, **keywords: Any) -> Any:
        """Refuse an unknown flag here, in the command's own parser, which can suggest one of its flags."""
        parsed, left_over = super().parse_known_args(*arguments, **keywords)
        if left_over and left_over[0].startswith("-"):
            flag = left_over[0].partition("=")[0]
            raise InputError(f'{self.prog} has no flag "{flag}".{self._hint(flag)} See `{self.prog} --help`.')
        return parsed, left_over

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def _hint(self, unknown_flag: str) -> str:
        known_flags = self._option_string_actions
        word = unknown_flag[2:]
        if word in BUILD_PRECISIONS and "--precision" in known_flags:
            return f' Did you mean "--precision {word}"?'
        return did_you_mean(unknown_flag, known_flags)


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int | None], text: str, epilog: str = ""
) -> argparse.ArgumentParser:
    """Add a command and give its parser. `run` does the work, and returns the exit code or None for 0."""
    parser: argparse.ArgumentParser = commands.add_parser(name, help=text, description=text, epilog=epilog)
    parser.set_defaults(run=run)
    return parser


def shape_argument(text: str) -> str | dict[str, int]:
    """Read a shape given by its dims, `batch=8, sequence=64`, as tables print it. Other text stays."""
    sizes = {}
    for part in text.split(","):
        match = _NAMED_SIZE.fullmatch(part)
        if match is None or match["dim"] in sizes:
            return text
        sizes[match["dim"]] = int(match["size"])
    return sizes


def tell(text: str) -> None:
    print_to_stderr(text)


def tell_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        tell(f"Notice: {notice}")
