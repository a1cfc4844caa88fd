"""The trtexec command of a study, wherever the study came from."""

from __future__ import annotations

import re
import shlex

from trtlab.core.study.study_data import Imported, StudyData
from trtlab.formats.trtexec.command.recipe import Recipe
from trtlab.formats.trtexec.command.writing import (
    build_commands,
    comment,
    part_command,
    program_of,
    shape_flags,
)


def study_command(data: StudyData) -> str:
    """The shell lines that build the study's engine. Files have their names and no folders."""
    program = program_of(data.environment)
    if data.imported is not None:
        return _from_log(program, data.imported)
    if data.build is None and not data.environment.is_cpu:
        return _for_saved_engine(program, data)

    lines = []
    model = data.name
    if data.part is not None:
        model = data.part.model
    if not model.lower().endswith(".onnx"):
        model = re.sub(r"[^\w.-]", "_", model) + ".onnx"
        lines.append(comment(f"First write the model as {model}, with trtlab's convert."))
    if data.build is None:
        lines.append(comment("The CPU built no engine. This has the same profiles, and no other setting."))
        if data.part is not None:
            model, command = part_command(model, data.part)
            lines.append(command)
        lines.append(shlex.join([program, f"--onnx={model}", *shape_flags(data.profiles, data.inputs)]))
        return "\n".join(lines)

    recipe = Recipe(
        model,
        data.environment,
        data.build,
        data.profiles,
        data.inputs,
        data.outputs,
        _budget(data),
        data.part,
    )
    return build_commands(recipe, before=lines)


def _from_log(program: str, imported: Imported) -> str:
    if not imported.command:
        return comment(
            "The command is not known, because the study's files do not hold trtexec's first line."
        )
    line = shlex.join([program, *imported.command])
    if any(word.startswith("--loadEngine") for word in imported.command):
        return "\n".join([comment("The log does not say how the engine was built. This ran it."), line])
    return line


def _for_saved_engine(program: str, data: StudyData) -> str:
    words = [program, f"--loadEngine={data.name}"]
    if data.dla_core is not None:
        words.append(f"--useDLACore={data.dla_core}")
    return "\n".join(
        [comment("A saved engine does not say how it was built. This runs it."), shlex.join(words)]
    )


def _budget(data: StudyData) -> int | str | None:
    if data.memory.streaming is None:
        return None
    return data.memory.streaming.requested_budget
