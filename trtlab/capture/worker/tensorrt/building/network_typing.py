"""Whether a network is strongly typed, or weakly typed with builder flags. This makes no call to TensorRT."""

from __future__ import annotations

from typing import NamedTuple

from trtlab.capture.shared.protocol import BuildRequest
from trtlab.core.errors import SetupError

HALF_PRECISIONS = ("fp16", "bf16")


class NetworkTyping(NamedTuple):
    #: Whether the network takes its types from the model. If so, there are no precision flags.
    strongly_typed: bool
    #: Names in `BuilderFlag`, such as FP16.
    precision_flags: tuple[str, ...] = ()
    #: See `Build.strong_typing_reasons`. TensorRT 8 has them too, and stays weakly typed.
    reasons: tuple[str, ...] = ()


def choose_typing(
    request: BuildRequest, *, has_strong_types: bool, has_precision_flags: bool
) -> NetworkTyping:
    """Weak typing is the default where it exists, as in trtexec, unless it would fail or change the model."""
    if request.settings.strongly_typed and not has_strong_types:
        raise SetupError(
            "This TensorRT has no strongly typed networks. Leave that option off, or use 10 or later."
        )
    if request.settings.strongly_typed or not has_precision_flags:
        return NetworkTyping(strongly_typed=True)

    flags = _precision_flags(request)
    reasons = request.strong_typing_needs
    if not reasons:
        # Without the flag for its type, a weakly typed network may run a half-precision layer in FP32.
        reasons = tuple(f"{name} tensors" for name in request.half_types if name not in flags)
    if reasons and has_strong_types:
        return NetworkTyping(strongly_typed=True, reasons=reasons)
    return NetworkTyping(strongly_typed=False, precision_flags=flags, reasons=reasons)


def _precision_flags(request: BuildRequest) -> tuple[str, ...]:
    """The builder flags that let a weakly typed network use the wanted precision and its Q/DQ types."""
    flags = []
    if request.settings.precision in HALF_PRECISIONS:
        flags.append(request.settings.precision.upper())
    if request.calibration:
        flags.append("INT8")
    else:
        flags.extend(request.quantized)
    return tuple(flags)
