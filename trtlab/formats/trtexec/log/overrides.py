"""Where trtexec did something other than its flags asked, make the record state what really happened."""

from __future__ import annotations

import re

from trtlab.core.dims.shapes import Dims, Shape, format_shape
from trtlab.core.errors import quoted
from trtlab.formats.trtexec.options import DIMS, parse_dims
from trtlab.formats.trtexec.record import DimsRange, Record

#: The first is printed for a build, and up to 8.4 for a run too. No space precedes "Automatically" in others.
_DEFAULTED_SHAPE = re.compile(
    r"(?:Dynamic dimensions required for input|Shape missing for input with dynamic shape"
    r"|Values missing for input (shape) tensor): (.{1,1000}?)(?:, but no shapes were provided\.)? ?"
    rf"Automatically (overriding|setting) (?:shape|values) to: {DIMS}"
)
_GRAPH_NOT_USED = re.compile(
    r"useCudaGraph flag has been ignored|CUDA graph capture (?:on the stream has )?failed"
    r"|The CUDA graph option has been disabled|Ignored --useCudaGraph flag"
)
_DISABLED_PRECISION = re.compile(r"Invalid usage, setting (\w{1,9}) mode is not allowed if graph is strongly")
_FIRST_PROFILE_USED = ("profiles detected but not set", "Multiple profiles are currently not supported")
#: trtexec takes only the last letter for the unit, so `2048MiB` and `2GB` are bytes.
_WORKSPACE_UNIT = re.compile(r"workspace:([\d.]{1,20})([KMG])i?B")
_TINY_WORKSPACE = re.compile(r"workspace: (?:0\.\d+|[\d.]+e-\d+) MiB")
_PRECISION_FLAGS = ("fp16", "bf16", "int8", "fp8", "int4", "best")


def correct_shapes(record: Record, messages: str, asked: Shape) -> None:
    """Put in the shapes that trtexec chose itself, and take out those of its flags that had no effect."""
    defaulted = _read_defaulted_shapes(record, messages)
    flagged = set(asked)
    for ranges in record.ranges.values():
        flagged.update(ranges)
    unknown = sorted(flagged - set(record.inputs) - set(defaulted))
    if unknown and record.inputs and record.status == "PASSED":
        for ranges in record.ranges.values():
            for name in unknown:
                ranges.pop(name, None)
        record.notices.append(
            f"The shape flags in {record.label} name {quoted(unknown)}, which had no effect: the engine's "
            f"inputs are {quoted(record.inputs)}."
        )
    elif unknown and defaulted and not record.inputs and "Set shape of input" not in messages:
        # Nothing tells whether these are further inputs, or wrong names for the defaulted ones.
        record.ranges.clear()
        record.shape = {}
        record.notices.append(
            f"The shape flags in {record.label} name {quoted(unknown)} but not {quoted(defaulted)}. Check "
            "them against the names of the model's inputs."
        )

    ignored = {name: dims for name, dims in asked.items() if _ran_with_other_dims(record, name, dims)}
    if ignored:
        for ranges in record.ranges.values():
            for name in ignored:
                ranges.pop(name, None)
        record.notices.append(
            f"{record.label} asks for {format_shape(ignored)}, but ran at {format_shape(record.shape)}. "
            "Shape flags have no effect on an input whose dims are fixed."
        )


def _read_defaulted_shapes(record: Record, messages: str) -> Shape:
    defaulted = {}
    for kind, name, verb, printed_dims in _DEFAULTED_SHAPE.findall(messages):
        dims = parse_dims(printed_dims)
        defaulted[name] = dims
        if kind == "shape":
            record.shape_tensors.add(name)
        if not record.inputs or kind == "shape":
            record.shape[name] = dims
        if verb == "overriding" and not record.loaded_engine:
            record.ranges.setdefault(0, {})
            for ranges in record.ranges.values():
                ranges.setdefault(name, DimsRange(dims, dims, dims))
    if defaulted:
        record.notices.append(
            f"{record.label} gives no shape for {quoted(defaulted)}, so trtexec set each dynamic dim to 1: "
            f"{format_shape(defaulted)}. Its figures hold only there. Name each input in --shapes."
        )
    return defaulted


def _ran_with_other_dims(record: Record, name: str, asked: Dims) -> bool:
    # A single number may be the value of a shape tensor.
    return len(asked) > 1 and record.shape.get(name, asked) != asked


def correct_settings(record: Record, messages: str) -> None:
    """Correct the CUDA graph option, and give a notice for each flag that trtexec ignored."""
    # What follows the summary is about the separate run that times the layers.
    timed_run, _, _ = messages.partition("=== Performance summary ===")
    if _GRAPH_NOT_USED.search(timed_run):
        record.options["CUDA Graph"] = "Disabled"
        record.notices.append(
            f"trtexec could not use a CUDA graph in {record.label}, so its times are those of plain launches."
        )
    disabled = [f"--{flag}" for flag in dict.fromkeys(_DISABLED_PRECISION.findall(messages))]
    if disabled:
        record.notices.append(
            f"trtexec ignored {', '.join(disabled)} in {record.label}: a strongly typed engine has the "
            "model's own types."
        )
    too_late = [f"--{flag}" for flag in _PRECISION_FLAGS if flag in record.flags]
    if too_late and record.loaded_engine:
        record.notices.append(
            f"trtexec ignored {', '.join(too_late)} in {record.label}: a loaded engine has the precision "
            "that it was built with."
        )
    size = _WORKSPACE_UNIT.search(record.flags.get("memPoolSize", ""))
    if size and _TINY_WORKSPACE.search(messages) and not record.loaded_engine:
        record.notices.append(
            f"trtexec read {size[0]} in {record.label} as {size[1]} bytes, which rules out most tactics that "
            f"need a workspace. Write --memPoolSize=workspace:{size[1]}{size[2]}."
        )
    if any(phrase in messages for phrase in _FIRST_PROFILE_USED):
        record.notices.append(f"The engine has several profiles, and {record.label} ran only profile 0.")
