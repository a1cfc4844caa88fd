"""The summary's tables, as cells of text that a terminal, a notebook and the report each lay out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from trtlab.views.names import clip, clip_apart, layer_labels, printable
from trtlab.views.numbers import MISSING, counted, number, percent, size

Summary = Mapping[str, Any]


class Column(NamedTuple):
    heading: str
    cells: Sequence[str]
    numeric: bool = False


class Table(NamedTuple):
    columns: Sequence[Column]
    #: What was left out, and where to find it.
    note: str = ""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def table(columns: Sequence[Column], note: str = "") -> Table:
    """A table of the columns in which anything is known."""
    return Table([column for column in columns if set(column.cells) - {MISSING, ""}], note)


def figures(
    rows: Sequence[Mapping[str, Any]], write: Callable[[Any], str], headings: Mapping[str, str]
) -> list[Column]:
    """A numeric column for each key of `headings`."""
    return [Column(heading, [write(row[key]) for row in rows], True) for key, heading in headings.items()]


def shape_columns(rows: Sequence[Mapping[str, Any]], width: int) -> list[Column]:
    return [
        Column("profile", [str(row["profile"]) for row in rows], True),
        Column("shape", clip_apart([printable(row["label"]) for row in rows], width)),
        Column("", [_point(row) for row in rows]),
    ]


def warnings_of(row: Mapping[str, Any]) -> str:
    """Why a measurement may not be what a deployment gets."""
    found = {
        "noisy": row["noisy"],
        "launch-bound": row["launch_bound"],
        "GPU shared": row["other_processes"],
        f"throttled ({row['throttled']})": row["throttled"],
    }
    return ", ".join(word for word, holds in found.items() if holds)


def overview_table(summary: Summary, most: int = 16) -> Table:
    """Latency and memory at each shape. Of a long list it keeps each profile's min, opt and max."""
    every = summary["shapes"]
    rows = every if len(every) <= most else [row for row in every if row["point"]] or every[:most]
    host = [
        {"ms": None if row["host_latency_ms"] == row["median_ms"] else row["host_latency_ms"]} for row in rows
    ]
    columns = [
        *shape_columns(rows, 40),
        *figures(rows, number, {"median_ms": "median ms", "p99_ms": "p99 ms", "throughput_qps": "runs/s"}),
        *figures(host, number, {"ms": "with transfers ms"}),
        *figures(rows, size, {"activation_bytes": "activations", "io_bytes": "I/O"}),
        Column("", [warnings_of(row) for row in rows]),
    ]
    noisy = sum(bool(row["noisy"]) for row in every)
    note = f"{len(rows)} of {len(every)} measurements{f' ({noisy} of all are noisy)' if noisy else ''}."
    return table(
        columns, f"{note} study.latency and study.memory have all." if len(rows) < len(every) else ""
    )


def slowest_table(summary: Summary, width: int) -> Table:
    rows = summary["slowest"]
    named = [(row["order"], row["name"], row["onnx_nodes"]) for row in rows]
    return table(
        [
            *figures(rows, number, {"ms": "ms"}),
            *figures(rows, percent, {"share": "share"}),
            Column("layer", layer_labels(named, width)),
        ]
    )


def profile_lines(summary: Summary, most: int = 6) -> list[tuple[str, str]]:
    """Such as `Profile 0` and `batch 1 to 32 (opt 8); 105 layers`."""
    lines = []
    for profile in summary["profiles"]:
        ranges = [
            f"{item['name']} {item['opt']}"
            if item["min"] == item["max"]
            else f"{item['name']} {item['min']} to {item['max']} (opt {item['opt']})"
            for item in profile["ranges"]
        ]
        more = f" and {len(ranges) - most} more" if len(ranges) > most else ""
        parts = [", ".join(ranges[:most]) + more, profile["layers"] and counted(profile["layers"], "layer")]
        lines.append((f"Profile {profile['index']}", "; ".join(filter(None, parts)) or "nothing known"))
    return lines


def fact_lines(summary: Summary) -> list[tuple[str, str]]:
    """The build, the profiles, and the memory: of the engine, and in all at the headline's shape."""
    sizes = {
        "weights": summary["weights_bytes"],
        "engine file": summary["engine_bytes"],
        "activations reserved by a context": summary["context_activation_bytes"],
        "scratch": summary["scratch_bytes"],
    }
    memory = ", ".join(f"{what} {size(count)}" for what, count in sizes.items() if count is not None)
    lines = [("Build", ", ".join(summary["build"])), *profile_lines(summary), ("Memory", memory)]
    lines += _ledger_lines(summary)
    return [(label, text) for label, text in [("trtexec", summary["status"]), *lines] if text]


def _ledger_lines(summary: Summary) -> list[tuple[str, str]]:
    if (row := summary["ledger"]) is None:
        return []
    parts = {
        "CUDA context": "cuda_context_bytes",
        "weights": "weights_bytes",
        "activations": "held_activation_bytes",
    }
    other = row["driver_bytes"] - sum(row[key] for key in parts.values())
    in_use = (
        f"{size(row['driver_bytes'])} at {clip(summary['headline']['label'], 60)}, by the driver"
        f"{' for the whole GPU' if row['scope'] == 'device' else ''}: "
        f"{', '.join(f'{what} {size(row[key])}' for what, key in parts.items())}, other {size(other)}"
    )
    deployed, further = row["deployed_bytes"], row["further_context_bytes"]
    more = "" if further is None else f", and {size(further)} for each further one"
    computed = f"{size(deployed)} with one default context{more} (computed; see study.ledger())"
    return [("In use", in_use), ("Deployed", "" if deployed is None else computed)]


def _point(row: Mapping[str, Any]) -> str:
    point = row["point"] or ""
    return "" if point == row["label"] else "opt" if point == "min,opt,max" else point
