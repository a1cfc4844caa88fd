// Sentences that several sections say.

export const NOTHING_MEASURED =
  "Nothing was measured in this profile. trtlab.explore measures latency and memory at each shape.";
export const NO_LAYERS = "No layers are listed. trtlab.explore lists them, and so does trtexec with --exportLayerInfo.";
export const NO_TENSORS = "No tensors are listed. An engine built with --profilingVerbosity=detailed lists them.";
export const NO_TIMES =
  "No per-layer times were measured here. trtlab.explore measures them, and so does trtexec with --exportProfile.";

/** Where the picked shape's layer times come from, or how to get some. */
export function timesNote(view) {
  if (!view.shape?.times) return NO_TIMES;
  return `Layer times ${view.measured.origin.layer_ms}, so they need not sum to the latency of a whole run.`;
}

export function myelinNote(view) {
  if (!view.structure.opaque) return null;
  return "A Myelin layer is a whole fused subgraph; TensorRT 10 and later show its kernels.";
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
