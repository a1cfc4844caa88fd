"""Text that matplotlib draws as it is written: no maths, no TeX, and no empty boxes."""

from __future__ import annotations

from functools import cache
from typing import Any

from matplotlib import font_manager

from trtlab.views.names import escape_unless, printable

_MAIN_FONT = "DejaVu Sans"
#: Fonts for Chinese, Japanese and Korean names. The first that is installed is used.
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
)


def text_style(size: float, **more: Any) -> dict[str, Any]:
    """The properties of every text in a figure."""
    return {"fontsize": size, "fontfamily": list(_families()), "parse_math": False, "usetex": False, **more}


def drawable(text: str) -> str:
    """Spell out the characters that no font at hand has, since boxes would make all such names alike."""
    text = printable(text)
    if text.isascii():
        return text
    return escape_unless(_has_glyph, text)


def _has_glyph(character: str) -> bool:
    return ord(character) in _code_points()


@cache
def _families() -> tuple[str, ...]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    for family in _CJK_FONTS:
        if family in installed:
            return (_MAIN_FONT, family)
    return (_MAIN_FONT,)


@cache
def _code_points() -> frozenset[int]:
    """Every character that the fonts can draw."""
    code_points: set[int] = set()
    for family in _families():
        file = font_manager.findfont(font_manager.FontProperties(family=[family]))
        code_points.update(font_manager.get_font(file).get_charmap())
    return frozenset(code_points)
