"""Files that a build needs, as they travel to a worker that shares no folder with us."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from trtlab.capture.shared.cache import cache_key
from trtlab.capture.source import open_source
from trtlab.core.errors import InputError


class Cargo(NamedTuple):
    """A file and those that belong with it, by their places from its folder. The first is the file itself."""

    files: dict[str, Path | bytes]
    digest: str
    is_engine: bool = False

    def packed(self) -> Cargo:
        """The same with the files' bytes in place of their paths."""
        try:
            loaded = {name: x.read_bytes() if isinstance(x, Path) else x for name, x in self.files.items()}
        except OSError as error:
            raise InputError(f'Cannot read "{error.filename}": {error.strerror}.') from None
        return self._replace(files=dict(loaded))

    def unpacked(self, folder: Path) -> Path:
        """The main file's path on this machine. What came as bytes is written under `folder`."""
        for name, content in self.files.items():
            if isinstance(content, bytes):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        name, content = next(iter(self.files.items()))
        return content if isinstance(content, Path) else folder / name


def model_cargo(model: Any, scratch: Path) -> Cargo:
    """A checked model or engine, with its external data. One in memory is written under `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    source = open_source(model, scratch)
    paths = (source.path, *source.external_data)
    files: dict[str, Path | bytes] = {path.relative_to(source.path.parent).as_posix(): path for path in paths}
    return Cargo(files, cache_key(paths), source.engine_backend is not None)


def plugin_cargo(plugin: Any) -> Cargo:
    path = Path(plugin).expanduser().absolute()
    if not path.is_file():
        raise InputError(f'There is no plugin file "{plugin}". Give the path of a library or a Python file.')
    return Cargo({path.name: path}, cache_key([path]))
