"""Every TensorRT name that capture calls exists in the real bindings of TensorRT 10 and 11.

Those releases' libraries cannot be installed without NVIDIA's own index, but their Python bindings can.
`scripts/fetch-bindings` puts them in TRTLAB_BINDINGS. They load against empty libraries, which is
enough to look at their classes.
"""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import trtlab.capture

CLASSES = {
    "builder": "Builder", "network": "INetworkDefinition", "parser": "OnnxParser", "config": "IBuilderConfig",
    "profile": "IOptimizationProfile", "tensor": "ITensor", "runtime": "Runtime", "engine": "ICudaEngine",
    "context": "IExecutionContext", "inspector": "EngineInspector", "runtime_config": "IRuntimeConfig",
    "error": "ParserError",
}  # fmt: skip
#: A name may be absent only where the features of `Api` keep it from being called.
CALLED_WHEN = {
    "BuilderFlag.FP16": "has_precision_flags",
    "NetworkDefinitionCreationFlag.STRONGLY_TYPED": "has_strong_types",
    "NetworkDefinitionCreationFlag.EXPLICIT_BATCH": "not has_strong_types",
    "PreviewFeature.PROFILE_SHARING_0806": "has_sharing_switch",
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
    "IRuntimeConfig": "compiles_at_run_time",
    "DynamicShapesKernelSpecializationStrategy": "compiles_at_run_time",
}
LOOK = """
import functools, importlib, json, sys
from trtlab.capture.tensorrt.compat import Api
trt = importlib.import_module(sys.argv[1])
def find(name): return functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), trt)
missing = [name for name in sys.argv[2:] if find(name) is None]
features = {name: value for name, value in vars(Api(trt)).items() if isinstance(value, bool)}
print(json.dumps({"version": trt.__version__, "missing": missing, "features": features}))
"""


def called_names():
    capture = Path(trtlab.capture.__file__).parent
    files = [path for path in capture.glob("tensorrt/*.py") if path.name != "inspection.py"]
    names = set()
    for path in [*files, capture / "service.py"]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            parts = (
                [part.lstrip("_") for part in ast.unparse(node).split(".")]
                if isinstance(node, ast.Attribute)
                else []
            )
            if not all(part.isidentifier() for part in parts) or "version__" in parts:
                continue
            if "trt" in parts[:-1]:
                names.add(".".join(parts[parts.index("trt") + 1 :]))
            elif len(parts) > 1 and parts[-2] in CLASSES:
                names.add(f"{CLASSES[parts[-2]]}.{parts[-1]}")
    return sorted(names)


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
    return found


def test_the_search_finds_the_calls():
    names = called_names()
    assert len(names) > 80
    assert {"IExecutionContext.execute_async_v3", "ProfilingVerbosity.DETAILED", "ParserError.desc"} <= set(
        names
    )


@pytest.mark.parametrize("release", ["10.0", "10.16", "11.4"])
def test_names_exist_in_the_bindings(release):
    folder = Path(os.environ.get("TRTLAB_BINDINGS", ".cache/bindings")).absolute() / release
    if not folder.is_dir():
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
