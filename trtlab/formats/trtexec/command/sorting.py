"""Sort the flags of one command into those to honour, those to pass over, and mistakes."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trtlab.core.errors import InputError
from trtlab.formats.trtexec.command.flags import FLAGS, Flag
from trtlab.formats.trtexec.command.profiles import PROFILE_FLAG_KINDS
from trtlab.formats.trtexec.command.suggestions import intended_flag

_REPEATABLE = {*PROFILE_FLAG_KINDS, "--shapes", "--plugins", "--staticPlugins", "--dynamicPlugins"}
_SWITCHED_ON = (None, "", "1", "true", "True")
_MOST_FLAGS = 1000
_MOST_CHARACTERS_SHOWN = 60


class Given(NamedTuple):
    """A flag as the command has it."""

    name: str
    value: str | None = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        return f"{self.name}={self.value}"


@dataclass
class SortedFlags:
    """A command's flags by what is to be done with them."""

    honoured: list[Given] = field(default_factory=list)
    #: Each flag that has no effect, with a remark on it.
    harmless: dict[str, str] = field(default_factory=dict)
    #: A sentence for each flag that cannot be taken.
    mistakes: list[str] = field(default_factory=list)
    #: The index in `--useProfile`: the profile that `--shapes` belongs to.
    run_profile: int = 0

    def has(self, *names: str) -> bool:
        """Whether any of these flags is honoured."""
        return any(given.name in names for given in self.honoured)

    def values_of(self, name: str) -> list[str]:
        return [given.value or "" for given in self.honoured if given.name == name]

    def pass_over(self, names: Collection[str], remark: str) -> None:
        """Make these flags harmless, if they are given, as others leave them with no effect."""
        for given in self.honoured:
            if given.name in names:
                self.harmless[given.name] = remark
        self.honoured = [given for given in self.honoured if given.name not in names]

    def refuse(self, subject: object, reason: object) -> None:
        self.mistakes.append(f"{_shortened(str(subject))}: {reason}")

    def raise_mistakes(self) -> None:
        """Name every mistake in one InputError, if there is any."""
        mistakes = list(dict.fromkeys(self.mistakes))
        if len(mistakes) == 1:
            raise InputError(mistakes[0])
        if mistakes:
            heading = f"{len(mistakes)} parts of the command cannot be taken:"
            raise InputError("\n  ".join([heading, *mistakes]))


def take_flags(words: Sequence[str], leave: Collection[str] = ()) -> tuple[list[Given], list[str]]:
    """Split a command's words into its long flags, but for those named in `leave`, and all the rest."""
    flags: list[Given] = []
    rest = []
    awaits_value = False
    for word in words:
        name, equals, value = word.partition("=")
        if awaits_value and not word.startswith("--"):
            flags[-1] = Given(flags[-1].name, word)
            awaits_value = False
        elif not word.startswith("--") or name in leave:
            rest.append(word)
            awaits_value = False
        elif equals:
            flags.append(Given(name, value))
            awaits_value = False
        else:
            flags.append(Given(name))
            awaits_value = name in PROFILE_FLAG_KINDS or (name in FLAGS and FLAGS[name].takes_value)
    return flags, rest


def sort_flags(
    flags: Sequence[Given], *, program: str, builds_only: bool = False, own_flags: Collection[str] = ()
) -> SortedFlags:
    """Sort the flags that `program` was given. `own_flags` are those that it has beside trtexec's."""
    if len(flags) > _MOST_FLAGS:
        raise InputError(f"The command has over {_MOST_FLAGS} flags. Give one command.")
    result = SortedFlags()
    loads_engine = any(given.name == "--loadEngine" for given in flags)
    for given in flags:
        flag = FLAGS.get(given.name)
        if given.name == "--useProfile" and re.fullmatch(r"[0-9]{1,4}", given.value or ""):
            result.run_profile = int(given.value or 0)
        if given.name == "--dim":
            result.honoured.append(Given(given.name, given.value or ""))
        elif flag is None:
            result.mistakes.append(_unknown(given.name, program, own_flags))
        elif builds_only and flag.stage == "run":
            result.harmless[flag.name] = "nothing is run"
        elif loads_engine and flag.stage == "build":
            result.harmless[flag.name] = "the engine is already built"
        else:
            _sort_by_kind(result, flag, given)
    return result


def _sort_by_kind(result: SortedFlags, flag: Flag, given: Given) -> None:
    if flag.kind == "harmless":
        result.harmless[flag.name] = flag.remark
    elif given.value in flag.defaults:
        result.harmless[str(given)] = flag.defaults_remark
    elif flag.name == "--remoteAutoTuningConfig":  # Its value can hold a password.
        result.refuse(flag.name, flag.remark)
    elif flag.kind == "refused":
        result.refuse(given, flag.remark)
    elif flag.takes_value and not given.value:
        result.refuse(flag.name, f"It needs a value, as in {flag.name}=VALUE.")
    elif not flag.takes_value and given.value not in _SWITCHED_ON:
        result.refuse(given, "It takes no value, and trtexec turns it on whatever follows. Leave one out.")
    elif not flag.takes_value:
        if not result.has(flag.name):
            result.honoured.append(Given(flag.name))
    elif flag.name in _REPEATABLE or not result.has(flag.name):
        result.honoured.append(given)
    elif given not in result.honoured:
        result.refuse(flag.name, "It is given twice, with different values. Keep one.")


def _unknown(name: str, program: str, own_flags: Collection[str]) -> str:
    sentence = f'{program} has no flag "{_shortened(name)}".'
    intended = intended_flag(name, [*FLAGS, *own_flags])
    if name == "--fp32":
        return f"{sentence} FP32 is the default, so leave it out."
    if intended is None:
        return f"{sentence} See `trtlab explore --help`."
    return f'{sentence} Did you mean "{intended}"?'


def _shortened(text: str) -> str:
    if len(text) <= _MOST_CHARACTERS_SHOWN:
        return text
    return text[:_MOST_CHARACTERS_SHOWN] + "…"
