"""The messages that trtlab knows, by a few words of each. docs/findings.md says what becomes of them."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from trtlab.core.study.messages import Message


class Topic(NamedTuple):
    """Messages of one meaning. A group called `name` in the pattern is the layer or tensor at issue."""

    name: str
    pattern: str
    #: Healthy builds log it, and it asks nothing of the user.
    routine: bool = False


#: The first that matches counts.
TOPICS = (
    # The shapes and the way of launching that trtexec really used.
    Topic("default_shape", r"Automatically (?:overriding|setting) (?:shape|values) to"),
    Topic("default_profile", r"profiles detected but not set|Multiple profiles are currently not supported"),
    Topic(
        "no_cuda_graph",
        r"CUDA graph capture (?:on the stream has )?failed|without using CUDA graph|disabled CUDA graph"
        r"|CUDA graph option has been disabled|when stream is capturing|previous error during capture",
    ),
    # What bounds the speed, and what makes a time doubtful.
    Topic("enqueue_bound", r"Throughput may be bound by Enqueue Time"),
    Topic("transfer_bound", r"Throughput may be bound by (?:host-to-device|device-to-host) transfers"),
    Topic("unstable_time", r"GPU compute time is unstable"),
    Topic("several_streams", r"Multiple (?:inference )?streams are used"),
    Topic("auxiliary_streams", r"The engine uses \d+ auxiliary streams"),
    Topic("profiler_overhead", r"timing report will not be accurate due to extra synchronizations"),
    Topic("missing_layer_times", r"Failed to collect layer timing info"),
    Topic("pageable_memory", r"Allocate pageable host memory|cudaMallocHost\(\) call with"),
    Topic("other_device", r"engine plan file across different models of devices"),
    Topic("weights_not_streamed", r"can stream its weights but it will not"),
    # Precision.
    Topic("layernorm_overflow", r"Detected layernorm nodes in FP16|Running layernorm after self-attention"),
    Topic(
        "weights_overflow",
        r"would overflow in FP16|FP32 infinity values|Detected NaN values"
        r"|weights outside the range of FLOAT|is out of range\. Clamping to",
    ),
    Topic(
        "weights_underflow",
        r"less than smallest positive FP16 subnormal|[Ss]ubnormal FP16 values"
        r"|encountered issues when converting weights"
        r"|Weights \[name=(?P<name>.{1,900})\] had the following issues",
        routine=True,
    ),
    # Exporters write "to the end" in a slice as the greatest INT64.
    Topic("int64_clamped", r"weights outside the range of INT32 was clamped", routine=True),
    Topic("integers_as_float", r"using FLOAT32 precision to run an INT32"),
    Topic("zero_point", r"supports only zero shifts|with UINT8 zero_point"),
    Topic("no_calibration", r"Int8 calibrator not provided|Calibrator is not being used\. Users must"),
    Topic("missing_int8_scale", r"Missing (?:scale and zero-point|dynamic range) for tensor (?P<name>[^,]+)"),
    Topic(
        "precision_not_obeyed",
        r"No implementation (?:of layer (?P<name>.{1,300}?) )?obeys|no conforming implementation was found",
    ),
    Topic(
        "no_native_precision",
        r"support requested on hardware without native",
    ),
    Topic("precision_flag_dropped", r"mode is not allowed if graph is strongly typed"),
    Topic("layer_precision_ignored", r"layerOutputTypes flags have no effect"),
    # The DLA.
    Topic(
        "gpu_fallback",
        r"^(?:Layer|Default DLA is enabled but layer) (?P<name>.{1,400}?):? (?:Unsupported|is not \w+) on DLA"
        r"|Switching .{1,400} device type to GPU|falling back to GPU|[Ss]witching to GPU for layer"
        r"|no layer in the network can run on DLA|Switching to GPU fallback",
    ),
    Topic(
        "dla_limit",
        r"DLA (?:only supports|cores do not|does not support|Layer .{1,400} does not)"
        r"|which cannot run on DLA",
    ),
    Topic("no_dla", r"no DLA cores are available"),
    # The builder's choice of kernels.
    Topic(
        "tactic_memory",
        r"Skipping tactic .{0,40}due to (?:insuff?icient memory|oom error)|Tactic Device request"
        r"|tactics do not have sufficient workspace|Try decreasing the workspace size"
        r"|Requested amount of GPU memory .{0,40}could not be allocated|allocating \d+-byte buffer",
    ),
    Topic("tactic_skipped", r"Skipping tactic", routine=True),
    # What healthy builds log.
    Topic(
        "cast_weights",
        r"generated with (?:INT64|double-typed) weights|Make sure (?:in|out)put (?P<name>.{1,300}?) has Int64"
        r"|Tensor DataType is determined at build time",
        routine=True,
    ),
    Topic("lazy_loading", r"CUDA lazy loading is not enabled", routine=True),
    Topic("default_stream", r"Using default stream in enqueue", routine=True),
    Topic(
        "library_version",
        r"was linked against (?:cu|CU).{0,60}but loaded|Unable to determine GPU memory usage",
        routine=True,
    ),
    Topic("timing_cache", r"Could not read timing cache from", routine=True),
    Topic("shape_flags", r"Shapes is being broadcasted to", routine=True),
    Topic("int8_calibrator_unused", r"Calibrator won't be used in explicit", routine=True),
    Topic("tf32_unavailable", r"TF32 is disabled|kTF32.{0,40}hardware does not support", routine=True),
    Topic("logger", r"logger passed into \w+ differs from one already", routine=True),
    Topic(
        "deprecated",
        r"(?:is|was|been|are) deprecated|should not be used with an engine built from a network created with"
        r"|Implicitly enabling --versionCompatible|It is suggested to disable layer timing cache",
        routine=True,
    ),
)


def topic_of(message: Message) -> Topic | None:
    match = match_topic(message.text)
    if match is None:
        return None
    return match[0]


def match_topic(text: str) -> tuple[Topic, re.Match[str]] | None:
    """A text's topic, and where in the text its pattern matched."""
    for topic, pattern in _compiled_topics():
        match = pattern.search(text)
        if match is not None:
            return topic, match
    return None


def by_topic(messages: tuple[Message, ...]) -> dict[str, list[Message]]:
    """The known messages, by their topic's name."""
    known: dict[str, list[Message]] = {}
    for message in messages:
        topic = topic_of(message)
        if topic is not None:
            known.setdefault(topic.name, []).append(message)
    return known


@cache
def _compiled_topics() -> list[tuple[Topic, re.Pattern[str]]]:
    return [(topic, re.compile(topic.pattern)) for topic in TOPICS]
