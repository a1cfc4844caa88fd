"""What differs between two studies besides the engine, and so may explain a difference in the figures."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from trtlab.core.measurements import Method
from trtlab.core.study_data import StudyData
from trtlab.workflows.compare.pairs import Pair


def setup_warnings(baseline: StudyData, candidate: StudyData, pairs: Sequence[Pair]) -> list[str]:
    """Sentences about the candidate, each of which names the baseline's state second."""
    ours, theirs = baseline.environment, candidate.environment
    if ours.is_cpu != theirs.is_cpu:
        return ["One ran on the CPU and the other on a GPU. Their times are listed, and not compared."]
    facts = {
        "devices": (theirs.device, ours.device),
        "runtimes": (theirs.runtime, ours.runtime),
        "drivers": (theirs.driver, ours.driver),
        "CPU thread counts": (theirs.cpu_threads, ours.cpu_threads),
        "measuring tools": (_tool(candidate), _tool(baseline)),
        "numbers of streams run at once": (_streams(candidate), _streams(baseline)),
    }
    switches: dict[str, Callable[[Method], bool]] = {
        "CUDA graphs": lambda method: method.cuda_graph,
        "transfers": lambda method: method.transfers,
    }
    found = [
        f"The {what} differ: {new} against the baseline's {old}."
        for what, (new, old) in facts.items()
        if new and old and new != old
    ]
    methods = [(old.method, new.method) for old, new in pairs if old.method and new.method]
    for what, is_on in switches.items():
        for state in sorted({is_on(new) for old, new in methods if is_on(new) != is_on(old)}):
            now, then = ("on", "off") if state else ("off", "on")
            found.append(f"The methods differ: it has {what} {now}, and the baseline has them {then}.")
    if pairs and not (ours.device and theirs.device):
        found.append("A device is not known, so the two may have run on different ones.")
    if any(bool(old.method) != bool(new.method) and old.compute_ms and new.compute_ms for old, new in pairs):
        found.append("One run does not tell whether it used CUDA graphs or transfers. Add trtexec's log.")
    for whose, data in (("The baseline's", baseline), ("Its", candidate)):
        if data.imported is not None and data.imported.status == "FAILED":
            found.append(f"{whose} trtexec run ended with FAILED.")
    for side, whose in enumerate(("the baseline's", "its")):
        if any(pair[side].state.other_processes for pair in pairs):
            found.append(f"Other processes held {whose} GPU. If at work, they slowed that run.")
    if pairs and all(old == new for old, new in pairs):
        found.append("It holds the very same measurements as the baseline. Was one file given twice?")
    errors = [error for pair in pairs for error in pair.candidate.accuracy]
    if any(error.extra_nonfinite for error in errors):
        found.append("Its outputs hold NaN or Inf where the reference's do not.")
    if not all(error.same_dims for error in errors):
        found.append("Its outputs have other dims than the reference's, so they have no errors to compare.")
    return found


def _streams(data: StudyData) -> str | None:
    if data.imported is None:
        return "1"
    return data.imported.options.get("Inference Streams") or data.imported.options.get("Streams")


def _tool(data: StudyData) -> str:
    return "trtlab" if data.imported is None else "trtexec"
