"""Where a part of a model came from."""

from __future__ import annotations

from msgspec import Struct

from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import TensorSpec

#: The entry of an ONNX model's metadata that holds its `PartOrigin`, as JSON.
PART_METADATA = "trtlab.part"


class PartOrigin(Struct, frozen=True, omit_defaults=True):
    """The whole model that a part was cut out of."""

    #: As `part=` takes it, such as "/dec".
    name: str
    #: The whole model's file name, without its folder.
    model: str
    inputs: tuple[TensorSpec, ...] = ()
    profiles: tuple[Profile, ...] = ()

    @property
    def short_name(self) -> str:
        """The name without slashes, so that it cannot be taken for a path."""
        return self.name.replace(":/", ":").strip("/").replace("/", ".")

    @property
    def title(self) -> str:
        """The name of the part's study. The part comes first, since a long name is clipped."""
        return f"part {self.short_name} of {self.model}"
