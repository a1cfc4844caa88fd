import io
import warnings
from pathlib import Path

import matplotlib
import pytest
from matplotlib import font_manager
from msgspec.structs import replace

from tests.views.studies import synthetic
from trtlab.study import Study
from trtlab.views.plots import fonts

pytestmark = pytest.mark.slow
SOME_FONT = str(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "STIXGeneral.ttf")


def forget_fonts():
    fonts._families.cache_clear()
    fonts._code_points.cache_clear()
    font_manager.fontManager._findfont_cached.cache_clear()


@pytest.mark.parametrize("file", [SOME_FONT, "removed.ttf"], ids=["one weight", "removed"])
def test_no_font_weight_or_glyph_is_reported_missing(file, monkeypatch, caplog, request):
    manager = font_manager.fontManager
    installed = [font for font in manager.ttflist if font.name not in fonts._CJK_FONTS]
    cjk = font_manager.FontEntry(file, "WenQuanYi Zen Hei", weight=500, size="scalable")
    monkeypatch.setattr(manager, "ttflist", [*installed, cjk])
    forget_fonts()
    request.addfinalizer(forget_fonts)
    # DejaVu Sans has the first letter only in its normal weight, and titles are bold.
    study = Study(replace(synthetic(), name="\U0001d5a0卷.onnx"))
    with (
        matplotlib.rc_context({"font.family": "No Such Font", "font.weight": 550}),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("error", UserWarning)
        for figure in (study.plot.latency(), study.plot.heatmap()):
            figure.savefig(io.BytesIO())
    assert [record.getMessage() for record in caplog.records] == []
