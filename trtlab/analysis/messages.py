"""The warnings and errors of a study, as plain records and as a frame."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from trtlab.analysis.columns import make_frame
from trtlab.core.study.messages import Message
from trtlab.core.study.study_data import StudyData
from trtlab.formats.messages.topics import topic_of

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = {
    "severity": "string",
    "source": "string",
    "topic": "string",
    "routine": "boolean",
    "count": "Int64",
    "text": "string",
    "variants": "object",
}
_ORIGINS = {
    "text": "reported in the log",
    "count": "computed: the messages that differ from this one only in names and numbers",
    "routine": "computed: trtlab knows it as a warning that healthy builds log",
}


def messages_frame(data: StudyData) -> pd.DataFrame:
    """A row per group of messages, in the order of `message_records`."""
    rows = []
    for record in message_records(data):
        record["variants"] = tuple(record["variants"])
        rows.append([record[column] for column in _COLUMNS])
    return make_frame(data, _COLUMNS, rows, _ORIGINS)


def message_records(data: StudyData) -> list[dict[str, Any]]:
    """A dict for each group of messages, in the log's order but for errors first and routine ones last."""
    records = [_record(message) for message in data.messages]
    return sorted(records, key=lambda record: (record["routine"], record["severity"] != "error"))


def _record(message: Message) -> dict[str, Any]:
    record = {
        "severity": message.severity,
        "source": message.source,
        "topic": None,
        "routine": False,
        "count": message.count,
        "text": message.text,
        "variants": list(message.variants),
    }
    topic = topic_of(message)
    if topic is not None:
        record["topic"] = topic.name
        record["routine"] = topic.routine and message.severity == "warning"
    return record
