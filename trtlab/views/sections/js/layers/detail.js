// Everything known about the selected layer, at the picked shape.

import { box, breakable, button, heading, html, note, present, redraw } from "../parts/dom.js";
import { dimsNotes, NO_TENSORS } from "../parts/notes.js";
import { createShapeChart } from "../parts/shape_chart.js";
import { dimsText, isKnown, number, percent, readableDims, size } from "../parts/text.js";
import { indentJson } from "./indent_json.js";

/** A layer's inputs and outputs, as `view.tensor` takes them. A layer that is only timed has none. */
export function tensorIndices(layer) {
  return [...(layer.inputs ?? []), ...(layer.outputs ?? [])];
}

function tensorEntry(tensor) {
  const dims = tensor.dims && readableDims(dimsText(tensor.dims));
  return html(
    "li",
    {},
    html("b", {}, present([dims, tensor.dtype]).join(" ")),
    isKnown(tensor.size_bytes) && ` · ${size(tensor.size_bytes)}`,
    box("tl-mono", breakable(tensor.name)),
    tensor.format && box("tl-note", tensor.format),
  );
}

function tensorList(view, title, indices = []) {
  if (indices.length === 0) return null;
  const entries = indices.map((index) => tensorEntry(view.tensor(index)));
  return [heading(title), html("ul", {}, entries)];
}

function tensorsNote(view, layer) {
  const tensors = tensorIndices(layer).map(view.tensor);
  if (tensors.length > 0) return note(dimsNotes(view, tensors));
  // An inspector that gives no type gave names alone.
  if (!layer.type) return note(NO_TENSORS);
  return null;
}

function onnxNodeList(nodes = []) {
  if (nodes.length === 0) return null;
  const entries = nodes.map((node) => html("li", { class: "tl-mono" }, node));
  return [heading("ONNX nodes"), html("ul", { class: "tl-nodes tl-long" }, entries)];
}

function factList(view, layer) {
  const list = html("dl");
  const add = (term, text) => list.append(html("dt", {}, term), html("dd", {}, text));
  const ms = view.msOf(layer);
  if (isKnown(ms)) {
    const share = percent(view.shareOf(layer));
    add("Time", `${number(ms)} ms (${view.shape.statistic}), ${share} of all layers${view.atShape}`);
  }
  if (layer.type || layer.precision) add("Type", present([layer.type, layer.precision]).join(", "));
  if (layer.device) add("Device", layer.device);
  if (isKnown(layer.weights_bytes)) add("Weights", size(layer.weights_bytes));
  if (layer.tactic) add("Tactic", layer.tactic);
  if (isKnown(layer.stream)) add("Stream", String(layer.stream));
  return list;
}

export function createDetail(view, onClose) {
  const top = box("tl-detail-top");
  const chart = createShapeChart(view, { name: "layer", height: 200 });
  const rest = box("tl-detail-rest");
  const json = html("pre", { class: "tl-mono", tabindex: 0, "aria-label": "Raw JSON" });
  const raw = html("details", { class: "tl-raw" }, html("summary", {}, "Raw JSON"), json);
  const attributes = { class: "tl-detail", role: "region", "aria-label": "Selected layer", tabindex: -1 };
  const element = html("div", attributes, top, chart.element, rest, raw);

  function drawLayer(layer) {
    const close = button("Close", onClose, { "data-key": "close" });
    redraw(
      top,
      box("tl-detail-title", heading(layer.mark + layer.label), close),
      layer.name !== layer.label && box("tl-mono tl-long", breakable(layer.name)),
      factList(view, layer),
    );
    chart.draw((shape) => shape.times?.[layer.key], `${view.shape?.statistic} ms`);
    redraw(
      rest,
      tensorList(view, "Inputs", layer.inputs),
      tensorList(view, "Outputs", layer.outputs),
      tensorsNote(view, layer),
      onnxNodeList(layer.onnx_nodes),
    );
    json.textContent = indentJson(layer.raw || "");
  }

  function draw() {
    const layer = view.rows[view.state.layer];
    element.classList.toggle("tl-idle", !layer);
    chart.element.hidden = !layer;
    raw.hidden = !layer?.raw;
    if (layer) {
      drawLayer(layer);
    } else {
      redraw(top, note("Select a layer to see its tensors, tactic, ONNX nodes and time against shape."));
      redraw(rest);
    }
  }

  function focus() {
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
    // Details that are taller than the screen may have been scrolled to their end.
    top.scrollIntoView({ block: "nearest" });
  }

  return { element, draw, focus, destroy: chart.destroy };
}
