"""A model whose opset is later than the runtime knows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from trtlab.capture.shared.events import Listener
from trtlab.capture.source import Source
from trtlab.core.errors import InputError, RunError


@contextmanager
def minding_opset(source: Source, newest: int | None, listener: Listener) -> Iterator[None]:
    """Around a build. Many such models do build, so one is tried; its failures look like anything else."""
    if newest is None or source.opset <= newest:
        yield
        return
    cause = f'TensorRT here knows ONNX opsets up to {newest}, and "{source.name}" has opset {source.opset}.'
    way_out = f"Export it with `opset_version={newest}, dynamo=False`, or use TensorRT 10 or later."
    try:
        yield
    except (InputError, RunError) as error:
        raise InputError(f"{cause} {way_out} The build ended so: {error}") from None
    listener.notice(f"{cause} It can misread an operator without a word, so check the accuracy. {way_out}")
