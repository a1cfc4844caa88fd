"""What the commands share: how one is declared, and how they talk on stderr."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from trtlab.capture.console import print_to_stderr
from trtlab.core.errors import InputError
from trtlab.core.options.settings import BUILD_PRECISIONS
from trtlab.formats.trtexec.command.flags import FLAGS
from trtlab.formats.trtexec.command.suggestions import intended_flag

_FLAGS_WITH_SIGNED_VALUES = ("--tactic-sources", "--builder-flags")
_NAMED_SIZE = re.compile(r"\s*(?P<dim>[^=]+?)\s*=\s*(?P<size>[0-9]{1,18})\s*")


class Parser(argparse.ArgumentParser):
    """Answers a mistake with one plain message, as the commands do, and not with a page of usage."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.allow_abbrev = False
        #: Runs before parsing. It gives the words to parse, and may store what it makes of the others.
        self.rewrite: Callable[[list[str], argparse.Namespace], list[str]] | None = None

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Refuse unknown flags here, in the command's own parser, which can suggest its own."""
        if args is not None:
            args = _with_signed_values_joined(args)
        if self.rewrite is not None:
            namespace = namespace or argparse.Namespace()
            args = self.rewrite(list(args), namespace)
        parsed, left_over = super().parse_known_args(args, namespace)
        if left_over and left_over[0].startswith("-"):
            unknown = dict.fromkeys(word.partition("=")[0] for word in left_over if word.startswith("-"))
            sentences = [f'{self.prog} has no flag "{flag}".{self._hint(flag)}' for flag in unknown]
            raise InputError("\n".join(sentences) + f" See `{self.prog} --help`.")
        return parsed, left_over

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def _hint(self, unknown_flag: str) -> str:
        intended = intended_flag(unknown_flag, [*self.flags, *FLAGS])
        if intended is None:
            return ""
        if intended in self.flags or self.rewrite is not None:
            return f' Did you mean "{intended}"?'
        if "--precision" in self.flags and intended.removeprefix("--") in BUILD_PRECISIONS:
            return " Here --precision chooses the precision."
        return f" Only `trtlab explore` and `trtlab build` know trtexec's {intended}."


def _with_signed_values_joined(words: Iterable[str]) -> list[str]:
    """Turn `--tactic-sources -CUDNN` into one word, since argparse would take the value for a flag."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in _FLAGS_WITH_SIGNED_VALUES and re.match(r"-[A-Za-z]\w", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int | None], text: str, epilog: str = ""
) -> Parser:
    """Add a command and give its parser. `run` does the work, and returns the exit code or None for 0."""
    parser: Parser = commands.add_parser(name, help=text, description=text, epilog=epilog)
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
