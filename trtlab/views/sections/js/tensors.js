// The Tensors section: each tensor's type and format, and its dims and size at the picked shape.

import { absent, box, breakable, note, redraw } from "./parts/dom.js";
import { dimsNotes, NO_TENSORS } from "./parts/notes.js";
import { createTable, pickedShapeColumns } from "./parts/table.js";
import { dimsText, readableDims, size } from "./parts/text.js";

const COLUMNS = [
  { key: "name", heading: "tensor", wide: true, write: breakable },
  { key: "role", heading: "role", filter: true },
  { key: "dtype", heading: "type", filter: true },
  { key: "dims", heading: "dims", value: (row) => dimsText(row.dims), write: readableDims },
  { key: "size_bytes", heading: "size", numeric: true, write: size },
  { key: "format", heading: "format", clipped: true },
];

/** Each tensor once, with the dims that its writer sees. */
function tensorRows(view) {
  const byName = new Map();
  for (const index of view.structure.views.keys()) {
    const tensor = view.tensor(index);
    if (tensor.own) byName.set(tensor.name, tensor);
  }
  return [...byName.values()];
}

function searchText(row) {
  const dims = dimsText(row.dims);
  return [row.name, row.role, row.dtype, row.format, dims, readableDims(dims)].join(" ");
}

function originNote(view, rows) {
  if (rows.length === 0) return absent(NO_TENSORS);
  const origin = `Tensors ${view.engine.origin}; sizes computed from the dims and type, without padding.`;
  return note(`${view.source}.`, origin, dimsNotes(view, rows));
}

export function mount(view, root) {
  const table = createTable(view, {
    name: "tensors",
    noun: "tensor",
    pageSize: 15,
    searchText,
  });
  const notes = box("tl-notes");
  root.append(table.element, notes);

  function draw() {
    const rows = tensorRows(view);
    table.show(rows, [...pickedShapeColumns(view), ...COLUMNS]);
    redraw(notes, originNote(view, rows));
  }

  return { draw };
}
