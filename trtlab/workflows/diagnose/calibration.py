"""Calibrating INT8 on the samples that a diagnosis was given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from trtlab.formats.samples.reading import Samples, open_samples


def inputs_to_calibrate_on(arguments: Mapping[str, Any]) -> Samples | None:
    """The "inputs", if they are samples and INT8 has no other source of scales.

    Scales from generated data would clip the samples, and the diagnosis would blame the model for that.
    """
    if str(arguments.get("precision")).lower() != "int8":
        return None
    if arguments.get("calibration") is not None or arguments.get("calibration_cache") is not None:
        return None
    samples = open_samples(arguments.get("inputs"))
    if isinstance(samples, Samples):
        return samples
    return None
