"""A diagnosis as one HTML file. It gives its answer, plots and tables without JavaScript too."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from trtlab.core.diagnosis.blockers import Blocker
from trtlab.core.diagnosis.faults import Cause, TensorStats
from trtlab.formats.atomic import check_writable
from trtlab.views.report.embedding import image_of
from trtlab.views.report.privacy import (
    file_name,
    with_short_paths,
    without_home_and_host,
    without_home_in_modules,
)
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData, Trial
from trtlab.workflows.diagnose.views import tables
from trtlab.workflows.diagnose.views.answer import answer_of, sources
from trtlab.workflows.diagnose.views.blocker_groups import blocker_groups
from trtlab.workflows.diagnose.views.payload import JS, diagnosis_payload
from trtlab.workflows.diagnose.views.plots import DiagnosisPlots
from trtlab.workflows.page_frame import PageScript, write_page

_InModule = TypeVar("_InModule", Blocker, Cause, TensorStats)


def write_diagnosis_page(data: DiagnosisData, path: str | os.PathLike[str]) -> Path:
    check_writable(path)
    data = _without_private_details(data)
    payload = diagnosis_payload(data)
    script = None
    image = None
    if payload is not None:
        script = PageScript(JS / "page.js", payload)
        image = image_of(DiagnosisPlots(data)())
    return write_page(
        path,
        "trtlab.workflows.diagnose.views",
        "diagnosis_page",
        notices=data.notices,
        script=script,
        data=data,
        sources=sources(data),
        answer=answer_of(data),
        blocker_groups=blocker_groups(data.blockers),
        blockers=tables.blockers_table(data),
        parts_table=tables.parts_table(data),
        causes_heading=tables.causes_heading(data),
        causes=tables.cause_entries(data),
        cure_flags=tables.cure_flags(data),
        engines_heading=tables.engines_heading(data),
        engines=tables.engines_table(data),
        engine_search=tables.engine_search_table(data),
        image=image,
        largest_tensors=tables.largest_tensors_table(data),
    )


def _without_private_details(data: DiagnosisData) -> DiagnosisData:
    """With no home folder and no host name, and the paths in its sentences cut short, as in the report."""
    runtime = data.runtime
    data = without_home_and_host(data)
    if runtime is not None and data.runtime is not None:
        # The backend keeps its name, since a host may well be called "tensorrt".
        data = replace(data, runtime=replace(data.runtime, backend=runtime.backend))
    if data.search is not None:
        search = data.search
        search = replace(search, tensors=_in_modules(search.tensors), causes=_in_modules(search.causes))
        data = replace(data, search=search)
    names = _network_names(data)

    def short(sentence: str) -> str:
        return with_short_paths(sentence, names)

    def with_short_failure(trial: Trial) -> Trial:
        return replace(trial, failure=trial.failure and short(trial.failure))

    blockers = [replace(row, reason=short(row.reason), advice=short(row.advice)) for row in data.blockers]
    command = data.reproducer_command
    if command and data.reproducer:
        command = command.replace(data.reproducer, file_name(data.reproducer))
    return replace(
        data,
        name=file_name(data.name),
        notices=tuple(map(short, data.notices)),
        disagreements=tuple(map(short, data.disagreements)),
        blockers=_in_modules(tuple(blockers)),
        parts=tuple(replace(part, reason=part.reason and short(part.reason)) for part in data.parts),
        reproducer=data.reproducer and file_name(data.reproducer),
        calibration_path=data.calibration_path and file_name(data.calibration_path),
        reproducer_command=command and short(command),
        engine_search=tuple(map(with_short_failure, data.engine_search)),
        **{name: with_short_failure(trial) for name, trial in data.engines.items()},
    )


def _in_modules(rows: tuple[_InModule, ...]) -> tuple[_InModule, ...]:
    """The rows with each home folder cut out of their modules."""
    modules = without_home_in_modules([row.module for row in rows])
    return tuple(replace(row, module=module) for row, module in zip(rows, modules, strict=True))


def _network_names(data: DiagnosisData) -> set[str]:
    """The names of nodes, tensors and modules, which look like paths and must stay whole."""
    tensors = tables.tensors_of(data)
    rows: list[Blocker | Cause | TensorStats] = [*tensors, *data.blockers, *data.causes]
    names = {part.name for part in data.parts} | {tensor.name for tensor in tensors}
    names.update(row.node for row in rows if row.node)
    names.update(f"/{row.module}" for row in rows if row.module)
    return names
