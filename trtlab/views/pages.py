"""The HTML templates, and a study's summary as a notebook shows it."""

from __future__ import annotations

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from trtlab.views import numbers
from trtlab.views.findings import accuracy_table, findings_table
from trtlab.views.names import clip, printable
from trtlab.views.tables import (
    Summary,
    fact_lines,
    latency_heading,
    layer_timing_note,
    messages_headline,
    no_latency_note,
    overview_table,
    slowest_table,
)
from trtlab.views.time_lines import time_heading, time_lines


def render(package: str, template: str, **values: Any) -> str:
    """Fill a template from a package's `templates` folder. It may include those of `trtlab.views`.

    Every value is escaped, and its control characters are spelled out.
    """
    return _environment(package).get_template(template).render(values)


def summary_html(summary: Summary) -> str:
    """What a notebook shows when a study is a cell's value."""
    return render(
        "trtlab.views",
        "summary.html",
        summary=summary,
        facts=fact_lines(summary),
        overview=overview_table(summary),
        time_heading=time_heading,
        time_lines=time_lines(summary["time"]),
        slowest=slowest_table(summary, 80),
        accuracy=accuracy_table(summary),
        findings=findings_table(summary),
        messages_headline=messages_headline(summary),
        latency_heading=latency_heading(summary),
        no_latency_note=no_latency_note(summary),
        layer_timing_note=layer_timing_note(summary),
    )


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("trtlab.views")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable_unless_markup,
    )
    environment.filters.update(number=numbers.number, size=numbers.size, percent=numbers.percent, clip=clip)
    return environment


def _printable_unless_markup(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return printable(str(value))
