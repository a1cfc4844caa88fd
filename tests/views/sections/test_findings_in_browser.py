from pathlib import Path

import pytest

import trtlab
from tests.views.browser import column, launched, watched
from tests.views.studies import changed
from trtlab.core.study.accuracy import OutputError
from trtlab.study import Study

pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_finding_selects_its_layer_and_accuracy_is_listed(tmp_path):
    recorded = trtlab.load(Path(__file__).parents[2] / "data" / "studies" / "tensorrt-resnet50.trtlab")
    study = Study(changed(recorded._data, accuracy=(OutputError(MARKUP, rel_error=0.4, cosine=0.9),)))
    report = study.to_html(tmp_path / "report.html")
    with launched() as browser:
        with watched(browser, report) as page:
            page.wait_for_selector("html.live")
            assert page.locator(".tl-finding-title").all_text_contents() == list(study.findings["title"])
            assert set(column(page, "accuracy", "output")) == {MARKUP}
            assert set(column(page, "accuracy", "cosine")) == {"0.900000"}
            page.locator("[data-kind=fp32_layers] .tl-finding-title").click()
            assert "stem/Conv" in page.locator("#layers .tl-detail-title").inner_text()
            assert page.locator("#layers").bounding_box()["y"] < 300
        with watched(browser, report, java_script_enabled=False) as page:
            text = page.locator("#findings").inner_text()
            assert all(title in text for title in study.findings["title"])
