"""The notices of a part: what it holds, and how its shapes follow from the whole model's."""

from __future__ import annotations

from collections.abc import Sequence

from trtlab.capture.parts.recording import Recording
from trtlab.core.dims.axes import dynamic_dims
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import quoted
from trtlab.core.study.part import PartOrigin
from trtlab.network.parts.dims import PartInputs, part_shape
from trtlab.network.parts.selection import ModelParts, Selection

_MAX_INPUTS_LISTED = 6
_MAX_SHAPES_LISTED = 20


def about_part(
    origin: PartOrigin,
    parts: ModelParts,
    selection: Selection,
    found: PartInputs,
    inputs: Sequence[TensorSpec],
    profiles: Sequence[Profile],
    recording: Recording,
) -> list[str]:
    declared = ", ".join(_declaration(spec) for spec in inputs[:_MAX_INPUTS_LISTED])
    if len(inputs) > _MAX_INPUTS_LISTED:
        declared += f" and {len(inputs) - _MAX_INPUTS_LISTED} more"
    texts = [
        f"This is only {origin.title}: {len(selection.members):,} of its {len(parts.flow.nodes):,} nodes. "
        "No figure here is the whole model's.",
        f"The part takes {declared}, as runs of the model on the CPU showed.",
    ]
    has_own_sizes = found.data_dims or found.other_dims or any(spec.is_shape_tensor for spec in inputs)
    if has_own_sizes:
        texts[-1] += f" {_shape_by_shape(origin, inputs, recording)}"
    elif dynamic_dims(inputs):
        texts[-1] += " The named dims are the model's own."
    texts += _about_data_dims(parts, found, inputs, profiles, recording)

    returning = parts.feeds_itself(selection)
    if returning:
        texts.append(
            f"The model computes the part's inputs {quoted(returning, 3)} from the part's own outputs, as "
            "when a module is called twice. The part holds all the calls, so it cannot be deployed as it is."
        )
    enclosed = parts.enclosed_calls(selection)
    if enclosed:
        texts.append(f"The module also runs inside {quoted(enclosed, 3)}, and those calls were left out.")
    return texts


def _declaration(spec: TensorSpec) -> str:
    if spec.is_shape_tensor:
        return f'the shape tensor "{spec.name}"'
    return f'"{spec.name}" [{", ".join(map(str, spec.dims))}]'


def _shape_by_shape(origin: PartOrigin, inputs: Sequence[TensorSpec], recording: Recording) -> str:
    """Which of the part's shapes each of the model's gave."""
    results = [each for each in recording.results if each.run.kind == "shape"]
    results.sort(key=lambda each: list(each.run.shape.values()))
    pairs = []
    for each in results[:_MAX_SHAPES_LISTED]:
        shape = part_shape(inputs, each.observation)
        pairs.append(f"{_sizes(origin.inputs, each.run.shape)} gave {_sizes(inputs, shape)}")
    if len(results) > _MAX_SHAPES_LISTED:
        pairs.append("…")
    if not dynamic_dims(origin.inputs):
        return f"Its ({_dim_names(inputs)}) was {_sizes(inputs, shape)}."
    return (
        f"From the model's ({_dim_names(origin.inputs)}) to its ({_dim_names(inputs)}): {'; '.join(pairs)}."
    )


def _dim_names(inputs: Sequence[TensorSpec]) -> str:
    return ", ".join(dim.name for dim in dynamic_dims(inputs))


def _sizes(inputs: Sequence[TensorSpec], shape: Shape) -> str:
    sizes = [str(dim.places[0].size_in(shape)) for dim in dynamic_dims(inputs)]
    return f"({', '.join(sizes)})"


def _about_data_dims(
    parts: ModelParts,
    found: PartInputs,
    inputs: Sequence[TensorSpec],
    profiles: Sequence[Profile],
    recording: Recording,
) -> list[str]:
    way_out = "Give samples of your own as inputs, or write the part with `convert` and give it a profile."
    ranges = []
    for dim in dynamic_dims(inputs):
        if dim.name in found.data_dims:
            smallest = min(dim.places[0].size_in(profile.min) for profile in profiles)
            largest = max(dim.places[0].size_in(profile.max) for profile in profiles)
            ranges.append(f"{dim.name} from {smallest} to {largest}")
    if ranges:
        count = sum(each.run.kind in ("shape", "sample") for each in recording.results)
        runs = "one run" if count == 1 else f"{count:,} runs"
        return [
            f"The data or random numbers decide some of the part's dims. Its profile holds only what {runs} "
            f"gave, {' and '.join(ranges)}, and other data can fall outside it. {way_out}"
        ]
    in_doubt = [spec.name for spec in inputs if spec.name in parts.flow.sized_by_data]
    if in_doubt:
        return [
            f"The data may decide the dims of {quoted(in_doubt, 3)}, although it did in none of these runs. "
            "Check that with samples of your own as inputs."
        ]
    return []
