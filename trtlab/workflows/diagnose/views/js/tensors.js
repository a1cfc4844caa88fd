// The table of tensors.

import { breakable, note } from "../../../../views/sections/js/parts/dom.js";
import { createTable, figureColumns } from "../../../../views/sections/js/parts/table.js";
import { magnitude, originNote, plainError } from "./figures.js";

const SENSITIVITY = "Sensitivity is the error of the outputs when only that tensor's node is quantized.";

function remarks(tensor) {
  const texts = tensor.causes.map((cause) => `cause ${cause.number}`);
  if (tensor.blockers.some((blocker) => blocker.is_own)) texts.push("stops the build");
  if (tensor.is_mask) texts.push("attention mask");
  if (tensor.kept) texts.push("kept in FP32");
  return texts.join(", ") || null;
}

const COLUMNS = [
  { key: "key", heading: "#", numeric: true, rising: true, pageOnly: true },
  { key: "name", heading: "tensor", wide: true, picks: true, write: breakable },
  { key: "node", csvOnly: true },
  { key: "op", heading: "op", filter: true, clipped: true },
  { key: "module", csvOnly: true },
  ...figureColumns(magnitude, { max_abs: "largest", rms: "RMS" }),
  { key: "error", heading: "error", numeric: true, pageOnly: true, value: plainError, write: magnitude },
  { key: "rel_error", csvOnly: true },
  { key: "nonfinite", csvOnly: true },
  ...figureColumns(magnitude, { mended_rel_error: "mended", sensitivity: "sensitivity" }),
  { key: "note", heading: "note", value: remarks, write: (text) => text ?? "" },
];

export function mountTensors(view, root) {
  const table = createTable(view, {
    name: "tensors",
    noun: "tensor",
    pageSize: 15,
    pick: (tensor) => view.pick(tensor.key),
    searchText: (tensor) => [tensor.name, tensor.node, tensor.op, tensor.module, remarks(tensor)].join(" "),
  });
  const hasSensitivity = view.tensors.some((tensor) => tensor.sensitivity !== null);
  root.append(table.element, note(originNote(view), hasSensitivity && SENSITIVITY));
  return { draw: () => table.show(view.tensors, COLUMNS, view.picked) };
}
