import platform
import re
import shutil

import pytest
from msgspec.structs import replace

from tests.views.studies import awkward, changed, hostile, synthetic
from trtlab.core.errors import InputError
from trtlab.study import Study
from trtlab.views import report_tables
from trtlab.views.privacy import scrubbed


def text_of(data, folder):
    page = Study(data).to_html(folder / "report.html").read_text(encoding="utf-8")
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S).split())


def test_the_report_leads_with_the_answer_and_ends_with_the_method(tmp_path):
    text = text_of(synthetic().with_notice("Cached in /home/ada/.cache/a.engine."), tmp_path / "new")
    expected = [
        "TensorRT 10.3.0 on Test GPU",
        "GPU compute time 0.433 ms",
        "GPU memory needed 14.1 MiB",
        "74.1 MiB with a default execution context",
        "#0 flat 0.500 ms 92.3%",
        "Cached in …/a.engine.",
        "#1 linear 0.0100 0.0200 0.0400 0.0800 0.160",
        "Driver 550.54",
        "measured with CUDA events, 30 timed runs a shape, after 10 to warm up",
        "need not sum",
    ]
    places = [text.index(part) for part in expected]
    assert places == sorted(places)


def test_a_cpu_report_says_so_and_claims_no_total(tmp_path):
    text = text_of(awkward()["cpu"](), tmp_path)
    assert "These are CPU figures" in text and "total memory is not known" in text
    assert "GPU compute" not in text and "CUDA" not in text


def test_a_reservation_is_not_passed_off_as_a_shapes_need(tmp_path):
    text = text_of(changed(synthetic(shapes=[{"batch": 4}]), activation_bytes=None), tmp_path)
    assert "Activations reserved 64.0 MiB" in text and "needed" not in text


@pytest.mark.parametrize("kind", ["empty", "static", "unknown shape", "myelin"])
def test_sparse_studies_make_a_report(kind, tmp_path):
    assert not re.search(r"\b(None|nan|NA)\b", text_of(awkward()[kind](), tmp_path))


def test_a_cut_table_says_so():
    data = synthetic(shapes=[{"batch": 4}], names=[f"layer{index}" for index in range(5001)])
    assert report_tables.layers_table(data, 0).note.startswith("The first 5,000 of 5,001 rows")
    assert report_tables.timings_table(data, 0).note.startswith("5,000 of 5,001 layers")


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="it is a folder"):
        Study(synthetic()).to_html(tmp_path)


@pytest.mark.parametrize(
    ("notice", "expected"),
    [
        ('Read "/Users/Ada Byron/my models/a.onnx" twice.', 'Read "…/a.onnx" twice.'),
        (r"Read C:\Users\ada\a.onnx, twice.", "Read …/a.onnx, twice."),
        ("Saved in /home/ada.", "Saved in ~."),
        ("cache=/scratch/ada/x.cache (~/y/z)", "cache=…/x.cache (…/z)"),
        ("Ran on rack-17.example.org and rack-17.", "Ran on this host and this host."),
        ('The layer "/block/Conv" has I/O at 3 MB/s, 1 / 2.', None),
        ("See https://example.org/a/b.", None),
    ],
)
def test_paths_and_the_host_are_scrubbed_but_not_layer_names(notice, expected, monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: "rack-17.example.org")
    data = replace(synthetic(names=["/block/Conv"]), name="/home/ada/a.onnx", notices=(notice,))
    assert (scrubbed(data).name, scrubbed(data).notices) == ("a.onnx", (expected or notice,))


@pytest.mark.browser
def test_chromium_finds_no_request_no_error_and_no_injected_element(tmp_path):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    address = Study(hostile()).to_html(tmp_path / "report.html").as_uri()
    requests, problems = [], []
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto(address)
        page.locator("#profile-0 summary", has_text="Layers").press("Enter")
        assert page.title().startswith(r"$\bad$<img src=x>.onnx")
        assert "</script><img src=x onerror=alert(1)>" in page.inner_text("[data-table=layers]")
        assert page.locator("script, [onerror], img:not(figure > img)").count() == 0
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1600] * 6
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert problems == []
