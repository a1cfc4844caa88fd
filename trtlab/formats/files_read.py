"""Which files a study was loaded from, so that no output replaces one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from trtlab.core.study.study_data import StudyData
from trtlab.formats.loading import files_in
from trtlab.formats.source import user_path


def files_read(paths: Iterable[Any], data: StudyData) -> Iterator[Path]:
    """The files from which `data` was loaded. Of a folder among `paths`, only those that went into it."""
    for given in paths:
        path = user_path(given)
        if not path.is_dir():
            yield path
            continue
        for file in files_in(path):
            if _went_into(file, data):
                yield file


def _went_into(file: Path, data: StudyData) -> bool:
    if data.imported is None:
        return file.suffix == ".trtlab"
    return file.name in data.imported.files
