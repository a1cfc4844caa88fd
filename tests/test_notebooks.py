from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.widgets.jupyter import write_kernel_spec

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@every_notebook
def test_a_notebook_is_stored_without_outputs(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "widgets" not in notebook.metadata


@every_notebook
def test_a_notebook_runs_and_its_labs_keep_their_results(path, tmp_path, monkeypatch):
    for name, value in write_kernel_spec(tmp_path / "jupyter").items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    kept = [page for page in pages if "trtlab-kept" in page]
    assert len(kept) == sum(cell.source.count("trtlab.Lab(") for cell in notebook.cells if "outputs" in cell)
    assert all("Slowest layers" in page for page in kept)
