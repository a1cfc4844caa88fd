"""Which files a study was loaded from, so that no output replaces one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from trtlab.core.study_data import StudyData
from trtlab.formats.loading import files_in


def files_read(paths: Iterable[Any], data: StudyData) -> Iterator[Path]:
    """`data` is what was loaded from `paths`. Of a folder, only the files that went into it count."""
    for path in (Path(path).expanduser() for path in paths):
        if not path.is_dir():
            yield path
        elif data.imported is not None:
            yield from (file for file in files_in(path) if file.name in data.imported.files)
        else:
            yield from (file for file in files_in(path) if file.suffix == ".trtlab")
