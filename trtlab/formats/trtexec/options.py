"""trtexec's printed options and device, from a log or from TREx's metadata files, which copy them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from trtlab.core.dims.shapes import Dims
from trtlab.core.errors import quoted
from trtlab.formats.lenient_json import parse_amount
from trtlab.formats.trtexec.latency import Figures, make_summary
from trtlab.formats.trtexec.record import DimsRange, Record

_OPTION_SECTIONS = ("model_options", "build_options", "inference_options", "device_information")
METADATA_SECTIONS = (*_OPTION_SECTIONS, "performance_summary")
#: A group that matches dims as trtexec prints them, such as `1x3x224x224`.
DIMS = r"(scalar|-?\d{1,18}(?:x-?\d{1,18}){0,63})"

_SHAPE_KEY = re.compile(r"Input (?P<stage>build|inference) shape ?(?:\(profile (?P<profile>\d{1,4})\))?")
_MIN_OPT_MAX = re.compile(rf"{DIMS}\+{DIMS}\+{DIMS}")
#: Keys that describe the device, and other lines that are not options.
_DEVICE_KEY = re.compile(
    r"Selected Device.*|Available Devices|Device \d+|Compute Capability|SMs|.*Clock Rate|Device Global Memory"
    r"|Shared Memory per SM|Memory Bus Width|Note|Input \w+ shapes?.*"
)
#: TREx keeps a metric's figures without their names. The percentiles are taken to be trtexec's defaults.
_BASIC_FIGURES = ("min", "max", "mean", "median")
_FIGURES_BY_COUNT = {
    5: (*_BASIC_FIGURES, "percentile(99%)"),
    7: (*_BASIC_FIGURES, "percentile(90%)", "percentile(95%)", "percentile(99%)"),
}


def parse_dims(text: str) -> Dims:
    """The dims in text that matches `DIMS`."""
    if text == "scalar":
        return ()
    return tuple(int(dim) for dim in text.split("x"))


def read_options(record: Record, options: Iterable[tuple[str, str]]) -> None:
    """Fill in the record from lines such as `Precision: FP32+FP16`, split at their first colon."""
    device = {}
    for key, value in options:
        shape_key = _SHAPE_KEY.fullmatch(key)
        if shape_key:
            _read_shape_option(record, shape_key, value)
        elif _DEVICE_KEY.fullmatch(key):
            device[key] = value
        elif value:
            record.options[key] = value
    if record.loaded_engine:
        # trtexec prints --shapes as build shapes even when it builds nothing.
        record.ranges.clear()
    _read_selected_device(record, device)


def _read_shape_option(record: Record, key: re.Match[str], value: str) -> None:
    """Read an inference shape, `x=4x8`, or a build shape with its min, opt and max, `x=1x8+4x8+16x8`."""
    name, _, dims = value.rpartition("=")
    if not name or "*" in name:
        return
    if key["stage"] == "inference":
        if re.fullmatch(DIMS, dims):
            record.shape[name] = parse_dims(dims)
        return
    match = _MIN_OPT_MAX.fullmatch(dims)
    if match:
        ranges = record.ranges.setdefault(int(key["profile"] or 0), {})
        ranges[name] = DimsRange(parse_dims(match[1]), parse_dims(match[2]), parse_dims(match[3]))


def _read_selected_device(record: Record, device: dict[str, str]) -> None:
    mebibytes = parse_amount(device.get("Device Global Memory", "").removesuffix(" MiB"))
    memory_bytes = None
    if mebibytes and mebibytes < 2**30:
        memory_bytes = int(mebibytes) * 2**20
    record.environment = replace(
        record.environment,
        device=device.get("Selected Device") or None,
        compute_capability=device.get("Compute Capability") or None,
        device_memory_bytes=memory_bytes,
    )


def read_metadata(record: Record, document: dict[str, Any]) -> None:
    """Fill in the record from TREx's `build.metadata.json` or `profile.metadata.json`."""
    options = []
    for section in _OPTION_SECTIONS:
        for key, value in _object_under(document, section).items():
            if isinstance(value, str | int | float):
                options.append((key.strip(), str(value).strip()))
    read_options(record, options)
    # TREx cuts a value at its first colon, which leaves nothing of these.
    for key in ("Memory Pools", "Tempfile Controls"):
        record.options.pop(key, None)
    _read_metadata_summary(record, _object_under(document, "performance_summary"))


def _object_under(document: dict[str, Any], key: str) -> dict[str, Any]:
    value = document.get(key)
    if isinstance(value, dict):
        return value
    return {}


def _read_metadata_summary(record: Record, summary: dict[str, Any]) -> None:
    metrics = {name: _name_figures(values) for name, values in summary.items() if isinstance(values, list)}
    throughput = _parse_figure(summary.get("Throughput"))
    record.summary = make_summary(metrics, throughput)

    invalid = [name for name, figures in metrics.items() if None in figures.values()]
    if "Throughput" in summary and throughput is None:
        invalid.append("Throughput")
    if invalid:
        record.notices.append(
            f"In {record.label}, figures of {quoted(invalid)} are not numbers, and count as unknown."
        )


def _name_figures(values: list[Any]) -> Figures:
    names = _FIGURES_BY_COUNT.get(len(values), _BASIC_FIGURES)
    return {name: _parse_figure(value) for name, value in zip(names, values, strict=False)}


def _parse_figure(value: Any) -> float | None:
    """TREx writes a figure as a number, or as text with its unit."""
    if isinstance(value, str):
        value = value.removesuffix("qps").removesuffix("ms")
    return parse_amount(value)


def read_device_list(record: Record, devices: list[Any]) -> None:
    """Fill in the record from TREx's `metadata.json`.

    It lists every GPU of the machine, not the one that was used, so it counts only if they are all alike.
    """
    device = devices[0]
    if not all(isinstance(other, dict) and other.get("Name") == device["Name"] for other in devices):
        return
    name = None
    if isinstance(device["Name"], str):
        name = device["Name"]
    capability = None
    if isinstance(device.get("ComputeCapability"), list):
        capability = ".".join(str(number) for number in device["ComputeCapability"])
    memory_bytes = int(parse_amount(device.get("TotalMemory")) or 0)
    record.environment = replace(
        record.environment,
        device=name,
        compute_capability=capability,
        device_memory_bytes=memory_bytes or None,
    )
