"""From a job on a whole model to the same job on one part of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import onnx

from trtlab.capture.building.choices import about_calibration_data, calibration_for, choose_profiles
from trtlab.capture.building.type_checks import check_calibration_cache
from trtlab.capture.parts import runs
from trtlab.capture.parts.describing import about_part
from trtlab.capture.parts.recording import Recorded, Recording
from trtlab.capture.parts.runs import Run
from trtlab.capture.planning import ChosenShapes
from trtlab.capture.shared.events import Listener, report_phase
from trtlab.capture.shared.protocol import RunRequest, WorkerCalls
from trtlab.capture.source import Source
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import Shape, TensorSpec
from trtlab.core.errors import InputError, SetupError
from trtlab.core.study.part import PART_METADATA, PartOrigin
from trtlab.core.study.study_data import StudyData
from trtlab.formats.samples.derived import DerivedSamples
from trtlab.formats.samples.reading import open_samples
from trtlab.formats.source import user_path
from trtlab.network.model_file import load_external_data, read_model, write_model
from trtlab.network.parts.cutting import declare_outputs, has_rank, model_up_to, part_model
from trtlab.network.parts.dims import describe_tensor, find_part_inputs, part_shape
from trtlab.network.parts.selection import ModelParts, Selection
from trtlab.network.signature import model_inputs


class CutPart(NamedTuple):
    #: "model", "part", "profiles", "shapes", "inputs" and "calibration", in the part's terms.
    arguments: dict[str, Any]
    notices: tuple[str, ...]


class _Plan(NamedTuple):
    #: The whole model's.
    profiles: tuple[Profile, ...]
    runs: list[Run]
    notices: list[str]


class PartCutter:
    """Cuts parts out of one model."""

    def __init__(self, source: Source, listener: Listener) -> None:
        if source.is_engine:
            raise InputError(f'"{source.name}" is already built, so it has no parts. Give the ONNX model.')
        self.source = source
        self.parts = ModelParts(read_model(source.path))
        self._listener = listener

    def cut(
        self,
        selection: Selection,
        arguments: Mapping[str, Any],
        folder: Path,
        worker: WorkerCalls,
        measures: bool,
    ) -> CutPart:
        """Write the part under `folder`. `arguments` are those of `trtlab.explore`, for the whole model.

        `worker` is a started one on the CPU. Only a job that `measures` gets shapes and inputs.
        """
        source = self.source
        inputs = open_samples(arguments.get("inputs"))
        calibration = inputs  # One generator may have been given as both, and it can be read only once.
        if arguments.get("calibration") is not arguments.get("inputs"):
            calibration = open_samples(arguments.get("calibration"), "calibration")
        recording = Recording(source.inputs, keeps_samples=bool(arguments.get("accuracy")))
        plan = self._plan(selection, {**arguments, "inputs": inputs, "calibration": calibration}, measures)
        self._record(selection, plan.runs, recording, folder, worker)

        origin = PartOrigin(selection.name, source.name, source.inputs, plan.profiles)
        path = folder / "part.onnx"
        observations = [result.observation for result in recording.results]
        found = find_part_inputs(self.parts.flow, selection.inputs, source.inputs, observations)
        with report_phase(self._listener, f"Cutting out {origin.title}"):
            model = part_model(self.parts, selection, found)
            specs = model_inputs(model)
            model.metadata_props.add(key=PART_METADATA, value=msgspec.json.encode(origin).decode())
            self._write(model, path)
            _complete_outputs(model, path, specs, recording, worker)

        profiles = tuple(_covering_profile(specs, profile, recording.results) for profile in plan.profiles)
        texts = about_part(origin, self.parts, selection, found, specs, profiles, recording)
        rewritten: dict[str, Any] = {"model": path, "part": selection.name, "profiles": profiles}
        rewritten |= {"shapes": None, "inputs": None}
        if measures:
            rewritten["shapes"] = _timed_shapes(specs, recording, arguments.get("shapes") is not None)
            measured = [each for each in recording.results if each.run.is_timed or each.run.kind == "sample"]
            rewritten["inputs"] = _samples(recording, measured, specs, inputs, "inputs")
        if measures and inputs is None:
            texts.append(
                "The part's data was computed from generated inputs. Give inputs from your own task."
            )
        if _is_int8(arguments):
            batches = [each for each in recording.results if each.run.kind == "calibration"]
            rewritten["calibration"] = _samples(recording, batches, specs, calibration, "calibration")
        return CutPart(rewritten, tuple(dict.fromkeys([*texts, *plan.notices, *recording.notices])))

    def _plan(self, selection: Selection, arguments: Mapping[str, Any], measures: bool) -> _Plan:
        """Check the whole model's profiles, shapes and data, and choose the runs."""
        source = self.source
        inputs = arguments["inputs"]
        choice = choose_profiles(source, arguments.get("profiles"), arguments.get("shapes"), inputs)
        whole = StudyData(source.name, inputs=source.inputs, profiles=choice.profiles)
        texts = [choice.notice] if choice.notice else []

        planned = runs.corner_runs(whole, inputs, is_users_profile=choice.notice is None)
        if measures:
            sweep = not choice.is_from_samples
            texts += runs.add_timed_runs(planned, whole, arguments.get("shapes"), inputs, sweep)
        if arguments.get("accuracy") or not self.parts.flow.sized_by_data.isdisjoint(selection.inputs):
            runs.add_sample_runs(planned, whole, inputs)
        planned += runs.probe_runs(whole, inputs)
        if arguments.get("calibration_cache") is not None:
            check_calibration_cache(source, user_path(arguments["calibration_cache"]))
        elif _is_int8(arguments):
            batches = calibration_for(source, "int8", whole.profiles, arguments["calibration"])
            planned += runs.calibration_runs(whole, batches)
            texts += about_calibration_data(source, arguments["calibration"])
        return _Plan(whole.profiles, planned, texts)

    def _record(
        self,
        selection: Selection,
        planned: Sequence[Run],
        recording: Recording,
        folder: Path,
        worker: WorkerCalls,
    ) -> None:
        path = folder / "before.onnx"
        self._write(model_up_to(self.parts.flow, selection.inputs), path)
        recording.record(worker, path, planned, self._listener)
        for file in folder.glob("before.onnx*"):
            with suppress(OSError):  # On Windows the worker holds it. It goes with the folder.
                file.unlink()

    def _write(self, model: onnx.ModelProto, path: Path) -> None:
        try:
            load_external_data(model, self.source.path)
            write_model(model, path)
        except OSError as error:
            raise SetupError(
                f"Cannot copy the part to the temporary folder: {error.strerror}. "
                "Set TMPDIR to a folder with free space."
            ) from None


def _is_int8(arguments: Mapping[str, Any]) -> bool:
    return str(arguments.get("precision")).lower() == "int8"


def _complete_outputs(
    model: onnx.ModelProto,
    path: Path,
    inputs: tuple[TensorSpec, ...],
    recording: Recording,
    worker: WorkerCalls,
) -> None:
    """ONNX wants a type and a rank for each output. Where they cannot be inferred, the part runs once.

    `model` has been written to `path`, and so no longer holds its weights.
    """
    with suppress(onnx.shape_inference.InferenceError):
        inferred = onnx.shape_inference.infer_shapes(model)
        for value, inferred_value in zip(model.graph.output, inferred.graph.output, strict=True):
            value.CopyFrom(inferred_value)
    if not all(has_rank(value) for value in model.graph.output):
        tensors: dict[Any, Any] = recording.spool[0]
        given = {spec.name: tensors[spec.name] for spec in inputs if not spec.is_shape_tensor}
        shape = part_shape(inputs, recording.results[0].observation)
        try:
            outputs = worker.run_on_cpu(path, RunRequest(inputs, 0, shape, given))
        except InputError:  # As for a plugin. TensorRT needs no rank.
            outputs = {}
        declare_outputs(model, {name: describe_tensor(name, array) for name, array in outputs.items()})
    path.write_bytes(model.SerializeToString())


def _covering_profile(inputs: Sequence[TensorSpec], whole: Profile, results: Sequence[Recorded]) -> Profile:
    """The narrowest profile that holds the part's shape in each run that the model's profile holds."""
    held = [each for each in results if each.run.kind in ("shape", "sample") and each.run.shape in whole]
    shapes = [part_shape(inputs, each.observation) for each in held]
    opt = next(shape for each, shape in zip(held, shapes, strict=True) if each.run.shape == whole.opt)
    smallest = {}
    largest = {}
    for name in opt:
        sizes = list(zip(*(shape[name] for shape in shapes), strict=True))
        smallest[name] = tuple(map(min, sizes))
        largest[name] = tuple(map(max, sizes))
    return Profile(smallest, opt, largest)


def _timed_shapes(inputs: Sequence[TensorSpec], recording: Recording, is_listed: bool) -> list[Shape]:
    timed = [each for each in recording.results if each.run.is_timed]
    shapes = [part_shape(inputs, each.observation) for each in timed]
    if is_listed:
        return shapes
    return ChosenShapes(sorted(shapes, key=lambda shape: list(shape.values())))


def _samples(
    recording: Recording, results: Sequence[Recorded], inputs: Sequence[TensorSpec], given: Any, argument: str
) -> DerivedSamples | None:
    entries = [each.sample for each in results if each.sample is not None]
    if not entries:
        return None
    return DerivedSamples(recording.spool, entries, [spec.name for spec in inputs], given, argument)
