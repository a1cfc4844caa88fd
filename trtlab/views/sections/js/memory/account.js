// The account of memory at the picked shape, as views/memory_account.py words it.

import { swatch } from "../parts/bars.js";
import { createWideChart } from "../parts/chart.js";
import { absent, box, breakable, button, heading, html, note, redraw } from "../parts/dom.js";
import { createTable, figureColumns, pickedShapeColumns } from "../parts/table.js";
import { isKnown, MISSING, size, whole } from "../parts/text.js";
import { livenessChart } from "./liveness_chart.js";

const MOST_CONTEXTS = 1_000_000;

function orderText(order) {
  return isKnown(order) ? `#${order}` : MISSING;
}

const PEAK_COLUMNS = [
  { key: "name", heading: "tensor", wide: true, write: breakable },
  { key: "role", heading: "role" },
  { key: "size_bytes", heading: "size", numeric: true, write: size },
  ...figureColumns(orderText, { made_by: "made by", last_read_by: "last read by" }),
];

function accountRow(row) {
  return html(
    "tr",
    { class: row.is_total && "tl-total" },
    html("th", { scope: "row" }, row.colour && swatch(row), row.label),
    html("td", { class: "tl-number" }, size(row.bytes)),
    html("td", { class: "tl-origin" }, row.origin),
  );
}

function accountTable(name, rows) {
  return html("table", { class: "tl-account", "data-account": name }, html("tbody", {}, rows.map(accountRow)));
}

function card(title, value, text) {
  return box("tl-card", box("tl-card-title", title), box("tl-card-value", value), note(text));
}

function deployedSize({ first, further }, count) {
  if (count === 1) return size(first);
  if (!isKnown(further)) return "Not known";
  return size(first + (count - 1) * further);
}

/** "Deployed with N contexts". Its input stays in the document, so that typing outlives a redraw. */
function createContextsCard() {
  const input = html("input", {
    type: "number",
    min: 1,
    max: MOST_CONTEXTS,
    value: 1,
    required: true,
    "aria-label": "Execution contexts",
    oninput: draw,
  });
  const noun = html("span");
  const value = html("span", { role: "status", "data-figure": "deployed" });
  const element = card(["Deployed with ", input, noun], value, "");
  const explanation = element.querySelector(".tl-note");
  let contexts = null;

  function draw() {
    const count = input.valueAsNumber;
    noun.textContent = count === 1 ? " context" : " contexts";
    if (input.validity.valid) {
      value.textContent = deployedSize(contexts, count);
      explanation.textContent = contexts.text;
    } else {
      value.textContent = MISSING;
      explanation.textContent = `Give a whole number from 1 to ${whole(MOST_CONTEXTS)}.`;
    }
  }

  function show(next) {
    contexts = next;
    element.hidden = !contexts;
    if (contexts) draw();
  }

  return { element, show };
}

/** One bar that is divided among the ledger's parts. */
function ledgerBar(rows, totalBytes) {
  const parts = rows.filter((row) => row.colour && row.bytes > 0);
  const segments = parts.map(({ label, bytes, colour }) => {
    const style = { width: `${(100 * bytes) / totalBytes}%`, backgroundColor: colour };
    return html("span", { title: `${label} ${size(bytes)}`, style });
  });
  return box("tl-bar tl-stack", segments);
}

function ledgerParts(view, account) {
  const rows = account.ledger;
  if (rows.length === 0) return null;
  const table = [accountTable("ledger", rows), note(`${view.source}.`, account.ledger_note)];
  const total = rows.find((row) => row.is_total);
  if (!total) return [heading("Known parts"), table];
  return [heading(`Where the ${size(total.bytes)} in use while measuring went`), ledgerBar(rows, total.bytes), table];
}

function activationsParts(rows) {
  if (rows.length === 0) return null;
  return [heading("Activations"), accountTable("activations", rows)];
}

function livenessNote(live) {
  if (!live.curve) return null;
  const caveat = "This is a lower bound, and the real peak may lie at another layer.";
  return note(live.saving, !live.is_exact && caveat, live.note);
}

function peakTitle(view, live) {
  const layer = view.rows[live.top];
  if (!layer) return null;
  const select = () => view.set({ layer: layer.key });
  const link = button(layer.mark + layer.label, select, { class: "tl-link tl-jump", "data-key": "peak" });
  return heading([live.is_exact ? "Alive at the peak, " : "Alive where the most is known, ", link]);
}

function isBeyondItsLayers(tensor, order) {
  if (tensor.role !== "activation") return false;
  const isMadeLater = tensor.made_by > order;
  const isLastReadEarlier = isKnown(tensor.last_read_by) && tensor.last_read_by < order;
  return isMadeLater || isLastReadEarlier;
}

function peakNotes(live, tensors) {
  const notes = [];
  if (tensors.some((tensor) => isBeyondItsLayers(tensor, live.top))) {
    notes.push(note("A tensor lives beyond its own layers where streams overlap, or in a loop."));
  }
  if (tensors.length < live.alive) {
    notes.push(note(`The largest ${whole(tensors.length)} of ${whole(live.alive)}. study.lifetimes() has all.`));
  }
  return notes;
}

export function createAccount(view) {
  const title = box("tl-top");
  const contexts = createContextsCard();
  const changes = box("tl-changes");
  const ledger = box("tl-ledger");
  const activations = box("tl-ledger");
  const liveTitle = box("tl-live");
  const chart = createWideChart(view, "liveness", (width) => {
    const account = pickedAccount();
    return account && livenessChart(view, account.live, width);
  });
  const liveNotes = box("tl-notes");
  const peak = box("tl-peak");
  const peakTable = createTable(view, {
    name: "peak",
    noun: "tensor",
    pageSize: 8,
    searchText: (row) => `${row.name} ${row.role}`,
  });
  const cards = box("tl-cards", contexts.element, changes);
  const liveParts = [liveTitle, chart.element, liveNotes, peak, peakTable.element];
  const element = html("div", {}, title, cards, ledger, activations, liveParts);

  /** A profile with no measurement has an account of its own. */
  function pickedAccount() {
    return view.shape?.account ?? view.profile.account;
  }

  function drawLive(live) {
    redraw(liveTitle, heading("Live memory by layer"), !live.curve && absent(live.note));
    chart.draw();
    redraw(liveNotes, livenessNote(live));
    const tensors = live.tensors ?? [];
    redraw(peak, peakTitle(view, live), peakNotes(live, tensors));
    peakTable.show(tensors, [...pickedShapeColumns(view), ...PEAK_COLUMNS]);
  }

  function draw() {
    const account = pickedAccount();
    element.hidden = !account;
    if (!account) return;
    redraw(title, heading(`Memory of ${view.where}`));
    contexts.show(account.contexts);
    const changeCards = account.changes.map((change) => card(change.title, change.value, change.text));
    redraw(changes, changeCards);
    redraw(ledger, ledgerParts(view, account));
    redraw(activations, activationsParts(account.activations));
    drawLive(account.live);
  }

  return { element, draw, destroy: chart.destroy };
}
