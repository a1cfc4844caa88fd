"""Figures, scripts and styles as parts of a page that needs no other file."""

from __future__ import annotations

import base64
import hashlib
import io
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_DPI = 144


class _Image(NamedTuple):
    alt: str
    base64: str
    width: int
    height: int


class _Inline(NamedTuple):
    """Our own script or style, and the hash by which the page's security policy allows it and no other."""

    text: Markup
    hash: str


def inlined(shared: str, package: str, name: str) -> _Inline:
    text = f"{shared}\n{(files(package) / 'templates' / name).read_text(encoding='utf-8')}"
    return _Inline(
        Markup(text), f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
    )


def image_of(figure: Figure) -> _Image:
    width, height = (round(inches * _DPI) for inches in figure.get_size_inches())
    alt = ". ".join(text.get_text().replace("\n", " ") for text in figure.texts[:2])
    # savefig would draw it twice, to lay it out and then to paint it.
    buffer = io.BytesIO()
    figure.set_dpi(_DPI)
    # The default level takes nearly twice as long, for 5% of the size.
    FigureCanvasAgg(figure).print_png(buffer, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return _Image(alt, base64.b64encode(buffer.getvalue()).decode(), width, height)
