"""Text that matplotlib draws as it is written: no maths, no TeX, and no empty boxes."""

from __future__ import annotations

import dataclasses
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from trtlab.views.names import escape_unless, printable

_MAIN_FONT = "DejaVu Sans"
#: Normal and bold, the only weights that the plots use.
_WEIGHTS = (400, 700)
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
    font = {"fontsize": size, "fontfamily": list(_families()), "fontweight": "normal", "fontstyle": "normal"}
    return {**font, "parse_math": False, "usetex": False, **more}


def own_default_font() -> AbstractContextManager[None]:
    """While it lasts, our font is the default. Each new axis looks that up, and warns if it is missing."""
    return rc_context({"font.family": _MAIN_FONT, "font.weight": "normal"})


def use_own_fonts(figure: Figure) -> None:
    """Set the font of ticks and other text that matplotlib made, since rcParams may name a missing one."""
    for text in figure.findobj(Text):
        text.set_fontfamily(list(_families()))
        if text.get_fontweight() != "bold":
            text.set_fontweight("normal")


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
    fonts = font_manager.fontManager.ttflist
    for family in _CJK_FONTS:
        # matplotlib's cached list can name a file that has since been removed.
        faces = [font for font in fonts if font.name == family and Path(font.fname).is_file()]
        if faces:
            _stand_in_for_missing_weights(faces)
            return (_MAIN_FONT, family)
    return (_MAIN_FONT,)


def _stand_in_for_missing_weights(faces: list[font_manager.FontEntry]) -> None:
    """List a face under each weight that its family lacks. matplotlib would use it anyway, but warn."""
    for weight in _WEIGHTS:
        if all(face.weight != weight for face in faces):
            font_manager.fontManager.ttflist.append(dataclasses.replace(faces[0], weight=weight))


@cache
def _code_points() -> frozenset[int]:
    """Every character that the fonts can draw at both weights."""
    return frozenset(set.intersection(*map(_code_points_at, _WEIGHTS)))


def _code_points_at(weight: int) -> set[int]:
    code_points: set[int] = set()
    for family in _families():
        file = font_manager.findfont(font_manager.FontProperties(family=[family], weight=weight))
        code_points.update(font_manager.get_font(file).get_charmap())
    return code_points
