"""The table of which runtime has which option, against the real bindings of each."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from trtlab.capture.worker.tensorrt.availability import RUNTIMES, RUNTIMES_WITH

LOOK = """
import importlib, json, sys
from trtlab.capture.worker.tensorrt.availability import members
from trtlab.capture.worker.tensorrt.compat import Api
api = Api(importlib.import_module(sys.argv[1]))
enums = ("BuilderFlag", "PreviewFeature", "TacticSource", "HardwareCompatibilityLevel")
names = [name for enum in enums for name in members(api, enum)]
if api.has_streaming_budget:
    names.append("weight_streaming_budget")
if api.has_tiling:
    names.append("tiling_optimization_level")
if not api.compiles_at_run_time and hasattr(api.trt.Runtime, "DLA_core"):
    names.append("dla_core")
print(json.dumps([api.trt.__version__, names]))
"""
IN_ALL = {
    *("DEBUG", "REFIT", "DISABLE_TIMING_CACHE", "TF32", "SPARSE_WEIGHTS", "SAFETY_SCOPE", "DIRECT_IO"),
    *("EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS", "NONE"),
}


def look(module, environment=None):
    printed = subprocess.check_output([sys.executable, "-c", LOOK, module], env=environment, text=True)
    version, names = json.loads(printed)
    return version, set(names)


def listed_for(runtime):
    assert runtime in RUNTIMES
    return IN_ALL | {name for name, runtimes in RUNTIMES_WITH.items() if runtime in runtimes}


@pytest.mark.parametrize(("release", "runtime"), [("10.0", "10.0"), ("10.16", "10.16"), ("11.4", "11")])
def test_the_table_is_that_of_the_bindings(release, runtime):
    folder = Path(os.environ.get("TRTLAB_BINDINGS", ".cache/bindings")).absolute() / release
    if not (folder / f"{sys.implementation.cache_tag}.done").exists():
        pytest.skip("run scripts/fetch-bindings first")
    paths = {
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        "LD_LIBRARY_PATH": str(folder / "empty"),
    }
    _, names = look("tensorrt_bindings", os.environ | paths)
    assert names == listed_for(runtime)


@pytest.mark.parametrize(
    ("module", "release", "runtime"), [("tensorrt", "8.6", "8.6"), ("tensorrt_rtx", "1.6", "RTX")]
)
def test_the_table_is_that_of_the_installed_runtime(module, release, runtime):
    pytest.importorskip(module)
    version, names = look(module)
    if not version.startswith(release):
        pytest.skip(f"the table is for {release}")
    assert names == listed_for(runtime)
