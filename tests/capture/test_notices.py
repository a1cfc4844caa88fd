from pathlib import Path

import pytest
from msgspec.structs import replace

from trtlab.capture.notices import about_engine
from trtlab.core.options.settings import BuildSettings
from trtlab.formats.loading import load_study

HALF_ENGINE = Path(__file__).parents[1] / "data" / "studies" / "rtx-bert-fp16.trtlab"


@pytest.mark.parametrize(
    ("settings", "route", "blames_the_model"),
    [
        (BuildSettings(), "as_is", True),
        (BuildSettings(), "builder_flag", False),
        (BuildSettings(dla_core=0), "as_is", False),
        (BuildSettings(input_formats=("fp16:chw",)), "as_is", False),
    ],
)
def test_half_layers_in_an_fp32_build_are_the_models_own_unless_an_option_made_them(
    settings, route, blames_the_model
):
    data = load_study([HALF_ENGINE])
    data = replace(data, build=replace(data.build, settings=settings, route=route))
    assert any("model's own types" in text for text in about_engine(data)) == blames_the_model
