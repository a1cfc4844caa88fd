"""The worker's `search_faults`."""

from __future__ import annotations

from trtlab.capture.shared.events import Listener
from trtlab.capture.shared.model_changes import HALF_PRECISIONS
from trtlab.capture.shared.protocol import FaultRequest
from trtlab.capture.worker.cpu.errors import OUT_OF_MEMORY, plain_message
from trtlab.capture.worker.faults.half_search import HalfSearch
from trtlab.capture.worker.faults.int8.search import QuantizedSearch
from trtlab.core.diagnosis.faults import FaultSearch
from trtlab.core.errors import InputError
from trtlab.network.rounding.kernels import NodeFailed


def search_faults(request: FaultRequest, listener: Listener) -> FaultSearch:
    """Find why a model is wrong in the request's precision, and which nodes to keep in FP32."""
    precision = request.settings.precision
    is_about_quantization = precision == "int8" or (request.quantized and precision not in HALF_PRECISIONS)
    search: HalfSearch | QuantizedSearch
    try:
        if is_about_quantization:
            search = QuantizedSearch(request, listener)
        else:
            search = HalfSearch(request, listener)
        search.run()
    except NodeFailed as failure:
        assert isinstance(failure.__cause__, Exception)
        reason = plain_message(failure.__cause__)
        if OUT_OF_MEMORY.search(reason):
            raise MemoryError from None
        raise InputError(
            f"ONNX Runtime's CPU provider cannot run {failure} in FP32, so nothing can be predicted. Check "
            f"the samples, or export the model without it if it is a plugin. "
            f"ONNX Runtime said: {reason[:300]}"
        ) from None
    return search.found
