"""A file of one tensor's bare bytes, as trtexec's `--loadInputs` takes and `numpy.ndarray.tofile` writes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from trtlab.core.dims.shapes import Dims, TensorSpec, format_dims
from trtlab.core.errors import InputError
from trtlab.formats.source import read_head, user_path

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

#: TensorRT 8 makes an INT64 input INT32, so a file for it may hold either.
_OTHER_WIDTH = {"INT64": "int32", "INT32": "int64"}


@dataclass(frozen=True)
class RawTensor:
    """The file states neither type nor dims, so it is read only once its input is known."""

    path: str
    #: The dims at which trtexec would run the input. None if the command does not give them.
    dims: Dims | None = None

    def __fspath__(self) -> str:
        return self.path

    def read(self, spec: TensorSpec, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The file as an array for this input, whose type is `dtype`."""
        import numpy as np

        if read_head(self.path).startswith(b"\x93NUMPY"):
            raise InputError(
                f'"{self.path}" is an .npy file, and --loadInputs takes bare bytes. '
                "Write it with array.tofile(path)."
            )
        dims = self.dims
        if dims is None:
            dims = tuple(dim if isinstance(dim, int) else 1 for dim in spec.dims)
        count = math.prod(dims)
        path = user_path(self.path)
        file_bytes = path.stat().st_size
        for stored in (dtype, np.dtype(_OTHER_WIDTH.get(spec.dtype or "", dtype))):
            if file_bytes == count * stored.itemsize:
                return np.fromfile(path, stored).reshape(dims)
        raise InputError(
            f'"{self.path}" has {file_bytes} bytes, but the input "{spec.name}" takes '
            f"{count * dtype.itemsize} as {format_dims(dims)} {dtype}. Give the file's dims with --shapes."
        )
