// Sentences that several sections say.

import { html, present } from "./dom.js";
import { readableDims } from "./text.js";

export const NOTHING_MEASURED =
  "Nothing was measured in this profile. `trtlab explore` measures latency and memory at each shape.";
export const NO_LAYERS =
  "No layers are listed. `trtlab explore` lists them, and so does trtexec with --exportLayerInfo.";
export const NO_TENSORS = "No tensors are listed. An engine built with --profilingVerbosity=detailed lists them.";
export const NO_TIMES =
  "No per-layer times were measured here. `trtlab explore` measures them, and so does trtexec with --exportProfile.";

/** Where the picked shape's layer times come from, or how to get some. */
export function timesNote(view) {
  if (!view.shape?.times) return NO_TIMES;
  if (view.isTraced) return `Layer times are kernel times, ${view.shape.steps.basis.origin}.`;
  return `Layer times ${view.measured.origin.layer_ms}, so they need not sum to the latency of a whole run.`;
}

/** The heading of a column of the picked shape's layer times. */
export function timeHeading(view) {
  if (view.isTraced) return "kernel ms";
  return `${view.shape?.statistic ?? "median"} ms`;
}

/** What explains the picked shape's time, such as how long the GPU idles. `labels` keeps only those sentences. */
export function runFacts(view, labels) {
  const lines = (view.shape?.run_lines ?? []).filter(([label]) => !labels || labels.includes(label));
  return lines.map(([label, text]) => html("p", { class: "tl-fact" }, html("b", {}, `${label}: `), text));
}

/** How a kernel was launched, as far as that is known. */
export function launchText(kernel) {
  return present([
    kernel.grid && `grid ${readableDims(kernel.grid)}`,
    kernel.block && `block ${readableDims(kernel.block)}`,
    kernel.registers > 0 && `${kernel.registers} registers`,
    kernel.stream > 0 && `stream ${kernel.stream}`,
  ]).join(", ");
}

export function myelinNote(view) {
  if (!view.structure.opaque) return null;
  if (view.isTraced) return "A Myelin layer is a whole fused subgraph, which the kernel trace divides into pieces.";
  return "A Myelin layer is a whole fused subgraph; a kernel trace opens it, and so do TensorRT 10 and later.";
}

/** What the dims of these tensors mean. */
export function dimsNotes(view, tensors) {
  const notes = [];
  if (tensors.some((tensor) => tensor.isBound)) notes.push(`Dims are at ${view.shape.label}.`);
  if (tensors.some((tensor) => tensor.dims?.includes(-1))) {
    notes.push("? is a dim that depends on the shape, and whose size was not recorded.");
  }
  return notes;
}
