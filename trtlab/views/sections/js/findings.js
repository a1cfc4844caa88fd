// The ranked findings of all profiles, and each output's error. views/findings.py words them.
// Picking a layer also sends a bubbling "tl-reveal" event, on which the host shows its layers.

const OPEN_FINDINGS = 3, LINKED_LAYERS = 4;
const errorText = (value) => (isKnown(value) ? (value ? value.toExponential(1) : "0") : MISSING);
const ACCURACY_COLUMNS = [
  { key: "output", heading: "output", picks: true, clipped: true },
  { key: "profile", heading: "profile", numeric: true, rising: true },
  { key: "shape", csvOnly: true },
  { key: "label", heading: "shape", clipped: true },
  ...figureColumns(errorText, { rel_error: "rel. error", max_abs_error: "max abs", mean_abs_error: "mean abs" }),
  ...figureColumns((value) => (isKnown(value) ? fixed(value, 6) : MISSING), { cosine: "cosine" }),
  ...figureColumns(whole, { nan_count: "NaN", inf_count: "Inf" }),
  { key: "dims", heading: "dims" },
];

function mountFindings(view, root) {
  // What the reader has opened or closed, by kind and profile, so that it outlasts a redraw.
  const opened = new Map(), allLayers = new Set();
  const list = box("tl-findings"), accuracy = createAccuracy(view);
  root.append(list, accuracy.element);

  function pick(item, order) {
    view.set({ profile: item.profile, measurement: item.measurement, layer: order ?? null });
    if (isKnown(order)) root.dispatchEvent(new CustomEvent("tl-reveal", { bubbles: true }));
  }

  function card(item, rank) {
    const id = `${item.kind} ${item.profile} ${item.is_fault ? item.title : ""}`;
    const isOpen = view.printing.matches || (opened.get(id) ?? rank < OPEN_FINDINGS);
    const shown = allLayers.has(id) ? item.layers : item.layers.slice(0, LINKED_LAYERS);
    const chip = ({ order, label }, at) =>
      isKnown(order)
        ? html("button", { type: "button", class: "tl-chip", "data-key": `layer-${rank}-${at}`, onclick: () => pick(item, order),
            "aria-pressed": `${view.state.profile === item.profile && view.state.layer === order}` }, label)
        : html("span", { class: "tl-chip" }, label);
    const rest = item.layer_count - shown.length;
    const more = shown.length < item.layers.length
      ? html("button", { type: "button", class: "tl-chip", onclick: () => [allLayers.add(id), draw()] }, `${whole(rest)} more…`)
      : rest > 0 && html("span", {}, `and ${whole(rest)} more`);
    const toggle = html("button", { type: "button", class: "tl-link tl-fold", "data-key": `fold-${rank}`, "aria-expanded": `${isOpen}`,
      "aria-label": `Details of finding ${rank + 1}`, onclick: () => [opened.set(id, !isOpen), draw()] }, isOpen ? "▾" : "▸");
    const title = html("button", { type: "button", class: "tl-link tl-finding-title", "data-key": `finding-${rank}`,
      title: item.layers.length ? "Select its costliest layer" : "Select its shape",
      onclick: () => [opened.set(id, true), pick(item, item.layers[0]?.order), draw()] }, item.title);
    return html("li", { class: item.is_fault && "tl-fault", "data-kind": item.kind },
      box("tl-finding-head", toggle, title, html("span", { class: "tl-finding-where" }, item.where), html("b", { class: "tl-number" }, item.cost)),
      isOpen && [
        html("p", {}, item.evidence),
        html("p", {}, html("b", {}, "Try: "), item.advice),
        shown.length > 0 && box("tl-chips", shown.map(chip), more),
      ]);
  }

  function draw() {
    const { found, note: text } = view.measured.findings;
    redraw(list, found.length > 0 && html("ol", {}, found.map(card)), text && note(text));
    accuracy.draw();
  }

  return { draw };
}

function createAccuracy(view) {
  const table = createTable(view, {
    name: "accuracy", noun: "check", pageSize: 8,
    pick: (row) => view.set({ measurement: row.measurement }),
    searchText: (row) => [row.output, row.label, row.shape].join(" "),
  });
  table.element.prepend(heading("Accuracy against ONNX Runtime in FP32"));
  const element = box("tl-accuracy", table.element, note("Rel. error is the norm of the error over the norm of the reference. Both ran on the same inputs."));

  function draw() {
    const rows = view.measured.accuracy.map((row, key) => ({ ...row, key, dims: row.same_dims ? null : "differ" }));
    element.hidden = !rows.length;
    table.show(rows, ACCURACY_COLUMNS, rows.find((row) => row.measurement === view.state.measurement)?.key ?? null);
  }

  return { element, draw };
}
