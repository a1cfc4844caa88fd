// A diagnosis's charts, graph and table, as the anywidget of improve_tab/tensor_views.py.

import { html } from "../../views/sections/js/parts/dom.js";
import { createDiagnosisViewer } from "../../workflows/diagnose/views/js/viewer.js";
import { decode } from "./decode.js";

const VIEWS = [
  { name: "chart", title: "Range and error through the model", open: true },
  { name: "graph", title: "On the graph", open: true },
  { name: "tensors", title: "Tensors", open: false },
];

function render({ model, el }) {
  const holders = new Map();
  for (const { name, title, open } of VIEWS) {
    holders.set(name, html("div"));
    const fold = html("details", {}, html("summary", { class: "lab-heading" }, title), holders.get(name));
    fold.open = open;
    el.append(fold);
  }
  let viewer = null;

  function receive() {
    viewer?.destroy();
    viewer = null;
    const payload = decode(model.get("payload"));
    if (!payload) return;
    viewer = createDiagnosisViewer(payload);
    for (const [name, holder] of holders) viewer.mount(name, holder);
  }

  model.on("change:payload", receive);
  receive();
  return () => {
    model.off("change:payload", receive);
    viewer?.destroy();
  };
}

/** The widget, in the form that anywidget takes. */
export function start() {
  return { render };
}
