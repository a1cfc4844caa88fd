"""Applying the options about types to a parsed network and its config, and recording what came of them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from trtlab.capture.shared.model_changes import NOTHING_TO_KEEP, keeps_in_vain
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.building.io_formats import set_io_types
from trtlab.capture.worker.tensorrt.building.preparation import PreparedModel
from trtlab.capture.worker.tensorrt.building.weak_typing import implicit_int8
from trtlab.capture.worker.tensorrt.building.weak_typing.kept_layers import keep_layers_in_fp32
from trtlab.capture.worker.tensorrt.building.weak_typing.layer_types import (
    set_layer_output_types,
    set_layer_precisions,
)
from trtlab.capture.worker.tensorrt.building.weak_typing.layers import network_layers
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api
from trtlab.core.errors import InputError

_OBEY = "OBEY_PRECISION_CONSTRAINTS"
_PREFER = "PREFER_PRECISION_CONSTRAINTS"


class NetworkTypes:
    """Call `apply` before the user's `configure` function, and `fill_in_ranges` after it."""

    def __init__(self, api: Api, log: Log, request: BuildRequest, prepared: PreparedModel) -> None:
        self._api = api
        self._log = log
        self._request = request
        self._prepared = prepared
        self._calibrator: Any = None
        self._needs_ranges = False
        #: See `Build` for these three.
        self.precision_flags = prepared.typing.precision_flags
        self.fp32_layers: tuple[str, ...] = ()
        self.notices: list[str] = []

    def apply(self, builder: Any, network: Any, config: Any) -> None:
        prepared = self._prepared
        settings = prepared.settings
        set_io_types(self._api, self._log, network, prepared.choices, prepared.typing.strongly_typed)
        if prepared.typing.strongly_typed:
            self._tell_of_strong_typing()
            return

        flags = {*self.precision_flags, *settings.builder_flags}
        has_int8 = "INT8" in flags or "INT8" in prepared.choices.io_types.values()
        is_implicit = has_int8 and not implicit_int8.has_qdq_layers(network)
        if self._request.calibration_cache is None:
            self._needs_ranges = is_implicit
        elif is_implicit:
            self._use_calibration_cache(builder, network, config, self._request.calibration_cache)
        else:
            self.notices.append("The calibration cache was not used, since the model has Q/DQ nodes.")

        has_half = bool(flags & {"FP16", "BF16"}) or settings.dla_core is not None
        must_keep = bool(prepared.choices.kept_nodes) and (has_half or is_implicit)
        if must_keep and not flags & {_OBEY, _PREFER}:
            config.set_flag(getattr(self._api.trt.BuilderFlag, _OBEY))
            self.precision_flags += (_OBEY,)
        self._set_layer_types(network, is_constrained=must_keep or bool(flags & {_OBEY, _PREFER}))
        if must_keep:
            self._keep_in_fp32(network)
        elif keeps_in_vain(self._request):
            self.notices.append(NOTHING_TO_KEEP)

    def fill_in_ranges(self, network: Any, config: Any) -> None:
        """A range would override the scale from a calibrator, which the user's function may have given."""
        if not self._needs_ranges or config.int8_calibrator is not None:
            return
        if implicit_int8.set_placeholder_ranges(self._log, network):
            self.notices.append(implicit_int8.PLACEHOLDER_NOTICE)

    def check_calibration(self) -> None:
        """After the build, refuse an engine that does not have the cache's scales."""
        if self._calibrator is not None and self._calibrator.was_refused:
            raise InputError(
                f"TensorRT {self._api.trt.__version__} did not accept the calibration cache, and asked for "
                f"data: {self._log.complaint()}. Calibrate again with this release."
            )

    def advice_on_failure(self, cause: str) -> str:
        """The way out of a failed build that these options caused, or an empty string."""
        settings = self._prepared.settings
        choices = self._prepared.choices
        text = cause.lower()
        if (choices.io_formats or choices.io_types) and "format" in text:
            return (
                "Each I/O format suits only some types and ranks, as fp16:hwc8 does, and not every runtime "
                "has them all. Check input_formats, output_formats and io_precision."
            )
        is_obeyed = _OBEY in (*self.precision_flags, *settings.builder_flags)
        if is_obeyed and any(word in text for word in ("constraint", "conforming", "precision")):
            return f"A layer may lack a kernel in its given precision. Try {_PREFER} in builder_flags."
        return ""

    def _tell_of_strong_typing(self) -> None:
        settings = self._prepared.settings
        if keeps_in_vain(self._request):
            self.notices.append(NOTHING_TO_KEEP)
        if settings.weight_streaming and self._api.has_precision_flags and not settings.strongly_typed:
            self.notices.append("The engine was built strongly typed, which weight streaming needs.")

    def _use_calibration_cache(self, builder: Any, network: Any, config: Any, path: Path) -> None:
        request = self._request
        self._calibrator = implicit_int8.attach_calibration_cache(self._api, self._log, network, config, path)
        implicit_int8.set_calibration_profile(builder, network, config, request.inputs, request.profiles[0])

    def _set_layer_types(self, network: Any, is_constrained: bool) -> None:
        settings = self._prepared.settings
        if not settings.layer_precisions and not settings.layer_output_types:
            return
        if not is_constrained:
            self.notices.append(
                "As in trtexec, layer_precisions and layer_output_types had no effect without "
                f"{_OBEY} or {_PREFER}. Put one of them in builder_flags."
            )
            return
        layers = network_layers(network)
        self.notices += set_layer_precisions(self._api, layers, settings.layer_precisions)
        self.notices += set_layer_output_types(self._api, layers, settings.layer_output_types)

    def _keep_in_fp32(self, network: Any) -> None:
        prepared = self._prepared
        assert prepared.names is not None, "a weakly typed model with kept nodes has its names"
        layers = keep_layers_in_fp32(self._api, network, prepared.names, prepared.choices.kept_nodes)
        if not layers:
            self.notices.append("keep_fp32 had no effect, since none of its nodes computes in floats.")
        if prepared.model == self._request.model:  # A copy's layers would be of no use with the user's file.
            self.fp32_layers = layers
        if _PREFER in prepared.settings.builder_flags:
            self.notices.append(f"With {_PREFER}, TensorRT may take a layer of keep_fp32 below FP32.")
