"""Text that matplotlib draws as it is written: no maths, no TeX, and no empty boxes."""

from __future__ import annotations

from functools import cache
from typing import Any

from matplotlib import font_manager

from trtlab.views.names import printable, spelled

_CJK = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS", "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
)  # fmt: skip


def plain(size: float, **more: Any) -> dict[str, Any]:
    """The properties of every text in a figure."""
    return {"fontsize": size, "fontfamily": list(_families()), "parse_math": False, "usetex": False, **more}


def drawable(text: str) -> str:
    """Spell out the characters that no font at hand has, since boxes would make all such names alike."""
    text = printable(text)
    return text if text.isascii() else "".join(c if ord(c) in _glyphs() else spelled(c) for c in text)


@cache
def _families() -> tuple[str, ...]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ("DejaVu Sans", *[name for name in _CJK if name in installed][:1])


@cache
def _glyphs() -> frozenset[int]:
    files = [font_manager.findfont(font_manager.FontProperties(family=[name])) for name in _families()]
    return frozenset(code for file in files for code in font_manager.get_font(file).get_charmap())
