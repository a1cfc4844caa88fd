"""What came of one build of the grid."""

from __future__ import annotations

from typing import NamedTuple

from trtlab.core.study.study_data import StudyData
from trtlab.workflows.many.grid import BuildPlan


class BuildResult(NamedTuple):
    plan: BuildPlan
    #: Beside an error, this is what was measured until then, if anything.
    data: StudyData | None
    error: str | None
    #: Whether the study was read from the resume folder.
    resumed: bool = False
