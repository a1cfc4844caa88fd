"""A large study for tests and benchmarks: the recorded encoder, stacked on itself as often as it takes."""

from collections import defaultdict
from itertools import cycle

from msgspec.structs import replace

import trtlab
from tests.recorded import DATA
from trtlab.core.study.model_graph import ModelGraph, Work
from trtlab.core.study.study_data import StudyData
from trtlab.formats.inspector import layers_from_entries


def big_study(layers: int = 5000, shapes: int = 16, traced: bool = False) -> StudyData:
    """One profile with real wiring, raw JSON and times. Each copy reads the output of the one before."""
    source = trtlab.sample_study("encoder")._data
    if traced:
        source = with_borrowed_traces(source)
    block = [layer.raw for layer in source.layers if layer.profile == 0]
    recorded = [item for item in source.measurements if item.profile == 0]
    if not 0 <= shapes <= len(recorded):
        raise ValueError(f"The recording has {len(recorded)} shapes, so {shapes} cannot be given.")
    places = [divmod(order, len(block)) for order in range(layers)]
    last = (layers - 1) // len(block)
    entries = [_entry(block[index], copy, last) for copy, index in places]
    entries[-1]["Outputs"] = block[-1]["Outputs"]
    scale = layers / len(block)

    def stacked(item):
        by_name = {time.name: time for time in item.layer_times}
        return replace(
            item,
            trace=item.trace and _trace(item.trace, block, entries, places),
            work=item.work and Work(item.work.flops * (last + 1), item.work.elements * (last + 1)),
            graph_ms=item.graph_ms and item.graph_ms * scale,
            compute_ms=tuple(ms * scale for ms in item.compute_ms),
            enqueue_ms=tuple(ms * scale for ms in item.enqueue_ms),
            throughput_qps=item.throughput_qps and item.throughput_qps / scale,
            first_run_ms=item.first_run_ms and item.first_run_ms * scale,
            layer_times=tuple(
                replace(by_name[block[index]["Name"]], name=entry["Name"])
                for entry, (_, index) in zip(entries, places, strict=True)
            ),
            tensor_dims={
                _tensor(name, copy, last): dims
                for copy in range(last + 1)
                for name, dims in item.tensor_dims.items()
            },
        )

    return replace(
        source,
        name="stacked-encoder.onnx",
        profiles=source.profiles[:1],
        layers=layers_from_entries(entries),
        graph=source.graph and _graph(source.graph, last + 1),
        memory=replace(source.memory, profile_bytes=source.memory.profile_bytes[:1]),
        measurements=tuple(map(stacked, recorded[len(recorded) - shapes :])),
    )


def with_borrowed_traces(data: StudyData) -> StudyData:
    """The encoder with the graph, work and kernels of another build of it, to give it a real study's size.

    Kernels go to the layers by position, so the figures mean nothing.
    """
    lender = trtlab.load(DATA / "studies" / "rtx-kernels-bert-base.trtlab")._data
    measurements = []
    for item, lent in zip(data.measurements, cycle(lender.measurements)):
        layers = [layer for layer in data.layers if layer.profile == item.profile]
        names = {theirs.name: ours.name for theirs, ours in zip(lender.layers, layers, strict=False)}
        stretch = 1 + len(measurements) / 97
        kernels = tuple(
            replace(kernel, layer=names.get(kernel.layer), duration_ms=round(kernel.duration_ms * stretch, 6))
            for kernel in lent.trace.kernels
        )
        trace = replace(lent.trace, kernels=kernels)
        measurements.append(replace(item, trace=trace, work=lent.work, graph_ms=lent.graph_ms))
    return replace(data, graph=lender.graph, peaks=lender.peaks, measurements=tuple(measurements))


def _trace(trace, block, entries, places):
    by_layer = defaultdict(list)
    for kernel in trace.kernels:
        by_layer[kernel.layer].append(kernel)
    kernels = []
    for entry, (copy, index) in zip(entries, places, strict=True):
        for kernel in by_layer[block[index]["Name"]]:
            # No two real kernels take just as long, and equal figures would compress too well.
            duration_ms = round(kernel.duration_ms * (1 + copy / 1000), 6)
            kernels.append(replace(kernel, layer=entry["Name"], duration_ms=duration_ms))
    return replace(trace, kernels=tuple(kernels), busy_ms=trace.busy_ms * len(entries) / len(block))


def _graph(graph, copies):
    nodes = []
    for copy in range(copies):
        first = copy * len(graph.tensors)
        for node in graph.nodes:
            inputs = tuple(first + index for index in node.inputs)
            outputs = tuple(first + index for index in node.outputs)
            name = f"/stack{copy}{node.name}"
            module = f"stack{copy}/{node.module or ''}".rstrip("/")
            nodes.append(replace(node, name=name, module=module, inputs=inputs, outputs=outputs))
    return ModelGraph(tuple(nodes), graph.tensors * copies)


def _entry(raw, copy, last):
    name = raw["Name"]
    entry = {
        **raw,
        "Name": f"/stack{copy}{name}" if name.startswith("/") else name.replace("_myl0_", f"_myl{copy}_"),
        "Metadata": raw.get("Metadata", "").replace("[ONNX Layer: ", f"[ONNX Layer: /stack{copy}"),
    }
    for side in ("Inputs", "Outputs", "Constants"):
        if side in raw:
            entry[side] = [{**tensor, "Name": _tensor(tensor["Name"], copy, last)} for tensor in raw[side]]
    return entry


def _tensor(name, copy, last):
    if name == "mask" or (name, copy) in (("ids", 0), ("hidden", last)):
        return name
    return f"hidden.{copy - 1}" if name == "ids" else f"{name}.{copy}"
