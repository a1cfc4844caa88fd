"""The ledger against the driver, liveness against TensorRT, and tensors' dims against ONNX Runtime.

    python benchmarks/memory_accounting.py [--backend tensorrt|rtx] [--level N] [--model NAME ...]

The targets: dims known for 99% of the activations, none that ONNX Runtime contradicts, and on
TensorRT-RTX a ledger within 2% of the driver's figure. It exits with 1 if one is missed.
"""

from __future__ import annotations

import argparse
import math
import sys
from collections import Counter
from typing import Any

import bench
import onnx
import onnxruntime

import trtlab
from trtlab.core.dims.shapes import parse_shape
from trtlab.network import samples
from trtlab.network.feeds import make_feeds
from trtlab.network.signature import model_inputs

#: Each has its profile, a shape whose dims all differ so that none can pass for another, and its max shape.
MODELS: dict[str, Any] = {
    "resnet50": (
        bench.MODELS["resnet50"],
        {"batch": (1, 16, 64)},
        [{"batch": 5}, {"batch": 64}],
    ),
    "bert-base": (
        bench.MODELS["bert-base"],
        {"batch": (1, 8, 32), "sequence": (16, 128, 512)},
        ["ids:5x72", "ids:32x512"],
    ),
    "unet": (
        lambda: samples.unet(4, 32),
        {"batch": (1, 2, 8), "height": (64, 256, 512), "width": (64, 256, 512)},
        ["image:5x3x112x208", "image:8x3x512x512"],
    ),
}


def same_values(model: onnx.ModelProto, study: trtlab.Study) -> dict[str, str]:
    """The ONNX tensor that each engine tensor provably is. A name proves nothing.

    It must be the one output of a layer that alone does some ONNX nodes, of which one result is used outside.
    """
    nodes = {node.name: node for node in model.graph.node}
    layers = study.layers
    listed = Counter(name for names in layers.onnx_nodes for name in set(names))
    found = {}
    for names, outputs in zip(layers.onnx_nodes, layers.outputs, strict=True):
        own = {name for name in names if name in nodes}
        outside = {tensor for name, node in nodes.items() if name not in own for tensor in node.input}
        outside |= {value.name for value in model.graph.output}
        results = {tensor for name in own for tensor in nodes[name].output} & outside
        if len(outputs) == len(results) == 1 and all(listed[name] == 1 for name in own):
            found[outputs[0]] = results.pop()
    return found | {value.name: value.name for value in model.graph.output}


def check_dims(model: onnx.ModelProto, study: trtlab.Study, shape: str) -> tuple[int, list[str]]:
    """How many tensors were compared, and those whose element count differs. Their layouts may."""
    pairs = same_values(model, study)
    ours = study.tensors_at(shape).set_index("name").dims
    feeds = make_feeds(model_inputs(model), parse_shape(shape))
    extra = set(pairs.values()) - {value.name for value in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in extra)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    theirs = dict(zip(pairs, session.run(list(pairs.values()), feeds), strict=True))
    wrong = [
        f"{name} {ours[name]} {array.shape}"
        for name, array in theirs.items()
        if math.prod(ours[name]) != array.size
    ]
    return len(pairs), wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--level", type=int, help="the builder's optimisation level")
    parser.add_argument("--model", action="append", choices=MODELS)
    parser.add_argument("--keep", metavar="PREFIX", help="save each study as PREFIXNAME.trtlab")
    arguments = parser.parse_args()
    met = True
    for name in arguments.model or MODELS:
        make, profile, shapes = MODELS[name]
        model = make()
        options = {"backend": arguments.backend, "optimization_level": arguments.level}
        study = trtlab.explore(
            model, profile, shapes=shapes, precision="fp16", concrete_dims=True, progress=False, **options
        )
        if arguments.keep:
            study.save(f"{arguments.keep}{name}.trtlab")
        ledger = study.ledger()
        compared, wrong = check_dims(model, study, ledger["shape"][0])
        activations = (study.lifetimes().role == "activation").sum()
        print(f"\n{name}: {study.source}; driver's figure {ledger.attrs['origin']['driver_bytes']}")
        print(f"dims known for {ledger.known_share.min():.1%} of {activations} activations;", end=" ")
        print(f"{compared} compared with ONNX Runtime, {len(wrong)} differ", *wrong, sep="\n  ")
        table = (ledger.filter(like="_bytes") / 2**20).rename(
            columns=lambda name: name.replace("_bytes", ", MiB")
        )
        table["unexplained, % of the driver's"] = 100 * ledger.unexplained_bytes / ledger.driver_bytes
        table["live peak / TensorRT's"] = ledger.live_peak_bytes / ledger.activation_bytes
        print(table.set_index(ledger["shape"]).round(2).T.to_string())
        adds_up = (ledger.unexplained_bytes.abs() <= 0.02 * ledger.driver_bytes).all()
        dims_are_right = ledger.known_share.min() >= 0.99 and not wrong
        ledger_is_right = adds_up or "RTX" not in study.source
        met &= bool(dims_are_right and ledger_is_right)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
