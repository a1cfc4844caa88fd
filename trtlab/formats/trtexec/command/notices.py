"""What to tell someone who gave a trtexec command: the flags that had no effect, and how trtlab differs."""

from __future__ import annotations

import re

from trtlab.formats.trtexec.command.profiles import PROFILE_FLAG_KINDS
from trtlab.formats.trtexec.command.sorting import SortedFlags


def command_notices(flags: SortedFlags, builds_only: bool) -> list[str]:
    """At most two notices. Neither holds a path, since a study keeps them."""
    notices = []
    if flags.harmless:
        notices.append(_about_harmless(flags.harmless))
    differences = _build_differences(flags)
    if not builds_only:
        differences += _run_differences(flags)
    if differences:
        notices.append(f"Where trtlab differs from trtexec: {' '.join(differences)}")
    return notices


def _about_harmless(remarks: dict[str, str]) -> str:
    names_by_remark: dict[str, list[str]] = {}
    for name, remark in remarks.items():
        names_by_remark.setdefault(remark, []).append(name)
    groups = [f"{', '.join(names)} ({remark})" for remark, names in names_by_remark.items()]
    return f"These flags of trtexec have no effect here: {'; '.join(groups)}."


def _build_differences(flags: SortedFlags) -> list[str]:
    sentences = []
    if flags.has("--onnx") and not flags.has("--shapes", *PROFILE_FLAG_KINDS):
        sentences.append("Any dynamic dim gets a range, where trtexec fixes it at 1.")
    if flags.has("--fp16") and flags.has("--stronglyTyped"):
        sentences.append("With --stronglyTyped, --fp16 converts the model to FP16, where trtexec drops it.")
    if flags.has("--int8") and not flags.has("--calib"):
        sentences.append(
            "With no Q/DQ nodes, --int8 gives trtexec's placeholder scales, which are good for timing only, "
            "where trtlab's own --precision int8 quantizes the model."
        )
    if "force" in flags.values_of("--sparsity"):
        sentences.append("--sparsity=force keeps the largest weights, where trtexec goes by their place.")
    if any(re.search(r"[KMG]i?B\s*(,|$)", pools, re.I) for pools in flags.values_of("--memPoolSize")):
        sentences.append(
            "The unit in --memPoolSize is read as written, where trtexec 10 and 11 take its last B for "
            "bytes and 8.6 always means MiB; write 512M or 2G."
        )
    return sentences


def _run_differences(flags: SortedFlags) -> list[str]:
    sentences = []
    if flags.has("--iterations"):
        sentences.append("--iterations is an exact count, not a minimum.")
    if not flags.has("--noDataTransfers", "--includeDataTransfers"):
        sentences.append("By default no copies are timed, where trtexec 10 and earlier time them.")
    if not flags.has("--useCudaGraph", "--noCudaGraph", "--rtxCudaGraphStrategy"):
        sentences.append("By default no CUDA graph is used, where trtexec 11 uses one.")
    if any(budget.endswith("%") or budget == "0" for budget in flags.values_of("--weightStreamingBudget")):
        sentences.append("The budget is what stays on the GPU, where trtexec 10.0 alone means the rest.")
    return sentences
