"""Building a model whose opset is newer than the runtime knows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from trtlab.capture.shared.events import Listener
from trtlab.capture.source import Source
from trtlab.core.diagnosis.blockers import BuildFailure
from trtlab.core.errors import InputError, RunError, first_line


@contextmanager
def explain_newer_opset(source: Source, newest: int | None, listener: Listener) -> Iterator[None]:
    """Try to build a model whose opset is too new, and name the opset as the likely cause if that fails.

    Many such models do build, and then get a notice. TensorRT's own errors never mention the opset.
    """
    if newest is None or source.opset <= newest:
        yield
        return
    cause = f'TensorRT here knows ONNX opsets up to {newest}, and "{source.name}" has opset {source.opset}.'
    way_out = f"Export it with `opset_version={newest}, dynamo=False`, or use TensorRT 10 or later."
    try:
        yield
    except (InputError, RunError) as error:
        explained = InputError(f"{cause} {way_out} The build ended so: {error}")
        failure = error._build_failure
        if failure is not None and failure.kind in ("nodes", "crash"):
            reason = f"{cause} The build ended so: {first_line(failure.reason)}"
            failure = BuildFailure(failure.stage, "opset", reason, way_out)
        explained._build_failure = failure
        raise explained from None
    listener.notice(f"{cause} It can misread an operator without a word, so check the accuracy. {way_out}")
