"""An engine's layers, as its inspector describes them."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from trtlab.core.dims.shapes import Dims
from trtlab.core.dtypes import PRECISIONS


class Tensor(Struct, frozen=True, omit_defaults=True, gc=False):
    """A tensor as one layer sees it. Another layer may see the same name with other dims."""

    name: str
    #: -1 is a dim that depends on the shape.
    dims: Dims | None = None
    dtype: str | None = None
    format: str | None = None


class Layer(Struct, frozen=True, omit_defaults=True, gc=False):
    """One layer of one optimisation profile. A names-only engine gives only the name."""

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

    @property
    def is_opaque(self) -> bool:
        """Whether this is a whole fused subgraph, as TensorRT 8 shows it, with nothing told of its inside."""
        return self.type == "Myelin"

    @property
    def is_jump(self) -> bool:
        """Whether it is a jump of a loop or a conditional."""
        return self.type in ("jmp", "cjmp")

    @property
    def plugin(self) -> str | None:
        """The plugin that the layer runs, with its version, such as `EfficientNMS_TRT v1`."""
        if self.raw is None or "PluginType" not in self.raw:
            return None
        version = self.raw.get("PluginVersion")
        return f"{self.raw['PluginType']} v{version}" if version else str(self.raw["PluginType"])

    @property
    def precision(self) -> str | None:
        """The inspector states none, so: its weights' type, or else that of its first numeric tensor."""
        if self.is_opaque:
            return None
        if self.weights_type in PRECISIONS:
            return self.weights_type
        for tensor in self.inputs + self.outputs:
            if tensor.dtype in PRECISIONS:
                return tensor.dtype
        return None
