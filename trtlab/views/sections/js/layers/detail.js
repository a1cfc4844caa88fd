// Everything known about the selected layer, at the picked shape.

import { box, breakable, button, heading, html, note, present, redraw } from "../parts/dom.js";
import { dimsNotes, launchText, NO_TENSORS, timeHeading } from "../parts/notes.js";
import { createShapeChart } from "../parts/shape_chart.js";
import { counted, dimsText, isKnown, number, percent, prefixed, readableDims, size } from "../parts/text.js";
import { shareOf } from "../parts/totals.js";
import { figuresOf, layerFigures } from "./figures.js";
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

function kernelEntry(kernel) {
  return html(
    "li",
    {},
    html("b", {}, `${number(kernel.ms)} ms`),
    launchText(kernel) && ` · ${launchText(kernel)}`,
    html("div", { class: "tl-mono tl-kernel-name", title: kernel.name }, kernel.name),
  );
}

function kernelList(view, steps) {
  const kernels = steps.flatMap((step) => view.run.kernelsOf(step));
  if (kernels.length === 0) return null;
  const attributes = { class: "tl-kernels", tabindex: kernels.length > 3 && 0, "aria-label": "Kernels" };
  return [heading(counted(kernels.length, "kernel")), html("ul", attributes, kernels.map(kernelEntry))];
}

/** Pairs of a term and its text: the time, the place in the model, the work and the floor. */
function stepFacts(view, figures) {
  if (!isKnown(figures.time_ms)) return [];
  const share = percent(shareOf(figures.time_ms, view.run.totalMs));
  const statistic = view.isTraced ? "kernel time" : `${view.shape.statistic} ${view.timeWords}`;
  const facts = [["Time", `${number(figures.time_ms)} ms (${statistic}), ${share} of all layers${view.atShape}`]];
  if (isKnown(figures.module)) facts.push(["Module", breakable(figures.module || "(top level)")]);
  if (figures.source) facts.push(["Source", figures.source]);
  const work = present([
    figures.flops > 0 && prefixed(figures.flops, "FLOP"),
    figures.traffic_bytes > 0 && `at least ${size(figures.traffic_bytes)} moved`,
  ]);
  if (work.length > 0) facts.push(["Work", work.join(", ")]);
  if (figures.bound) {
    const floor = `${number(figures.floor_ms)} ms, bound by ${figures.bound}`;
    facts.push(["Floor", `${floor}; efficiency ${percent(figures.efficiency)}`]);
  }
  return facts;
}

function factList(view, layer, piece) {
  const list = html("dl");
  const add = (term, text) => list.append(html("dt", {}, term), html("dd", {}, text));
  if (piece) add("Piece of", layer.mark + layer.label);
  const figures = piece ? figuresOf(view, [piece]) : layerFigures(view, layer);
  for (const [term, text] of stepFacts(view, figures)) add(term, text);
  if (piece) return list;
  const profilerMs = view.shape?.profiler_times?.[layer.key];
  if (isKnown(profilerMs)) add("Profiler", `${number(profilerMs)} ms, with the profiler's overhead`);
  if (layer.type || layer.precision) add("Type", present([layer.type, layer.precision]).join(", "));
  if (layer.device) add("Device", layer.device);
  if (isKnown(layer.weights_bytes)) add("Weights", size(layer.weights_bytes));
  if (layer.tactic) add("Tactic", layer.tactic);
  if (isKnown(layer.stream)) add("Stream", String(layer.stream));
  return list;
}

/** The time of a layer or a piece at each shape. One chart never mixes kernel times with the profiler's. */
function timeAtShape(view, layer, piece) {
  return (shape) => {
    const isTraced = shape.steps?.basis.name === "kernels";
    if (isTraced && !view.isTraced) return shape.profiler_times?.[layer.key];
    if (view.isTraced && !isTraced) return null;
    if (!piece) return shape.times?.[layer.key];
    const run = view.runAt(view.measured.shapes.indexOf(shape));
    const same = run.stepsOfLayer(layer.key).find((step) => step.piece === piece.piece);
    return same && run.ms[same.place];
  };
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
    const steps = view.run?.stepsOfLayer(layer.key) ?? [];
    const piece = steps.find((step) => step.piece && view.isPicked(step));
    const { name, label, onnx_nodes } = piece ?? layer;
    redraw(
      top,
      box("tl-detail-title", heading(piece?.label ?? layer.mark + label), close),
      name !== label && box("tl-mono tl-long", breakable(name)),
      factList(view, layer, piece),
    );
    chart.draw(timeAtShape(view, layer, piece), timeHeading(view));
    redraw(
      rest,
      kernelList(view, piece ? [piece] : steps),
      !piece && [tensorList(view, "Inputs", layer.inputs), tensorList(view, "Outputs", layer.outputs)],
      !piece && tensorsNote(view, layer),
      onnxNodeList(onnx_nodes),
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
      redraw(top, note("Select a layer to see its kernels, tensors, tactic, ONNX nodes and time against shape."));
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
