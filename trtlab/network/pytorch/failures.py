"""PyTorch's reason for a failed export in a few lines, with the user's line and the way out."""

from __future__ import annotations

import re
import traceback

from trtlab.core.dims.shapes import Shape, format_shape
from trtlab.core.errors import InputError, TrtlabError, first_line
from trtlab.network.pytorch.source_lines import Line, lines_in, own_line

_MAX_REASON_LENGTH = 300
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
#: The way out, by a pattern in the error. The first that matches wins.
_WAYS_OUT = {
    r"DataDependent|data-dependent": (
        "An engine cannot follow Python code that depends on a tensor's values. Use torch.where or "
        "torch.cond there, or move that step out of forward."
    ),
    r"\.numpy\(\)|data pointer|data_ptr": (
        "An export sees only PyTorch's operators, and not NumPy's or an extension's. Use PyTorch's there, "
        "or move that step out of forward."
    ),
    r"[Ee]xpected \dD.* input": (
        "A sample is one whole batch. If it lacks the batch dim, add one, as a DataLoader does."
    ),
    r"No ONNX function|UnsupportedOperator": (
        "ONNX has no operator for it. Write that step with other operators, or move it out of forward."
    ),
}
_ANY_WAY_OUT = (
    "Check that the module runs on such a batch, and that the profile covers each input that must change. "
    "Or export it yourself with torch.onnx.export, and give the file."
)


def export_error(error: Exception, name: str, shape: Shape) -> TrtlabError:
    """The error to raise for one of the exporter's. `shape` is the one that it traced."""
    causes = [error]
    while isinstance(causes[-1].__cause__, Exception) and causes[-1].__cause__ not in causes:
        causes.append(causes[-1].__cause__)
    cause = causes[-1]
    if isinstance(cause, TrtlabError):
        return cause
    reason = short_reason(cause)
    lines = [f"PyTorch cannot export {name} at {format_shape(shape)}.", f"Its reason: {reason}"]
    line = line_of(cause) or _line_of_node(causes)
    if line is not None:
        lines.append(f"At {line.with_code}.")
    ways_out = [way_out for pattern, way_out in _WAYS_OUT.items() if re.search(pattern, reason)]
    lines.append(next(iter(ways_out), _ANY_WAY_OUT))
    return InputError("\n".join(lines))


def short_reason(error: Exception) -> str:
    """An error's type and its first line."""
    text = first_line(_COLOUR.sub("", str(error)))
    if len(text) > _MAX_REASON_LENGTH:
        text = f"{text[:_MAX_REASON_LENGTH]}…"
    return f"{type(error).__name__}: {text}"


def line_of(error: Exception) -> Line | None:
    """The user's line that raised an error."""
    frames = traceback.walk_tb(error.__traceback__)
    return own_line(Line(frame.f_code.co_filename, number) for frame, number in frames)


def _line_of_node(errors: list[Exception]) -> Line | None:
    """A translation to ONNX fails after `forward` has returned, but its node knows the line that made it."""
    for error in errors:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            trace = getattr(frame.f_locals.get("node"), "stack_trace", None)
            if isinstance(trace, str):
                return own_line(lines_in(trace))
    return None
