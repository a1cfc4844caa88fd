"""A tuning as one HTML file, which needs no JavaScript."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec.structs import replace

from trtlab.formats.atomic import check_writable
from trtlab.views.report.embedding import image_of
from trtlab.views.report.privacy import file_name, with_short_paths, without_home_and_host
from trtlab.workflows.page_frame import write_page
from trtlab.workflows.tune.tuning_data import NO_GPU, TuningData
from trtlab.workflows.tune.views import tables
from trtlab.workflows.tune.views.answer import answer_of
from trtlab.workflows.tune.views.plots import TuningPlots


def write_tuning_page(data: TuningData, path: str | os.PathLike[str]) -> Path:
    check_writable(path)
    data = _without_private_details(data)
    plots = TuningPlots(data)
    image = None
    trials_image = None
    if len(data.trials) > 1:
        image = image_of(plots())
    if len(data.steps) > 1:
        trials_image = image_of(plots.trials())
    return write_page(
        path,
        "trtlab.workflows.tune.views",
        "tuning_page",
        notices=data.notices,
        name=data.name,
        environment=data.environment,
        answer=answer_of(data),
        image=image,
        code=tables.titled_code(data),
        steps=tables.steps_table(data),
        other_shapes=tables.other_shapes_table(data),
        trials_image=trials_image,
        trials=tables.trials_table(data),
        reasons=tables.reasons_table(data, 600),
        is_predicted=data.verdict == NO_GPU,
    )


def _without_private_details(data: TuningData) -> TuningData:
    """With no home folder and no host name, and the paths of files cut short, as in the report."""
    names = set(data.settings.get("keep_fp32", ()))
    if data.settings.get("part"):
        names.add(data.settings["part"])
    if data.best is not None:
        names.update(spec.name for spec in data.best.inputs + data.best.outputs)

    def short(sentence: str) -> str:
        return with_short_paths(without_home_and_host(sentence), names)

    trials = [
        replace(trial, label=short(trial.label), reason=trial.reason and short(trial.reason))
        for trial in data.trials
    ]
    return replace(
        data,
        name=file_name(without_home_and_host(data.name)),
        notices=tuple(map(short, data.notices)),
        shape=without_home_and_host(data.shape),
        trials=tuple(trials),
        untried=tuple(map(short, data.untried)),
        steps=tuple(replace(step, label=short(step.label)) for step in data.steps),
        other_shapes=without_home_and_host(data.other_shapes),
        python=without_home_and_host(data.python),
        trtexec=without_home_and_host(data.trtexec),
        deployment=without_home_and_host(data.deployment),
    )
