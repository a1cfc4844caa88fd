"""What the passes decide on the user's side. The worker is a fake that fails, since there is no GPU."""

from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

import trtlab
from trtlab.capture import notices
from trtlab.capture.passes import kernels, peaks
from trtlab.capture.passes.check import CheckContext, CheckOptions, with_result
from trtlab.capture.recorder import StudyRecorder
from trtlab.capture.shared.events import Listener
from trtlab.core.errors import CancelledError
from trtlab.core.study.measurements import DeviceState, Placement

STUDIES = Path(__file__).parents[2] / "data" / "studies"


def saved(name):
    return trtlab.load(STUDIES / f"{name}.trtlab")._data


class FailingWorkers:
    def __init__(self, error):
        self.error = error
        self.starts = 0
        self.first = SimpleNamespace(free_buffers=lambda: None, compiled_kernels=lambda: None)

    @contextmanager
    def second(self, phase, **options):
        self.starts += 1
        raise self.error
        yield


def run(check, data, workers, plan_changed=False):
    recorder = StudyRecorder(Listener())
    recorder.store(data)
    builder = SimpleNamespace(cache=SimpleNamespace(enabled=True))
    context = CheckContext(data, CheckOptions(), recorder, workers, builder, Path(__file__), plan_changed)
    for result in check.run(context):
        recorder.store(with_result(recorder.data, result))
    return recorder.data


@pytest.mark.parametrize("check", [kernels.PASS, peaks.PASS])
def test_a_failure_gives_one_notice_and_is_not_tried_again(check):
    data = saved("rtx-bert-fp16")
    alone = tuple(replace(each, state=DeviceState()) for each in data.measurements)
    data = replace(data, measurements=alone, notices=())
    workers = FailingWorkers(trtlab.RunError("The worker process crashed.", log="/home/someone/libcupti.so"))
    after = run(check, run(check, data, workers), workers)
    (notice,) = after.notices
    assert notice.endswith("The worker process crashed.")
    assert after.measurements == data.measurements
    assert workers.starts == 1


@pytest.mark.parametrize("check", [kernels.PASS, peaks.PASS])
def test_cancelling_is_no_failure(check):
    data = saved("rtx-bert-fp16")
    alone = tuple(replace(each, state=DeviceState()) for each in data.measurements)
    with pytest.raises(CancelledError):
        run(check, replace(data, measurements=alone), FailingWorkers(CancelledError("Cancelled.")))


def test_an_engine_file_that_was_replaced_is_not_traced():
    workers = FailingWorkers(AssertionError())
    after = run(kernels.PASS, saved("rtx-bert-fp16"), workers, plan_changed=True)
    assert "file has changed since it was loaded" in after.notices[-1]


def test_peaks_are_not_measured_on_a_gpu_that_others_use():
    data = saved("rtx-bert-fp16")
    shared = replace(data.measurements[0], state=DeviceState(other_processes=1))
    workers = FailingWorkers(AssertionError())
    after = run(peaks.PASS, data.with_measurement(shared), workers)
    assert after.peaks is None
    assert "Another process was using the GPU" in after.notices[-1]


@pytest.mark.parametrize(
    ("name", "precisions"),
    [
        ("rtx-bert-fp16", ["FP16"]),
        ("rtx-bert-fp32", ["TF32"]),
        ("rtx-bf16-encoder", ["BF16"]),
        ("rtx-names-only", []),
        ("tensorrt-bert-base", ["FP16"]),
        ("tensorrt-resnet50", ["FP16", "TF32"]),
        ("tensorrt-int8-resnet", ["INT8", "FP16"]),
    ],
)
def test_the_precisions_that_need_a_peak(name, precisions):
    assert peaks.precisions_in(saved(name)) == precisions


def test_a_gpu_without_tf32_is_held_against_fp32():
    data = saved("rtx-bert-fp32")
    turing = replace(data, environment=replace(data.environment, compute_capability="7.5"))
    assert peaks.precisions_in(turing) == ["FP32"]


@pytest.mark.parametrize(
    ("second_block_ms", "is_flagged"), [((1.85, 1.84, 1.86), True), ((1.47, 1.45, 1.9), False)]
)
def test_the_placement_effect_gives_a_notice(second_block_ms, is_flagged):
    measurement = saved("rtx-bert-fp16").measurements[0]
    measurement = replace(measurement, placement=Placement((1.46, 1.47, 1.46), second_block_ms))
    texts = notices.about_measurements([measurement])
    assert any("which block of GPU memory" in text for text in texts) == is_flagged
