"""What a study of one of the zoo's models must show, on any backend."""

import math

import trtlab
from tests.zoo import LARGE, PROFILES

WIDTHS = {"minilm": 384, "gpt2": 768, "whisper": 384} if LARGE else {"minilm": 64, "gpt2": 64, "whisper": 64}
WORDS, BLOCKS, QUERIES = (50257, 12, 100) if LARGE else (1000, 3, 20)
#: How many numbers the outputs hold for one sample, given a row of a frame.
OUTPUTS = {
    "resnet": lambda row: 1000,
    "vit": lambda row: 1000,
    "minilm": lambda row: WIDTHS["minilm"],
    "gpt2": lambda row: row.sequence * WORDS + 2 * BLOCKS * (row.past + row.sequence) * WIDTHS["gpt2"],
    "whisper": lambda row: 1500 * WIDTHS["whisper"],
    "detr": lambda row: QUERIES * (92 + 4),
    "unet": lambda row: 2 * row.height * row.width,
}


def ends(profile):
    """A profile's distinct min, opt and max, by dim."""
    spread = {dim: sizes if isinstance(sizes, tuple) else (sizes,) * 3 for dim, sizes in profile.items()}
    return [dict(zip(spread, end, strict=True)) for end in dict.fromkeys(zip(*spread.values(), strict=True))]


def check_study(study, name, folder):
    latency, timings = study.latency, study.timings
    assert list(latency.columns[2 : latency.columns.get_loc("point")]) == list(PROFILES[name])
    assert (latency.median_ms > 0).all()
    assert latency["shape"].str.len().max() < 120
    assert timings["shape"].nunique() == len(latency)
    assert timings.order.notna().all(), "every timed layer is in the table"

    for row in study.memory.itertuples():
        dims = study.tensors_at(row.shape).set_index("name").dims
        if name == "vits":
            assert row.output_bytes == 4 * math.prod(dims["waveform"]) >= 4 * 256 * row.phonemes
        else:
            assert row.output_bytes == 4 * row.batch * OUTPUTS[name](row)
        if name == "gpt2":
            assert f"attention_mask:{row.batch}x{row.past + row.sequence}," in row.shape

    assert study.name in study.to_html(folder / "report.html").read_text(encoding="utf-8")
    study.save(folder / "study.trtlab")
    assert trtlab.load(folder / "study.trtlab") == study
