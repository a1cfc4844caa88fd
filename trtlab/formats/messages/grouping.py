"""Gather messages that differ only in names and numbers, so that a flood of them stays small."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from trtlab.core.study.messages import Message
from trtlab.formats.messages.topics import match_topic, topic_of

MAX_GROUPS = 100
MAX_VARIANTS = 20
MAX_TEXT_LENGTH = 1000
#: The text of the group that counts whatever `MAX_GROUPS` left out.
LEFT_OUT = "Further messages, which were counted but not kept."

_NUMBER = re.compile(r"0x[\da-f]+|(?<![A-Za-z\d])\d+")
_QUOTED = re.compile(r"""(?<!\w)'[^'\n]{0,300}'|"[^"\n]{0,300}"|\{ForeignNode\[[^\n]{0,300}?\]\}""")
#: A word with one of these is a number, or the name of a layer, a tensor or a file.
_VARIES = re.compile(r"[\d/_]")
_NUMBER_FORMAT = re.compile(r"(?i)\W*(?:fp|bf|u?int|tf|float)\d\d?\W*")
#: A run of masked words, whose length differs between a layer and a fusion of layers.
_MASKED_RUN = re.compile(r"#(?: [#+])+")


def group_messages(messages: Iterable[Message]) -> tuple[Message, ...]:
    """One message for each group, in the order of their first. The messages may be groups already."""
    groups: dict[tuple[str, str | None, str], Message] = {}
    patterns: dict[str, str] = {}
    for message in messages:
        message = replace(message, text=_shorten(message.text, MAX_TEXT_LENGTH))
        # A flood differs mostly in its numbers, so this spares most messages the slower work.
        unnumbered = _NUMBER.sub("0", message.text)
        if unnumbered not in patterns:
            patterns[unnumbered] = _without_names_and_numbers(message.text)
        key = (message.severity, message.source, patterns[unnumbered])
        if key in groups:
            message = _merge(groups[key], message)
        groups[key] = message
    return _keep_most_important(list(groups.values()))


def one_line(text: str, length: int) -> str:
    """A message's text on one line of up to `length` characters."""
    return _shorten(" ".join(text.split()), length)


def _shorten(text: str, length: int) -> str:
    """Cut the middle out of a long text. TensorRT puts its reason after a name, which can be very long."""
    if len(text) <= length:
        return text
    end = length // 3
    return f"{text[: length - end - 1]}…{text[-end:]}"


def _without_names_and_numbers(text: str) -> str:
    known = match_topic(text)
    topic_name = ""
    if known is not None:
        topic, match = known
        topic_name = topic.name
        if match.groupdict().get("name"):
            text = f"{text[: match.start('name')]}#{text[match.end('name') :]}"
    words = [topic_name]
    for word in _QUOTED.sub("#", text).split():
        if _VARIES.search(word) and not _NUMBER_FORMAT.fullmatch(word):
            word = "#"
        words.append(word)
    return _MASKED_RUN.sub("#", " ".join(words))


def _merge(group: Message, message: Message) -> Message:
    variants = group.variants
    if len(variants) < MAX_VARIANTS:
        texts = tuple(dict.fromkeys(group.texts + message.texts))
        variants = texts[1 : MAX_VARIANTS + 1]
    return replace(group, count=group.count + message.count, variants=variants)


def _keep_most_important(groups: list[Message]) -> tuple[Message, ...]:
    """At most `MAX_GROUPS`, and then for each severity one that counts the rest."""
    if len(groups) <= MAX_GROUPS:
        return tuple(groups)
    real_groups = [group for group in groups if group.text != LEFT_OUT]
    chosen = set(_most_important_first(real_groups)[:MAX_GROUPS])
    kept = [group for group in groups if group in chosen]
    for severity in ("error", "warning"):
        count = sum(group.count for group in groups if group.severity == severity and group not in chosen)
        if count:
            kept.append(Message(severity, LEFT_OUT, count=count))
    return tuple(kept)


def _most_important_first(groups: list[Message]) -> list[Message]:
    """The first of each topic, which a notice or a finding may need; then errors; then the rest."""
    first_of_topic: dict[str, Message] = {}
    for group in groups:
        topic = topic_of(group)
        if topic is not None:
            first_of_topic.setdefault(topic.name, group)
    errors = [group for group in groups if group.severity == "error"]
    return list(dict.fromkeys([*first_of_topic.values(), *errors, *groups]))
