"""Weight streaming: setting a loaded engine's budget, and reading where its weights then are."""

from __future__ import annotations

from typing import Any

from trtlab.capture.shared.loading_options import LoadOptions
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.dtypes import format_bytes
from trtlab.core.errors import InputError, RunError, SetupError
from trtlab.core.study.study_data import WeightStreaming

_INT32_SPAN = 2**32


def place_weights(api: Api, log: Log, engine: Any, name: str, options: LoadOptions) -> None:
    """Put the budget's share of the streamable weights on the GPU. With no budget that is all, as in trtexec.

    TensorRT 10.0 takes no such budget, and puts them all there with the first context.
    """
    requested = options.weight_streaming_budget
    streamable_bytes = api.streamable_bytes(engine)
    if not streamable_bytes and requested is not None and not options.built_here:
        raise InputError(
            f'"{name}" has no weights that it can stream, so it takes no weight_streaming_budget. '
            "Build it with weight_streaming, or leave the budget out."
        )
    if not streamable_bytes or not api.has_streaming_budget:
        return

    budget_bytes = _budget_bytes(engine, requested, streamable_bytes)
    log.clear()
    engine.weight_streaming_budget_v2 = budget_bytes
    if log.messages("E") or engine.weight_streaming_budget_v2 != budget_bytes:
        raise RunError(
            f'TensorRT could not put {format_bytes(budget_bytes)} of the weights of "{name}" on the GPU: '
            f"{log.cause()}. Give a lower weight_streaming_budget, or stop other work on the GPU."
        )


def weight_streaming(api: Api, engine: Any, options: LoadOptions) -> WeightStreaming | None:
    """Where `place_weights` left the weights, as the engine reports it."""
    streamable_bytes = api.streamable_bytes(engine)
    if not api.has_streaming_budget:
        return None
    if streamable_bytes:
        budget_bytes = int(engine.weight_streaming_budget_v2)
        scratch_bytes = int(engine.weight_streaming_scratch_memory_size)
        return WeightStreaming(streamable_bytes, budget_bytes, scratch_bytes, options.weight_streaming_budget)
    if options.weight_streaming_budget is not None:
        return WeightStreaming(0, 0, 0, options.weight_streaming_budget)
    return None


def streaming_notices(api: Api, engine: Any, options: LoadOptions) -> list[str]:
    streamable_bytes = api.streamable_bytes(engine)
    if options.weight_streaming_budget is None:
        if not streamable_bytes:
            return []
        return [
            "This engine can stream its weights, but was measured with all of them on the GPU. "
            "Give weight_streaming_budget to stream some."
        ]
    if not streamable_bytes:
        return ["TensorRT found no weights to stream in this model, so the budget had no effect."]
    streamed_bytes = streamable_bytes - int(engine.weight_streaming_budget_v2)
    if not streamed_bytes:
        return [f"The budget holds all {format_bytes(streamable_bytes)} of weights, so none were streamed."]
    return [
        f"{format_bytes(streamed_bytes)} of the {format_bytes(streamable_bytes)} of streamable weights are "
        "copied from the host at each run, and the times include that."
    ]


def _budget_bytes(engine: Any, requested: int | str | None, streamable_bytes: int) -> int:
    if requested is None:
        return streamable_bytes
    if isinstance(requested, int):
        return min(requested, streamable_bytes)
    if requested == "auto":
        return _automatic_budget(engine, streamable_bytes)
    percent = float(requested.removesuffix("%"))
    return int(percent / 100 * streamable_bytes)


def _automatic_budget(engine: Any, streamable_bytes: int) -> int:
    """TensorRT's own choice, which is at most all the weights. Its Python binding may cut it to 32 bits."""
    reported = int(engine.get_weight_streaming_automatic_budget())
    is_uncut = reported >= _INT32_SPAN // 2
    if is_uncut:
        return min(reported, streamable_bytes)
    low_bits = reported % _INT32_SPAN
    if low_bits == streamable_bytes % _INT32_SPAN:
        return streamable_bytes
    if low_bits + _INT32_SPAN > streamable_bytes:  # No larger budget has the same low bits.
        return min(low_bits, streamable_bytes)
    raise SetupError(
        "This TensorRT's Python binding cuts the automatic budget to 32 bits, which is too few for "
        f"{format_bytes(streamable_bytes)} of weights. Give weight_streaming_budget as a size or a share."
    )
