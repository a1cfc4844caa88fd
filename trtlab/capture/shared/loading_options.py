"""How an engine is deserialized. Every worker that loads one engine does so in the same way."""

from __future__ import annotations

from msgspec import Struct

from trtlab.core.study.study_data import StudyData


class LoadOptions(Struct, frozen=True):
    #: trtlab built the engine on this machine, so any host code in it is TensorRT's own.
    built_here: bool = False
    dla_core: int | None = None
    #: Bytes, "auto", or a share such as "50%". None keeps all weights on the GPU.
    weight_streaming_budget: int | str | None = None


#: With no host code, on the GPU, and with all weights there.
PLAIN_LOAD = LoadOptions()


def loaded_as(data: StudyData) -> LoadOptions:
    """The options that load a runner's engine again just as it was measured.

    The budget is in bytes, since "auto" would give another one beside the first copy of the engine.
    """
    streaming = data.memory.streaming
    budget = None
    if streaming is not None and streaming.requested_budget is not None:
        budget = streaming.budget_bytes
    return LoadOptions(data.build is not None, data.dla_core, budget)
