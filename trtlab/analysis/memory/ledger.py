"""Where the GPU's memory goes at each shape, and how it went over time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from trtlab.analysis.columns import dim_columns, key_types, key_values, make_frame, plain_cell, reported
from trtlab.analysis.memory.buffers import find_buffers
from trtlab.analysis.memory.liveness import measure_liveness
from trtlab.analysis.structure.frames import layers_by_profile
from trtlab.core.dtypes import sum_bytes
from trtlab.core.measurements import Measurement
from trtlab.core.settings import whole_number
from trtlab.core.study_data import StudyData

if TYPE_CHECKING:
    import pandas as pd

#: The columns that add up to `accounted_bytes`.
PARTS = (
    "cuda_context_bytes",
    "weights_bytes",
    "runtime_bytes",
    "held_activation_bytes",
    "io_bytes",
    "profiler_bytes",
)

_GROWTH = "measured: the growth of the driver's figure"
_ORIGINS = {
    "cuda_context_bytes": "measured: the driver's figure before TensorRT did anything",
    "weights_bytes": "measured: what TensorRT asked of its allocator to load the engine",
    "runtime_bytes": f"{_GROWTH} while TensorRT loaded, made a context and first ran",
    "held_activation_bytes": "measured: the activation buffer that trtlab gave TensorRT",
    "io_bytes": "computed from the dims and types",
    "profiler_bytes": f"{_GROWTH} during the per-layer passes",
    "accounted_bytes": "computed: the sum of the six parts",
    "driver_bytes": "reported by the driver",
    "unexplained_bytes": "computed: the driver's figure less the sum of the parts",
    "activation_bytes": None,
    "profile_activation_bytes": None,
    "context_activation_bytes": None,
    "scratch_bytes": None,
    "live_peak_bytes": "computed: the peak of the live activations",
    "beyond_live_bytes": "computed: TensorRT's figure for this shape less that peak",
    "smaller_max_saving_bytes": "computed: the profile's activations less this shape's",
    "deployed_bytes": "computed: CUDA, the engine, and each default context with its own I/O buffers",
}


def ledger_frame(data: StudyData, contexts: int = 1) -> pd.DataFrame:
    """A row per profile and shape. `deployed_bytes` is for that many execution contexts."""
    contexts = whole_number("contexts", contexts, 1, 1_000_000)
    dims, layers = dim_columns(data), layers_by_profile(data)
    buffers = {profile: find_buffers(data, profile, own) for profile, own in layers.items()}
    rows = []
    for item in data.measurements:
        count = len(layers.get(item.profile, ()))
        live = measure_liveness(buffers.get(item.profile, []), count, item.tensor_dims)
        figures, peak = _figures(data, item, contexts), live.peak_activation_bytes
        figures |= {"live_peak_bytes": peak, "beyond_live_bytes": _less(figures["activation_bytes"], peak)}
        rows.append((*key_values(dims, item), *map(figures.get, _ORIGINS), live.known_share))
    types = key_types(dims) | dict.fromkeys(_ORIGINS, "Int64") | {"known_share": "Float64"}
    frame = make_frame(data, types, rows, ledger_origins(data, data.measurements))
    frame.attrs["contexts"] = contexts
    return frame


def ledger_record(data: StudyData, item: Measurement) -> dict[str, Any]:
    """A row of the ledger, with `further_context_bytes` and the driver's `scope`.

    The figures that need liveness are left missing, since that is slow on a large engine.
    """
    figures = _figures(data, item, 1)
    further = _less(_deployed(data, item, figures["io_bytes"], 2), figures["deployed_bytes"])
    record = {name: plain_cell(figures.get(name)) for name in _ORIGINS}
    scope = item.driver.scope if item.driver else None
    return record | {"profile": item.profile, "further_context_bytes": plain_cell(further), "scope": scope}


def ledger_origins(data: StudyData, items: Sequence[Measurement]) -> dict[str, str]:
    origin = {name: text or reported(data) for name, text in _ORIGINS.items()}
    scopes = {item.driver.scope for item in items if item.driver}
    if not scopes:
        origin["weights_bytes"] = data.memory.weights_origin or reported(data)
    origin["driver_bytes"] += (
        " for the whole GPU, other processes included" if "device" in scopes else " for the process"
    )
    return origin | {"known_share": "computed: the share of the activations whose size is known"}


def timeline_frame(data: StudyData) -> pd.DataFrame:
    """A row per moment of the build, the load and the run."""
    types = {"seconds": "Float64", "phase": "string", "host_bytes": "Int64", "tracked_bytes": "Int64",
             "driver_bytes": "Int64"}  # fmt: skip
    origin = {
        "host_bytes": "reported by the operating system: the worker's resident memory",
        "tracked_bytes": "measured: trtlab's buffers, and TensorRT's allocator once it loads the engine",
        "driver_bytes": "reported by the driver",
    }
    return make_frame(
        data, types, [[getattr(item, name) for name in types] for item in data.timeline], origin
    )


def _figures(data: StudyData, item: Measurement, contexts: int) -> dict[str, Any]:
    figures = _held(data, item) | _activations(data, item)
    return figures | {"deployed_bytes": _deployed(data, item, figures["io_bytes"], contexts)}


def _held(data: StudyData, item: Measurement) -> dict[str, Any]:
    driver, io_bytes = item.driver, sum_bytes(item.input_bytes, item.output_bytes)
    if driver is None:
        return {"weights_bytes": data.memory.weights_bytes, "io_bytes": io_bytes}
    parts = (
        driver.cuda_context_bytes, driver.engine_bytes, driver.runtime_bytes, driver.activation_bytes,
        io_bytes, driver.profiler_bytes,
    )  # fmt: skip
    accounted = sum_bytes(*parts)
    return dict(zip(PARTS, parts, strict=True)) | {
        "accounted_bytes": accounted,
        "driver_bytes": driver.in_use_bytes,
        "unexplained_bytes": _less(driver.in_use_bytes, accounted),
    }


def _activations(data: StudyData, item: Measurement) -> dict[str, Any]:
    reserved = dict(enumerate(data.memory.profile_bytes)).get(item.profile)
    logged = data.imported.profile_scratch_bytes if data.imported else ()
    needed = item.activation_bytes
    if needed is None and item.profile < len(data.profiles) and item.shape == data.profiles[item.profile].max:
        needed = reserved  # A profile's figure is that of its largest shape.
    return {
        "activation_bytes": needed,
        "profile_activation_bytes": reserved,
        "context_activation_bytes": data.memory.context_bytes,
        "scratch_bytes": dict(enumerate(data.build.scratch_bytes if data.build else logged)).get(
            item.profile
        ),
        "smaller_max_saving_bytes": _less(reserved, needed),
    }


def _deployed(data: StudyData, item: Measurement, io_bytes: int | None, contexts: int) -> int | None:
    driver, each = item.driver, sum_bytes(data.memory.context_bytes, io_bytes)
    if driver is None or each is None or (contexts > 1 and driver.second_context_bytes is None):
        return None
    shared = driver.cuda_context_bytes + driver.engine_bytes + driver.runtime_bytes
    return shared + contexts * each + (contexts - 1) * (driver.second_context_bytes or 0)


def _less(whole: int | None, part: int | None) -> int | None:
    return None if whole is None or part is None else whole - part
