"""An answer, and the wording that all of them share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from trtlab.views.names import clip
from trtlab.views.tables import Row, Summary


class Answer(NamedTuple):
    """One question and its answer. The texts are not escaped."""

    #: "speed", "time", "memory", "accuracy" or "change".
    name: str
    question: str
    #: The answer in a few words.
    value: str
    #: Whole sentences, which say where and how the value is known.
    details: Sequence[str] = ()
    #: A sentence that says why not to rely on the engine or on the value.
    warning: str = ""


def at_shape(summary: Summary, row: Row) -> str:
    """Such as ` at batch=8 in profile 1`, with its leading space. What would say nothing is left out."""
    text = ""
    if row["shape"]:
        text += f" at {clip(row['label'], 60)}"
    if len(summary["profiles"]) > 1:
        text += f" in profile {row['profile']}"
    return text


def part_sentence(summary: Summary) -> str:
    if summary["part"] is None:
        return ""
    return f"This is only part {clip(summary['part'], 60)}, not the whole model."
