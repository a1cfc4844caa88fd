"""The functions that only read: studies, trtexec's files and commands, and the samples."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib import resources
from typing import TYPE_CHECKING, Any

from trtlab.core.errors import InputError
from trtlab.core.options.argument_types import FilePath
from trtlab.core.options.checks import one_of
from trtlab.formats.loading import load_study
from trtlab.formats.source import user_path
from trtlab.study import Study

if TYPE_CHECKING:
    import onnx

_SAMPLES = ("encoder", "resnet")


def load(*paths: FilePath | Iterable[FilePath]) -> Study:
    """Open a saved study, or make one from trtexec's files. This needs neither TensorRT nor a GPU.

    Give one or more paths, or a list of them: logs, the JSON of `--exportLayerInfo`, `--exportProfile` and
    `--exportTimes`, TREx's metadata, or folders of these. Their content tells which is which. Runs of one
    engine at several shapes become one sweep.
    """
    listed: list[Any] = []
    for item in paths:
        if isinstance(item, Iterable) and not isinstance(item, str | bytes):
            listed.extend(item)
        else:
            listed.append(item)
    if not listed:
        raise InputError("load takes the paths of files or folders, but was given nothing.")
    for path in listed:
        if not _is_path(path):
            raise InputError(f"load takes the paths of files or folders, but was given {path!r:.60}.")
    return Study(load_study([user_path(path) for path in listed]))


def parse_trtexec(line: str) -> dict[str, Any]:
    """The arguments of `explore` that a trtexec command stands for, `model` and `profiles` among them.

    Give the line as it stands in a script, a terminal or a log. Nothing in it is run. A notice names the
    flags that have no effect, and one InputError names all that are refused or unknown.
    """
    from trtlab.capture.console import Console
    from trtlab.formats.trtexec.command.reading import read_pasted_command

    command = read_pasted_command(line)
    if "model" not in command.arguments:
        raise InputError("The command names no model. Add --onnx=FILE or --loadEngine=FILE.")
    for notice in command.notices:
        Console().notice(notice)
    return command.arguments


def sample_model(name: str = "encoder") -> onnx.ModelProto:
    """A small model with random weights: "encoder" (dims `batch` and `sequence`) or "resnet" (`batch`)."""
    from trtlab.network import samples

    if one_of("sample", name, _SAMPLES) == "encoder":
        return samples.encoder()
    return samples.resnet()


def sample_study(name: str = "encoder") -> Study:
    """A study recorded on a real GPU: "encoder" (BERT-base, two profiles) or "resnet" (ResNet-50)."""
    name = one_of("sample", name, _SAMPLES)
    with resources.as_file(resources.files("trtlab") / "data" / f"{name}.trtlab") as path:
        return load(path)


def _is_path(value: Any) -> bool:
    if not isinstance(value, str | os.PathLike):
        return False
    return bool(os.fspath(value)) and "\0" not in str(value)
