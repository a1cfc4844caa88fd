"""trtexec's printed options and device, from a log or from TREx's metadata files, which copy them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from trtlab.core.dims.shapes import Dims
from trtlab.core.errors import quoted
from trtlab.formats.lenient_json import amount
from trtlab.formats.trtexec.latency import summary_of
from trtlab.formats.trtexec.record import Record

METADATA_SECTIONS = (
    "model_options", "build_options", "inference_options", "device_information", "performance_summary",
)  # fmt: skip
DIMS = r"(scalar|-?\d{1,18}(?:x-?\d{1,18}){0,63})"

_SHAPE_OPTION = re.compile(r"Input (build|inference) shape ?(?:\(profile (\d{1,4})\))?")
_RANGE = re.compile(rf"{DIMS}\+{DIMS}\+{DIMS}")
_DEVICE_OPTION = re.compile(
    r"Selected Device.*|Available Devices|Device \d+|Compute Capability|SMs|.*Clock Rate|Device Global Memory"
    r"|Shared Memory per SM|Memory Bus Width|Note|Input \w+ shapes?.*"
)
#: TREx keeps a metric's figures without their names. The percentiles are trtexec's defaults.
_FIGURES = {
    5: ("min", "max", "mean", "median", "percentile(99%)"),
    7: ("min", "max", "mean", "median", "percentile(90%)", "percentile(95%)", "percentile(99%)"),
}


def dims_of(text: str) -> Dims:
    return () if text == "scalar" else tuple(map(int, text.split("x")))


def read_options(record: Record, pairs: Iterable[tuple[str, str]]) -> None:
    """Take in lines such as `Precision: FP32+FP16`, split at their first colon."""
    device = {}
    for key, value in pairs:
        if shape := _SHAPE_OPTION.fullmatch(key):
            name, _, dims = value.rpartition("=")
            if not name or "*" in name:
                continue
            if shape[1] == "inference" and re.fullmatch(DIMS, dims):
                record.shape[name] = dims_of(dims)
            elif shape[1] == "build" and (ends := _RANGE.fullmatch(dims)):
                low, opt, high = map(dims_of, ends.groups())
                record.ranges.setdefault(int(shape[2] or 0), {})[name] = (low, opt, high)
        elif _DEVICE_OPTION.fullmatch(key):
            device[key] = value
        elif value:
            record.options[key] = value
    if record.loaded_engine:
        # trtexec prints --shapes as build shapes even when it builds nothing.
        record.ranges.clear()
    memory = amount(device.get("Device Global Memory", "").removesuffix(" MiB"))
    record.environment = replace(
        record.environment,
        device=device.get("Selected Device") or None,
        compute_capability=device.get("Compute Capability") or None,
        device_memory_bytes=int(memory) << 20 if memory and memory < 2**30 else None,
    )


def read_metadata(record: Record, document: dict[str, Any]) -> None:
    """Take in TREx's `build.metadata.json` or `profile.metadata.json`."""
    sections = {key: found for key in METADATA_SECTIONS if isinstance(found := document.get(key), dict)}
    figures = sections.pop("performance_summary", {})
    read_options(record, (
        (key.strip(), str(value).strip())
        for section in sections.values()
        for key, value in section.items()
        if isinstance(value, str | int | float)
    ))  # fmt: skip
    # TREx cuts a value at its first colon, which leaves nothing of these.
    for key in ("Memory Pools", "Tempfile Controls"):
        record.options.pop(key, None)
    metrics = {
        name: dict(zip(_FIGURES.get(len(values), _FIGURES[5][:4]), map(_figure, values), strict=False))
        for name, values in figures.items()
        if isinstance(values, list)
    }
    record.summary = summary_of(metrics, _figure(figures.get("Throughput")))
    unread = [name for name, values in metrics.items() if None in values.values()]
    if "Throughput" in figures and _figure(figures["Throughput"]) is None:
        unread.append("Throughput")
    if unread:
        record.notices.append(
            f"In {record.label}, figures of {quoted(unread)} are not numbers, and count as unknown."
        )


def read_device_list(record: Record, devices: list[Any]) -> None:
    """Take in TREx's `metadata.json`. It lists every GPU of the machine, not the one that was used."""
    if not all(isinstance(item, dict) and item.get("Name") == devices[0]["Name"] for item in devices):
        return
    name, capability, memory = map(devices[0].get, ("Name", "ComputeCapability", "TotalMemory"))
    record.environment = replace(
        record.environment,
        device=name if isinstance(name, str) else None,
        compute_capability=".".join(map(str, capability)) if isinstance(capability, list) else None,
        device_memory_bytes=int(amount(memory) or 0) or None,
    )


def _figure(value: Any) -> float | None:
    return amount(value.removesuffix("qps").removesuffix("ms") if isinstance(value, str) else value)
