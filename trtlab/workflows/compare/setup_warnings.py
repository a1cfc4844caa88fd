"""Warnings of what differs between two studies besides the engine, and so may explain their figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from trtlab.core.study_data import StudyData
from trtlab.workflows.compare.shape_pairs import MeasurementPair


def setup_warnings(baseline: StudyData, candidate: StudyData, pairs: Sequence[MeasurementPair]) -> list[str]:
    """Sentences to follow the candidate's name. In them, "it" is the candidate."""
    if baseline.environment.is_cpu != candidate.environment.is_cpu:
        return ["One ran on the CPU and the other on a GPU. Their times are listed, and not compared."]
    return [
        *_environment_differences(baseline, candidate),
        *_method_differences(pairs),
        *_unknown_setup(baseline, candidate, pairs),
        *_suspect_runs(baseline, candidate, pairs),
        *_broken_outputs(pairs),
    ]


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
    # Each set holds the (baseline, candidate) states that occur at any shape.
    cuda_graphs = set()
    transfers = set()
    for baseline, candidate in pairs:
        if baseline.method and candidate.method:
            cuda_graphs.add((baseline.method.cuda_graph, candidate.method.cuda_graph))
            transfers.add((baseline.method.transfers, candidate.method.transfers))
    for subject, states in (("CUDA graphs", cuda_graphs), ("transfers", transfers)):
        if (True, False) in states:
            yield f"The methods differ: it has {subject} off, and the baseline has them on."
        if (False, True) in states:
            yield f"The methods differ: it has {subject} on, and the baseline has them off."


def _unknown_setup(
    baseline: StudyData, candidate: StudyData, pairs: Sequence[MeasurementPair]
) -> Iterator[str]:
    if pairs and not (baseline.environment.device and candidate.environment.device):
        yield "A device is not known, so the two may have run on different ones."
    timed_pairs = [pair for pair in pairs if pair.baseline.compute_ms and pair.candidate.compute_ms]
    if any(bool(pair.baseline.method) != bool(pair.candidate.method) for pair in timed_pairs):
        yield "One run does not tell whether it used CUDA graphs or transfers. Add trtexec's log."


def _suspect_runs(
    baseline: StudyData, candidate: StudyData, pairs: Sequence[MeasurementPair]
) -> Iterator[str]:
    if _trtexec_failed(baseline):
        yield "The baseline's trtexec run ended with FAILED."
    if _trtexec_failed(candidate):
        yield "Its trtexec run ended with FAILED."
    if any(pair.baseline.state.other_processes for pair in pairs):
        yield "Other processes held the baseline's GPU. If at work, they slowed that run."
    if any(pair.candidate.state.other_processes for pair in pairs):
        yield "Other processes held its GPU. If at work, they slowed that run."
    if pairs and all(pair.baseline == pair.candidate for pair in pairs):
        yield "It holds the very same measurements as the baseline. Was one file given twice?"


def _trtexec_failed(data: StudyData) -> bool:
    return data.imported is not None and data.imported.status == "FAILED"


def _broken_outputs(pairs: Sequence[MeasurementPair]) -> Iterator[str]:
    errors = [error for pair in pairs for error in pair.candidate.accuracy]
    if any(error.extra_nonfinite for error in errors):
        yield "Its outputs hold NaN or Inf where the reference's do not."
    if not all(error.same_dims for error in errors):
        yield "Its outputs have other dims than the reference's, so they have no errors to compare."
