"""How fast the lab answers with a large engine, in a real JupyterLab, beside a small one as the floor.

    python benchmarks/lab_speed.py [--layers 5000] [--shapes 16]

Each time runs from the event to the end of the next painted frame, with all four result tabs in use.
It needs the dev extra, and Chromium on PATH.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import trtlab

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.big_study import big_study
from tests.views.browser import launched
from tests.widgets.jupyter import Notebook, jupyter_server

TIMED = """async (element, value) => {
  const start = performance.now();
  if (value === null) element.click();
  else Object.assign(element, { value }).dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
SEARCHES = ["c", "co", "conv", "", "relu", "fp16", "no such layer", ""] * 2
TABS = ("Layers", "Latency", "Memory", "Graph")


def measure(notebook: Notebook) -> dict[str, list[float]]:
    lab = notebook.lab
    notebook.run(0)
    start = perf_counter()
    notebook.run(1)
    lab.locator("[data-answer=speed] button").wait_for()
    times = {"run the cell, to the answers": [(perf_counter() - start) * 1000]}
    for name in TABS:
        times[f"first visit to {name}"] = [lab.get_by_role("tab", name=name).evaluate(TIMED, None)]
    layers = notebook.tab("Layers")
    search = layers.get_by_label("Search layers")
    times["filter the table"] = [search.evaluate(TIMED, text) for text in SEARCHES]
    times["sort the table"] = [
        layers.locator("[data-key=sort-label]").evaluate(TIMED, None) for _ in range(6)
    ]
    links = layers.locator("[data-table=layers] .tl-link")
    times["select a layer"] = [links.nth(row).evaluate(TIMED, None) for row in range(8)]
    module = layers.locator("[data-table=time] .tl-link").first
    times["open a module"] = [module.evaluate(TIMED, None) for _ in range(6)]
    slider = lab.get_by_role("slider").first
    stops = int(slider.get_attribute("max")) + 1
    for name in TABS:
        notebook.tab(name)
        times[f"move a slider in {name}"] = [slider.evaluate(TIMED, step % stops) for step in range(12)]
    assert notebook.errors == [], notebook.errors
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--layers", type=int, default=5000)
    parser.add_argument("--shapes", type=int, default=16)
    arguments = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as folder, jupyter_server(folder) as server, launched() as browser:
        for layers in (100, arguments.layers):
            trtlab.Study(big_study(layers, arguments.shapes, traced=True)).save(server.root / "big.trtlab")
            notebook = Notebook(browser, server, ["from trtlab import Lab", "Lab('big.trtlab')"])
            results[layers] = measure(notebook)
            notebook.close()
    print(f"{'ms: median (worst)':34}" + "".join(f"{f'{layers:,} layers':>16}" for layers in results))
    for action in results[100]:
        cells = (
            f"{statistics.median(each[action]):.0f} ({max(each[action]):.0f})" for each in results.values()
        )
        print(f"{action:34}" + "".join(f"{cell:>16}" for cell in cells))


if __name__ == "__main__":
    main()
