"""Warnings of what differs between two studies besides the engine, and so may explain their figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from trtlab.core.study.measurements import Measurement
from trtlab.core.study.study_data import StudyData
from trtlab.workflows.compare.diffs.shape_pairs import MeasurementPair


def setup_warnings(baseline: StudyData, candidate: StudyData, pairs: Sequence[MeasurementPair]) -> list[str]:
    """How the candidate's setup differs from the baseline's. In these sentences, "it" is the candidate."""
    if baseline.environment.is_cpu != candidate.environment.is_cpu:
        return ["One ran on the CPU and the other on a GPU. Their times are listed, and not compared."]
    warnings = [*_environment_differences(baseline, candidate), *_method_differences(pairs)]
    if _extent(candidate) != _extent(baseline):
        warnings.insert(0, f"It is of {_extent(candidate)}, and the baseline is of {_extent(baseline)}.")
    if pairs and all(pair.baseline == pair.candidate for pair in pairs):
        warnings.append("It holds the very same measurements as the baseline. Was one file given twice?")
    return warnings


def study_warnings(data: StudyData, runs: Sequence[Measurement], others: Sequence[Measurement]) -> list[str]:
    """What is doubtful in one study, be it the baseline or a candidate. In these sentences, "it" is that one.

    Each of its `runs` is compared with the measurement at the same place in `others`.
    """
    return [
        *_unknown_setup(data, runs, others),
        *_suspect_runs(data, runs),
        *_broken_outputs([*runs, *data.accuracy_only]),
    ]


def _extent(data: StudyData) -> str:
    if data.part is None:
        return "a whole model"
    return f"only the part {data.part.short_name}"


def _environment_differences(baseline: StudyData, candidate: StudyData) -> Iterator[str]:
    candidate_facts = _environment_facts(candidate)
    for subject, baseline_value in _environment_facts(baseline).items():
        value = candidate_facts[subject]
        if value and baseline_value and value != baseline_value:
            yield f"The {subject} differ: {value} against the baseline's {baseline_value}."


def _environment_facts(data: StudyData) -> dict[str, object]:
    streams: str | None
    if data.imported is None:
        tool = "trtlab"
        streams = "1"
    else:
        tool = "trtexec"
        streams = data.imported.options.get("Inference Streams") or data.imported.options.get("Streams")
    return {
        "devices": data.environment.device,
        "runtimes": data.environment.runtime,
        "drivers": data.environment.driver,
        "CPU thread counts": data.environment.cpu_threads,
        "measuring tools": tool,
        "numbers of streams run at once": streams,
    }


def _method_differences(pairs: Sequence[MeasurementPair]) -> Iterator[str]:
    # Each list holds the (baseline, candidate) states at each shape.
    cuda_graphs = []
    transfers = []
    for baseline, candidate in pairs:
        if baseline.method and candidate.method:
            cuda_graphs.append((baseline.method.cuda_graph, candidate.method.cuda_graph))
            transfers.append((baseline.method.transfers, candidate.method.transfers))
    for subject, states in (("CUDA graphs", cuda_graphs), ("transfers", transfers)):
        where = ""
        if len(set(states)) > 1:
            where = " at some shapes"
        if (True, False) in states:
            yield f"The methods differ{where}: it has {subject} off, and the baseline has them on."
        if (False, True) in states:
            yield f"The methods differ{where}: it has {subject} on, and the baseline has them off."


def _unknown_setup(
    data: StudyData, runs: Sequence[Measurement], others: Sequence[Measurement]
) -> Iterator[str]:
    if runs and not data.environment.device:
        yield "Its device is not known, so the studies may have run on different ones."
    for run, other in zip(runs, others, strict=True):
        if run.compute_ms and other.method and not run.method:
            yield "Its files do not tell whether it used CUDA graphs or transfers. Add trtexec's log."
            return


def _suspect_runs(data: StudyData, runs: Sequence[Measurement]) -> Iterator[str]:
    if data.imported is not None and data.imported.status == "FAILED":
        yield "Its trtexec run ended with FAILED."
    if any(run.state.other_processes for run in runs):
        yield "Other processes held its GPU. If at work, they slowed that run."


def _broken_outputs(runs: Sequence[Measurement]) -> Iterator[str]:
    errors = [error for run in runs for error in run.accuracy]
    outputs = "Its outputs"
    if errors and errors[0].predicted_for is not None:
        outputs = "Its predicted outputs"
        yield f"Its errors are predicted for {errors[0].predicted_for}. Its times are the untouched model's."
    if any(error.extra_nonfinite for error in errors):
        yield f"{outputs} hold NaN or Inf where the reference's do not."
    if not all(error.same_dims for error in errors):
        yield f"{outputs} have other dims than the reference's, so they have no errors to compare."
