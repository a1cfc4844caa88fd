// The picked tensor of a diagnosis, and the parts that show it. The page and the lab share it.
//
//   const viewer = createDiagnosisViewer(payload);  // payload: diagnosis_payload(data) in payload.py
//   viewer.mount(name, element);                    // "chart", "graph" or "tensors"
//   viewer.pick(index);                             // a tensor's index, or null
//   viewer.destroy();
//
// The host gives it `viewer_style()` and the colours that sections/js/viewer/viewer.js lists. Elements may be
// hidden when they are mounted. For another diagnosis, destroy the viewer and create a new one.

import { html } from "../../../../views/sections/js/parts/dom.js";
import { watchPrinting } from "../../../../views/sections/js/viewer/printing.js";
import { mountChart } from "./chart.js";
import { mountGraph } from "./graph.js";
import { mountTensors } from "./tensors.js";

const MOUNTS = { chart: mountChart, graph: mountGraph, tensors: mountTensors };

export function createDiagnosisViewer(payload) {
  const parts = [];
  const printing = watchPrinting(drawAll);
  const tensors = payload.tensors.map((tensor, key) => ({ ...tensor, key, causes: [], blockers: [] }));
  for (const cause of payload.causes) tensors[cause.tensor].causes.push(cause);
  for (const blocker of payload.blockers) tensors[blocker.tensor].blockers.push(blocker);
  // It opens on the first cause.
  const picked = payload.causes[0]?.tensor ?? null;
  const view = { ...payload, tensors, picked, pick, isPrinting: printing.isPrinting };

  function drawAll() {
    for (const part of parts) part.draw();
  }

  function pick(index) {
    view.picked = tensors[index] ? index : null;
    drawAll();
  }

  function mount(name, element) {
    // The "ignore" classes keep a notebook's MathJax from typesetting a name such as $x_{1}$.
    const root = html("div", { class: "tl-view tex2jax_ignore mathjax_ignore", "data-view": name });
    element.replaceChildren(root);
    const part = { ...MOUNTS[name](view, root), root };
    parts.push(part);
    part.draw();
  }

  function destroy() {
    for (const part of parts.splice(0)) {
      part.destroy?.();
      part.root.remove();
    }
    printing.stop();
  }

  return { mount, pick, destroy };
}
