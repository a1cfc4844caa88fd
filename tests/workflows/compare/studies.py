"""Studies to compare: recorded ones made slower, and small ones with chosen samples."""

from pathlib import Path

from msgspec.structs import replace

from trtlab import Study
from trtlab.core.environment import Environment
from trtlab.core.study.measurements import Measurement, Method
from trtlab.core.study.study_data import StudyData
from trtlab.formats.study_file import read_study

DATA = Path(__file__).parents[2] / "data"
GPU = Environment("tensorrt", "10.3", "NVIDIA L4")


def recorded(name):
    return read_study(DATA / "studies" / f"{name}.trtlab")


def slowed(data, factor):
    def times(samples):
        return tuple(ms * factor for ms in samples)

    def layer(time):
        return replace(
            time,
            median_ms=time.median_ms * factor,
            average_ms=time.average_ms * factor,
            samples_ms=times(time.samples_ms),
        )

    items = (
        replace(item, compute_ms=times(item.compute_ms), layer_times=tuple(map(layer, item.layer_times)))
        for item in data.measurements
    )
    return replace(data, measurements=tuple(items))


def run(ms, batch=1, **fields):
    """A steady, compute-bound measurement."""
    usual = {
        "shape": {"x": (batch, 4)},
        "method": Method("cuda_events"),
        "compute_ms": (ms,) * 50,
        "enqueue_ms": (0.01,) * 50,
    }
    return Measurement(**usual | fields)


def study(*runs, **fields):
    return Study(StudyData(**{"name": "model.onnx", "environment": GPU, "measurements": runs} | fields))
