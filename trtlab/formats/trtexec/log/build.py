"""What a log says of the build: the memory totals, the engine's size and the build time."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from trtlab.core.study.study_data import EngineMemory
from trtlab.formats.lenient_json import parse_amount
from trtlab.formats.trtexec.record import Record

#: A memory total, or else a line that ends a build.
_TOTAL_OR_END = re.compile(
    r"^ *(?:Total|Max) (?P<kind>Activation|Weights|Scratch) Memory: (?P<bytes>\d{1,18})(?: bytes)? *$"
    r"|^(?:Engine generation completed|\[MemUsageChange\] TensorRT-managed allocation in building engine)",
    re.M,
)
_BUILD_SECONDS = re.compile(r"^Engine (?:built|generation completed) in ([\d.]{1,20}) sec", re.M)
_ENGINE_MIB = re.compile(r"^Created engine with size: ([\d.]{1,12}) MiB", re.M)


@dataclass
class _Build:
    """The memory totals that one build printed, in bytes."""

    #: Where in the log its messages start.
    start: int = 0
    is_finished: bool = False
    #: One figure for each optimisation profile.
    activations: list[int] = field(default_factory=list)
    scratch: list[int] = field(default_factory=list)
    #: The latest figure of each kind: "Activation", "Weights" and "Scratch".
    latest: dict[str, int] = field(default_factory=dict)


def read_last_build(record: Record, messages: str, is_trtexec: bool) -> int:
    """Fill in the record from the log's last build, and return where that build's messages start."""
    builds = _find_builds(messages)
    build = builds[-1]
    if len(builds) > 1 and not is_trtexec:
        record.notices.append(f"{record.label} holds {len(builds)} builds. This study is of the last one.")

    activations = build.activations
    # If trtexec did not pass, a figure with no scratch line before it may be TensorRT 8's far larger one.
    is_complete = record.status == "PASSED" or not is_trtexec
    if not activations and "Activation" in build.latest and is_complete:
        activations = [build.latest["Activation"]]

    weights_origin = None
    if "Weights" in build.latest:
        weights_origin = "reported by TensorRT in the build log"
    record.memory = EngineMemory(
        engine_bytes=_engine_bytes(messages),
        weights_bytes=build.latest.get("Weights"),
        weights_origin=weights_origin,
        context_bytes=max(activations, default=None),
        profile_bytes=tuple(activations),
    )
    record.scratch_bytes = tuple(build.scratch)
    if not record.loaded_engine:
        record.build_seconds = _last_amount(_BUILD_SECONDS, messages)
    return build.start


def _find_builds(messages: str) -> list[_Build]:
    """Group the memory totals by build. A log with none gives one empty build.

    Each profile prints its scratch memory and then its activations. TensorRT 8 also prints a far larger
    activation figure before the scratch line, which does not count.
    """
    build = _Build()
    builds = [build]
    previous_kind = None
    for match in _TOTAL_OR_END.finditer(messages):
        kind = match["kind"]
        if kind is None:
            build.is_finished = bool(build.latest)
            continue
        # The total of the weights can follow the line that ends its build.
        if build.is_finished and kind != "Weights":
            build = _Build(start=match.start())
            builds.append(build)
        size = int(match["bytes"])
        build.latest[kind] = size
        if kind == "Scratch":
            build.scratch.append(size)
        elif kind == "Activation" and previous_kind == "Scratch":
            build.activations.append(size)
        previous_kind = kind
    return builds


def _engine_bytes(messages: str) -> int | None:
    mebibytes = _last_amount(_ENGINE_MIB, messages)
    if mebibytes is None:
        return None
    return round(mebibytes * 2**20) or None


def _last_amount(pattern: re.Pattern[str], messages: str) -> float | None:
    numbers = pattern.findall(messages)
    if not numbers:
        return None
    return parse_amount(numbers[-1])
