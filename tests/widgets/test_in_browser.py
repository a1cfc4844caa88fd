import re

import nbformat
import pytest

import trtlab
from tests.views.browser import launched, watched
from tests.views.studies import hostile
from tests.widgets.jupyter import PATIENCE_MS, Notebook, jupyter_server

pytestmark = pytest.mark.browser
pytest.importorskip("jupyterlab")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with jupyter_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def open_notebook(browser, server):
    """Opens notebooks, which may log no error and ask nothing of any other server."""
    opened = []

    def open_one(*cells, app="lab"):
        opened.append(Notebook(browser, server, cells, app))
        return opened[-1]

    yield open_one
    for notebook in opened:
        errors = list(notebook.errors)
        notebook.close()
        assert errors == []
        assert [url for url in notebook.requests if not url.startswith((server.url, "data:", "blob:"))] == []


def test_from_a_model_file_to_a_report_in_jupyterlab(open_notebook, server, browser, encoder_path):
    (server.root / "encoder.onnx").write_bytes(encoder_path.read_bytes())
    notebook = open_notebook("import trtlab\nlab = trtlab.Lab()\nlab", "6 * 7")
    lab = notebook.lab
    state = notebook.lab.locator(".lab-state")
    output = notebook.run(0)
    lab.locator(".lab-path input").fill("encoder.onnx")
    lab.locator(".lab-path input").press("Enter")

    batch, sequence = (lab.locator(".lab-axis").nth(index) for index in range(2))
    batch.get_by_placeholder("max").fill("4")
    expect(batch).to_contain_text("opt 8 exceeds max 4.")
    expect(lab.get_by_role("button", name="Build and measure")).to_be_disabled()
    batch.get_by_placeholder("opt").fill("2")
    for end in ("opt", "max"):
        sequence.get_by_placeholder(end).fill("16")
    lab.locator(".lab-backend select").select_option(label="CPU (ONNX Runtime)")
    lab.locator(".lab-iterations input").fill("1000000")
    notebook.press("Build and measure")
    expect(lab.locator(".lab-phases")).to_contain_text("Measuring shapes")
    expect(notebook.run(1)).to_contain_text("42")
    notebook.press("Log")
    expect(lab.locator(".lab-log")).to_contain_text("Loading encoder.onnx")
    expect(state).to_contain_text("Working on")
    notebook.press("Cancel")
    expect(state).to_contain_text("Cancelled")

    notebook.tab("Build")
    batch.get_by_placeholder("max").fill("16")
    lab.locator(".lab-iterations input").fill("5")
    notebook.press("Build and measure")
    expect(state).to_contain_text("Finished")
    expect(lab.locator(".lab-history option")).to_have_text([re.compile("cancelled"), re.compile(r"shapes$")])
    expect(lab.get_by_role("tab", name="Latency")).to_have_attribute("aria-selected", "true")
    latency = lab.get_by_role("tabpanel", name="Latency")
    expect(latency).to_contain_text("Slowest layers at batch=2")
    lab.get_by_role("slider", name="batch").press("End")
    expect(latency).to_contain_text("Slowest layers at batch=16")

    size = lab.get_by_label("batch to measure")
    size.fill("17")
    expect(lab.locator(".lab-measure")).to_contain_text("from 1 to 16")
    size.fill("11")
    notebook.press("Measure this shape")
    expect(latency).to_contain_text("Slowest layers at batch=11")
    expect(notebook.tab("Memory")).to_contain_text("batch=11")

    layers = notebook.tab("Layers")
    layers.get_by_label("Search layers").fill("layer1 softmax")
    expect(layers.locator("tbody tr")).to_have_count(2)
    layers.locator("tbody").get_by_role("button", name="Softmax").click()
    expect(layers.get_by_label("Selected layer")).to_contain_text("layer1/attention/Softmax")
    graph = notebook.tab("Graph")
    expect(graph.locator(".tl-graph-selected")).to_have_attribute("d", re.compile("^M"))
    expect(graph.locator(".tl-graph-drawing")).to_contain_text("layer1/attention/Softmax")
    graph.get_by_role("application").press("ArrowDown")
    expect(notebook.tab("Layers").locator(".tl-detail-title")).not_to_contain_text("Softmax")

    notebook.press("Export report")
    notebook.press("Save")
    expect(lab.locator(".lab-saved")).to_contain_text("Saved")
    with watched(browser, server.root / "encoder.html") as report:
        assert "batch=11" in report.text_content("body")

    summary = output.locator(".trtlab-summary:not(.trtlab-comparison)")
    expect(summary).to_contain_text("batch=11")
    expect(summary).to_be_hidden()
    notebook.command("docmanager:save")
    kept = nbformat.read(notebook.path, 4).cells[0].outputs[-1].data
    assert "batch=11" in kept["text/html"] and "CPU, not TensorRT" in kept["text/plain"]


def test_notebook_7_shows_names_as_text_and_closing_leaves_the_summary(open_notebook, server):
    pytest.importorskip("notebook")
    trtlab.Study(hostile()).save(server.root / "hostile.trtlab")
    cells = ("import trtlab\nlab = trtlab.Lab('hostile.trtlab')\nlab", "lab.close()")
    notebook = open_notebook(*cells, app="notebook")
    lab = notebook.lab
    output = notebook.run(0)
    expect(notebook.tab("Layers")).to_contain_text("</script><img src=x onerror=alert(1)>")
    for name in ("Latency", "Memory", "Graph"):
        expect(notebook.tab(name)).to_contain_text("TensorRT 10.3.0 on $x_{1}$")
    expect(lab.locator("img, script, mjx-container")).to_have_count(0)
    expect(lab.locator(".lab-measure")).to_be_hidden()

    notebook.tab("Build")
    lab.locator(".lab-samples select").select_option(label="Model: small ResNet")
    lab.locator(".lab-backend select").select_option(label="CPU (ONNX Runtime)")
    lab.locator(".lab-shapes input").fill("image:1x3x64x64")
    notebook.press("Build and measure")
    expect(lab.locator(".lab-state")).to_contain_text("Finished")
    expect(lab.locator(".lab-source")).to_contain_text("CPU, not TensorRT")
    lab.locator(".lab-history select").select_option(index=0)
    expect(lab.locator(".lab-source")).to_contain_text("TensorRT 10.3.0 on $x_{1}$")

    notebook.run(1)
    expect(lab).to_have_count(0)
    expect(output.locator(".trtlab-summary")).to_be_visible()
