// A table with search, filters, sorting, paging and CSV download. Only one page is ever in the document.
//
// A column is {key, heading, value(row), write(value), cell(row), numeric, csvOnly, filter, wide, picks}:
// `key` heads it in the CSV file, `value` defaults to row[key], and the cell of `picks` is the row's button.

const byText = new Intl.Collator("en", { numeric: true }).compare;
const valueOf = (column, row) => (column.value ? column.value(row) : row[column.key]) ?? null;

function createTable(view, { name, noun, pageSize, pick, searchText, tools = [] }) {
  let shown = { rows: [], columns: [], picked: null }, matching = [], page = 0, sort = null;
  const filters = new Map();
  const restart = () => { page = 0; draw(); };
  const turn = (step) => { page += step; draw(); };
  const search = html("input", {
    type: "search", class: "tl-search", placeholder: `Search ${noun}s`, "aria-label": `Search ${noun}s`,
    oninput: restart,
  });
  const filterBox = box("tl-filters"), table = html("table");
  const count = html("span", { class: "tl-count", role: "status" });
  // aria-disabled, since a button that becomes disabled drops the keyboard's focus.
  const [previous, next] = [button("Previous", () => turn(-1)), button("Next", () => turn(1))];
  const element = html(
    "div",
    { class: "tl-table", "data-table": name },
    box("tl-tools", search, filterBox, tools, button("Download CSV", save)),
    html("div", { class: "tl-scroll", role: "region", "aria-label": `${name} table`, tabindex: 0 }, table),
    box("tl-pager", count, previous, next),
  );

  function save() {
    const rows = matching.map((row) => [...shown.columns.map((column) => valueOf(column, row)), view.source]);
    const stem = view.name.replace(/\.\w+$/, "").replace(/[^\w.-]+/g, "_");
    download(`${stem}-${name}.csv`, csvText([[...shown.columns.map((column) => column.key), "source"], ...rows]));
  }

  function setFilters() {
    for (const column of shown.columns.filter((each) => each.filter)) {
      if (!filters.has(column.key)) {
        const select = html("select", { "aria-label": `Filter by ${column.heading}`, onchange: restart });
        filters.set(column.key, filterBox.appendChild(select));
      }
      const select = filters.get(column.key);
      const values = [...new Set(shown.rows.map((row) => valueOf(column, row)))].filter(Boolean).sort(byText);
      const options = [["", `Any ${column.heading}`], ...values.map((value) => [value, value])];
      setOptions(select, options, values.includes(select.value) ? select.value : "").hidden = !values.length;
    }
  }

  function match() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = shown.columns.filter((column) => filters.get(column.key)?.value);
    const chosen = wanted.map((column) => filters.get(column.key).value);
    const has = (text) => words.every((word) => text.includes(word));
    const rows = shown.rows.filter(
      (row) =>
        wanted.every((column, at) => valueOf(column, row) === chosen[at]) &&
        (!words.length || has(searchText(row).toLowerCase())),
    );
    const column = shown.columns.find((each) => each.key === sort?.key);
    if (!sort || !column) return rows;
    const compare = column.numeric ? (a, b) => a - b : byText;
    // Unknown values come last in both directions.
    const order = ([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sort.sign * compare(a, b));
    return rows.map((row) => [valueOf(column, row), row]).sort(order).map(([, row]) => row);
  }

  function header(column) {
    const sign = sort?.key === column.key ? sort.sign : 0;
    const first = column.numeric && !column.rising ? -1 : 1;
    const flip = () => { sort = { key: column.key, sign: -sign || first }; restart(); };
    return html(
      "th",
      { scope: "col", class: column.numeric && "tl-number", "aria-sort": sign ? ["descending", "", "ascending"][sign + 1] : null },
      button(column.heading, flip, { class: "tl-sort", "data-key": `sort-${column.key}` }),
    );
  }

  function cell(column, row) {
    const value = valueOf(column, row);
    const text = column.cell?.(row) ?? (column.write ? column.write(value) : (value ?? MISSING));
    const kind = column.numeric ? "tl-number" : column.wide ? "tl-wide" : column.clipped && "tl-clipped";
    const content = column.picks
      ? html("button", { type: "button", class: "tl-link", "data-key": `row-${row.key}`, "aria-pressed": `${row.key === shown.picked}` }, text)
      : text;
    return html("td", { class: kind, title: (column.wide || column.clipped) && value }, content);
  }

  function draw(reveal = false) {
    matching = match();
    const place = reveal ? matching.findIndex((row) => row.key === shown.picked) : -1;
    const last = Math.max(Math.ceil(matching.length / pageSize) - 1, 0);
    page = place < 0 ? Math.min(Math.max(page, 0), last) : Math.floor(place / pageSize);
    const rows = matching.slice(page * pageSize, (page + 1) * pageSize);
    const isUseful = (column) => shown.rows.some((row) => ![null, ""].includes(valueOf(column, row)));
    const columns = shown.columns.filter((column) => !column.csvOnly && isUseful(column));
    const line = (row) =>
      html(
        "tr",
        pick ? { class: row.key === shown.picked ? "tl-pickable tl-picked" : "tl-pickable", onclick: () => pick(row) } : {},
        columns.map((column) => cell(column, row)),
      );
    redraw(table, html("thead", {}, html("tr", {}, columns.map(header))), html("tbody", {}, rows.map(line)));
    const range = last ? `${whole(page * pageSize + 1)} to ${whole(page * pageSize + rows.length)} of ` : "";
    const rest = matching.length < shown.rows.length ? `, filtered from ${whole(shown.rows.length)}` : "";
    count.textContent = matching.length ? range + counted(matching.length, noun) + rest : `No ${noun} matches.`;
    previous.hidden = next.hidden = !last;
    previous.setAttribute("aria-disabled", page === 0);
    next.setAttribute("aria-disabled", page === last);
  }

  function show(rows, columns, picked = null) {
    const reveal = picked !== shown.picked;
    shown = { rows, columns, picked };
    element.hidden = !rows.length;
    setFilters();
    draw(reveal);
  }

  return { element, show };
}

// The table of the latency and memory views: a row per measured shape, of the picked profile or of all.
function createShapeTable(view, name, title, figures, isWanted) {
  const all = html("input", { type: "checkbox", onchange: show });
  const toggle = html("label", { class: "tl-field" }, all, "All profiles");
  const table = createTable(view, {
    name, noun: "shape", pageSize: 50, tools: [toggle],
    pick: (row) => view.set({ measurement: row.key }),
    searchText: (row) => [row.label, row.shape, row.point, row.caution].join(" "),
  });
  table.element.prepend(heading(title));

  function show() {
    // Paper has no picker, so it gets every profile.
    const isAll = all.checked || (view.printing.matches && view.measured.profiles.length > 1);
    toggle.hidden = view.measured.profiles.length < 2;
    const rows = view.measured.shapes.map((shape, key) => ({ ...shape, key }));
    const columns = [
      { key: "profile", heading: "profile", numeric: true, rising: true, csvOnly: !isAll },
      { key: "shape", csvOnly: true },
      { key: "label", heading: "shape", picks: true, clipped: true },
      { key: "point", heading: "point", write: (point) => (point === "min,opt,max" ? "opt" : point) },
      ...figures,
    ];
    const kept = rows.filter((row) => isAll || row.profile === view.state.profile);
    table.show(isWanted() ? kept : [], columns, view.state.measurement);
  }

  return { element: table.element, show };
}

const figureColumns = (write, headings) =>
  Object.entries(headings).map(([key, text]) => ({ key, heading: text, numeric: true, write }));
