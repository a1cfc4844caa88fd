"""Faults and kinds of engine that only TensorRT 10 and 11 give, injected through a stand-in for an engine.

The enums, the logger and `Api` are TensorRT-RTX's own. tests/gpu/test_engine_kinds.py runs real engines.
"""

import ctypes
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

from trtlab.capture.shared.loading_options import LoadOptions
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.capture.worker.tensorrt.compat import Api, ContextOptions
from trtlab.capture.worker.tensorrt.engine import (
    deserialize,
    engine_memory,
    engine_notices,
    inspect,
    io_specs,
)
from trtlab.capture.worker.tensorrt.running.buffers import Buffers
from trtlab.capture.worker.tensorrt.running.execution import Execution
from trtlab.core.errors import InputError, RunError, ShapeRefusedError

trt = pytest.importorskip("tensorrt_rtx")

DIMS = (1, 3, 2, 2)
RESERVED = 4096
X = np.arange(12, dtype=np.float16).reshape(DIMS)
SHAPE_FAULTS = {
    "8.6": "7: [shapeMachine.cpp::executeContinuation::864] Error Code 7: Internal Error (reshaping failed)",
    "early 10": "IExecutionContext::enqueueV3: Error Code 7: Internal Error (reshape would change volume "
    "3 to 2 Instruction: RESHAPE_ZERO_IS_PLACEHOLDER{3} {1 2}.)",
    "late 10": "IExecutionContext::enqueueV3: Error Code 7: Internal Error (Reshape dimension of -1 has no "
    "solution. In executeReshape at /_src/runtime/core/shapeMachine.cpp:339)",
}


class Rig:
    """An engine from x to y, whose "device" is the host's memory."""

    def __init__(self):
        self.api = Api(trt)
        self.log = Log(trt)
        self.addresses = {}
        blocks = []
        self.context = context = Mock(
            active_optimization_profile=0, nvtx_verbosity=trt.ProfilingVerbosity.DETAILED
        )
        context.get_tensor_shape.return_value = DIMS
        context.update_device_memory_size_for_shapes.return_value = 1024
        context.set_tensor_address = self.addresses.setdefault
        self.engine = engine = Mock(
            num_io_tensors=2,
            num_optimization_profiles=2,
            device_memory_size_v2=RESERVED,
            streamable_weights_size=0,
            refittable=False,
            profiling_verbosity=trt.ProfilingVerbosity.DETAILED,
            get_tensor_name="xy".__getitem__,
            get_tensor_mode={"x": trt.TensorIOMode.INPUT, "y": trt.TensorIOMode.OUTPUT}.get,
        )
        engine.create_execution_context.return_value = context
        engine.get_tensor_shape.return_value = DIMS
        engine.get_tensor_profile_shape.return_value = [DIMS] * 3
        engine.get_tensor_dtype.return_value = trt.DataType.HALF
        engine.get_tensor_format.return_value = trt.TensorFormat.LINEAR
        engine.get_device_memory_size_for_profile_v2.return_value = RESERVED
        engine.get_aliased_input_tensor.return_value = None
        engine.is_shape_inference_io.return_value = False

        def allocate(size):
            blocks.append(np.zeros(size, np.uint8))
            return blocks[-1].ctypes.data

        self.cuda = Mock(
            to_device=lambda address, source: ctypes.memmove(address, source.ctypes.data, source.size),
            to_host=lambda target, address: ctypes.memmove(target.ctypes.data, address, target.size),
        )
        self.meter = SimpleNamespace(allocate=allocate, free=lambda _: None, step=nullcontext)

    def execution(self):
        buffers = Buffers(self.cuda, self.meter)
        return Execution(self.api, self.log, self.cuda, buffers, self.engine, ContextOptions())

    def bound(self, profile=0):
        execution = self.execution()
        execution.bind(profile, {"x": DIMS}, {"x": X})
        return execution

    def fails(self, message, result=None):
        def call(*_):
            self.log.logger.log(trt.ILogger.Severity.ERROR, message)
            return result

        return call


@pytest.fixture
def rig():
    return Rig()


def test_data_is_packed_and_unpacked_in_the_format_of_the_bound_profile(rig):
    formats = (trt.TensorFormat.LINEAR, trt.TensorFormat.HWC8)
    rig.engine.get_tensor_format = lambda _, profile: formats[profile]
    execution = rig.bound(1)
    assert execution.size(execution.inputs[0]) == 64
    assert list(np.frombuffer(ctypes.string_at(rig.addresses["x"], 8), np.float16)) == [0, 4, 8, 0]
    ctypes.memmove(rig.addresses["y"], rig.addresses["x"], 64)
    np.testing.assert_array_equal(execution.read_outputs()["y"], X)


@pytest.mark.parametrize(
    ("strides", "start"), [((8, 4, 2, 1), [0, 4, 1, 5, 2, 6]), ((8, 1, 4, 2), [0, 4, 8, 0, 1, 5])]
)
def test_the_strides_count_for_more_than_the_name_of_the_format(rig, strides, start):
    rig.engine.get_tensor_format.return_value = trt.TensorFormat.CHW2
    rig.context.get_tensor_strides.return_value = strides
    execution = rig.bound()
    assert list(np.frombuffer(ctypes.string_at(rig.addresses["x"], 12), np.float16)) == start
    ctypes.memmove(rig.addresses["y"], rig.addresses["x"], 32)
    np.testing.assert_array_equal(execution.read_outputs()["y"], X)


def test_an_output_that_updates_an_input_gets_its_address(rig):
    rig.engine.get_aliased_input_tensor.return_value = "x"
    execution = rig.bound()
    assert rig.addresses["y"] == rig.addresses["x"]
    np.testing.assert_array_equal(execution.read_outputs()["y"], X)
    assert (
        '"y" update inputs in place'
        in engine_notices(rig.api, rig.engine, execution.outputs, LoadOptions())[0]
    )


@pytest.mark.parametrize("logged", SHAPE_FAULTS.values(), ids=SHAPE_FAULTS)
def test_a_condition_on_shapes_that_fails_at_the_run_refuses_only_that_shape(rig, logged):
    rig.context.execute_async_v3 = rig.fails(logged, False)
    with pytest.raises(ShapeRefusedError, match="cannot run at x:1x3x2x2") as caught:
        rig.bound().run()
    assert "/_src" not in str(caught.value)


def test_another_failure_of_the_run_is_not_blamed_on_the_shape(rig):
    rig.context.execute_async_v3 = rig.fails("Cuda Runtime (an illegal instruction was encountered)", False)
    with pytest.raises(RunError, match="illegal instruction"):
        rig.bound().run()


def test_a_refused_shape_does_not_cost_later_shapes_their_activation_figure(rig):
    execution = rig.execution()
    sizing = rig.context.update_device_memory_size_for_shapes
    sizing.side_effect = rig.fails(SHAPE_FAULTS["late 10"], 0)
    with pytest.raises(ShapeRefusedError, match="no solution"):
        execution.bind(0, {"x": DIMS}, {"x": X})
    sizing.side_effect = None
    execution.bind(0, {"x": DIMS}, {"x": X})
    assert execution.activation_bytes == 1024


def test_activation_memory_that_is_refused_is_never_reported_or_run_on(rig):
    refuse = rig.fails("setDeviceMemoryV2: The provided memory size is too small.")
    rig.context.set_device_memory.side_effect = lambda _, size: size < RESERVED and refuse()
    assert rig.bound().activation_bytes is None
    assert rig.context.set_device_memory.call_args.args[1] == RESERVED
    rig.context.set_device_memory.side_effect = refuse
    with pytest.raises(RunError, match="too small"):
        rig.bound()


def test_a_profile_switch_that_raises_and_an_allocator_that_is_refused(rig):
    rig.context.set_optimization_profile_async.side_effect = RuntimeError
    with pytest.raises(RunError, match="switch to profile 1"):
        rig.bound(1)
    rig.context.get_tensor_shape.return_value = (1, -1, 2, 2)
    rig.context.set_output_allocator.return_value = False
    with pytest.raises(RunError, match='allocator for "y"'):
        rig.bound()


def test_a_static_input_has_the_engines_dims_and_takes_no_others(rig):
    execution = rig.execution()
    execution.bind(0, {"x": tuple(range(12))}, {"x": X})
    assert execution.size(execution.inputs[0]) == X.nbytes
    with pytest.raises(ShapeRefusedError, match='takes "x" as 1x3x2x2, and not 2x3x2x2'):
        execution.bind(0, {"x": (2, 3, 2, 2)}, {"x": np.concatenate([X, X])})


def test_a_dim_that_only_a_later_profile_varies_is_dynamic(rig):
    rig.engine.get_tensor_profile_shape.return_value = [DIMS, DIMS, (8, 3, 2, 2)]
    assert io_specs(rig.api, rig.engine)[0][0].dims == (None, 3, 2, 2)


def test_timed_runs_have_plain_markers_and_the_inspector_has_all_detail(rig):
    context = rig.execution().context
    inspector = rig.engine.create_engine_inspector()
    inspector.get_engine_information = lambda _: context.nvtx_verbosity.name
    assert inspect(rig.api, rig.engine, context) == "DETAILED"
    assert context.nvtx_verbosity == trt.ProfilingVerbosity.LAYER_NAMES_ONLY


def test_host_code_runs_only_when_it_is_allowed(rig, monkeypatch):
    refuse = rig.fails(
        "Cannot deserialize engine with lean runtime since IRuntime::getEngineHostCodeAllowed() is false."
    )
    runtime = SimpleNamespace(engine_host_code_allowed=False)
    runtime.deserialize_cuda_engine = lambda _: rig.engine if runtime.engine_host_code_allowed else refuse()
    with pytest.raises(InputError, match="If you trust its source, set TRTLAB_ALLOW_HOST_CODE=1"):
        deserialize(rig.api, rig.log, runtime, b"", "x.engine", LoadOptions())
    monkeypatch.setenv("TRTLAB_ALLOW_HOST_CODE", "1")
    assert deserialize(rig.api, rig.log, runtime, b"", "x.engine", LoadOptions()) is rig.engine


def test_streamable_weights_go_to_the_gpu_while_loading_or_their_size_is_missing(rig):
    rig.engine.streamable_weights_size = 1000
    runtime = SimpleNamespace(deserialize_cuda_engine=lambda _: rig.engine)
    assert (
        deserialize(rig.api, rig.log, runtime, b"", "x.engine", LoadOptions()).weight_streaming_budget_v2
        == 1000
    )
    assert "all of them on the GPU" in engine_notices(rig.api, rig.engine, (), LoadOptions())[0]
    rig.api.has_engine_stats = rig.api.has_streaming_budget = False
    assert engine_memory(rig.api, rig.engine, 2000, 16, LoadOptions()).weights_bytes is None


@pytest.mark.parametrize(("stat", "said"), [(-1, None), (64, "engine was built"), (None, "may have been")])
def test_stripped_weights_are_told_of(rig, stat, said):
    rig.engine.refittable = True
    rig.api.has_engine_stats = stat is not None
    rig.engine.get_engine_stat.return_value = stat
    assert [said in notice for notice in engine_notices(rig.api, rig.engine, (), LoadOptions())] == [
        True
    ] * bool(said)
