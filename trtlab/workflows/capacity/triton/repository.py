"""Writing a model's folder in a Triton model repository, whole or not at all, and never over another."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from pathlib import Path

from trtlab.capture.console import Console
from trtlab.core.errors import InputError
from trtlab.formats.atomic import check_writable
from trtlab.formats.engine_file import engine_offset
from trtlab.formats.source import user_path
from trtlab.views.report.privacy import file_name
from trtlab.workflows.capacity.capacity_data import CapacityData
from trtlab.workflows.capacity.triton.config import model_config
from trtlab.workflows.capacity.triton.deployment import choose_deployment
from trtlab.workflows.capacity.triton.notes import ENGINE_FILE, caveats, figures_note, why_no_engine
from trtlab.workflows.capacity.triton.text_format import comment_lines, message_lines
from trtlab.workflows.capacity.triton.warmup import make_warmup

_CONFIG_FILE = "config.pbtxt"
_LONGEST_NAME = 100
#: Enough of an engine's file to hold any header that another tool put before the plan.
_HEAD_BYTES = 1 << 24


def write_repository(data: CapacityData, folder: str | os.PathLike[str]) -> Path:
    """Add the model to the repository `folder`, and return the model's own folder. Caveats are notices."""
    target = check_repository(folder, data.study.name)
    deployment = choose_deployment(data)
    warmup = make_warmup(deployment)
    notices = caveats(data, deployment)

    lines = []
    for paragraph in (figures_note(data, deployment), *notices):
        lines += [*comment_lines(paragraph), ""]
    lines += message_lines(model_config(target.name, deployment, warmup.samples))
    files = {f"warmup/{name}": content for name, content in warmup.files.items()}
    files[_CONFIG_FILE] = "\n".join([*lines, ""]).encode()

    engine_path = None
    if why_no_engine(data) is None:
        engine_path = data.engine_path
    _write_folder(target, files, engine_path)
    for notice in notices:
        Console().notice(notice)
    return target


def check_repository(folder: str | os.PathLike[str], model_file: str) -> Path:
    """The folder that this model would get. Refuse, before any long job, one that cannot be written."""
    target = user_path(folder) / _model_name(model_file)
    check_writable(target / _CONFIG_FILE)
    if target.is_symlink() or (target.is_dir() and any(target.iterdir())):
        raise InputError(
            f'Cannot write "{target}": it already exists, and a model in a repository is never replaced. '
            "Move it away, or give another folder."
        )
    return target


def _model_name(model_file: str) -> str:
    """The file's stem as a name that is safe as a folder and in Triton's URLs."""
    stem = re.sub(r"\.(onnx|engine|plan|trt|trtlab)$", "", file_name(model_file), flags=re.IGNORECASE)
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", stem)[:_LONGEST_NAME]
    return name.strip("._-") or "model"


def _write_folder(target: Path, files: dict[str, bytes], engine_path: str | None) -> None:
    partial = target.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        (partial / ENGINE_FILE).parent.mkdir(parents=True)
        for name, content in files.items():
            (partial / name).parent.mkdir(exist_ok=True)
            (partial / name).write_bytes(content)
        if engine_path is not None:
            _copy_plan(Path(engine_path), partial / ENGINE_FILE)
        if target.is_dir():
            target.rmdir()  # It fails if anything has been put there since the check.
        partial.rename(target)
    except OSError as error:
        raise InputError(
            f'Cannot write "{target}": {error.strerror or error}. Choose another place.'
        ) from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _copy_plan(source: Path, target: Path) -> None:
    """Triton reads the file as a bare plan, so a header such as Ultralytics' is left out."""
    if not source.is_file():
        raise InputError(f'The engine\'s file "{source}" is gone. Make the plan again.')
    with source.open("rb") as engine, target.open("wb") as plan:
        engine.seek(engine_offset(engine.read(_HEAD_BYTES)) or 0)
        shutil.copyfileobj(engine, plan)
