"""The declared options, set in a real TensorRT-RTX builder config, which needs no GPU."""

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

READ_BACK = """
import json, sys
import tensorrt_rtx as trt
from trtlab.capture.worker.tensorrt.building.config import apply_settings
from trtlab.core.options.settings import BuildSettings

builder = trt.Builder(trt.Logger())
config = builder.create_builder_config()
apply_settings(trt, config, BuildSettings(**json.loads(sys.argv[1])))
print(json.dumps({
    "workspace": config.get_memory_pool_limit(trt.MemoryPoolType.WORKSPACE),
    "level": config.builder_optimization_level,
    "tf32": config.get_flag(trt.BuilderFlag.TF32),
    "sparse": config.get_flag(trt.BuilderFlag.SPARSE_WEIGHTS),
}))
"""


def config_with(**fields):
    printed = subprocess.check_output([sys.executable, "-c", READ_BACK, json.dumps(fields)], text=True)
    return json.loads(printed.splitlines()[-1])


@pytest.mark.skipif(find_spec("tensorrt_rtx") is None, reason="needs tensorrt-rtx")
def test_each_option_reaches_the_builder_config():
    default = config_with()
    assert (default["level"], default["tf32"], default["sparse"]) == (3, True, False)
    changed = config_with(workspace_bytes=1 << 20, optimization_level=0, tf32=False, sparsity="enable")
    assert changed == {"workspace": 1 << 20, "level": 0, "tf32": False, "sparse": True}
