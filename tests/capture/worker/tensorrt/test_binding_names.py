"""Every TensorRT name that capture calls exists in the bindings of 10 and 11, and takes those arguments.

Those releases' libraries cannot be installed without NVIDIA's own index, but their Python bindings can.
`scripts/fetch-bindings` puts them in TRTLAB_BINDINGS. They load against empty libraries, which is
enough to look at their classes.
"""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import trtlab.capture.worker
from trtlab.capture.worker.tensorrt.running.layouts import FORMATS
from trtlab.core.dtypes import canonical
from trtlab.core.options.declaration import arguments_of
from trtlab.core.options.settings import BuildSettings

CLASSES = {
    "builder": "Builder",
    "network": "INetworkDefinition",
    "parser": "OnnxParser",
    "config": "IBuilderConfig",
    "profile": "IOptimizationProfile",
    "tensor": "ITensor",
    "runtime": "Runtime",
    "engine": "ICudaEngine",
    "context": "IExecutionContext",
    "inspector": "EngineInspector",
    "runtime_config": "IRuntimeConfig",
    "error": "ParserError",
}
#: A name may be absent only where the features of `Api` keep it from being called.
CALLED_WHEN = {
    "NetworkDefinitionCreationFlag.STRONGLY_TYPED": "has_strong_types",
    "NetworkDefinitionCreationFlag.EXPLICIT_BATCH": "not has_strong_types",
    "PreviewFeature.PROFILE_SHARING_0806": "has_sharing_switch",
    "ParserError.node_name": "has_parser_node_names",
    "ParserError.node_operator": "has_parser_node_names",
    "IProgressMonitor": "has_progress_monitor",
    "IBuilderConfig.progress_monitor": "has_progress_monitor",
    "ExecutionContextAllocationStrategy": "has_shape_memory",
    "IExecutionContext.update_device_memory_size_for_shapes": "has_shape_memory",
    "ICudaEngine.create_execution_context_without_device_memory": "not has_shape_memory",
    "ICudaEngine.get_device_memory_size_for_profile": "has_shape_memory and not has_sized_memory",
    "ICudaEngine.get_device_memory_size_for_profile_v2": "has_sized_memory",
    "ICudaEngine.device_memory_size_v2": "has_sized_memory",
    "ICudaEngine.device_memory_size": "not has_sized_memory",
    "IExecutionContext.set_device_memory": "has_sized_memory",
    "IExecutionContext.device_memory": "not has_sized_memory",
    "ICudaEngine.get_engine_stat": "has_engine_stats",
    "EngineStat": "has_engine_stats",
    "ICudaEngine.get_tensor_profile_values": "has_profile_values",
    "ICudaEngine.get_profile_shape_input": "not has_profile_values",
    "Runtime.get_engine_validity": "has_validity_check",
    "Runtime.engine_header_size": "has_validity_check",
    "EngineInvalidityDiagnostics": "has_validity_check",
    "ICudaEngine.create_runtime_config": "compiles_at_run_time",
    "INetworkDefinition.mark_unfused_tensors_as_debug_tensors": "has_debug_tensors",
    "IExecutionContext.set_debug_listener": "has_debug_tensors",
    "IExecutionContext.unfused_tensors_debug_state": "has_debug_tensors",
    "IDebugListener": "has_debug_tensors",
    "ICudaEngine.get_aliased_input_tensor": "has_aliases",
    "ICudaEngine.streamable_weights_size": "has_streaming",
    "ICudaEngine.weight_streaming_budget_v2": "has_streaming_budget",
    "ICudaEngine.weight_streaming_scratch_memory_size": "has_streaming_budget",
    "ICudaEngine.get_weight_streaming_automatic_budget": "has_streaming_budget",
    "BuilderFlag.WEIGHT_STREAMING": "has_streaming",
    "BuilderFlag.INT8": "has_precision_flags",
    "BuilderFlag.OBEY_PRECISION_CONSTRAINTS": "has_precision_flags",
    "IBuilderConfig.int8_calibrator": "has_precision_flags",
    "IBuilderConfig.set_calibration_profile": "has_precision_flags",
    "ITensor.dynamic_range": "has_precision_flags",
    "ITensor.set_dynamic_range": "has_precision_flags",
    "OnnxParserFlag": "has_parser_flags",
    "OnnxParser.set_flag": "has_parser_flags",
    "TilingOptimizationLevel": "has_tiling",
    "IGpuAsyncAllocator": "has_async_allocator",
    "IRuntimeConfig": "compiles_at_run_time",
    "DynamicShapesKernelSpecializationStrategy": "compiles_at_run_time",
}
LOOK = """
import functools, importlib, json, re, sys
from trtlab.capture.worker.tensorrt.compat import Api
trt = importlib.import_module(sys.argv[1])
def find(name): return functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), trt)
missing = [name for name in sys.argv[2:] if find(name) is None]
def counts(name):
    lists = re.findall(r"^(?:\\d+\\. )?\\w+\\(self: [^,)]+(.*)\\) -> ", find(name).__doc__ or "", re.M)
    sizes = [(len(re.findall(r", \\w+: ", text)), text.count(" = ")) for text in lists]
    return [count for most, optional in sizes for count in range(most - optional, most + 1)]
takes = {name: counts(name) for name in sys.argv[2:] if "." in name and callable(find(name))}
features = {name: value for name, value in vars(Api(trt)).items() if isinstance(value, bool)}
found = {"version": trt.__version__, "missing": missing, "takes": takes, "features": features}
found |= {"formats": list(trt.TensorFormat.__members__), "types": list(trt.DataType.__members__)}
found["values_doc"] = find("ICudaEngine.get_tensor_profile_values").__doc__
print(json.dumps(found))
"""


def name_of(node):
    """`context.profiler` is `IExecutionContext.profiler`. None if it is not TensorRT's."""
    parts = [part.lstrip("_") for part in ast.unparse(node).split(".")]
    if not isinstance(node, ast.Attribute) or not all(map(str.isidentifier, parts)) or "__" in parts[-1]:
        return None
    if "trt" in parts[:-1]:
        return ".".join(parts[parts.index("trt") + 1 :])
    return f"{CLASSES[parts[-2]]}.{parts[-1]}" if parts[-2] in CLASSES else None


def source_nodes():
    capture = Path(trtlab.capture.worker.__file__).parent
    files = [path for path in capture.glob("tensorrt/**/*.py") if path.name != "inspection.py"]
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in [*files, capture / "service.py"]]
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.expr)]


def declared_names():
    """What the builder options set. The source names these in declarations, and not in calls."""
    for argument in arguments_of(BuildSettings):
        option = argument.option
        if option.builder_flag:
            yield f"BuilderFlag.{option.builder_flag}"
        if option.memory_pool:
            yield f"MemoryPoolType.{option.memory_pool}"
        if option.config_attribute:
            yield f"IBuilderConfig.{option.config_attribute}"


def called_names():
    return sorted({*filter(None, map(name_of, source_nodes())), *declared_names()})


def argument_counts():
    calls = [node for node in source_nodes() if isinstance(node, ast.Call) and name_of(node.func)]
    plain = [call for call in calls if not any(isinstance(argument, ast.Starred) for argument in call.args)]
    return {(name_of(call.func), len(call.args)) for call in plain}


def check(module, environment=None):
    command = [sys.executable, "-c", LOOK, module, *called_names()]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    condition = {
        name: CALLED_WHEN.get(name) or CALLED_WHEN.get(name.split(".")[0], "True")
        for name in found["missing"]
    }
    assert [name for name in found["missing"] if eval(condition[name], found["features"])] == []
    known = {(name, count) for name, count in argument_counts() if found["takes"].get(name)}
    assert len(known) > 30
    # Before 10 this call takes no allocation strategy, and `create_context` does not make it.
    known -= {("ICudaEngine.create_execution_context", 1)} if found["version"].startswith("8.") else set()
    assert [(name, count) for name, count in known if count not in found["takes"][name]] == []
    assert set(found["formats"]) <= FORMATS
    assert all(map(canonical, found["types"]))
    if found["features"]["has_profile_values"]:
        assert re.search(r"name: \S*[iI]nt.*, profile_index: str\)", found["values_doc"])
    return found


def test_the_search_finds_the_calls():
    names = called_names()
    assert len(names) > 80
    assert {"ParserError.func", "ParserError.file"} <= set(names)
    assert {"IExecutionContext.execute_async_v3", "ProfilingVerbosity.DETAILED", "ParserError.desc"} <= set(
        names
    )


def test_the_search_finds_the_calls_that_serving_makes_for_each_batch():
    source = Path(trtlab.capture.worker.__file__).parent / "tensorrt" / "serving" / "instance.py"
    calls = [node for node in ast.walk(ast.parse(source.read_text())) if isinstance(node, ast.Call)]
    found = {(name_of(call.func), len(call.args)) for call in calls if name_of(call.func)}
    assert found == {("IExecutionContext.set_input_shape", 2), ("IExecutionContext.set_tensor_address", 2)}
    assert found <= argument_counts()


@pytest.mark.parametrize("release", ["10.0", "10.16", "11.4"])
def test_names_exist_in_the_bindings(release):
    folder = Path(os.environ.get("TRTLAB_BINDINGS", ".cache/bindings")).absolute() / release
    if not (folder / f"{sys.implementation.cache_tag}.done").exists():
        assert "TRTLAB_BINDINGS" not in os.environ, f"{folder} is missing"
        pytest.skip("run scripts/fetch-bindings first")
    paths = {
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        "LD_LIBRARY_PATH": str(folder / "empty"),
    }
    found = check("tensorrt_bindings", os.environ | paths)
    assert found["version"].startswith(release)
    assert found["features"]["has_precision_flags"] == release.startswith("10")
    assert found["features"]["has_shape_memory"]


@pytest.mark.parametrize("module", ["tensorrt", "tensorrt_rtx"])
def test_names_exist_in_the_installed_runtime(module):
    pytest.importorskip(module)
    assert check(module)["features"]["compiles_at_run_time"] == (module == "tensorrt_rtx")
