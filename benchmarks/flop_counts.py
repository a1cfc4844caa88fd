"""trtlab's FLOPs against those of PyTorch's flop counter, for each model of tests/zoo and both exporters.

    python benchmarks/flop_counts.py [FOLDER] [--names resnet vit]

It needs the `zoo` extra. FOLDER keeps the exports, and TRTLAB_TEST_LARGE=1 takes the models at full size.
PyTorch counts only matrix products, convolutions and attention, so those are what is compared. The last
columns are trtlab's sum over all operators, and the CPU time that it takes to count one shape.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import onnx
import onnxruntime
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.zoo import EXPORTERS, LARGE, PROFILES, architectures, exported
from trtlab.core.dims.shapes import Dims
from trtlab.network.model_file import read_model, read_whole_model
from trtlab.network.work.counter import WorkCounter
from trtlab.network.work.products import PRODUCT_RULES

TOLERANCE = 0.02


def pytorch_flops(recipe: architectures.Recipe) -> int:
    """The counter does not see the CPU's fused attention, so the plain one is forced."""
    examples = [example for example, _ in recipe.inputs.values()]
    counter = FlopCounterMode(display=False)
    with sdpa_kernel(SDPBackend.MATH), counter:
        recipe.module.eval()(*examples)
    return counter.get_total_flops()


def range_dims(path: Path, recipe: architectures.Recipe) -> dict[str, Dims]:
    """The real length of each Range. In a study such dims come from the measured run."""
    model = read_whole_model(path)
    names = [node.output[0] for node in model.graph.node if node.op_type == "Range"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    arrays = session.run(names, {name: example.numpy() for name, (example, _) in recipe.inputs.items()})
    return {name: array.shape for name, array in zip(names, arrays, strict=True)}


def compare(folder: str, name: str) -> bool:
    """Print a row for each exporter, and tell whether both are within the tolerance."""
    torch.manual_seed(0)  # As for the export, since the weights decide how long VITS speaks.
    recipe = getattr(architectures, name)(LARGE)
    expected = pytorch_flops(recipe)
    shape = {key: tuple(example.shape) for key, (example, _) in recipe.inputs.items()}
    passed = True
    for exporter in EXPORTERS:
        path = exported(folder, name, exporter)
        counter = WorkCounter(read_model(path, weights=False))
        observed = {}
        if None in counter.work_at(shape).elements:
            observed = range_dims(path, recipe)
        start = time.process_time()
        work = counter.work_at(shape, observed)
        milliseconds = 1000 * (time.process_time() - start)

        pairs = list(zip(counter.graph.nodes, work.flops, strict=True))
        products = sum(flops or 0 for node, flops in pairs if node.op in PRODUCT_RULES)
        whole = sum(flops or 0 for _, flops in pairs)
        difference = products / expected - 1
        uncounted = work.flops.count(None)
        print(
            f"| {name} | {exporter} | {expected:,} | {products:,} | {difference:+.2%} | {whole:,} "
            f"| {whole / expected - 1:+.1%} | {uncounted} of {len(pairs)} | {milliseconds:.0f} |"
        )
        if abs(difference) > TOLERANCE or uncounted:
            passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=os.environ.get("TRTLAB_TEST_MODELS"))
    parser.add_argument("--names", nargs="+", choices=list(PROFILES), default=list(PROFILES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Model | Exporter | PyTorch | Like for like | Off by | All operators | Above | Uncounted | ms |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        results = [compare(arguments.folder or scratch, name) for name in arguments.names]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
