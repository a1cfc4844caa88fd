// Memory: the account at the picked shape, then each shape of its profile, and then the timeline.

const MEMORY_COLUMNS = figureColumns(size, {
  weights_bytes: "weights", activation_bytes: "activations", input_bytes: "inputs", output_bytes: "outputs",
  total_bytes: "needed", profile_activation_bytes: "profile reserves", context_activation_bytes: "context reserves",
});
const MEMORY_PARTS = [
  { key: "weights_bytes", label: "Weights", colour: SERIES[0] },
  { key: "io_bytes", label: "I/O", colour: SERIES[2] },
  { key: "activation_bytes", label: "Activations", colour: SERIES[1] },
  { key: "unused_bytes", label: "Reserved", hatched: true },
];

function memoryNotes(view, shapes, has) {
  const notes = MEMORY_PARTS.slice(0, 3).map(({ key, label }) => {
    if (!has(key)) return `${label}${key === "activation_bytes" ? " by shape" : ""}: not known, so not drawn.`;
    const gaps = shapes.every((shape) => isKnown(shape[key])) ? "" : ", and not known at some shapes";
    return `${label}: ${view.measured.origin[key] ?? "origin not recorded"}${gaps}.`;
  });
  const reserved = has("activation_bytes")
    ? "Reserved: held by a default context but unused at this shape, and not counted as needed."
    : "Reserved: activation memory that a default context holds, as reported by TensorRT.";
  return note(`${view.source}.`, notes, has("unused_bytes") && reserved, !view.measured.is_cpu && "The CUDA context's own memory comes on top.");
}

const engineMemory = ({ measured }) =>
  present([
    isKnown(measured.weights_bytes) && `Weights take ${size(measured.weights_bytes)} (${measured.origin.weights_bytes ?? "origin not recorded"}).`,
    isKnown(measured.context_activation_bytes) &&
      `A default context reserves ${size(measured.context_activation_bytes)} for activations (reported by TensorRT).`,
  ]);

function mountMemory(view, root) {
  const has = (key) => view.shapes.some((shape) => isKnown(shape[key]));
  const hasAny = () => MEMORY_PARTS.some((part) => has(part.key));
  const table = createShapeTable(view, "memory", "Memory by shape", MEMORY_COLUMNS, hasAny);
  const account = createAccount(view), [chart, timeTop, timeNotes] = [box("tl-shapes"), box("tl-time"), box("tl-notes")];
  const isFollowed = () => view.measured.timeline.series.length > 0;
  const timeline = createWideChart(view, "timeline", (width) => isFollowed() && timelineChart(view.measured.timeline, width));
  root.append(account.element, chart, table.element, timeTop, timeline.element, timeNotes);

  function draw() {
    const { shapes } = view;
    const parts = MEMORY_PARTS.filter((part) => has(part.key));
    const cells = figureColumns(size, { io_bytes: "I/O", activation_bytes: "activations", total_bytes: "needed" })
      .filter((column) => has(column.key));
    const bar = (shape) => ({
      key: shape.key, label: shape.label, picked: shape.key === view.state.measurement,
      title: parts.map((part) => `${part.label} ${size(shape[part.key])}`).join(", "),
      parts: parts.map((part) => ({ ...part, value: shape[part.key] })),
      cells: cells.map((column) => size(shape[column.key])),
      pick: () => view.set({ measurement: shape.key }),
    });
    const { weights_bytes: weights, context_activation_bytes: reserved } = view.measured;
    const facts = [
      `Every shape of profile ${view.state.profile}`,
      isKnown(weights) && `weights take ${size(weights)}`,
      isKnown(reserved) && `a default context reserves ${size(reserved)} for activations`,
    ];
    redraw(chart, parts.length ? [
      heading(present(facts).join("; ")),
      barList("memory", cells.map((column) => column.heading), shapes.map(bar)),
      legend(parts),
      memoryNotes(view, shapes, has),
    ] : absent(`No memory figures were captured by shape. trtlab.explore records them. ${engineMemory(view).join(" ")}`));
    table.show();
    account.draw();
    redraw(timeTop, heading("Memory over time"));
    timeline.draw();
    redraw(timeNotes, (isFollowed() ? note : absent)(view.measured.timeline.note));
  }

  return { draw, destroy: () => [account, timeline].forEach((part) => part.destroy()) };
}
