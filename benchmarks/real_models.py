"""Public models with their real weights, and real inputs for them. They need the `zoo` extra and a network.

Each function takes the folder that keeps the exports, and gives the model's path and a list of samples.
"""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

Samples = list[dict[str, Any]]

SENTENCES = [
    "translate English to German: The house is wonderful, and the garden is larger than we had hoped.",
    "summarize: The committee met on Tuesday to discuss the budget, but no decision was reached by evening.",
    "A man is playing a guitar on the corner.",
    "Why does the engine give NaN in half precision?",
    "The train to Lyon leaves at 7:45 from platform 12.",
    "She measured the flour twice, then forgot the salt.",
    "Prices rose by 3.2% in March, the fastest pace since 2011.",
    "No.",
]
#: For checking a cure on data that the search never saw.
OTHER_SENTENCES = [
    "cola sentence: The books is on the table.",
    "Rivers carry sediment from the mountains to the sea, where it settles in layers. " * 6,
    "def add(a, b): return a + b",
    "Guten Morgen! Wie geht es Ihnen heute?",
    "1 2 3 4 5 6 7 8 9 10",
    "STOP!!! ... ???",
]
PHONEMES = "həlˈoʊ wˈɜːld."


def token_samples(repository: str, sentences: list[str], names: tuple[str, ...]) -> Samples:
    """Batches of two sentences, padded to the longer."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(repository)
    samples = []
    for start in range(0, len(sentences), 2):
        batch = tokenizer(sentences[start : start + 2], padding=True, return_tensors="np")
        samples.append({name: batch[name].astype(np.int64) for name in names})
    return samples


def text_encoder(folder: Path, repository: str, sentences: list[str] = SENTENCES) -> tuple[Path, Samples]:
    import transformers

    samples = token_samples(repository, sentences, ("input_ids", "attention_mask"))
    path = folder / f"{repository.split('/')[1]}-encoder.onnx"
    if not path.exists():
        loader: Any = transformers.AutoModel
        if "t5" in repository:
            loader = transformers.T5EncoderModel
        model = loader.from_pretrained(repository, attn_implementation="eager")
        _export(model, "last_hidden_state", samples[0], {0: "batch", 1: "sequence"}, path)
    return path, samples


def minilm(folder: Path) -> tuple[Path, Samples]:
    repository = "Xenova/all-MiniLM-L6-v2"
    samples = token_samples(repository, SENTENCES, ("input_ids", "attention_mask", "token_type_ids"))
    return Path(hf_hub_download(repository, "onnx/model.onnx")), samples


def resnet50(folder: Path) -> tuple[Path, Samples]:
    """Its input is the photograph that comes with matplotlib."""
    import transformers
    from matplotlib import cbook
    from PIL import Image

    with cbook.get_sample_data("grace_hopper.jpg") as file:
        pixels = np.asarray(Image.open(file).resize((224, 224))) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    samples = [{"pixel_values": pixels.transpose(2, 0, 1)[None].astype(np.float32)}]
    path = folder / "resnet-50-real.onnx"
    if not path.exists():
        model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
        _export(model, "logits", samples[0], {0: "batch"}, path)
    return path, samples


def kokoro(folder: Path, phonemes: str = PHONEMES) -> tuple[Path, Samples]:
    """The style vector is no real voice's: it is all zeros."""
    import json

    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    tokenizer = json.loads(Path(hf_hub_download(repository, "tokenizer.json")).read_text(encoding="utf-8"))
    ids = [tokenizer["model"]["vocab"][phoneme] for phoneme in phonemes]
    sample = {
        "input_ids": np.array([[0, *ids, 0]], np.int64),
        "style": np.zeros((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }
    return Path(hf_hub_download(repository, "onnx/model.onnx")), [sample]


def _export(model: Any, output: str, sample: dict[str, Any], dims: dict[int, str], path: Path) -> None:
    import torch

    class OneOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return self.model(**dict(zip(sample, inputs, strict=True)))[output]

    partial = path.with_suffix(".partial")
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            OneOutput().eval(),
            tuple(torch.from_numpy(array) for array in sample.values()),
            str(partial),
            input_names=list(sample),
            output_names=[output],
            dynamic_axes=dict.fromkeys(sample, dims),
            opset_version=17,
            dynamo=False,
        )
    partial.rename(path)
