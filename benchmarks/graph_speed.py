"""The time to lay out and draw a large graph in Chromium, and the frame times as it pans and zooms.

    python benchmarks/graph_speed.py [--layers N]

The floor for drawing is a bare SVG with a rectangle and a name for each layer, and for frames an idle page.
The peer for the layout is fast-sugiyama, if it is installed. The target is 3 s; it exits with 1 past that.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from time import perf_counter

from playwright.sync_api import sync_playwright

from trtlab.views.sections.graph import graph_payload

TARGET_S = 3
PEER_LIMIT_S = 60
PAINTED = "await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));"
DRAW = (
    """async (text) => {
  const start = performance.now(), [payload, times] = JSON.parse(text);
  createGraph(document.body, payload, {}).setTimes(times);"""
    + PAINTED
    + """
  if (!document.querySelector(".tl-graph-module")) throw new Error("No module was drawn.");
  return (performance.now() - start) / 1000;
}"""
)
OPEN_ALL = (
    """async () => {
  const start = performance.now();
  document.querySelector("[title='Open all modules']").click();"""
    + PAINTED
    + """
  if (!document.querySelector(".tl-graph-name")) throw new Error("No layer was drawn.");
  return (performance.now() - start) / 1000;
}"""
)
BARE = (
    """async (text) => {
  const start = performance.now(), [{ boxes }] = JSON.parse(text);
  const drawing = document.body.appendChild(svg("svg", { width: 1200, height: 700 }));
  boxes.label.forEach((label, id) => {
    drawing.append(svg("rect", { x: 0, y: id * 80, width: 256, height: 42 }));
    drawing.append(svg("text", { x: 0, y: id * 80 }, label));
  });"""
    + PAINTED
    + """
  const seconds = (performance.now() - start) / 1000;
  drawing.remove();
  return seconds;
}"""
)
FRAMES = """async (wheels) => {
  const stage = document.querySelector(".tl-graph-stage"), stamps = [];
  stage.focus();
  for (const wheel of wheels) {
    if (wheel) stage.dispatchEvent(new WheelEvent("wheel", { clientX: 600, clientY: 300, ...wheel }));
    stamps.push(await new Promise(requestAnimationFrame));
  }
  return stamps.slice(1).map((stamp, index) => stamp - stamps[index]);
}"""
GESTURES = {
    "idle page (floor)": [None] * 120,
    "pan": [{"deltaY": 40}] * 120,
    "zoom out to all and back": [{"deltaY": step, "ctrlKey": True} for step in [11] * 60 + [-11] * 60],
}
PEER = """import json, sys, time, fast_sugiyama
links = [tuple(edge[:2]) for edge in json.load(sys.stdin)]
start = time.perf_counter()
fast_sugiyama.from_edges(links)
print(f"{time.perf_counter() - start:.2f} s")"""


def peer(edges: list[list[int]]) -> str:
    if importlib.util.find_spec("fast_sugiyama") is None:
        return "not installed"
    try:
        command = [sys.executable, "-c", PEER]
        run = subprocess.run(
            command, input=json.dumps(edges), capture_output=True, text=True, timeout=PEER_LIMIT_S
        )
    except subprocess.TimeoutExpired:
        return f"over {PEER_LIMIT_S} s"
    return run.stdout.strip() or f"failed with status {run.returncode}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--layers", type=int, default=5000)
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.big_study import big_study
    from tests.views.browser import add_modules

    data = big_study(parser.parse_args().layers, 1)
    start = perf_counter()
    payload = graph_payload(data, 0)
    text = json.dumps([payload, [time.median_ms for time in data.measurements[0].layer_times]])
    payload_s = perf_counter() - start
    print(f"{payload['layers']:,} layers, {len(payload['edges']):,} edges, {len(text) / 1e6:.1f} MB of JSON")
    print(f"payload: {payload_s:.2f} s; fast-sugiyama's layout: {peer(payload['edges'])}")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        add_modules(page)
        draw_s = page.evaluate(DRAW, text)
        open_s = page.evaluate(OPEN_ALL)
        bare_s = page.evaluate(BARE, text)
        print(f"drawing folded: {draw_s:.2f} s; opening all: {open_s:.2f} s; a bare SVG: {bare_s:.2f} s")
        for name, wheels in GESTURES.items():
            frames = page.evaluate(FRAMES, wheels)
            median = statistics.median(frames)
            p95 = statistics.quantiles(frames, n=20)[-1]
            print(f"frames, {name}: median {median:.1f} ms, p95 {p95:.1f} ms")
    total_s = payload_s + draw_s + open_s
    print(f"drawn folded and then with every module open: {total_s:.2f} s; target {TARGET_S} s")
    return int(total_s >= TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
