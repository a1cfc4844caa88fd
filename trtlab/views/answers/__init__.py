"""The five answers that the report, the lab and a study's summaries lead with."""

from __future__ import annotations

from trtlab.views.answers.accuracy import accuracy_answer
from trtlab.views.answers.answer import Answer
from trtlab.views.answers.change import change_answer
from trtlab.views.answers.memory import memory_answer
from trtlab.views.answers.speed import speed_answer
from trtlab.views.answers.time import time_answer
from trtlab.views.tables import Summary


def five_answers(summary: Summary) -> list[Answer]:
    """How fast it is, where the time goes, how much memory it needs, whether it is right, what to change."""
    answers = [
        speed_answer(summary),
        time_answer(summary),
        memory_answer(summary),
        accuracy_answer(summary),
        change_answer(summary),
    ]
    return [answer._replace(details=[text for text in answer.details if text]) for answer in answers]
