"""A real Chromium with the network off, for the tests of the report and its components."""

import csv
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from trtlab.views.sections.bundle import viewer_script, viewer_style
from trtlab.views.sections.section_list import SECTIONS


def find_chromium():
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if shutil.which(name):
            return shutil.which(name)
    return None


def add_modules(page):
    """Give a bare page the sections' style, and what bare_page.js exports as globals."""
    page.add_style_tag(content=viewer_style())
    script = viewer_script(Path(__file__).parent / "bare_page.js", SECTIONS)
    page.add_script_tag(content=script, type="module")
    page.wait_for_function("'createViewer' in window")


@contextmanager
def launched():
    if find_chromium() is None:
        pytest.skip("Chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        yield browser
        browser.close()


@contextmanager
def watched(browser, path, **options):
    """The file as a page, which may make no request, log nothing and open no dialog."""
    page = browser.new_page(offline=True, **options)
    page.set_default_timeout(60_000)
    requests = []
    problems = []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(str(problem)))
    try:
        page.goto(path.as_uri())
        yield page
    finally:
        page.close()
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]
    assert problems == []


def column(page, table, heading):
    """The cells on the current page of a table, under a heading."""
    headings = page.locator(f"[data-table={table}] th").all_text_contents()
    cells = f"[data-table={table}] tbody td:nth-child({headings.index(heading) + 1})"
    return page.locator(cells).all_text_contents()


def bars(page, name):
    """Each bar's label and figures."""
    rows = page.locator(f"[data-bars={name}] button").all()
    return [row.locator(".tl-bar-label, .tl-number").all_text_contents() for row in rows]


def downloaded(page, table, within=None):
    """A table's CSV file. `within` selects what holds its button, if the table itself does not."""
    with page.expect_download() as waiting:
        page.locator(within or f"[data-table={table}]").get_by_text("Download CSV").click()
    with waiting.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
