"""The two log axes along which the plots and the page show tensors: their range, and their error."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from trtlab.core.diagnosis.faults import TensorStats
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData
from trtlab.workflows.diagnose.views.tables import tensors_of

_FP16_LIMITS = [(65504.0, "FP16 ends at 65,504"), (2.0**-14, "FP16 loses digits below 6.1e-5")]
_RANGE_NOTES = {
    "bf16": "BF16 has the range of FP32, but keeps only two to three digits.",
    "int8": "INT8 has 127 steps, so a tensor loses most where its largest value is far above its RMS.",
}
#: The powers of ten at which the axes stop. One value of 3e38 would otherwise flatten everything else.
_RANGE_POWERS = (-10, 12)
_ERROR_POWERS = (-6, 2)
_MOST_TICKS = 7


class LogScale(NamedTuple):
    """A value beyond an end is drawn at that end, whose label then says so."""

    low: float
    high: float
    #: Pairs of a value and its label.
    ticks: list[tuple[float, str]]
    #: The lines to draw across, likewise.
    limits: list[tuple[float, str]]


def range_scale(data: DiagnosisData) -> LogScale:
    values = [value for tensor in tensors_of(data) for value in plotted_range(tensor)]
    limits = _FP16_LIMITS if data.precision == "fp16" else []
    return _scale(values, limits, *_RANGE_POWERS)


def error_scale(data: DiagnosisData) -> LogScale:
    values = [value for tensor in tensors_of(data) for value in (tensor.rel_error, tensor.mended_rel_error)]
    limits = []
    if data.tolerance > 0:
        limits.append((data.tolerance, f"tolerance of outputs, {data.tolerance:g}"))
    return _scale(values, limits, *_ERROR_POWERS)


def plotted_range(tensor: TensorStats) -> tuple[float | None, float | None]:
    """Its largest magnitude and its RMS. An attention mask's are left out, lest they pass for an overflow."""
    if tensor.is_mask:
        return None, None
    return tensor.max_abs, tensor.rms


def range_note(data: DiagnosisData) -> str:
    """What to look for where the precision has no limit to draw, and what is left out."""
    note = _RANGE_NOTES.get(data.precision, "")
    if any(tensor.is_mask for tensor in tensors_of(data)):
        note += " Attention masks' huge negative values do no harm, and are not drawn."
    return note.strip()


def _scale(
    values: Iterable[float | None], limits: list[tuple[float, str]], least: int, most: int
) -> LogScale:
    known = [value for value in values if value is not None]
    powers = [min(max(math.log10(value), least), most) for value in known if value > 0]
    powers += [math.log10(value) for value, _ in limits]
    first = math.floor(min(powers, default=0))
    last = max(math.ceil(max(powers, default=0)), first + 1)
    if 0 in known and first > least:
        # Zeros get a row of their own, below every other value.
        first -= 1
    step = math.ceil((last - first) / (_MOST_TICKS - 1))
    last = first + step * math.ceil((last - first) / step)

    ticks = [(10.0**power, _power_text(power)) for power in range(first, last + 1, step)]
    low, high = ticks[0][0], ticks[-1][0]
    if any(value < low for value in known):
        ticks[0] = (low, f"≤ {ticks[0][1]}")
    if any(value > high for value in known):
        ticks[-1] = (high, f"≥ {ticks[-1][1]}")
    return LogScale(low, high, ticks, limits)


def _power_text(power: int) -> str:
    if -3 <= power <= 3:
        return f"{10.0**power:,g}"
    return f"1e{power}"
