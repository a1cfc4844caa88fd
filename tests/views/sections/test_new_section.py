"""The recipe for a section: an ES module, a function that makes its data, and a line in the list."""

import os

import pytest

import trtlab
from tests.views.browser import launched, watched
from tests.views.studies import synthetic
from tests.widgets.jupyter import PATIENCE_MS, Notebook, jupyter_server
from trtlab.views.sections.section_list import JS, SECTIONS, Section

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

MODULE = """import { note, redraw } from "JS/parts/dom.js";

export function mount(view, root) {
  return { draw: () => redraw(root, note(`${view.data.census.layers} layers in ${view.where}`)) };
}
"""


def census_section(module):
    return Section("census", "Census", module, lambda data, summary: {"layers": len(data.layers)})


@pytest.fixture
def module(tmp_path):
    path = tmp_path / "census.js"
    path.write_text(MODULE.replace("JS", os.path.relpath(JS, tmp_path)))
    return path


def test_a_new_section_is_a_part_of_the_report_with_a_link(module, tmp_path):
    SECTIONS.append(census_section(module))
    try:
        report = trtlab.Study(synthetic()).to_html(tmp_path / "report.html")
    finally:
        SECTIONS.pop()
    with launched() as browser:
        with watched(browser, report) as page:
            page.wait_for_selector("html.live")
            page.get_by_role("link", name="Census").click()
            expect(page.locator("#census")).to_be_in_viewport()
            page.get_by_role("slider", name="batch").press("End")
            assert page.inner_text("#census p") == "3 layers in profile 0 at batch=16"
        with watched(browser, report, java_script_enabled=False) as page:
            assert page.inner_text("#census p") == "This section needs JavaScript."


def test_a_new_section_is_a_tab_of_every_lab_on_the_page(module, tmp_path):
    pytest.importorskip("jupyterlab")
    cell = f"""
import pathlib, trtlab
from tests.views.sections.test_new_section import SECTIONS, census_section, synthetic
SECTIONS.append(census_section(pathlib.Path({str(module)!r})))
display(trtlab.Lab(trtlab.Study(synthetic())), trtlab.Lab(trtlab.Study(synthetic(names=["only"]))))
"""
    tabs = ["Build", "Answers", "Latency", "Layers", "Graph", "Memory", "Census", "Compare", "Improve"]
    with launched() as browser, jupyter_server(tmp_path) as server:
        notebook = Notebook(browser, server, [cell])
        notebook.run(0)
        for place, layer_count in enumerate((3, 1)):
            lab = notebook.lab.nth(place)
            expect(lab.get_by_role("tab")).to_have_text(tabs, timeout=PATIENCE_MS)
            lab.get_by_role("tab", name="Census").click()
            panel = lab.get_by_role("tabpanel", name="Census")
            expect(panel).to_have_text(f"{layer_count} layers in profile 0 at batch=4")
        assert notebook.errors == []
        notebook.close()
