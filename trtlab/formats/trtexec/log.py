"""The log of trtexec, or of any program that prints TensorRT's messages."""

from __future__ import annotations

import re
from pathlib import PurePath

from msgspec.structs import replace

from trtlab.core.dims.shapes import TensorSpec, parse_shape
from trtlab.core.dtypes import canonical
from trtlab.core.study_data import EngineMemory
from trtlab.formats.lenient_json import amount
from trtlab.formats.trtexec.latency import read_summary
from trtlab.formats.trtexec.layer_times import read_profile_table
from trtlab.formats.trtexec.listings import read_printed_layers
from trtlab.formats.trtexec.options import DIMS, dims_of, read_options
from trtlab.formats.trtexec.record import Record

_START = re.compile(r"&&&& RUNNING ")
_BANNER = re.compile(r"&&&& (RUNNING|PASSED|FAILED|WAIVED)\b(.*)")
_FLAG = re.compile(r"""\s--(\w+)(?:=("[^"\n]*"|\S*))?""")
_VERSION = re.compile(r"^ *TensorRT(-RTX)? version: (\d[\d.]{0,20})", re.M)
_BANNER_VERSION = re.compile(r"\[TensorRT(-RTX)? v(\d{4,6})\]")
_SECTION = re.compile(
    r"^ *=== (?:\w+ Options|Device Information) ===\n((?:(?! *===|TensorRT\S* version:).+\n)*)", re.M
)
_ERROR = re.compile(r"\[(?:E|F|ERROR)\]:? (?:\[TRT\] )?(.{4,300})")

_NAME = r"(.{1,1000}?)"
_BINDING = re.compile(
    rf"^(?:Created (input|output)|(Input|Output)) binding for {_NAME} with dimensions {DIMS}?"
    r"(?: and type (\w+))?(?: is created\.)? *$",
    re.M,
)
_SET_SHAPE = re.compile(rf"^Set (?:shape of input|input (shape)) tensor {_NAME} to: {DIMS} *$", re.M)
_SET_RANGE = re.compile(
    rf"^Set (?:shape of input|input (shape)) tensor {_NAME} for optimization profile (\d{{1,4}}) to: "
    rf"MIN={DIMS} OPT={DIMS} MAX={DIMS} *$",
    re.M,
)
_ENGINE_RANGE = re.compile(
    rf"^Model (input) {_NAME} \(profile (\d{{1,4}})\): min={DIMS}, opt={DIMS}, max={DIMS} *$", re.M
)
_MEMORY = re.compile(
    r"^ *(?:Total|Max) (Activation|Weights|Scratch) Memory: (\d{1,18})(?: bytes)? *$"
    r"|^(?:Engine generation completed|\[MemUsageChange\] TensorRT-managed allocation in building engine)",
    re.M,
)
_BUILT = re.compile(r"^Engine (?:built|generation completed) in ([\d.]{1,20}) sec", re.M)
_ENGINE_SIZE = re.compile(r"^Created engine with size: ([\d.]{1,12}) MiB", re.M)


def split_runs(text: str) -> list[tuple[int, str]]:
    """Each trtexec run in a log, with the number of its first line."""
    starts = [0, *[text.rfind("\n", 0, found.start()) + 1 for found in _START.finditer(text)][1:]]
    runs, line = [], 1
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        runs.append((line, text[start:end]))
        line += text.count("\n", start, end)
    return runs


def read_log(path: PurePath, line: int | None, text: str, tagged: str) -> Record:
    """One run. `text` holds its messages alone, and `tagged` the same lines with their prefixes."""
    record = Record("log", path, line)
    banners = _BANNER.findall(text)
    is_cut = bool(banners) and banners[-1][0] == "RUNNING"
    # The last line of a log that was cut can end in the middle of a number.
    text = text[: text.rfind("\n") + 1] if is_cut else text + "\n"
    if banners:
        record.status = None if is_cut else banners[-1][0]
        record.flags = {name: value.strip("\"'") for name, value in _FLAG.findall(banners[0][1])}
    pairs = (entry.partition(":") for section in _SECTION.findall(text) for entry in section.split("\n"))
    read_options(record, ((key.strip(), value.strip()) for key, colon, value in pairs if colon))
    _read_version(record, _VERSION.search(text) or _BANNER_VERSION.search(text))
    _read_shapes(record, text)
    last_build = _read_memory(record, text, is_trtexec=bool(banners))
    read_printed_layers(record, text[last_build:], is_cut)
    read_profile_table(record, text)
    read_summary(record, text)
    if "The e2e network timing is not reported" in text:
        record.notices.append(
            f"{record.label} has no latency, since the profiler was on. Add --separateProfileRun to get both."
        )
    if is_cut:
        record.notices.append(
            f"{record.label} is cut off before trtexec's last line: the run crashed or was stopped, or only "
            "part of the log was copied."
        )
    elif record.status == "FAILED":
        error = _ERROR.search(tagged)
        cause = f"Its first error is: {error[1].strip()}" if error else "The log has no error line."
        record.notices.insert(0, f"The trtexec run in {record.label} FAILED. {cause}")
    return record


def _read_version(record: Record, found: re.Match[str] | None) -> None:
    """`8001` is 8.0.1, and `101601` is 10.16.1."""
    if found is None:
        return
    version = found[2].rstrip(".")
    if version.isdigit() and len(version) >= 4:
        major, rest = divmod(int(version), 1000 if len(version) == 4 else 10000)
        version = f"{major}.{rest // 100}.{rest % 100}"
    is_rtx = found[1] or "tensorrt_rtx" in found.string[:300]
    record.environment = replace(record.environment, version=version, backend="rtx" if is_rtx else "tensorrt")


def _read_shapes(record: Record, text: str) -> None:
    if not record.shape and 0 < len(record.flags.get("shapes", "")) < 5000:
        try:
            given = parse_shape(record.flags["shapes"].replace("'", ""))
        except ValueError:
            given = {}
        record.shape = {
            name: dims
            for name, dims in given.items()
            if "*" not in name and max(map(abs, dims), default=0) < 10**18
        }
    for pattern in (_ENGINE_RANGE, _SET_RANGE):
        for kind, name, index, low, opt, high in pattern.findall(text):
            record.ranges.setdefault(int(index), {})[name] = (dims_of(low), dims_of(opt), dims_of(high))
            record.shape_tensors.update([name] if kind == "shape" else [])
    for kind, name, dims in _SET_SHAPE.findall(text):
        record.shape[name] = dims_of(dims)
        record.shape_tensors.update([name] if kind == "shape" else [])
    bound = {}
    for old, new, name, text_dims, dtype in _BINDING.findall(text):
        dims = dims_of(text_dims or "scalar")
        spec = TensorSpec(name, canonical(dtype), tuple(dim if dim >= 0 else None for dim in dims))
        if (old or new).lower() == "output":
            record.outputs[name] = spec
            continue
        record.inputs[name], bound[name] = spec, dims
        # A shape tensor is given by its values. For any other input, what was bound is what ran.
        given_dims = record.shape.get(name, dims)
        if name in record.shape_tensors or (given_dims != dims and dims == (len(given_dims),) != (1,)):
            record.shape_tensors.add(name)
            bound[name] = given_dims
    record.shape = bound or record.shape


def _read_memory(record: Record, text: str, is_trtexec: bool) -> int:
    """Take in the totals of the last build, and say where its messages start.

    Each profile prints its scratch memory and then its activations. TensorRT 8 also prints a far larger
    activation figure before the scratch line, which does not count.
    """
    activations: list[int] = []
    scratch: list[int] = []
    last: dict[str, int] = {}
    start, builds, is_finished, follows_scratch = 0, 1, False, False
    for found in _MEMORY.finditer(text):
        if found[1] is None:
            is_finished = bool(last)
            continue
        if is_finished and found[1] != "Weights":
            activations, scratch, last = [], [], {}
            start, builds, is_finished = found.start(), builds + 1, False
        last[found[1]] = int(found[2])
        if found[1] == "Activation" and follows_scratch:
            activations.append(int(found[2]))
        if follows_scratch := found[1] == "Scratch":
            scratch.append(int(found[2]))
    if not activations and "Activation" in last and (record.status == "PASSED" or not is_trtexec):
        activations = [last["Activation"]]
    if builds > 1 and not is_trtexec:
        record.notices.append(f"{record.label} holds {builds} builds. This study is of the last one.")
    size, seconds = _ENGINE_SIZE.findall(text), _BUILT.findall(text)
    record.memory = EngineMemory(
        engine_bytes=round((amount(size[-1]) or 0) * 2**20) or None if size else None,
        weights_bytes=last.get("Weights"),
        weights_origin="reported by TensorRT in the build log" if "Weights" in last else None,
        context_bytes=max(activations, default=None),
        profile_bytes=tuple(activations),
    )
    record.scratch_bytes = tuple(scratch)
    record.build_seconds = amount(seconds[-1]) if seconds and not record.loaded_engine else None
    return start
