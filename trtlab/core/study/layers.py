"""An engine's layers, as its inspector describes them."""

from __future__ import annotations

import re
from typing import Any

from msgspec import Struct

from trtlab.core.dims.shapes import Dims
from trtlab.core.dtypes import PRECISIONS

#: The types of the layers that compute nothing.
_IDLE_TYPES = frozenset({"NoOp", "Constant", "shape_call", "signal", "wait", "TrainStation"})
_HOST_WAITS = re.compile(r"DeviceToShapeHost|TrainStation|trainStation|^cjmp$|^copy_d2h")


class Tensor(Struct, frozen=True, omit_defaults=True, gc=False):
    """A tensor as one layer sees it. Another layer may see the same name with other dims."""

    name: str
    #: -1 is a dim that depends on the shape.
    dims: Dims | None = None
    dtype: str | None = None
    format: str | None = None


class Layer(Struct, frozen=True, omit_defaults=True, gc=False):
    """One layer of one optimisation profile. Without detailed verbosity, only the name is known."""

    name: str
    profile: int = 0
    type: str | None = None
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    tactic: str | None = None
    stream: int | None = None
    weights_bytes: int | None = None
    weights_type: str | None = None
    onnx_nodes: tuple[str, ...] = ()
    #: The inspector's entry, whole, with every field that is not read above.
    raw: dict[str, Any] | None = None
    #: "DLA" or "GPU" in an engine that was built for the DLA, and None in any other.
    device: str | None = None

    @property
    def is_opaque(self) -> bool:
        """Whether this is a Myelin layer: a fused subgraph whose contents TensorRT 8 does not show."""
        return self.type == "Myelin"

    @property
    def is_idle(self) -> bool:
        """Whether it is of a type that computes nothing."""
        return self.type in _IDLE_TYPES

    @property
    def is_jump(self) -> bool:
        """Whether it is a jump of a loop or a conditional."""
        return self.type in ("jmp", "cjmp")

    @property
    def makes_host_wait(self) -> bool:
        """Whether the host waits here for a result, as for a data-dependent shape or a branch."""
        return bool(_HOST_WAITS.search(self.type or "") or _HOST_WAITS.search(self.name))

    @property
    def plugin(self) -> str | None:
        """The plugin that the layer runs, with its version, such as `EfficientNMS_TRT v1`."""
        if self.raw is None or "PluginType" not in self.raw:
            return None
        name = str(self.raw["PluginType"])
        version = self.raw.get("PluginVersion")
        if not version:
            return name
        return f"{name} v{version}"

    @property
    def precision(self) -> str | None:
        """The type that the layer computes in, as far as that can be told.

        The inspector does not state it, so this is the weights' type, or else the first numeric tensor's.
        """
        if self.is_opaque:
            return None
        if self.weights_type in PRECISIONS:
            return self.weights_type
        for tensor in self.inputs + self.outputs:
            if tensor.dtype in PRECISIONS:
                return tensor.dtype
        return None
