// The Layers section: the inspector's table with each layer's time, beside the selected layer's details.

import { createDetail, tensorIndices } from "./layers/detail.js";
import { layerFigures } from "./layers/figures.js";
import { absent, box, breakable, heading, html, note, redraw } from "./parts/dom.js";
import { myelinNote, NO_LAYERS, timeHeading, timesNote } from "./parts/notes.js";
import { createTable, pickedShapeColumns } from "./parts/table.js";
import { dimsText, isKnown, number, percent, readableDims, size } from "./parts/text.js";
import { shareOf } from "./parts/totals.js";

const NAMES_ONLY = "Only the names of timed layers are known; trtexec with --exportLayerInfo adds the rest.";

function tensorNames(view, indices = []) {
  return indices.map((index) => view.structure.views[index].name);
}

function searchText(view, row) {
  const tensors = tensorNames(view, tensorIndices(row));
  const names = [row.mark, row.label, row.name, row.onnx_nodes];
  return [...names, layerFigures(view, row).module, row.type, row.precision, row.device, row.tactic, tensors].join(" ");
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

/** The CSV file's last columns, each with its key in `layerFigures`. */
const ADDED_TO_CSV = [
  ["kernel_ms", "kernel_ms"],
  ["module", "module"],
  ["source_line", "source"],
  ["flops", "flops"],
  ["traffic_bytes", "traffic_bytes"],
  ["floor_ms", "floor_ms"],
  ["bound", "bound"],
  ["efficiency", "efficiency"],
];

/** The page leads with the kernel time where there is one. The CSV file's time and share are the profiler's. */
function timeColumns(view, shareCell, hasDetail) {
  const timeKey = `${view.shape?.statistic ?? "median"}_ms`;
  const time = { key: timeKey, heading: timeHeading(view), numeric: true, value: view.msOf, write: number };
  const share = { key: "share", heading: "share", numeric: true, value: view.shareOf, cell: shareCell };
  if (!view.isTraced) return [time, share];

  const profilerMs = (row) => view.shape.profiler_times?.[row.key];
  const profilerShare = (row) => (isKnown(profilerMs(row)) ? shareOf(profilerMs(row), view.shape.layer_sum_ms) : null);
  const profiler = { numeric: true, value: profilerMs, write: number };
  const efficiency = (row) => layerFigures(view, row).efficiency;
  return [
    { ...time, pageOnly: true },
    { ...share, pageOnly: true },
    { key: "efficiency", heading: "efficiency", numeric: true, value: efficiency, write: percent, pageOnly: true },
    { ...profiler, key: "profiler_ms", heading: "profiler ms", pageOnly: true, csvOnly: hasDetail },
    { ...profiler, key: timeKey, csvOnly: true },
    { key: "share", csvOnly: true, value: profilerShare },
  ];
}

function layerColumns(view) {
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
    ...timeColumns(view, shareCell, hasDetail),
    { key: "type", heading: "type", filter: true, clipped: true },
    { key: "precision", heading: "precision", filter: true },
    { key: "device", heading: "device", filter: true, csvLast: true },
    { key: "output_dims", heading: "output", value: outputDims, write: readableDims, csvOnly: hasDetail },
    { key: "weights_bytes", heading: "weights", numeric: true, write: size, csvOnly: hasDetail },
    { key: "tactic", csvOnly: true },
    { key: "inputs", csvOnly: true, value: (row) => joinedNames(row.inputs) },
    { key: "outputs", csvOnly: true, value: (row) => joinedNames(row.outputs) },
    { key: "onnx_nodes", csvOnly: true, value: (row) => row.onnx_nodes?.join("; ") },
    ...ADDED_TO_CSV.map(([key, figure]) => ({
      key,
      csvOnly: true,
      csvLast: true,
      value: (row) => layerFigures(view, row)[figure],
    })),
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
