"""Profile advice in words and tables, for a terminal and for a notebook."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Sequence
from typing import Any

from trtlab.core.dims.axes import dynamic_dims
from trtlab.core.dims.profiles import Profile
from trtlab.core.dims.shapes import format_shape
from trtlab.core.workload import Workload
from trtlab.formats.spreadsheets import plain_records
from trtlab.views.names import clip, printable
from trtlab.views.numbers import counted, number, percent, size
from trtlab.views.pages import render
from trtlab.views.tables import Column, Table, figures, table
from trtlab.views.text.summary import table_lines, wrapped
from trtlab.workflows.advise.advice_data import (
    AdviceData,
    as_arguments,
    engines_frame,
    latency_frame,
    proposal_frame,
)
from trtlab.workflows.advise.profile_gain import Gain, gain_of, held_bytes


def python_code(advice: AdviceData) -> str:
    rows = "".join(f"    {as_arguments(advice.workload, each)!r},\n" for each in advice.chosen.profiles)
    return f"profiles = [\n{rows}]"


def trtexec_flags(workload: Workload, profiles: Sequence[Profile], between: str = " ") -> str:
    """Quoted for a POSIX shell. Older releases lack wildcards and `--profile`, so a lone profile has none."""
    dynamic = {name for dim in dynamic_dims(workload.inputs) for name, _ in dim.places}
    lines = []
    for index, profile in enumerate(profiles):
        flags = [f"--profile={index}"] * (len(profiles) > 1)
        for end in ("min", "opt", "max"):
            shape = {name: dims for name, dims in getattr(profile, end).items() if name in dynamic}
            flags.append(f"--{end}Shapes={shlex.quote(format_shape(shape, wildcards=False))}")
        lines.append(" ".join(flags))
    return between.join(lines)


def advice_text(advice: AdviceData) -> str:
    parts = _parts(advice)
    blocks = [
        [parts["title"], parts["source"]],
        [wrapped(parts["verdict"], ""), *(wrapped(text, f"{label:<10} ") for label, text in parts["facts"])],
        *([heading, *table_lines(content)] for heading, content in parts["tables"]),
        *([heading, *textwrap.indent(code, "  ").split("\n")] for heading, code in parts["code"]),
        ["Notices", *(wrapped(notice, "  - ") for notice in advice.notices)] if advice.notices else [],
    ]
    lines = "\n\n".join("\n".join(block) for block in blocks if block).split("\n")
    return "\n".join(map(printable, lines))


def advice_html(advice: AdviceData) -> str:
    is_cpu = advice.proposed.environment.is_cpu
    return render(
        "trtlab.workflows.advise", "advice.html", **_parts(advice), is_cpu=is_cpu, notices=advice.notices
    )


def verdict(advice: AdviceData) -> str:
    count, gain = len(advice.proposed.profiles), advice.gain
    if count == 1 and gain is None:
        return "One profile is proposed, so there is no gain to measure."
    if gain is None:
        why = ": profiles change nothing on the CPU" if advice.proposed.environment.is_cpu else ""
        return f"No gain could be measured{why}. The proposal is unproven."
    change = percent(abs(gain.share))
    found = {
        "faster": f"The proposal saves {change} of one wide profile's compute time, net of switches.",
        "slower": f"No gain in latency: the proposal takes {change} more time, switches included.",
        "within noise": "No gain in latency: the difference is within the noise.",
    }[gain.verdict]
    if advice.keeps_wide:
        reason = ", which takes less memory" if gain.verdict == "faster" else ""
        return f"{found} Keep one wide profile{reason}."
    reason = "" if gain.verdict == "faster" else f", for {percent(advice.memory_gain)} less memory"
    return f"{found} Use the proposal{reason}."


def _parts(advice: AdviceData) -> dict[str, Any]:
    data, workload = advice.chosen, advice.workload
    tables = [("Proposal (a request goes to the first profile that holds it)", _proposal_table(advice))]
    if advice.trials is not None:
        tables += [
            ("The mean request, and memory", _engines_table(advice)),
            ("GPU compute time at the sampled shapes", _latency_table(advice)),
        ]
    what = "One wide profile" if advice.keeps_wide else "The proposal"
    return {
        "title": f"Profile advice for {data.name}",
        "source": data.environment.label,
        "verdict": verdict(advice),
        "facts": _facts(advice),
        "tables": tables,
        "code": [
            (f"{what}, in Python", python_code(advice)),
            (f"{what}, for trtexec", trtexec_flags(workload, data.profiles, " \\\n")),
        ],
    }


def _facts(advice: AdviceData) -> list[tuple[str, str]]:
    workload = advice.workload
    shapes = counted(len(workload.sizes), "shape")
    seen = shapes if workload.requests is None else f"{counted(workload.requests, 'request')} of {shapes}"
    if advice.trials is not None and len(advice.visits) < len(workload.sizes):
        seen += f". {len(advice.visits)} were timed, each for the requests nearest to it in size"
    facts = [("Workload", f"{seen}.")]
    if advice.costs is not None and advice.gain is not None:
        wide, cost = advice.costs
        times = (
            f"The mean request takes {number(wide.request_ms)} ms wide, {number(cost.request_ms)} ms proposed"
        )
        facts.append(("Latency", f"{times}, switches included: {_change(advice.gain)}."))
        if cost.switch_ms is not None:
            order = (
                "if they are independent, since the workload gives no order"
                if workload.order is None
                else "in the workload's order"
            )
            facts.append((
                "Switching",
                f"{percent(cost.switch_rate)} of requests switch profile, {order}. A switch takes "
                f"{number(cost.switch_ms)} ms more than a change of shape. With a context for each profile, "
                f"and so no switches: {_change(gain_of(wide, cost, switching=False))}.",
            ))  # fmt: skip
        facts.append(("Memory", _memory(advice)))
    if (fits := advice.fits(advice.chosen)) is not None:
        held = f"the weights and activations take {size(held_bytes(advice.chosen))}"
        outcome = f"Met: {held} of" if fits else f"NOT MET: {held}, over"
        facts.append(("Budget", f"{outcome} the {size(advice.budget_bytes)} allowed."))
    return facts


def _change(gain: Gain) -> str:
    way = "less" if gain.share > 0 else "more"
    return f"{abs(gain.share):.1%} {way} time, against noise of ±{gain.noise:.1%}"


def _memory(advice: AdviceData) -> str:
    assert advice.trials is not None
    wide, proposed = (trial.data for trial in advice.trials)
    if (saved := advice.memory_gain) is None:
        return "This runtime does not tell all of it."
    change = f"{saved:.1%} less" if saved > 0.005 else f"no gain ({0 - saved:+.1%})"
    text = (
        f"{size(held_bytes(wide))} wide, {size(held_bytes(proposed))} proposed: {change}. A default context "
        "reserves the largest profile's activations, whichever is active."
    )
    more = (proposed.memory.weights_bytes or 0) - (wide.memory.weights_bytes or 0)
    if more > 0.02 * (wide.memory.weights_bytes or 0):
        text += f" The added profiles bring {size(more)} more weights."
    return text


def _proposal_table(advice: AdviceData) -> Table:
    rows = plain_records(proposal_frame(advice))
    ends = [
        [advice.workload.sizes_of(end) for end in (each.min, each.opt, each.max)]
        for each in advice.proposed.profiles
    ]
    ranges = [
        Column(f"{_name(axis.name)} min/opt/max", [" / ".join(str(end[at]) for end in own) for own in ends])
        for at, axis in enumerate(advice.workload.axes)
    ]
    return table([
        *figures(rows, str, {"profile": "profile"}),
        *ranges,
        *figures(rows, percent, {"share": "requests"}),
        *figures(rows, size, {"profile_activation_bytes": "activations"}),
    ])  # fmt: skip


def _engines_table(advice: AdviceData) -> Table:
    rows = plain_records(engines_frame(advice))
    for row in rows:
        row["switching_ms"] = row["request_ms"] - row["compute_ms"]
    times = {"compute_ms": "compute ms", "switching_ms": "+ switches ms", "request_ms": "= request ms"}
    columns = [
        Column("engine", [row["engine"] for row in rows]),
        *figures(rows, number, times | {"shape_change_ms": "shape change ms"}),
        *figures(rows, size, {"weights_bytes": "weights", "context_activation_bytes": "activations"}),
    ]
    return table(columns, "Both engines pay for changes of shape, so these are left out of the request.")


def _latency_table(advice: AdviceData) -> Table:
    rows, workload = plain_records(latency_frame(advice)), advice.workload
    sizes = [workload.sizes_of(visit.shape) for visit in advice.visits]
    return table([
        *(Column(_name(a.name), [str(own[at]) for own in sizes], True) for at, a in enumerate(workload.axes)),
        *figures(rows, str, {"profile": "profile"}),
        *figures(rows, percent, {"share": "requests"}),
        *figures(rows, number, {"wide_ms": "wide ms", "proposal_ms": "proposal ms"}),
        Column("change", [f"{row['proposal_ms'] / row['wide_ms'] - 1:+.1%}" for row in rows], True),
    ])  # fmt: skip


def _name(name: str) -> str:
    return clip(printable(name), 32)
