"""A capacity plan as one HTML file, which needs no JavaScript."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from trtlab.formats.atomic import check_writable
from trtlab.views.report.embedding import image_of
from trtlab.views.report.privacy import anonymised, with_short_paths, without_home_and_host
from trtlab.workflows.capacity.capacity_data import CapacityData
from trtlab.workflows.capacity.views import tables
from trtlab.workflows.capacity.views.answer import answer_of
from trtlab.workflows.capacity.views.plots import CapacityPlots
from trtlab.workflows.page_frame import write_page


def write_capacity_page(data: CapacityData, path: str | os.PathLike[str]) -> Path:
    check_writable(path)
    data = _without_private_details(data)
    image = None
    if tables.plotted_options(data):
        image = image_of(CapacityPlots(data)())
    return write_page(
        path,
        "trtlab.workflows.capacity.views",
        "capacity_page",
        notices=data.notices,
        data=data,
        environment=data.study.environment,
        answer=answer_of(data),
        image=image,
        replays=tables.replays_table(data),
        main_plans=tables.main_plans_table(data),
        plans=tables.plans_table(data, data.options),
        service_times=tables.service_times_table(data),
    )


def _without_private_details(data: CapacityData) -> CapacityData:
    """With no home folder and no host name, and the paths in its notices cut short, as in the report."""
    study = anonymised(data.study)
    names = {spec.name for spec in study.inputs + study.outputs}
    notices = [with_short_paths(notice, names) for notice in without_home_and_host(data.notices)]
    return replace(data, study=study, traffic=without_home_and_host(data.traffic), notices=tuple(notices))
