"""A model's stored tensors as arrays, in FP32 and as the converted model would hold them."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo

from trtlab.network.conversion.retyping import stored_weights
from trtlab.network.graph import all_graphs
from trtlab.network.rounding.float_formats import FORMATS, is_fp32
from trtlab.network.rounding.kernels import is_beyond_arrays

#: Rounded copies beyond this are made anew at each use, so a large model takes little more than its size.
_MAX_COPIED_BYTES = 2 * 2**30
#: Smaller tensors are read, since each mapping takes a page and an open file.
_MAPPED_FROM_BYTES = 2**20


class Weights:
    """The initializers and the values of Constant nodes, by the tensor's name. External data is mapped."""

    def __init__(self, model: onnx.ModelProto, path: Path) -> None:
        self._folder = path.parent
        self._files: dict[str, NDArray[np.uint8]] = {}
        self._stored: dict[str, Any] = {}
        self._copies: dict[tuple[str, int | None], NDArray[np.float32]] = {}
        self._copied_bytes = 0
        for graph in all_graphs(model.graph):
            for tensor in graph.initializer:
                self._stored[tensor.name] = self._read(tensor)
            for sparse in graph.sparse_initializer:
                self._stored[sparse.values.name] = self._read_sparse(sparse)
            for node in graph.node:
                if node.op_type == "Constant" and node.attribute and node.attribute[0].name == "value":
                    self._stored[node.output[0]] = self._read(node.attribute[0].t)

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def get(self, name: str, element_type: int | None = None) -> Any:
        """The tensor for a node that reads it in this type. All floats of 16 bits come as FP32."""
        stored = self._stored[name]
        if not isinstance(stored, np.ndarray):
            return stored
        is_half = any(stored.dtype == each.dtype for each in FORMATS.values())
        if is_half:
            element_type = None
        elif element_type not in FORMATS or not is_fp32(stored):
            return stored

        key = (name, element_type)
        if key in self._copies:
            return self._copies[key]
        if element_type is not None:
            stored = stored_weights(stored, element_type)
        copy = stored.astype(np.float32)
        if self._copied_bytes + copy.nbytes <= _MAX_COPIED_BYTES:
            self._copies[key] = copy
            self._copied_bytes += copy.nbytes
        return copy

    def _read(self, tensor: onnx.TensorProto) -> Any:
        """An array, or for a type such as INT4 a TensorProto that holds its data."""
        if tensor.data_location != TensorProto.EXTERNAL:
            if is_beyond_arrays(tensor.data_type):
                return TensorProto.FromString(tensor.SerializeToString())
            return numpy_helper.to_array(tensor)

        content = self._external_bytes(tensor)
        if is_beyond_arrays(tensor.data_type):
            return TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=content.tobytes())
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        if tensor.data_type in FORMATS:
            dtype = np.dtype(FORMATS[tensor.data_type].dtype)
        array = content[: math.prod(tensor.dims) * dtype.itemsize].view(dtype).reshape(tensor.dims)
        return np.require(array, requirements="A")

    def _external_bytes(self, tensor: onnx.TensorProto) -> NDArray[np.uint8]:
        place = ExternalDataInfo(tensor)
        path = self._folder / place.location
        if path.stat().st_size < _MAPPED_FROM_BYTES:
            return np.fromfile(path, np.uint8, count=place.length or -1, offset=place.offset or 0)
        if place.location not in self._files:
            self._files[place.location] = np.asarray(np.memmap(path, np.uint8, mode="r"))
        return self._files[place.location][place.offset or 0 :][: place.length or None]

    def _read_sparse(self, sparse: onnx.SparseTensorProto) -> NDArray[Any]:
        values = self._read(sparse.values)
        indices = self._read(sparse.indices)
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        if indices.ndim == 1:
            dense.flat[indices] = values
        else:
            dense[tuple(indices.T)] = values
        return dense
