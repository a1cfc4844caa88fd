"""What leaves a study for other tools: its figures under fixed keys, and its tables."""

from __future__ import annotations

from collections import Counter
from typing import Any

import pandas as pd
from msgspec.structs import replace

from trtlab.analysis.columns import make_frame, shape_text
from trtlab.analysis.selection import measurements_of, profile_indices, select
from trtlab.analysis.structure.frames import layers_by_profile, layers_frame
from trtlab.analysis.time.latency import latency_figures, match_layers, timing_origins, timing_shares
from trtlab.core.layers import Layer
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import Imported, StudyData

_TIME_TYPES = {"shape": "string", "average_ms": "Float64", "median_ms": "Float64", "share": "Float64"}


def key_figures(data: StudyData, profile: int | None = None, shape: Any = None) -> dict[str, Any]:
    """The keys of `trtlab summary --json`, as docs/files.md lists them. What is not known is left out."""
    has_times = measurements_of(data, profile)
    chosen = select(data, profile, shape) if has_times or shape is not None else None
    imported, environment, memory = data.imported or Imported(), data.environment, data.memory
    by_profile = layers_by_profile(data)
    layers = data.layers if profile is None else by_profile.get(profile, [])
    # With no profile named, a log's figure is its last, and that of our own build is the largest.
    activations = (
        memory.profile_bytes[-1:] if profile is None else memory.profile_bytes[profile : profile + 1]
    )
    scratches = data.build.scratch_bytes if data.build else imported.profile_scratch_bytes
    scratch = scratches[-1:] if profile is None else scratches[profile : profile + 1]
    if data.build and profile is None:
        scratch = (max(scratches),) if scratches else ()
    is_whole = data.imported is None or not activations
    figures = {
        "name": data.name,
        "source": environment.label,
        "backend": environment.backend,
        "version": environment.version,
        "device": environment.device,
        "log_status": imported.status,
        "layer_count": len(layers) or None,
        "layer_type_counts": dict(sorted(Counter(filter(None, (layer.type for layer in layers))).items()))
        or None,
        "layers_per_profile": [
            len(by_profile.get(index, ())) for index in range(max(by_profile, default=-1) + 1)
        ]
        or None,
        "activation_bytes": memory.context_bytes
        if is_whole and profile is None
        else next(iter(activations), None),
        "weights_bytes": memory.weights_bytes,
        "scratch_bytes": next(iter(scratch), imported.scratch_bytes if profile is None else None),
        "engine_bytes": memory.engine_bytes,
        **({} if chosen is None else _measured(data, chosen, by_profile.get(chosen.profile, []))),
        "shapes": [{"profile": item.profile, "shape": shape_text(item)} for item in data.measurements]
        or None,
        "options": imported.options or None,
        "files": list(imported.files) or None,
        "notices": list(data.notices),
    }
    return {
        key: round(value, 6) if isinstance(value, float) else value
        for key, value in figures.items()
        if value is not None
    }


def _measured(data: StudyData, item: Measurement, layers: list[Layer]) -> dict[str, Any]:
    times = latency_figures(item)
    averages = [(row.average_ms, row.name) for row in item.layer_times if row.average_ms is not None]
    matched = sum(order is not None for order in match_layers(layers, item.layer_times))
    host = times.get("host_latency_ms")
    if host is None and data.imported is None:
        host = times.get("median_ms")  # With no transfers the two are one, as in trtexec.
    printed = item.printed.throughput_qps if item.printed else None
    return {
        "profile": item.profile,
        "shape": shape_text(item),
        "median_ms": times.get("median_ms"),
        "median_latency_ms": host,
        "throughput_qps": item.throughput_qps if printed is None else printed,
        "times_count": len(item.compute_ms) + (item.warmup_rows or 0) or None,
        "warmup_rows": item.warmup_rows,
        "profile_rows": len(item.layer_times) or None,
        "sum_average_ms": sum(ms for ms, _ in averages) if averages else None,
        "slowest_layer": max(averages, key=lambda pair: pair[0])[1] if averages else None,
        "matched_by_name": matched if item.layer_times and data.layers else None,
    }


def timed_layers_frame(data: StudyData, profile: int | None = None, shape: Any = None) -> pd.DataFrame:
    """`layers` with each profile's times at one shape, and the inspector's whole entry in `raw`.

    A shape keeps only the profile that has it. Where layers are not listed, the timed names stand in.
    """
    has_times = {item.profile for item in measurements_of(data, profile)}
    if shape is not None:
        profile = select(data, profile, shape).profile
    by_profile = layers_by_profile(data)
    layers: list[Layer] = []
    rows: list[tuple[Any, ...]] = []
    for index in profile_indices(data) if profile is None else [profile]:
        item = select(data, index, shape) if index in has_times else Measurement()
        own = by_profile.get(index) or [Layer(row.name, index) for row in item.layer_times]
        found = dict(
            zip(
                match_layers(own, item.layer_times),
                zip(item.layer_times, timing_shares(item), strict=True),
                strict=True,
            )
        )
        layers += own
        for order in range(len(own)):
            time, share = found.get(order, (None, None))
            rows.append((shape_text(item), time and time.average_ms, time and time.median_ms, share))
    times = make_frame(data, _TIME_TYPES, rows, timing_origins(data))
    frame = layers_frame(replace(data, layers=tuple(layers)))
    for place, name in enumerate(_TIME_TYPES, 5):
        frame.insert(place, name, times[name])
    frame["raw"] = pd.Series([layer.raw for layer in layers], dtype=object)
    frame.attrs["origin"] |= times.attrs["origin"]
    return frame


def with_source(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its runtime and device in a last column, for a format with no other place for them."""
    column = "source" if "source" not in frame.columns else "study_source"
    return frame.assign(**{column: frame.attrs["source"]})


def workbook_sheets(data: StudyData, frames: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The frames, and a last sheet that says where their figures come from."""
    imported = data.imported or Imported()
    rows = [
        ("name", data.name),
        ("source", data.environment.label),
        ("created", data.created),
        ("trtexec", imported.status),
    ]
    rows += [("notice", notice) for notice in data.notices]
    rows += [("file", name) for name in imported.files]
    rows += [(f"option {key}", value) for key, value in imported.options.items()]
    for name, frame in frames.items():
        origins = frame.attrs["origin"].items()
        rows += [(f"{name}.{column}", origin) for column, origin in origins if column in frame.columns]
    about = pd.DataFrame([row for row in rows if row[1]], columns=["what", "value"])
    return frames | {"about": about}
