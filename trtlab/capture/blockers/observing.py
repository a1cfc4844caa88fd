"""Running a model on the CPU, to learn the dims that its data decides and that its graph cannot tell."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trtlab.capture.planning import run_request
from trtlab.capture.runner import Runner
from trtlab.core.dims.shapes import Shape
from trtlab.core.errors import InputError, RunError
from trtlab.network.feeds import Feeds
from trtlab.network.work.tensors import Known

#: So many of each tensor's first values are read, which is all that a shape has.
_VALUES_READ = 8
_ALL, _START, _END = "trtlab/all", "trtlab/start", "trtlab/end"


def observe_tensors(
    runner: Runner, model: onnx.ModelProto, folder: Path, names: Sequence[str], shapes: Sequence[Shape]
) -> list[dict[str, Known]]:
    """For each shape, what a run showed of these tensors. It is empty where ONNX Runtime cannot run.

    The model's external data is in `folder`. No whole tensor is kept.
    """
    observed: list[dict[str, Known]] = [{} for _ in shapes]
    path = folder / "observing.onnx"
    path.write_bytes(_with_probes(model, names).SerializeToString())
    with (
        suppress(InputError, RunError),
        runner.workers.second("Finding the tensors' dims on the CPU", on_cpu=True) as worker,
    ):
        worker.load_model(path, runner.data.profiles, folder)
        for index, shape in enumerate(shapes):
            first = shapes.index(shape)
            if first < index:  # One run serves both, since a model may draw its sizes at random.
                observed[index] = observed[first]
                continue
            with suppress(InputError):
                outputs = worker.infer(run_request(runner.data, shape, None, runner.inputs))
                observed[index] = {name: _read_probe(outputs, name) for name in names}
    return observed


def _with_probes(model: onnx.ModelProto, names: Sequence[str]) -> onnx.ModelProto:
    """A copy whose outputs are each tensor's dims and first values."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    graph = probed.graph
    for name, value in ((_ALL, -1), (_START, 0), (_END, _VALUES_READ)):
        tensor = numpy_helper.from_array(np.array([value], np.int64))
        graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
    has_slice_inputs = any(opset.version >= 10 for opset in model.opset_import if not opset.domain)
    del graph.output[:]
    for name in names:
        dims, flat, head = f"{name}/trtlab_dims", f"{name}/trtlab_flat", f"{name}/trtlab_head"
        graph.node.append(helper.make_node("Shape", [name], [dims]))
        graph.node.append(helper.make_node("Reshape", [name, _ALL], [flat]))
        if has_slice_inputs:
            graph.node.append(helper.make_node("Slice", [flat, _START, _END], [head]))
        else:
            graph.node.append(helper.make_node("Slice", [flat], [head], starts=[0], ends=[_VALUES_READ]))
        graph.output.add(name=dims)
        graph.output.add(name=head)
    return probed


def _read_probe(outputs: Feeds, name: str) -> Known:
    head = outputs[f"{name}/trtlab_head"]
    dims = tuple(outputs[f"{name}/trtlab_dims"].tolist())
    known = Known(helper.np_dtype_to_tensor_dtype(head.dtype), dims)
    if head.dtype.kind == "i" and known.elements == head.size:
        return known._replace(values=tuple(head.tolist()))
    return known
