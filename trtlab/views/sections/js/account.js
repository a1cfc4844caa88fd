// The account of memory at the picked shape, as views/memory_account.py words it.

const MOST_CONTEXTS = 1_000_000;
const PEAK_COLUMNS = [
  { key: "name", heading: "tensor", wide: true, write: breakable },
  { key: "role", heading: "role" },
  { key: "size_bytes", heading: "size", numeric: true, write: size },
  ...figureColumns((order) => (isKnown(order) ? `#${order}` : MISSING), { made_by: "made by", last_read_by: "last read by" }),
];

function accountTable(name, rows) {
  const line = (row) =>
    html(
      "tr",
      { class: row.is_total && "tl-total" },
      html("th", { scope: "row" }, row.colour && swatch(row), row.label),
      html("td", { class: "tl-number" }, size(row.bytes)),
      html("td", { class: "tl-origin" }, row.origin),
    );
  return html("table", { class: "tl-account", "data-account": name }, html("tbody", {}, rows.map(line)));
}

const card = (title, value, text) => box("tl-card", box("tl-card-title", title), box("tl-card-value", value), note(text));

// Its input stays in the document, so that typing outlives a redraw.
function createContextsCard() {
  const input = html("input", { type: "number", min: 1, max: MOST_CONTEXTS, value: 1, required: true, "aria-label": "Execution contexts", oninput: write });
  const value = html("span", { role: "status", "data-figure": "deployed" }), noun = html("span");
  const element = card(["Deployed with ", input, noun], value, "");
  let contexts = null;

  function write() {
    const count = input.valueAsNumber, isValid = input.validity.valid;
    const isSized = count === 1 || isKnown(contexts.further);
    noun.textContent = count === 1 ? " context" : " contexts";
    value.textContent = !isValid ? MISSING : isSized ? size(contexts.first + (count - 1) * (contexts.further ?? 0)) : "Not known";
    element.lastChild.textContent = isValid ? contexts.text : `Give a whole number from 1 to ${whole(MOST_CONTEXTS)}.`;
  }

  function show(next) {
    element.hidden = !(contexts = next);
    if (next) write();
  }

  return { element, show };
}

function createAccount(view) {
  const current = () => view.shape?.account ?? view.profile.account;
  const [title, ledger, changes, activations] = [box("tl-top"), box("tl-ledger"), box("tl-changes"), box("tl-ledger")];
  const [liveTop, liveNotes, peakTop] = [box("tl-live"), box("tl-notes"), box("tl-peak")];
  const contexts = createContextsCard();
  const chart = createWideChart(view, "liveness", (width) => current()?.live.curve && livenessChart(view, current().live, width));
  const tensors = createTable(view, { name: "peak", noun: "tensor", pageSize: 8, searchText: (row) => `${row.name} ${row.role}` });
  const element = html(
    "div", {}, title, box("tl-cards", contexts.element, changes), ledger, activations, liveTop, chart.element, liveNotes,
    peakTop, tensors.element,
  );

  function drawLedger({ ledger: rows, ledger_note: text }) {
    const total = rows.find((row) => row.is_total);
    const part = (row) =>
      row.colour && row.bytes > 0 &&
      html("span", { title: `${row.label} ${size(row.bytes)}`, style: { width: `${(100 * row.bytes) / total.bytes}%`, backgroundColor: row.colour } });
    redraw(ledger, rows.length > 0 && [
      heading(total ? `Where the ${size(total.bytes)} in use while measuring went` : "Known parts"),
      total && box("tl-bar tl-stack", rows.map(part)),
      accountTable("ledger", rows),
      note(`${view.source}.`, text),
    ]);
  }

  function drawLive(live) {
    redraw(liveTop, heading("Live memory by layer"), !live.curve && absent(live.note));
    chart.draw();
    redraw(liveNotes, live.curve && note(live.saving, !live.is_exact && "This is a lower bound, and the real peak may lie at another layer.", live.note));
    const layer = view.rows[live.top], shown = live.tensors ?? [];
    const link = layer && button(layer.mark + layer.label, () => view.set({ layer: layer.key }), { class: "tl-link tl-jump", "data-key": "peak" });
    redraw(
      peakTop,
      layer && heading([live.is_exact ? "Alive at the peak, " : "Alive where the most is known, ", link]),
      shown.some((row) => row.role === "activation" && (row.made_by > live.top || (row.last_read_by ?? live.top) < live.top)) &&
        note("A tensor lives beyond its own layers where streams overlap, or in a loop."),
      shown.length < live.alive && note(`The largest ${whole(shown.length)} of ${whole(live.alive)}. study.lifetimes() has all.`),
    );
    tensors.show(shown, [
      { key: "profile", csvOnly: true, value: () => view.state.profile },
      { key: "shape", csvOnly: true, value: () => view.shape?.shape },
      ...PEAK_COLUMNS,
    ]);
  }

  function draw() {
    const account = current();
    element.hidden = !account;
    if (!account) return;
    redraw(title, heading(`Memory of ${view.where}`));
    contexts.show(account.contexts);
    redraw(changes, account.changes.map((change) => card(change.title, change.value, change.text)));
    drawLedger(account);
    redraw(activations, account.activations.length > 0 && [heading("Activations"), accountTable("activations", account.activations)]);
    drawLive(account.live);
  }

  return { element, draw, destroy: chart.destroy };
}
