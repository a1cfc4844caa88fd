import ctypes

import pytest

from trtlab import InputError, SetupError
from trtlab.capture.shared import driver
from trtlab.capture.shared.backends import Choice, Job, choose
from trtlab.capture.shared.driver import Driver, Gpu
from trtlab.formats.engine_file import engine_offset

GPU = Driver((Gpu("NVIDIA L4", "8.9", 24 << 30, None),), "13.0")
NONE = Driver(absence="no NVIDIA driver is installed")


@pytest.mark.parametrize(
    ("job", "found", "installed", "choice"),
    [
        (Job(), GPU, ["tensorrt", "rtx"], Choice("tensorrt")),
        (Job(), GPU, ["rtx"], Choice("rtx")),
        (Job(), NONE, [], Choice("cpu", NONE.absence)),
        (Job(), NONE, ["tensorrt"], Choice("cpu", NONE.absence, surprising=True)),
        (Job("cpu"), GPU, ["tensorrt"], Choice("cpu")),
        (Job(build_only=True), NONE, ["tensorrt", "rtx"], Choice("rtx")),
        (Job(engine_backend="rtx"), GPU, ["tensorrt", "rtx"], Choice("rtx")),
    ],
)
def test_the_choice(job, found, installed, choice):
    assert choose(job, found, installed) == choice


@pytest.mark.parametrize(
    ("job", "found", "installed", "kind", "message"),
    [
        (Job(), GPU, [], SetupError, "NVIDIA L4.*pip install tensorrt"),
        (Job("rtx"), NONE, ["rtx"], SetupError, "needs a GPU"),
        (Job(engine_backend="tensorrt"), NONE, [], SetupError, "needs a GPU"),
        (Job(build_only=True), NONE, ["tensorrt"], SetupError, "pip install tensorrt-rtx"),
        (Job("cpu", build_only=True), NONE, [], InputError, "builds no engine"),
        (Job("tensorrt", engine_backend="rtx"), GPU, ["tensorrt"], InputError, "built by TensorRT-RTX"),
        (Job(device=1), GPU, ["rtx"], InputError, r"no device 1.*0 \(NVIDIA L4\)"),
    ],
)
def test_it_never_falls_back_quietly(job, found, installed, kind, message):
    with pytest.raises(kind, match=message):
        choose(job, found, installed)


@pytest.mark.parametrize(("status", "is_error"), [(100, False), (34, False), (803, True)])
def test_a_driver_that_fails_is_an_error_and_no_gpu_is_not(monkeypatch, status, is_error):
    faulty = type("Faulty", (), {"cuInit": lambda *_: status, "cuGetErrorName": lambda *_: 0})
    monkeypatch.setattr(ctypes, "CDLL", lambda _: faulty())
    if is_error:
        with pytest.raises(SetupError, match=r"803.*nvidia-smi"):
            driver.probe()
    else:
        assert driver.probe().gpus == ()


def test_an_engine_is_found_behind_an_ultralytics_description():
    assert engine_offset(b"ftrt\0\0\0\0") == 0
    assert engine_offset(b'\x08\0\0\0{"a": 1}ftrt\0\0\0\0') == 12
    assert engine_offset(b"\x08\x08\x12\x06trtlab") is None
