"""Loading with a budget, on a DLA core and with host code, through a stand-in for an engine."""

from types import SimpleNamespace

import pytest

from tests.capture.worker.tensorrt.running.test_execution import Rig
from trtlab.capture.shared.loading_options import LoadOptions, loaded_as
from trtlab.capture.worker.tensorrt.engine import deserialize, engine_memory, engine_notices
from trtlab.core.errors import InputError, RunError, SetupError
from trtlab.core.study.study_data import StudyData, WeightStreaming

GIB = 1 << 30


@pytest.fixture
def rig():
    rig = Rig()
    rig.engine.streamable_weights_size = 1000
    rig.engine.weight_streaming_scratch_memory_size = 64
    rig.engine.get_engine_stat.return_value = 1016
    rig.engine.get_weight_streaming_automatic_budget.return_value = 700
    rig.runtime = SimpleNamespace(
        deserialize_cuda_engine=lambda _: rig.engine, engine_host_code_allowed=False
    )
    return rig


def load(rig, **options):
    return deserialize(rig.api, rig.log, rig.runtime, b"", "x.engine", LoadOptions(**options))


@pytest.mark.parametrize(
    ("budget", "on_gpu"), [(None, 1000), (0, 0), (300, 300), (5000, 1000), ("12.5%", 125), ("auto", 700)]
)
def test_the_budget_is_what_stays_on_the_gpu(rig, budget, on_gpu):
    assert load(rig, weight_streaming_budget=budget).weight_streaming_budget_v2 == on_gpu


def test_streamed_weights_are_recorded_and_left_out_of_the_gpus(rig):
    options = LoadOptions(weight_streaming_budget="auto")
    engine = load(rig, weight_streaming_budget="auto")
    memory = engine_memory(rig.api, engine, 2000, 716, options)
    assert (memory.weights_bytes, memory.streaming) == (716, WeightStreaming(1000, 700, 64, "auto"))
    assert engine_memory(rig.api, engine, 2000, 0, options).weights_bytes == 700
    assert "300 B of the 1000 B" in engine_notices(rig.api, engine, (), options)[0].replace(",", "")
    assert loaded_as(StudyData("x", memory=memory, dla_core=1)) == LoadOptions(False, 1, 700)


@pytest.mark.parametrize(("streamable", "automatic"), [(3 * GIB, 5 * GIB // 2), (7 * GIB, 7 * GIB)])
def test_an_automatic_budget_that_the_binding_cut_to_32_bits_is_restored(rig, streamable, automatic):
    rig.engine.streamable_weights_size = streamable
    rig.engine.get_weight_streaming_automatic_budget.return_value = (automatic + 2**31) % 2**32 - 2**31
    assert load(rig, weight_streaming_budget="auto").weight_streaming_budget_v2 == automatic


def test_an_automatic_budget_that_cannot_be_known_is_refused(rig):
    rig.engine.streamable_weights_size = 14 * GIB
    with pytest.raises(SetupError, match=r"32 bits.*a size or a share"):
        load(rig, weight_streaming_budget="auto")


def test_a_budget_that_tensorrt_ignores_is_an_error(rig):
    type(rig.engine).weight_streaming_budget_v2 = property(lambda _: 0, lambda *_: None)
    with pytest.raises(RunError, match="Give a lower weight_streaming_budget"):
        load(rig, weight_streaming_budget=500)


def test_a_budget_with_nothing_to_stream_is_never_dropped_in_silence(rig):
    rig.engine.streamable_weights_size = 0
    with pytest.raises(InputError, match="Build it with weight_streaming"):
        load(rig, weight_streaming_budget="50%")
    engine = load(rig, weight_streaming_budget="50%", built_here=True)
    assert "had no effect" in engine_notices(rig.api, engine, (), LoadOptions(True, None, "50%"))[0]
    rig.api.has_streaming_budget = False
    with pytest.raises(SetupError, match="later releases of TensorRT 10, TensorRT 11 and TensorRT-RTX"):
        load(rig, weight_streaming_budget="50%")


def test_only_an_engine_that_was_built_here_may_run_host_code(rig, monkeypatch):
    monkeypatch.delenv("TRTLAB_ALLOW_HOST_CODE", raising=False)
    load(rig)
    assert not rig.runtime.engine_host_code_allowed
    load(rig, built_here=True)
    assert rig.runtime.engine_host_code_allowed


@pytest.mark.parametrize(
    ("cores", "error", "said"),
    [(0, SetupError, "no DLA core on this machine"), (1, InputError, "from 0 to 0")],
)
def test_a_dla_core_must_exist(rig, monkeypatch, cores, error, said):
    rig.api.compiles_at_run_time = False
    device = SimpleNamespace(num_DLA_cores=cores)
    monkeypatch.setattr(rig.api.trt, "Runtime", lambda _: device)
    with pytest.raises(error, match=said):
        load(rig, dla_core=1)
    device.num_DLA_cores = 2
    load(rig, dla_core=1)
    assert rig.runtime.DLA_core == 1
