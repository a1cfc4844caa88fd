"""From the paths that a user gives to a study: finding the files, and telling what each one is."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePath

from trtlab.core.collector import collector_paused
from trtlab.core.errors import InputError, quoted
from trtlab.core.study_data import StudyData
from trtlab.formats.engine_file import HEAD_BYTES, engine_offset
from trtlab.formats.source import MAX_BYTES, opened
from trtlab.formats.study_file import read_study
from trtlab.formats.text import gunzipped, is_text
from trtlab.formats.trtexec.assembly import assemble
from trtlab.formats.trtexec.detection import MAX_RUNS, UnrelatedError, read_records
from trtlab.formats.trtexec.record import Record

MAX_FILES = 5000
MAX_FOLDER_DEPTH = 3

#: The field of the IR version, then another of a model's first fields.
_ONNX = re.compile(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]")
#: Notes and scripts quote logs and JSON, which must not be taken for those of the run beside them.
_WRITING = frozenset({".md", ".rst", ".html", ".ipynb", ".py", ".sh"})
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"


class _BinaryError(UnrelatedError):
    """In a folder, where models and engines are at home, such a file is passed over without a word."""


class _ModelError(_BinaryError):
    """An ONNX model or an engine."""


def load_study(paths: Sequence[str | os.PathLike[str]]) -> StudyData:
    """A saved study, or one made from any mix of TensorRT's files and folders of them."""
    given = [Path(path).expanduser() for path in paths]
    with collector_paused():
        records, studies, skipped = _read_all(given)
        named = [path for path in studies if path in given]
        if len(studies) == 1 and not records:
            return read_study(studies[0])
        if named or (studies and not records):
            raise InputError(
                f"A saved study is whole, and cannot be joined to another or to other files. Give one of "
                f"{quoted(studies)} alone."
            )
        if not records:
            raise _nothing_found(given, skipped)
        is_folder = given[0].is_dir()
        data = assemble(records, _shown(given[0].resolve() if is_folder else given[0]).name or "engine")
    passed_over = [_shown(path).name for path, error in skipped if not isinstance(error, _BinaryError)]
    if passed_over:
        return data.with_notice(f"Passed over, as nothing in them could be read: {quoted(passed_over, 6)}.")
    return data


def files_in(path: Path) -> list[Path]:
    """A folder's files and those of its subfolders, with numbers in their order, leaving out hidden ones."""
    found: list[Path] = []
    for count, (folder, subfolders, names) in enumerate(os.walk(path)):
        is_deepest = len(Path(folder).parts) - len(path.parts) >= MAX_FOLDER_DEPTH
        subfolders[:] = [] if is_deepest else [name for name in subfolders if not name.startswith(".")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
        if len(found) + count > MAX_FILES:
            raise InputError(
                f'"{path}" holds more than the limit of {MAX_FILES:,} files. Give the folder of one engine.'
            )
    return sorted(filter(os.path.isfile, found), key=lambda file: re.sub(r"\d+", _padded, str(file)))


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(20)


def _read_all(given: Sequence[Path]) -> tuple[list[Record], list[Path], list[tuple[Path, InputError]]]:
    records: list[Record] = []
    studies: list[Path] = []
    skipped: list[tuple[Path, InputError]] = []
    seen: set[object] = set()
    for path in given:
        is_folder = os.path.isdir(path)  # noqa: PTH112 (it is False, and no error, for a name too long)
        for file in files_in(path) if is_folder else [path]:
            if (real := os.path.realpath(file)) in seen:
                continue
            seen.add(real)
            try:
                if is_folder and (not os.access(file, os.R_OK) or not file.stat().st_size):
                    raise UnrelatedError(f'"{file}" is empty, or may not be read.')
                if is_folder and file.suffix.lower() in _WRITING:
                    raise UnrelatedError(f'"{file}" is writing about files. To read it, give it by name.')
                content = _content(file, is_folder)
                if content is None:
                    studies.append(file)
                # A copy beside its original, zipped or not, is not a second run.
                elif (copy := (file.parent, file.name.removesuffix(".gz"), len(content))) not in seen:
                    seen.add(copy)
                    records += read_records(
                        content, _shown(file.relative_to(path) if is_folder and len(given) == 1 else file)
                    )
            except UnrelatedError as error:
                if not is_folder:
                    raise InputError(str(error)) from None
                skipped.append((file, error))
            if len(records) > MAX_RUNS:
                raise InputError(
                    f"These are more than the limit of {MAX_RUNS:,} runs and exports. Give fewer."
                )
    return records, studies, skipped


def _shown(path: Path) -> PurePath:
    """A path that can be printed and saved, whatever bytes its name holds."""
    return PurePath(os.fsencode(path).decode(errors="replace"))


def _content(path: Path, in_folder: bool) -> bytes | None:
    """A text file's bytes, unzipped, or None for a saved study."""
    with opened(path, HEAD_BYTES) as (head, stream):
        if head.startswith(_ZIP):
            if in_folder and head[30:43] != b"manifest.json":
                raise _BinaryError(f'"{path}" is a zip file. Unzip it first.')
            return None
        is_zipped = head.startswith(_GZIP)
        _check_is_text(_unzipped_start(head) if is_zipped else head, path)
        if os.fstat(stream.fileno()).st_size > MAX_BYTES:
            raise _too_large(path)
        if stream.seekable():
            stream.seek(0)
            content = stream.read(os.fstat(stream.fileno()).st_size or MAX_BYTES + 1)
        else:
            content = head + stream.read(MAX_BYTES + 1 - len(head))
    if len(content) > MAX_BYTES:
        raise _too_large(path)
    return gunzipped(content, str(path)) if is_zipped else content


def _too_large(path: Path) -> InputError:
    return UnrelatedError(
        f'"{path}" is larger than the limit of 1 GiB. If it is a verbose log, drop its [V] lines first.'
    )


def _unzipped_start(head: bytes) -> bytes:
    try:
        return zlib.decompressobj(31).decompress(head, 4096)
    except zlib.error:
        return b""


def _check_is_text(head: bytes, path: Path) -> None:
    if engine_offset(head) is not None or _ONNX.match(head):
        what = "an ONNX model" if _ONNX.match(head) else "a serialized engine"
        raise _ModelError(
            f'"{path}" is {what}, which has to be run to be studied. Use `trtlab explore`, or '
            "trtlab.explore(...) in Python."
        )
    if head[257:262] == b"ustar" or head.startswith(
        (_ZIP, _GZIP, b"BZh", b"\xfd7zXZ", b"7z\xbc", b"\x28\xb5\x2f")
    ):
        raise _BinaryError(f'"{path}" is an archive. Unpack it, and give the files or their folder.')
    if not is_text(head):
        raise _BinaryError(
            f'"{path}" is a binary file that trtlab does not read. Give trtexec\'s log or JSON files, or a '
            ".trtlab study."
        )


def _nothing_found(folders: Sequence[Path], skipped: Sequence[tuple[Path, InputError]]) -> InputError:
    errors = sorted((error for _, error in skipped), key=lambda error: not isinstance(error, _ModelError))
    hint = errors[0] if errors else "Give the folder that trtexec wrote to."
    return InputError(f"There is no trtexec file and no study in {quoted(folders)}. {hint}")
