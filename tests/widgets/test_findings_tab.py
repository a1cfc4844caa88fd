from pathlib import Path

import pytest

from tests.views.browser import launched
from tests.widgets.jupyter import PATIENCE_MS, Notebook, jupyter_server

pytestmark = pytest.mark.browser
pytest.importorskip("jupyterlab")
expect = pytest.importorskip("playwright.sync_api").expect
STUDY = Path(__file__).parents[1] / "data" / "studies" / "tensorrt-resnet50.trtlab"


def test_a_finding_opens_its_layer(tmp_path):
    with launched() as browser, jupyter_server(tmp_path) as server:
        notebook = Notebook(browser, server, [f"import trtlab\ntrtlab.Lab({str(STUDY)!r})"], "lab")
        notebook.run(0)
        expect(notebook.lab.get_by_role("tabpanel", name="Latency")).to_be_visible(timeout=PATIENCE_MS)
        findings = notebook.tab("Findings")
        findings.get_by_role("button", name="#3 stem/MaxPool").click()
        detail = notebook.lab.get_by_role("tabpanel", name="Layers").locator(".tl-detail-title")
        expect(detail).to_contain_text("stem/MaxPool", timeout=PATIENCE_MS)
        assert notebook.errors == []
        notebook.close()
