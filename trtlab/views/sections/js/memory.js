// The Memory section: the account at the picked shape, then each shape of its profile, and then the timeline.

import { createAccount } from "./memory/account.js";
import { timelineChart } from "./memory/timeline_chart.js";
import { barList, legend } from "./parts/bars.js";
import { createWideChart } from "./parts/chart.js";
import { BLUE, GREEN, ORANGE } from "./parts/colours.js";
import { absent, box, heading, note, redraw } from "./parts/dom.js";
import { createShapeTable } from "./parts/shape_table.js";
import { figureColumns } from "./parts/table.js";
import { isKnown, size } from "./parts/text.js";

const TABLE_COLUMNS = figureColumns(size, {
  weights_bytes: "weights",
  activation_bytes: "activations",
  input_bytes: "inputs",
  output_bytes: "outputs",
  total_bytes: "needed",
  profile_activation_bytes: "profile reserves",
  context_activation_bytes: "context reserves",
});
const BAR_COLUMNS = figureColumns(size, { io_bytes: "I/O", activation_bytes: "activations", total_bytes: "needed" });
const NEEDED_PARTS = [
  { key: "weights_bytes", label: "Weights", colour: BLUE },
  { key: "io_bytes", label: "I/O", colour: GREEN },
  { key: "activation_bytes", label: "Activations", colour: ORANGE },
];
const BAR_PARTS = [...NEEDED_PARTS, { key: "unused_bytes", label: "Reserved", hatched: true }];

const isCaptured = (view, key) => view.shapes.some((shape) => isKnown(shape[key]));
const capturedParts = (view) => BAR_PARTS.filter((part) => isCaptured(view, part.key));
const originOf = (view, key) => view.measured.origin[key] ?? "origin not recorded";

function partNote(view, { key, label }) {
  if (!isCaptured(view, key)) {
    if (key === "activation_bytes") return `${label} by shape: not known, so not drawn.`;
    return `${label}: not known, so not drawn.`;
  }
  if (view.shapes.every((shape) => isKnown(shape[key]))) return `${label}: ${originOf(view, key)}.`;
  return `${label}: ${originOf(view, key)}, and not known at some shapes.`;
}

function reservedNote(view) {
  if (isCaptured(view, "activation_bytes")) {
    return "Reserved: held by a default context but unused at this shape, and not counted as needed.";
  }
  return "Reserved: activation memory that a default context holds, as reported by TensorRT.";
}

function barsNote(view) {
  const sentences = [`${view.source}.`, ...NEEDED_PARTS.map((part) => partNote(view, part))];
  if (isCaptured(view, "unused_bytes")) sentences.push(reservedNote(view));
  if (!view.measured.is_cpu) sentences.push("The CUDA context's own memory comes on top.");
  return note(sentences);
}

function barsTitle(view) {
  const { weights_bytes: weights, context_activation_bytes: reserved } = view.measured;
  const facts = [`Every shape of profile ${view.state.profile}`];
  if (isKnown(weights)) facts.push(`weights take ${size(weights)}`);
  if (isKnown(reserved)) facts.push(`a default context reserves ${size(reserved)} for activations`);
  return heading(facts.join("; "));
}

/** What is known of the engine as a whole, where nothing is known by shape. */
function noFiguresByShape(view) {
  const { weights_bytes: weights, context_activation_bytes: reserved } = view.measured;
  const sentences = ["No memory figures were captured by shape. `trtlab explore` records them."];
  if (isKnown(weights)) sentences.push(`Weights take ${size(weights)} (${originOf(view, "weights_bytes")}).`);
  if (isKnown(reserved)) {
    sentences.push(`A default context reserves ${size(reserved)} for activations (reported by TensorRT).`);
  }
  return absent(sentences.join(" "));
}

function barsByShape(view) {
  const parts = capturedParts(view);
  if (parts.length === 0) return noFiguresByShape(view);
  const columns = BAR_COLUMNS.filter((column) => isCaptured(view, column.key));
  const headings = columns.map((column) => column.heading);
  const bars = view.shapes.map((shape) => ({
    key: shape.key,
    label: shape.label,
    title: parts.map((part) => `${part.label} ${size(shape[part.key])}`).join(", "),
    parts: parts.map((part) => ({ ...part, value: shape[part.key] })),
    cells: columns.map((column) => size(shape[column.key])),
    picked: shape.key === view.state.measurement,
    pick: () => view.set({ measurement: shape.key }),
  }));
  return [barsTitle(view), barList("memory", headings, bars), legend(parts), barsNote(view)];
}

export function mount(view, root) {
  const account = createAccount(view);
  const bars = box("tl-shapes");
  const table = createShapeTable(view, {
    name: "memory",
    title: "Memory by shape",
    figures: TABLE_COLUMNS,
    hasFigures: () => capturedParts(view).length > 0,
  });
  const timelineTitle = box("tl-time", heading("Memory over time"));
  const chart = createWideChart(view, "timeline", timelineChart);
  const timelineNotes = box("tl-notes");
  root.append(account.element, bars, table.element, timelineTitle, chart.element, timelineNotes);

  function draw() {
    redraw(bars, barsByShape(view));
    table.draw();
    account.draw();
    const { timeline } = view.data.memory;
    chart.draw(timeline);
    redraw(timelineNotes, timeline.series.length > 0 ? note(timeline.note) : absent(timeline.note));
  }

  function destroy() {
    account.destroy();
    chart.destroy();
  }

  return { draw, destroy };
}
