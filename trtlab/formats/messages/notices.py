"""Notices for the messages that change what a figure means.

Those about shapes, CUDA graphs and the DLA are worded where a log's settings are read, in formats/trtexec.
"""

from __future__ import annotations

import re

from trtlab.core.study.messages import Message
from trtlab.formats.messages.causes import NO_TACTIC
from trtlab.formats.messages.topics import by_topic

#: trtexec warns from 2.5%, which most healthy runs of a small engine exceed.
_MIN_UNSTABLE_PERCENT = 10
_VARIATION = re.compile(r"coefficient of variance = (\d{1,9}(?:\.\d+)?)")
_NOTICES = {
    "several_streams": (
        "trtexec ran several inference streams at once, so each latency includes waiting for the others. "
        "Judge that run by its throughput."
    ),
    "auxiliary_streams": "The engine runs layers side by side on auxiliary streams, so their times overlap.",
    "profiler_overhead": (
        "trtexec timed the engine with the profiler on, so the latency is too high. Add --separateProfileRun."
    ),
    "missing_layer_times": "trtexec could not collect some runs' layer times, so those may be too low.",
    "pageable_memory": (
        "trtexec could not pin its host memory, so the transfers are slower than with pinned memory."
    ),
    "other_device": (
        "TensorRT warns that the engine was built on another model of GPU. One built on this may be faster."
    ),
    "weights_not_streamed": (
        "The engine can stream its weights, but ran with all of them on the GPU. --weightStreamingBudget "
        "trades time for memory."
    ),
    "no_calibration": (
        "The INT8 engine was built with no calibration. With trtexec's placeholder scales, its times are a "
        "guide and its outputs are wrong."
    ),
    "no_native_precision": (
        "TensorRT warns that this GPU has no native support for the precision asked for, so the times do not "
        "show what that precision gains on one that has."
    ),
    "layer_precision_ignored": (
        "trtexec ignored --layerPrecisions and --layerOutputTypes, since --precisionConstraints was not set."
    ),
}


def message_notices(messages: tuple[Message, ...]) -> list[str]:
    """What a reader of the figures must know of these messages."""
    known = by_topic(messages)
    notices = [notice for topic, notice in _NOTICES.items() if topic in known]
    is_built = not any(NO_TACTIC.search(message.text) for message in messages if message.severity == "error")
    if "tactic_memory" in known and is_built:
        notices.append(
            "TensorRT skipped some tactics for lack of memory. A build with a larger workspace, or with more "
            "of the GPU's memory free, may be faster."
        )
    percent = _greatest_variation(known.get("unstable_time", []))
    if percent >= _MIN_UNSTABLE_PERCENT:
        notices.append(
            f"trtexec warns that the GPU's time is unstable: its standard deviation is up to {percent:.0f}% "
            "of its mean. Trust the median, or lock the GPU's clocks and measure again."
        )
    return notices


def _greatest_variation(messages: list[Message]) -> float:
    percents = [0.0]
    for message in messages:
        percents += [float(figure) for figure in _VARIATION.findall(" ".join(message.texts))]
    return max(percents)
