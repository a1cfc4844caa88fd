// The Layers section: the inspector's table with each layer's time, beside the selected layer's details.

import { createDetail, tensorIndices } from "./layers/detail.js";
import { absent, box, breakable, heading, html, note, redraw } from "./parts/dom.js";
import { myelinNote, NO_LAYERS, timesNote } from "./parts/notes.js";
import { createTable, pickedShapeColumns } from "./parts/table.js";
import { dimsText, isKnown, number, percent, readableDims, size } from "./parts/text.js";

const NAMES_ONLY = "Only the names of timed layers are known; trtexec with --exportLayerInfo adds the rest.";

function tensorNames(view, indices = []) {
  return indices.map((index) => view.structure.views[index].name);
}

function searchText(view, row) {
  const tensors = tensorNames(view, tensorIndices(row));
  const names = [row.mark, row.label, row.name, row.onnx_nodes];
  return [...names, row.type, row.precision, row.device, row.tactic, tensors].join(" ");
}

const LABEL_COLUMN = {
  key: "label",
  heading: "layer",
  wide: true,
  picks: true,
  write: breakable,
  tooltip: (row) => row.name,
  csvLast: true,
};

function layerColumns(view) {
  const statistic = view.shape?.statistic ?? "median";
  const times = view.shape?.times ?? [];
  const slowestMs = times.reduce((most, ms) => Math.max(most, ms ?? 0), 0);
  // The details take the room of two columns.
  const hasDetail = isKnown(view.state.layer);

  function shareCell(row) {
    const width = `${(100 * view.msOf(row)) / (slowestMs || 1)}%`;
    const meter = html("span", { class: "tl-meter" }, html("span", { style: { width } }));
    return [meter, percent(view.shareOf(row))];
  }

  function outputDims(row) {
    if (!row.outputs?.length) return null;
    return dimsText(view.tensor(row.outputs[0]).dims);
  }

  function joinedNames(indices) {
    if (!indices) return null;
    return tensorNames(view, indices).join("; ");
  }

  return [
    ...pickedShapeColumns(view),
    { key: "order", heading: "#", numeric: true, rising: true },
    LABEL_COLUMN,
    { key: "name", csvOnly: true },
    { key: `${statistic}_ms`, heading: `${statistic} ms`, numeric: true, value: view.msOf, write: number },
    { key: "share", heading: "share", numeric: true, value: view.shareOf, cell: shareCell },
    { key: "type", heading: "type", filter: true, clipped: true },
    { key: "precision", heading: "precision", filter: true },
    { key: "device", heading: "device", filter: true, csvLast: true },
    { key: "output_dims", heading: "output", value: outputDims, write: readableDims, csvOnly: hasDetail },
    { key: "weights_bytes", heading: "weights", numeric: true, write: size, csvOnly: hasDetail },
    { key: "tactic", csvOnly: true },
    { key: "inputs", csvOnly: true, value: (row) => joinedNames(row.inputs) },
    { key: "outputs", csvOnly: true, value: (row) => joinedNames(row.outputs) },
    { key: "onnx_nodes", csvOnly: true, value: (row) => row.onnx_nodes?.join("; ") },
  ];
}

function originNote(view) {
  if (view.structure.layers.length === 0) return NAMES_ONLY;
  return `Layers ${view.engine.origin}; precision computed from their types.`;
}

export function mount(view, root) {
  const title = box("tl-top");
  const table = createTable(view, {
    name: "layers",
    noun: "layer",
    pageSize: 20,
    pick,
    searchText: (row) => searchText(view, row),
  });
  const detail = createDetail(view, close);
  const split = box("tl-split", table.element, detail.element);
  const notes = box("tl-notes");
  root.append(title, split, notes);

  /** On a narrow screen the details lie below the table, out of sight, so they are brought into view. */
  function pick(row) {
    view.set({ layer: row.key });
    const isBelowTable = detail.element.offsetTop > table.element.offsetTop;
    if (isBelowTable) detail.focus();
  }

  function close() {
    const { layer } = view.state;
    table.showPicked();
    view.set({ layer: null });
    table.focusRow(layer);
  }

  function reveal() {
    if (!isKnown(view.state.layer)) return;
    table.showPicked();
    detail.focus();
  }

  function draw() {
    const hasLayers = view.rows.length > 0;
    split.hidden = !hasLayers;
    redraw(title, hasLayers ? heading(`Layers of ${view.where}`) : absent(NO_LAYERS));
    table.show(view.rows, layerColumns(view), view.state.layer);
    detail.draw();
    redraw(notes, hasLayers && note(`${view.source}.`, originNote(view), timesNote(view), myelinNote(view)));
  }

  return { draw, reveal, destroy: detail.destroy };
}
