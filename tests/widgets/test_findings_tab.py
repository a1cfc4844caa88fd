from pathlib import Path

import pytest

import trtlab
from tests.views.browser import launched
from tests.widgets.jupyter import PATIENCE_MS, Notebook, jupyter_server
from trtlab.views.answers import five_answers

pytestmark = pytest.mark.browser
pytest.importorskip("jupyterlab")
expect = pytest.importorskip("playwright.sync_api").expect
STUDY = Path(__file__).parents[1] / "data" / "studies" / "tensorrt-resnet50.trtlab"


def test_an_answer_leads_to_its_details_and_a_finding_to_its_layer(tmp_path):
    with launched() as browser, jupyter_server(tmp_path) as server:
        notebook = Notebook(browser, server, [f"import trtlab\ntrtlab.Lab({str(STUDY)!r})"], "lab")
        notebook.run(0)
        expect(notebook.lab.get_by_role("tabpanel", name="Answers")).to_be_visible(timeout=PATIENCE_MS)
        for name, tab in {"speed": "Latency", "time": "Layers", "memory": "Memory"}.items():
            notebook.tab("Answers").locator(f"[data-answer={name}] button").click()
            expect(notebook.lab.get_by_role("tabpanel", name=tab)).to_be_visible()
        findings = notebook.tab("Answers")
        values = [answer.value for answer in five_answers(trtlab.load(STUDY)._summary)]
        expect(findings.locator("[data-answer] b")).to_have_text(values)
        findings.locator("[data-answer=change] button").click()
        expect(findings.get_by_role("heading", name="Findings")).to_be_focused()
        findings.get_by_role("button", name="#3 stem/MaxPool").click()
        detail = notebook.lab.get_by_role("tabpanel", name="Layers").locator(".tl-detail-title")
        expect(detail).to_contain_text("stem/MaxPool", timeout=PATIENCE_MS)
        assert notebook.errors == []
        notebook.close()


def test_try_it_builds_and_turns_to_the_comparison(tmp_path):
    cell = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
import trtlab
from tests.widgets.planted_findings import plant
plant(setattr, {{"precision": "fp16"}})
lab = trtlab.Lab(trtlab.sample_model("encoder"))
lab.build({{"batch": 1, "sequence": 16}}, backend="cpu", iterations=5)
lab
"""
    opening = f"lab.open({str(STUDY)!r})"
    with launched() as browser, jupyter_server(tmp_path) as server:
        notebook = Notebook(browser, server, [cell, opening], "lab")
        notebook.run(0)
        expect(notebook.lab.get_by_role("tabpanel", name="Answers")).to_be_visible(timeout=PATIENCE_MS)
        findings = notebook.tab("Answers")
        expect(findings).to_contain_text("Setting: precision fp16")
        findings.get_by_role("button", name="Try it").click()
        comparison = notebook.lab.locator(".lab-comparison")
        expect(comparison).to_be_visible(timeout=PATIENCE_MS)
        expect(comparison).to_contain_text("2. encoder", timeout=PATIENCE_MS)

        notebook.run(1)
        findings = notebook.tab("Answers")
        expect(findings).to_contain_text("To try it here, open the model", timeout=PATIENCE_MS)
        expect(findings.get_by_role("button", name="Try it")).to_have_count(0)
        assert notebook.errors == []
        notebook.close()
