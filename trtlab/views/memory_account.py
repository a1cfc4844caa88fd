"""The account of memory at one shape: where it goes, and what would change it. Every view words it so."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from trtlab.analysis.memory.buffers import find_buffers
from trtlab.analysis.memory.ledger import ledger_origins, ledger_record
from trtlab.analysis.memory.liveness import measure_liveness
from trtlab.analysis.selection import measurements_of, points, profile_indices
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.core.measurements import Measurement
from trtlab.core.study_data import StudyData
from trtlab.views.colours import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY
from trtlab.views.live_memory import live_memory
from trtlab.views.names import printable
from trtlab.views.numbers import size

Account = dict[str, Any]
Record = Mapping[str, Any]

#: The ledger's parts, each with its label and colour.
LEDGER_PARTS = {
    "cuda_context_bytes": ("CUDA context", GREY),
    "weights_bytes": ("Weights", BLUE),
    "runtime_bytes": ("TensorRT runtime", SKY),
    "held_activation_bytes": ("Activations", ORANGE),
    "io_bytes": ("I/O buffers", GREEN),
    "profiler_bytes": ("Profiler", PURPLE),
}
NO_LEDGER = "The driver's figure was not recorded. trtlab.explore records it on a GPU."


def every_account(data: StudyData) -> list[Account]:
    """One for each measurement, in their order, and then one for each profile that has none."""
    bare = [Measurement(index) for index in profile_indices(data) if not measurements_of(data, index)]
    return accounts_at(data, [*data.measurements, *bare])


def accounts_at(data: StudyData, items: Sequence[Measurement]) -> list[Account]:
    layers = layers_by_profile(data)
    buffers = {
        profile: find_buffers(data, profile, layers.get(profile, []))
        for profile in {item.profile for item in items}
    }
    origin, accounts = ledger_origins(data, items), []
    for item in items:
        own, record = layers.get(item.profile, []), ledger_record(data, item)
        live = live_memory(data, own, measure_liveness(buffers[item.profile], len(own), item.tensor_dims))
        accounts.append({
            "profile": item.profile,
            "ledger": _ledger(record, origin),
            "ledger_note": _ledger_note(data, record),
            "activations": _activations(data, record, origin, live),
            "changes": _changes(data, item, record),
            "contexts": _contexts(record),
            "live": live | {"reference": _reference(record, live)},
        })  # fmt: skip
    return accounts


def _row(label: str, count: int | None, origin: str, **more: Any) -> list[dict[str, Any]]:
    return [] if count is None else [{"label": label, "bytes": count, "origin": printable(origin), **more}]


def _ledger(record: Record, origin: Mapping[str, str]) -> list[dict[str, Any]]:
    rows = []
    for key, (label, colour) in LEDGER_PARTS.items():
        rows += _row(label, record[key], origin[key], colour=colour)
    rows += _row("Unexplained", record["unexplained_bytes"], origin["unexplained_bytes"])
    return rows + _row("In use", record["driver_bytes"], origin["driver_bytes"], is_total=True)


def _ledger_note(data: StudyData, record: Record) -> str:
    if data.environment.is_cpu:
        return "These are the model's sizes. The CPU has no engine, and no GPU memory to account for."
    if record["driver_bytes"] is None:
        return f"These are only some of the parts. {NO_LEDGER}"
    if (record["context_activation_bytes"] or 0) > record["held_activation_bytes"]:
        return "trtlab held only the activations that this shape needs. A default context holds more."
    return ""


def _activations(
    data: StudyData, record: Record, origin: Mapping[str, str], live: Record
) -> list[dict[str, Any]]:
    """From our peak up to what a context reserves. Only the first two rows add up, to the third."""
    needed, reported = record["activation_bytes"], origin["activation_bytes"]
    rows = []
    if live["curve"] and live["is_exact"]:
        peak = live["curve"][live["top"]]
        rows += _row("Live tensors at the peak", peak, origin["live_peak_bytes"])
        if needed is not None:
            likely = (
                "It can hold scratch, alignment and tensors that the inspector does not list"
                if needed >= peak
                else "TensorRT shares more memory than the layers' list shows"
            )
            rows += _row("The rest", needed - peak, f"{origin['beyond_live_bytes']}. {likely}")
    elif live["curve"]:
        bound = "computed: a lower bound, since some sizes are not known"
        rows += _row("Live tensors, at least", live["curve"][live["top"]], bound)
    rows += _row("TensorRT needs at this shape", needed, reported, is_total=True)
    rows += _row("The profile reserves", record["profile_activation_bytes"], f"{reported}, for its max shape")
    scratch = f"{origin['scratch_bytes']}: part of the profile's activations, not added to them"
    if record["scratch_bytes"] and record["scratch_bytes"] == record["profile_activation_bytes"]:
        scratch += ". This build counts all of them as scratch"
    rows += _row("Scratch, within that", record["scratch_bytes"], scratch)
    reserved = record["context_activation_bytes"]
    return rows + _row("A default context reserves", reserved, f"{reported}, for all profiles, at any shape")


def _changes(data: StudyData, item: Measurement, record: Record) -> list[dict[str, str]]:
    """What would save memory. Both act on the same activations, so their savings overlap."""
    needed, saving = record["activation_bytes"], record["smaller_max_saving_bytes"]
    profile, context = record["profile_activation_bytes"], record["context_activation_bytes"]
    title = "Make this shape the profile's max"
    if saving is None:
        why = "TensorRT did not report this shape's need. Build with the smaller max, and compare."
        is_moot = context is None or item.shape is None or "max" in points(data, item)
        return [] if is_moot else [{"title": title, "value": "Saving not known", "text": why}]
    if saving > 0:
        value = f"Saves about {size(saving)}"
        text = f"Activations go from {size(profile)} to about {size(needed)}."
        text += " An estimate, since a rebuild may pick other tactics."
    else:
        value, text = "Saves nothing", "This shape needs all that the profile reserves."
    others = [
        count or 0 for index, count in enumerate(data.memory.profile_bytes) if index != record["profile"]
    ]
    if saving > 0 and max(others, default=0) > needed:
        value += " in this profile"
        text += f" A default context would still reserve {size(max(others))}, for another profile."
    changes = [{"title": title, "value": value, "text": text}]
    if context is not None and context > needed:
        changes.append({
            "title": "Or size the context's memory yourself",
            "value": f"Saves {size(context - needed)}",
            "text": f"With no rebuild: give a USER_MANAGED context {size(needed)} in place of the default "
            f"{size(context)}. Larger shapes then need a larger buffer.",
        })  # fmt: skip
    return changes


def _contexts(record: Record) -> dict[str, Any] | None:
    """N default contexts take `first + (N - 1) * further` bytes."""
    first, further = record["deployed_bytes"], record["further_context_bytes"]
    if first is None:
        return None
    text = "Computed: CUDA, the engine, and each default context with I/O buffers of this shape. "
    text += (
        "What a further context adds is not known."
        if further is None
        else f"Each further context adds {size(further)}."
    )
    if record["scope"] == "device":
        text += " It includes other processes on the GPU."
    return {"first": first, "further": further, "text": text}


def _reference(record: Record, live: Record) -> dict[str, Any] | None:
    """TensorRT's own figure, to set beside the curve. One far above it is named, and not drawn."""
    figures = {
        "TensorRT needs {} at this shape": record["activation_bytes"],
        "TensorRT reserves {} for the profile": record["profile_activation_bytes"],
        "TensorRT reserves {} for all profiles": record["context_activation_bytes"],
    }
    for label, count in figures.items():
        if count is not None and live["curve"]:
            fits = count <= 10 * (live["curve"][live["top"]] + (live["io_bytes"] or 0))
            return {"label": label.format(size(count)), "bytes": count, "fits": fits}
    return None
