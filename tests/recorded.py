"""Real inspector and profiler output. tests/data/README.md says where it comes from."""

import json
from pathlib import Path

from trtlab.formats.inspector import parse_inspector

DATA = Path(__file__).parent / "data"


def layers(engine, view="layers.json"):
    return parse_inspector((DATA / "recorded" / engine / view).read_text(encoding="utf-8"))


def profiled_names(engine):
    """The layers that TensorRT's profiler reported, by profile."""
    files = (DATA / "recorded" / engine).glob("*.times.json")
    return {int(path.name[1]): list(json.loads(path.read_text(encoding="utf-8"))) for path in files}
