"""A tuning in brief, for a terminal, a notebook and the lab."""

from __future__ import annotations

from trtlab.views.names import clip
from trtlab.workflows.brief import Brief, brief_html, brief_text
from trtlab.workflows.tune.tuning_data import TuningData
from trtlab.workflows.tune.views import tables
from trtlab.workflows.tune.views.answer import answer_of


def tuning_text(data: TuningData, *, command_line: bool = False) -> str:
    """On the `command_line` the settings are not given as Python, unless no command can say them."""
    brief = _brief(data)
    if command_line:
        brief = brief._replace(code=brief.code[-1:])
    return brief_text(brief)


def tuning_html(data: TuningData) -> str:
    return brief_html(_brief(data))


def _brief(data: TuningData) -> Brief:
    titled_tables = [
        ("What each change bought", tables.steps_table(data)),
        ("Trials", tables.trials_table(data)),
        ("Why some were not kept", tables.reasons_table(data, 200)),
    ]
    title = f"Tuning of {clip(data.name, 80)}"
    code = tables.titled_code(data)
    return Brief(title, data.environment, answer_of(data), titled_tables, code, data.notices)
