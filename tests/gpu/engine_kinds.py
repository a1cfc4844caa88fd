"""Builds engines as other tools do. Run as a module, so that the tests' process stays off the GPU.

Usage: python -m tests.gpu.engine_kinds MODULE FOLDER. A kind that the runtime cannot build leaves no file.
"""

import importlib
import json
import sys
from pathlib import Path

from tests import models

IMAGE = (2, 5, 3, 7)
VOLUME = (2, 5, 2, 3, 7)
#: Each format's type in ONNX's syntax, its dims, and the channels that it stores.
FORMATS = {
    "CHW2": ("float16", IMAGE, 6),
    "CHW4": ("float16", IMAGE, 8),
    "CHW32": ("float", IMAGE, 32),
    "HWC": ("float", IMAGE, 5),
    "HWC8": ("float16", IMAGE, 8),
    "HWC16": ("float16", IMAGE, 16),
    "CDHW32": ("float16", VOLUME, 32),
    "DHWC": ("float", VOLUME, 5),
    "DHWC8": ("float16", VOLUME, 8),
}
EDGES = """edges (float[n, m] x, float[n, 2] tail) => (float[n, k] y, int64[2] dims) {
    y = Concat<axis = 1>(x, tail)
    dims = Shape(y)
}"""
#: The first profile is static, and the second allows an empty x.
EDGE_PROFILES = [
    {"x": [(1, 3)] * 3, "tail": [(1, 2)] * 3},
    {"x": [(2, 0), (2, 3), (4, 5)], "tail": [(2, 2), (2, 2), (4, 2)]},
]
WEIGHTED = """weighted (float[1, 4] x) => (float[1, 2] y) <float[4, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}> {
    y = MatMul(x, w)
}"""


def format_model(names):
    """Each format is read into a linear output and written from a linear input, so no two faults cancel."""
    inputs = []
    outputs = []
    nodes = []
    for name in names:
        kind = f"{FORMATS[name][0]}{list(FORMATS[name][1])}"
        for source, target in ((f"x_{name}", f"from_{name}"), (f"to_{name}", f"y_{name}")):
            inputs.append(f"{kind} {source}")
            outputs.append(f"{kind} {target}")
            nodes.append(f"{target} = Relu({source})")
    return f"formats ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {' '.join(nodes)} }}"


def main(module, folder):
    trt = importlib.import_module(module)
    logger = trt.Logger()
    builder = trt.Builder(logger)
    is_old = trt.__version__.startswith("8.")

    def build(kind, text, profiles=(), flag=None):
        if flag and not hasattr(trt.BuilderFlag, flag):
            return False
        creation = trt.NetworkDefinitionCreationFlag
        network = builder.create_network(1 if is_old else 1 << int(creation.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, logger)
        assert parser.parse(models.parse(text).SerializeToString())
        config = builder.create_builder_config()
        config.builder_optimization_level = 0
        config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
        if is_old:
            config.set_flag(trt.BuilderFlag.FP16)
            config.set_preview_feature(trt.PreviewFeature.PROFILE_SHARING_0806, True)
        if flag:
            config.set_flag(getattr(trt.BuilderFlag, flag))
        inputs = map(network.get_input, range(network.num_inputs))
        for tensor in [*inputs, *map(network.get_output, range(network.num_outputs))]:
            if tensor.name.startswith(("x_", "y_")):
                tensor.allowed_formats = 1 << int(getattr(trt.TensorFormat, tensor.name[2:]))
        for ranges in profiles:
            profile = builder.create_optimization_profile()
            for name, ends in ranges.items():
                profile.set_shape(name, *ends)
            config.add_optimization_profile(profile)
        plan = builder.build_serialized_network(network, config)
        if plan is not None and kind:
            (folder / f"{kind}.engine").write_bytes(memoryview(plan))
        return plan is not None

    names = list(FORMATS)
    if not build("formats", format_model(names)):
        names = [name for name in names if build(None, format_model([name]))]
        if names:
            build("formats", format_model(names))
    (folder / "formats.json").write_text(json.dumps(names))
    build("edges", EDGES, EDGE_PROFILES)
    build("stripped", WEIGHTED, flag="STRIP_PLAN")
    build("streaming", WEIGHTED, flag="WEIGHT_STREAMING")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
