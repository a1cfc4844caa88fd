"""The `.trtlab` file: a zip of a manifest and the study, both JSON. See docs/study-file.md."""

from __future__ import annotations

import os
import zipfile
import zlib
from pathlib import Path

import msgspec

from trtlab.core.errors import InputError
from trtlab.core.study_data import StudyData
from trtlab.core.version import __version__
from trtlab.formats.atomic import atomic_write
from trtlab.formats.lenient_json import MAX_DEPTH, check_depth
from trtlab.formats.source import MAX_BYTES, MAX_UNZIP_RATIO, read_head, unzip_limit

FORMAT_VERSION = 1


class _Manifest(msgspec.Struct):
    format: str
    version: int
    written_by: str = "a later trtlab"


def write_study(data: StudyData, path: str | os.PathLike[str]) -> None:
    """Save atomically. The same study always gives the same bytes."""
    members = {
        "manifest.json": msgspec.json.encode(
            _Manifest("trtlab-study", FORMAT_VERSION, f"trtlab {__version__}")
        ),
        "study.json": msgspec.json.encode(data),
    }
    if len(members["study.json"]) > MAX_BYTES:
        raise InputError(
            "This study is over the file format's limit of 1 GiB. Measure fewer shapes in one study."
        )
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, _compression(content))


def _compression(content: bytes) -> int:
    """A study so repetitive that `read_study` would take it for a zip bomb is stored as it is."""
    if len(content) > unzip_limit(0) and len(content) > unzip_limit(len(zlib.compress(content)) - 64):
        return zipfile.ZIP_STORED
    return zipfile.ZIP_DEFLATED


def read_study(path: str | os.PathLike[str]) -> StudyData:
    """Open a saved study. Every field is checked against its type, and nothing in the file is run."""
    if not read_head(path).startswith(b"PK"):
        raise InputError(f'"{path}" is not a trtlab study. Make one with `trtlab explore MODEL -o X.trtlab`.')
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            manifest = msgspec.json.decode(_member(archive, "manifest.json", path), type=_Manifest)
            if manifest.version > FORMAT_VERSION:
                raise InputError(
                    f'"{path}" has format version {manifest.version}, from {manifest.written_by}, and this '
                    f"trtlab reads up to {FORMAT_VERSION}. Upgrade trtlab."
                )
            content = _member(archive, "study.json", path)
            # A layer's own entry lies deeper here than in the inspector's file.
            check_depth(content, str(path), MAX_DEPTH + 4)
            return msgspec.json.decode(content, type=StudyData)
    except InputError:
        raise
    except msgspec.MsgspecError as error:
        raise InputError(f'"{path}" is not a valid study: {error}. Save it again.') from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InputError(f'"{path}" is damaged or cut off ({error}). Copy or save it again.') from None


def _member(archive: zipfile.ZipFile, name: str, path: str | os.PathLike[str]) -> bytes:
    if name not in archive.namelist():
        raise InputError(f'"{path}" is a zip file with no {name}, so not a trtlab study. Unzip it first.')
    member = archive.getinfo(name)
    if member.file_size > unzip_limit(Path(path).expanduser().stat().st_size):
        raise InputError(
            f'"{path}" unzips to more than the limit of 1 GiB, or of {MAX_UNZIP_RATIO} times its size, '
            "so trtlab did not write it."
        )
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f'"{path}" is compressed in a way that trtlab does not use. Save it again.')
    with archive.open(member) as stream:
        return stream.read(member.file_size)
