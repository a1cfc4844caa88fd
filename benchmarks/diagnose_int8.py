"""What `trtlab.diagnose` finds in INT8: in models with a planted outlier, and in MiniLM with real weights.

    python benchmarks/diagnose_int8.py [planted] [minilm] [--seeds 10]

It needs no GPU, so every figure is the CPU's. MiniLM needs huggingface_hub, tokenizers and a network.
Each cure is checked apart from the search: `trtlab.convert` writes the model that a build would parse, and
ONNX Runtime runs it on data that neither the calibration nor the search saw. The floor is the same number
of nodes, drawn at random. A model wrote the sentences in sentences.txt.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

sys.path.insert(0, str(Path(__file__).parents[1]))

import trtlab
from tests.planted import INT8_FAULTS, PROFILE, planted, sample
from trtlab.capture.shared.output_error import output_error
from trtlab.core.study.accuracy import OutputError

Samples = list[dict[str, Any]]

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_PROFILE = {"batch_size": (1, 1, 8), "sequence_length": (1, 16, 128)}
TARGET_COSINE = 0.99
#: An error at right angles to the output lowers the cosine to 0.99 when it is this large.
MINILM_TOLERANCE = 0.14
#: With no outlier, the planted models' error in INT8 is about 0.04.
PLANTED_TOLERANCE = 0.1
QUIET: dict[str, Any] = {"precision": "int8", "backend": "cpu", "progress": False}


def outputs(path: Path, samples: Samples) -> list[Any]:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return [session.run(None, feeds)[0] for feeds in samples]


def converted_errors(
    path: Path, profile: Any, kept: list[str], calibration: Samples, samples: Samples
) -> list[OutputError]:
    target = path.with_name("int8.onnx")
    trtlab.convert(
        path, target, profile, precision="int8", progress=False, keep_fp32=kept, calibration=calibration
    )
    pairs = zip(outputs(target, samples), outputs(path, samples), strict=True)
    return [output_error("", got, expected) for got, expected in pairs]


def run_planted(folder: Path, seeds: int) -> bool:
    calibration = [sample(seed) for seed in range(16)]
    unseen = [sample(seed) for seed in range(100, 104)]
    all_met = True
    for fault, (kind, _) in INT8_FAULTS.items():
        named = 0
        worst = 0.0
        most_kept = 0
        for seed in range(seeds):
            model = planted(fault, seed=seed)
            path = model.save(folder)
            found = trtlab.diagnose(
                path,
                PROFILE,
                inputs=calibration[:4],
                calibration=calibration,
                tolerance=PLANTED_TOLERANCE,
                **QUIET,
            )
            first = found.causes.iloc[0]
            named += (first["kind"], first["module"]) == (kind, model.modules[0])
            errors = converted_errors(path, PROFILE, found.keep_fp32, calibration, unseen)
            worst = max(worst, *(error.rel_error or np.inf for error in errors))
            most_kept = max(most_kept, len(found.keep_fp32))
        print(
            f"{fault}: first cause right in {named} of {seeds}, at most {most_kept} nodes kept, worst error "
            f"on unseen data {worst:.3f} (tolerance {PLANTED_TOLERANCE})"
        )
        all_met &= named == seeds and worst <= PLANTED_TOLERANCE
    return all_met


def minilm(folder: Path) -> tuple[Path, Samples]:
    """The published export has opset 11, and scales by channel need 13."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    path = folder / "minilm.onnx"
    published = onnx.load(hf_hub_download(MINILM, "onnx/model.onnx"))
    onnx.save(onnx.version_converter.convert_version(published, 13), path)
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    samples = []
    for sentence in Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines():
        ids = np.array([tokenizer.encode(sentence).ids], np.int64)
        samples.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids})
    return path, samples


def run_minilm(folder: Path) -> bool:
    path, samples = minilm(folder)
    calibration, unseen = samples[:32], samples[32:]
    started = time.perf_counter()
    found = trtlab.diagnose(
        path, MINILM_PROFILE, inputs=calibration, calibration=calibration, tolerance=MINILM_TOLERANCE, **QUIET
    )
    seconds = time.perf_counter() - started
    print(found)
    ranked = found.tensors.dropna(subset="sensitivity").sort_values("sensitivity", ascending=False)
    print(ranked[["node", "sensitivity"]].head(12).to_string(index=False))

    products = set(ranked[ranked.op == "MatMul"].node)
    print(
        f"\nMiniLM: {seconds:.0f} s, {len(found.keep_fp32)} nodes kept, "
        f"{len(products.difference(found.keep_fp32))} of {len(products)} MatMuls still quantized"
    )
    drawn = np.random.default_rng(0).choice(sorted(ranked.node), len(found.keep_fp32), replace=False)
    least = {}
    for label, kept in (("plain", []), ("random nodes", drawn.tolist()), ("mended", found.keep_fp32)):
        errors = converted_errors(path, MINILM_PROFILE, kept, calibration, unseen)
        cosines = [error.cosine or 0.0 for error in errors]
        least[label] = min(cosines)
        print(
            f"{label:>12}: cosine on {len(unseen)} unseen sentences, "
            f"least {min(cosines):.4f}, mean {np.mean(cosines):.4f}"
        )
    return least["mended"] >= TARGET_COSINE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=["planted", "minilm"])
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        if "planted" in arguments.parts:
            all_met &= run_planted(Path(folder), arguments.seeds)
        if "minilm" in arguments.parts:
            all_met &= run_minilm(Path(folder))
    print("All targets met." if all_met else "A target was missed.")
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
