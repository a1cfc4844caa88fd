"""A diagnosis's tensors as JSON-safe data for js/viewer.js, which the page and the lab both mount."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trtlab.core.diagnosis.faults import TensorStats
from trtlab.views.names import clip, clip_start, printable
from trtlab.views.sections.graph import Link, Words, module_members
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData
from trtlab.workflows.diagnose.views.scales import error_scale, range_note, range_scale
from trtlab.workflows.diagnose.views.tables import cause_entries, mended_note, tensors_of

JS = Path(__file__).parent / "js"


def diagnosis_payload(data: DiagnosisData) -> dict[str, Any] | None:
    """What `createDiagnosisViewer` takes, or None if no tensor was looked at."""
    tensors = tensors_of(data)
    if not tensors or data.search is None:
        return None
    source = "CPU, not TensorRT"
    if data.cpu is not None:
        source = printable(data.cpu.label)
    kept = set(data.keep_fp32)
    causes = []
    for cause in cause_entries(data):
        if cause.tensor is not None:
            evidence = printable(cause.evidence)
            causes.append({"number": cause.number, "tensor": cause.tensor, "evidence": evidence})
    outputs = [error.name for error in data.search.plain]
    return {
        "name": printable(data.name),
        "source": source,
        "precision": data.precision.upper(),
        "tensors": [_tensor_row(tensor, tensor.node in kept) for tensor in tensors],
        "causes": causes,
        "blockers": _blocker_marks(data, tensors),
        "mended_note": mended_note(data),
        "range_scale": range_scale(data)._asdict(),
        "range_note": range_note(data),
        "error_scale": error_scale(data)._asdict(),
        "graph": _graph(tensors, outputs) | {"origin": source},
    }


def _blocker_marks(data: DiagnosisData, tensors: Sequence[TensorStats]) -> list[dict[str, Any]]:
    """A node that writes no float tensor has no box, so a tensor of its module carries the mark for that."""
    by_node: dict[str | None, int] = {}
    by_module: dict[str | None, int] = {}
    for index, tensor in enumerate(tensors):
        by_node.setdefault(tensor.node, index)
        by_module.setdefault(tensor.module, index)
    marks = []
    for blocker in data.blockers:
        if blocker.node is None:
            continue
        module = blocker.module
        while module and module not in by_module:
            module = module.rpartition("/")[0]
        text = printable(f"{blocker.node} ({blocker.op})")
        if blocker.node in by_node:
            marks.append({"tensor": by_node[blocker.node], "is_own": True, "text": text})
        elif module:
            marks.append({"tensor": by_module[module], "is_own": False, "text": text})
    return marks


def _tensor_row(tensor: TensorStats, is_kept: bool) -> dict[str, Any]:
    return {
        "name": printable(tensor.name),
        "node": tensor.node and printable(tensor.node),
        "op": printable(tensor.op or "input"),
        "module": tensor.module and printable(tensor.module),
        "max_abs": tensor.max_abs,
        "is_mask": tensor.is_mask,
        "rms": tensor.rms,
        "rel_error": tensor.rel_error,
        "nonfinite": tensor.nonfinite,
        "mended_rel_error": tensor.mended_rel_error,
        "sensitivity": tensor.sensitivity,
        "kept": is_kept,
    }


def _graph(tensors: Sequence[TensorStats], output_names: Sequence[str]) -> dict[str, Any]:
    """In the form of `graph_payload`. Each tensor stands as a layer, named after the node that writes it."""
    indices = {tensor.name: index for index, tensor in enumerate(tensors)}
    outputs = [name for name in output_names if name in indices]
    links: set[Link] = set()
    for reader, tensor in enumerate(tensors):
        links.update((indices[name], reader) for name in tensor.reads if name in indices)
    links.update((indices[name], box) for box, name in enumerate(outputs, start=len(tensors)))
    edges = sorted(links)

    modules = [tensor.module for tensor in tensors]
    kinds = ["layer"] * len(tensors) + ["output"] * len(outputs)
    names = [printable(tensor.node or tensor.name) for tensor in tensors]
    output_labels = [printable(name) for name in outputs]
    words = Words()
    boxes = {
        "kind": words.indices(kinds),
        "module": words.indices(modules),
        "name": names + output_labels,
        "label": [_label(name) for name in names] + [clip(name, 24) for name in output_labels],
        "type": words.indices([tensor.op or "input" for tensor in tensors] + ["Output"] * len(outputs)),
        **{column: [] for column in ("precision", "onnx", "reads", "writes")},
    }
    return {
        "notes": ["Each box is a float tensor, named after the node that writes it. Others are left out."],
        "layers": len(tensors),
        "boxes": boxes,
        "edges": edges,
        "tree": module_members(modules, kinds, edges),
        "words": list(words.numbers),
    }


def _label(name: str) -> str:
    return clip_start(name.removeprefix("/") or name, 38)
