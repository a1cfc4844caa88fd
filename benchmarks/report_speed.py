"""The report of a 5,000-layer study: how long it takes to write, to open and to answer, beside a floor.

    python benchmarks/report_speed.py [--layers N] [--shapes N]

The floor for writing is pandas' own HTML of `study.layers` and `study.timings`. The floor in the browser is
a page with the same controls and nothing behind them. Answers are timed from the event to the frame after.
It needs Chromium on PATH, and exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

from playwright.sync_api import Browser, sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.big_study import big_study
from tests.views.browser import find_chromium
from trtlab.study import Study

ROUNDS = 3
TARGETS = {
    "write s": 10,
    "size MB": 10,
    "open s": 2,
    "search ms": 300,
    "filter ms": 300,
    "sort ms": 300,
    "slider ms": 300,
    "module ms": 300,
}
EMPTY_PAGE = """<html class="live"><div data-table="layers"><input type="search"><button class="tl-sort">
</button><select><option>a<option>b<option>c</select></div><input type="range" max="3">
<div data-table="time"><button class="tl-link"></button></div></html>"""
ACT = """async ([what, turn]) => {
  const find = (selector) => [...document.querySelectorAll(selector)];
  const table = "[data-table=layers]";
  const [element] = {
    search: find(`${table} [type=search]`), filter: find(`${table} select`),
    sort: find(`${table} .tl-sort`).slice(0, 2).reverse(), slider: find("[type=range]"),
    module: find("[data-table=time] .tl-link"),
  }[what];
  element.scrollIntoView({ block: "center" });
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await frame();
  const start = performance.now();
  if (what === "search") element.value = ["attention", "mlp up", "stack1", ""][turn % 4];
  if (what === "filter") element.selectedIndex = (turn + 1) % 2;
  if (what === "slider") element.value = turn % (Number(element.max) + 1);
  const event = { filter: "change", sort: "click", module: "click" }[what] ?? "input";
  element.dispatchEvent(new Event(event, { bubbles: true }));
  await frame();
  return performance.now() - start;
}"""


def time_writing(write: Callable[[Path], object], path: Path) -> dict[str, list[float]]:
    seconds = []
    for _ in range(ROUNDS):
        start = perf_counter()
        write(path)
        seconds.append(perf_counter() - start)
    return {"write s": seconds, "size MB": [path.stat().st_size / 1e6]}


def time_browsing(browser: Browser, path: Path) -> dict[str, list[float]]:
    """Opening ends once the page has answered a first search."""
    times: dict[str, list[float]] = {name: [] for name in list(TARGETS)[2:]}
    for _ in range(ROUNDS):
        page = browser.new_page(offline=True)
        start = perf_counter()
        page.goto(path.as_uri(), wait_until="commit")
        page.wait_for_function("() => document.documentElement?.classList.contains('live')")
        page.evaluate(ACT, ["search", 0])
        times["open s"].append(perf_counter() - start)
        for what in ("search", "filter", "sort", "slider", "module"):
            times[f"{what} ms"] += [page.evaluate(ACT, [what, turn]) for turn in range(8)]
        page.close()
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--layers", type=int, default=5000)
    parser.add_argument("--shapes", type=int, default=16)
    options = parser.parse_args()
    chromium = find_chromium()
    if chromium is None:
        parser.error("Chromium is not on PATH.")
    data = big_study(options.layers, options.shapes, traced=True)

    def frames_as_html(path: Path) -> None:
        study = Study(data)
        path.write_text(study.layers.to_html() + study.timings.to_html(), encoding="utf-8")

    with tempfile.TemporaryDirectory() as name:
        report, frames, empty = (Path(name) / f"{stem}.html" for stem in ("report", "frames", "empty"))
        ours = time_writing(Study(data).to_html, report)
        floor = time_writing(frames_as_html, frames)
        empty.write_text(EMPTY_PAGE)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            floor |= time_browsing(browser, empty)
            ours |= time_browsing(browser, report)
            print(f"{options.layers:,} layers at {options.shapes} shapes, Chromium {browser.version}")
    print(f"{'':<10}{'median':>9}{'worst':>9}{'floor':>9}{'target':>9}")
    for what, target in TARGETS.items():
        figures = (statistics.median(ours[what]), max(ours[what]), statistics.median(floor[what]))
        verdict = ""
        if max(ours[what]) >= target:
            verdict = "  missed"
        print(f"{what:<10}{''.join(f'{figure:>9.2f}' for figure in figures)}{target:>9}{verdict}")
    return int(any(max(ours[what]) >= target for what, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
