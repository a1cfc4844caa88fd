// The Findings section: the findings of all profiles, the log's messages, and each output's error.
// Picking a layer also sends a bubbling "tl-reveal" event, on which the host shows its Layers section.
// A host that can build gives `view.measured.trials`, and gets a "tl-try" event when "Try it" is pressed.

import { box, button, heading, html, note, redraw } from "./parts/dom.js";
import { createMessages } from "./parts/messages.js";
import { createTable, figureColumns } from "./parts/table.js";
import { fixed, isKnown, MISSING, whole } from "./parts/text.js";

/** So many findings start open, and each starts with so many of its layers listed. */
const OPEN_FINDINGS = 3;
const LISTED_LAYERS = 4;

function errorText(error) {
  if (!isKnown(error)) return MISSING;
  if (error === 0) return "0";
  return error.toExponential(1);
}

function cosineText(cosine) {
  if (!isKnown(cosine)) return MISSING;
  return fixed(cosine, 6);
}

const ACCURACY_COLUMNS = [
  { key: "output", heading: "output", picks: true, clipped: true },
  { key: "profile", heading: "profile", numeric: true, rising: true },
  { key: "shape", csvOnly: true },
  { key: "label", heading: "shape", clipped: true },
  { key: "samples", heading: "samples", numeric: true, write: whole, csvLast: true },
  { key: "worst_sample", heading: "worst sample", clipped: true, csvLast: true },
  ...figureColumns(errorText, { rel_error: "rel. error", max_abs_error: "max abs", mean_abs_error: "mean abs" }),
  ...figureColumns(cosineText, { cosine: "cosine" }),
  ...figureColumns(whole, { nan_count: "NaN", inf_count: "Inf" }),
  { key: "dims", heading: "dims", value: (row) => (row.same_dims ? null : "differ") },
  { key: "input_data", heading: "data", csvLast: true },
  { key: "predicted_for", heading: "predicted for", csvLast: true },
];

function createAccuracy(view) {
  // A shape has a row for each output. The last one that was clicked stands for it.
  let output = null;

  function pick(row) {
    output = row.output;
    // A sample's shape need not have been timed, and then there is nothing else to show of it.
    if (isKnown(row.measurement)) view.set({ measurement: row.measurement });
    draw();
  }

  const table = createTable(view, {
    name: "accuracy",
    noun: "check",
    pageSize: 8,
    printsEveryPage: true,
    pick,
    searchText: (row) => [row.output, row.label, row.shape, row.worst_sample].join(" "),
  });
  const title = heading("");
  table.element.prepend(title);
  const meaning = "Rel. error is the norm of the error over the norm of the reference. Both ran on the same inputs.";
  const element = box("tl-accuracy", table.element, note(meaning));

  function draw() {
    const rows = view.data.findings.accuracy.map((row, key) => ({ ...row, key }));
    const atShape = rows.filter((row) => isKnown(row.measurement) && row.measurement === view.state.measurement);
    const picked = atShape.find((row) => row.output === output) ?? atShape[0];
    element.hidden = rows.length === 0;
    title.textContent = view.data.findings.accuracy_heading;
    table.show(rows, ACCURACY_COLUMNS, picked?.key);
  }

  return { element, draw };
}

/** What tells a finding from the others while measurements arrive and change its figures. */
function identity(finding) {
  const id = `${finding.kind} ${finding.profile}`;
  return finding.is_fault ? `${id} ${finding.title}` : id;
}

const chipKey = (rank, place) => `layer-${rank}-${place}`;

export function mount(view, root) {
  // What the reader has opened or closed, by a finding's identity, so that it outlasts a redraw.
  const isOpenById = new Map();
  const listingAllLayers = new Set();
  const list = box("tl-findings");
  const accuracy = createAccuracy(view);
  const messages = createMessages();
  root.append(list, messages.element, accuracy.element);

  function pick(finding, order) {
    view.set({ profile: finding.profile, measurement: finding.measurement, layer: order ?? null });
    if (!isKnown(order)) return;
    root.dispatchEvent(new CustomEvent("tl-reveal", { bubbles: true }));
    view.reveal();
  }

  function layerChip(finding, { order, label }, key) {
    if (!isKnown(order)) return html("span", { class: "tl-chip", "data-key": key, tabindex: -1 }, label);
    const isSelected = view.state.profile === finding.profile && view.state.layer === order;
    const attributes = { class: "tl-chip", "data-key": key, "aria-pressed": String(isSelected) };
    return button(label, () => pick(finding, order), attributes);
  }

  /** The count of the layers that have no chip. It is a button if the payload has more of them. */
  function moreLayers(finding, rank, listedCount) {
    const rest = finding.layer_count - listedCount;
    if (listedCount < finding.layers.length) {
      const listAll = () => {
        listingAllLayers.add(identity(finding));
        draw();
      };
      // It has the key of the chip that takes its place, which so takes the focus too.
      return button(`${whole(rest)} more…`, listAll, { class: "tl-chip", "data-key": chipKey(rank, listedCount) });
    }
    if (rest > 0) return html("span", {}, `and ${whole(rest)} more`);
    return null;
  }

  /** The lab's "Try it", or why it has none for this finding. A report has neither. */
  function trial(finding, rank) {
    const offer = view.measured.trials?.[rank];
    if (!offer) return null;
    if (offer.why_not) return html("span", { class: "tl-no-trial" }, offer.why_not);
    const detail = { kind: finding.kind, profile: finding.profile };
    const ask = () => root.dispatchEvent(new CustomEvent("tl-try", { bubbles: true, detail }));
    return button("Try it", ask, {
      class: "tl-button tl-try",
      "data-key": `try-${rank}`,
      title: "Build again with this setting, and compare the two builds",
    });
  }

  function settingLine(finding, rank) {
    if (!finding.setting) return null;
    const words = html("span", {}, html("b", {}, "Setting: "), finding.setting.words);
    return box("tl-setting", words, trial(finding, rank));
  }

  function details(finding, rank) {
    let { layers } = finding;
    if (!listingAllLayers.has(identity(finding))) layers = layers.slice(0, LISTED_LAYERS);
    const chips = layers.map((layer, place) => layerChip(finding, layer, chipKey(rank, place)));
    return [
      html("p", {}, finding.evidence),
      html("p", {}, html("b", {}, "Try: "), finding.advice),
      settingLine(finding, rank),
      chips.length > 0 && box("tl-chips", chips, moreLayers(finding, rank, chips.length)),
    ];
  }

  function foldButton(finding, rank, isOpen) {
    const toggle = () => {
      isOpenById.set(identity(finding), !isOpen);
      draw();
    };
    return button(isOpen ? "▾" : "▸", toggle, {
      class: "tl-link tl-fold",
      "data-key": `fold-${rank}`,
      "aria-expanded": String(isOpen),
      "aria-label": `Details of finding ${rank + 1}`,
    });
  }

  function titleButton(finding, rank) {
    const openAndPick = () => {
      isOpenById.set(identity(finding), true);
      draw();
      pick(finding, finding.layers[0]?.order);
    };
    return button(finding.title, openAndPick, {
      class: "tl-link tl-finding-title",
      "data-key": `finding-${rank}`,
      title: finding.layers.length > 0 ? "Select its costliest layer" : "Select its shape",
    });
  }

  function card(finding, rank) {
    const isOpenOnScreen = isOpenById.get(identity(finding)) ?? rank < OPEN_FINDINGS;
    const isOpen = isOpenOnScreen || view.isPrinting();
    const head = box(
      "tl-finding-head",
      foldButton(finding, rank, isOpen),
      titleButton(finding, rank),
      html("span", { class: "tl-finding-where" }, finding.where),
      html("b", { class: "tl-number" }, finding.cost),
    );
    const attributes = { class: finding.is_fault && "tl-fault", "data-kind": finding.kind };
    return html("li", attributes, head, isOpen && details(finding, rank));
  }

  function draw() {
    const { findings } = view.data.findings;
    const cards = findings.found.map(card);
    redraw(list, cards.length > 0 && html("ol", {}, cards), findings.note && note(findings.note));
    messages.draw(view.data.findings.messages);
    accuracy.draw();
  }

  return { draw };
}
