"""A capacity in brief, for a terminal, a notebook and the lab."""

from __future__ import annotations

from trtlab.views.names import clip
from trtlab.workflows.brief import Brief, brief_html, brief_text
from trtlab.workflows.capacity.capacity_data import CapacityData
from trtlab.workflows.capacity.views import tables
from trtlab.workflows.capacity.views.answer import answer_of


def capacity_text(data: CapacityData) -> str:
    return brief_text(_brief(data))


def capacity_html(data: CapacityData) -> str:
    return brief_html(_brief(data))


def _brief(data: CapacityData) -> Brief:
    titled_tables = [
        ("The main plans, each at its simulated limit", tables.main_plans_table(data)),
        ("Replays of the best plan: measured, and simulated in brackets", tables.replays_table(data)),
    ]
    title = f"Capacity of {clip(data.study.name, 80)}"
    return Brief(title, data.study.environment, answer_of(data), titled_tables, [], data.notices)
