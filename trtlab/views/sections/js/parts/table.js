// A table with search, filters, sorting, paging and CSV download. Only one page is ever in the document.
//
// A column has:
//   key, heading   its heading in the CSV file, and on the page
//   value(row)     what is sorted, filtered and saved; row[key] by default
//   write(value)   the cell's content; or cell(row), if that needs the whole row
//   numeric        sorts as numbers, the largest first unless it is `rising`
//   csvOnly        is left off the page
//   pageOnly       is left out of the CSV file
//   csvLast        follows `source` in the CSV file, so that the columns before it keep their places
//   filter         gets a list of its values to filter by
//   wide, clipped  long text wraps, or is cut; its tooltip is the value, or tooltip(row)
//   picks          its cell is the row's button

import { downloadCsv } from "./csv.js";
import { box, button, html, redraw, setOptions } from "./dom.js";
import { hasWords, searchWords } from "./search.js";
import { clamp, counted, MISSING, whole } from "./text.js";

const compareText = new Intl.Collator("en", { numeric: true }).compare;
const compareNumbers = (a, b) => a - b;

/** Numeric columns that are all written in one way. `headings` are by key. */
export function figureColumns(write, headings) {
  return Object.entries(headings).map(([key, heading]) => ({ key, heading, numeric: true, write }));
}

/** Columns that say in the CSV file which profile and shape its rows are of. */
export function pickedShapeColumns(view) {
  return [
    { key: "profile", csvOnly: true, value: () => view.state.profile },
    { key: "shape", csvOnly: true, value: () => view.shape?.shape },
  ];
}

function cellValue(column, row) {
  if (column.value) return column.value(row) ?? null;
  return row[column.key] ?? null;
}

function cellContent(column, row, value) {
  if (column.cell) return column.cell(row);
  if (column.write) return column.write(value);
  return value ?? MISSING;
}

function cellClass(column) {
  if (column.numeric) return "tl-number";
  if (column.wide) return "tl-wide";
  if (column.clipped) return "tl-clipped";
  return null;
}

function hasValues(column, rows) {
  return rows.some((row) => {
    const value = cellValue(column, row);
    return value !== null && value !== "";
  });
}

/** Unknown values come last in both directions. */
function sortedRows(rows, column, direction) {
  const compare = column.numeric ? compareNumbers : compareText;
  const sign = direction === "ascending" ? 1 : -1;
  const entries = rows.map((row) => ({ row, value: cellValue(column, row) }));
  const known = entries.filter((entry) => entry.value !== null);
  const unknown = entries.filter((entry) => entry.value === null);
  known.sort((a, b) => sign * compare(a.value, b.value));
  return [...known, ...unknown].map((entry) => entry.row);
}

/** The direction that a click on a heading gives. `direction` is null if the column is not the sorted one. */
function nextDirection(column, direction) {
  if (direction === "ascending") return "descending";
  if (direction === "descending") return "ascending";
  if (column.numeric && !column.rising) return "descending";
  return "ascending";
}

function csvLines(columns, rows, source) {
  const saved = columns.filter((column) => !column.pageOnly);
  const ordered = [
    ...saved.filter((column) => !column.csvLast),
    { key: "source", value: () => source },
    ...saved.filter((column) => column.csvLast),
  ];
  const lines = rows.map((row) => ordered.map((column) => cellValue(column, row)));
  return [ordered.map((column) => column.key), ...lines];
}

/** `pick(row)` is called on a click, if it is given. `searchText(row)` is what the search looks in. */
export function createTable(view, { name, noun, pageSize, printsEveryPage, pick, searchText, tools = [] }) {
  let shown = { rows: [], columns: [], picked: null };
  let matching = [];
  let page = 0;
  let sort = { key: null, direction: null };
  /** Each filter's <select>, by its column's key. */
  const filters = new Map();

  const search = html("input", {
    type: "search",
    class: "tl-search",
    placeholder: `Search ${noun}s`,
    "aria-label": `Search ${noun}s`,
    oninput: () => turnTo(0),
  });
  const filterBox = box("tl-filters");
  const table = html("table");
  const count = html("span", { class: "tl-count", role: "status" });
  const previous = button("Previous", () => turnTo(page - 1));
  const next = button("Next", () => turnTo(page + 1));
  const element = html(
    "div",
    { class: "tl-table", "data-table": name },
    box("tl-tools", search, filterBox, tools, button("Download CSV", save)),
    html("div", { class: "tl-scroll", role: "region", "aria-label": `${name} table`, tabindex: 0 }, table),
    box("tl-pager", count, previous, next),
  );

  function save() {
    downloadCsv(view.name, name, csvLines(shown.columns, matching, view.source));
  }

  function drawFilter(column) {
    if (!filters.has(column.key)) {
      const added = html("select", { "aria-label": `Filter by ${column.heading}`, onchange: () => turnTo(0) });
      filters.set(column.key, added);
      filterBox.append(added);
    }
    const select = filters.get(column.key);
    const distinct = new Set(shown.rows.map((row) => cellValue(column, row)));
    const values = [...distinct].filter(Boolean).sort(compareText);
    const options = [["", `Any ${column.heading}`], ...values.map((value) => [value, value])];
    setOptions(select, options, values.includes(select.value) ? select.value : "");
    select.hidden = values.length === 0;
  }

  function matchingRows() {
    let { rows } = shown;
    for (const column of shown.columns) {
      const chosen = filters.get(column.key)?.value;
      if (chosen) rows = rows.filter((row) => cellValue(column, row) === chosen);
    }
    const words = searchWords(search.value);
    if (words.length > 0) rows = rows.filter((row) => hasWords(searchText(row), words));
    const sortColumn = shown.columns.find((column) => column.key === sort.key);
    if (sortColumn) rows = sortedRows(rows, sortColumn, sort.direction);
    return rows;
  }

  function headerCell(column) {
    const direction = sort.key === column.key ? sort.direction : null;
    const sortByColumn = () => {
      sort = { key: column.key, direction: nextDirection(column, direction) };
      turnTo(0);
    };
    const label = button(column.heading, sortByColumn, { class: "tl-sort", "data-key": `sort-${column.key}` });
    return html("th", { scope: "col", class: column.numeric && "tl-number", "aria-sort": direction }, label);
  }

  /** It needs no listener, since its click reaches the row's. */
  function rowButton(row, content) {
    const pressed = String(row.key === shown.picked);
    const attributes = { type: "button", class: "tl-link", "data-key": `row-${row.key}`, "aria-pressed": pressed };
    return html("button", attributes, content);
  }

  function bodyCell(column, row) {
    const value = cellValue(column, row);
    let content = cellContent(column, row, value);
    if (column.picks) content = rowButton(row, content);
    let title = null;
    if (column.wide || column.clipped) title = column.tooltip?.(row) ?? value;
    return html("td", { class: cellClass(column), title }, content);
  }

  function bodyRow(row, columns) {
    const cells = columns.map((column) => bodyCell(column, row));
    if (!pick) return html("tr", {}, cells);
    const className = row.key === shown.picked ? "tl-pickable tl-picked" : "tl-pickable";
    return html("tr", { class: className, onclick: () => pick(row) }, cells);
  }

  function countText(isPaged) {
    if (matching.length === 0) return `No ${noun} matches.`;
    let text = counted(matching.length, noun);
    if (isPaged) {
      const last = Math.min((page + 1) * pageSize, matching.length);
      text = `${whole(page * pageSize + 1)} to ${whole(last)} of ${text}`;
    }
    if (matching.length < shown.rows.length) text += `, filtered from ${whole(shown.rows.length)}`;
    return text;
  }

  function drawPage() {
    const lastPage = Math.max(Math.ceil(matching.length / pageSize) - 1, 0);
    page = clamp(page, 0, lastPage);
    const columns = shown.columns.filter((column) => !column.csvOnly && hasValues(column, shown.rows));
    const isPaged = lastPage > 0 && !(printsEveryPage && view.isPrinting());
    const onPage = isPaged ? matching.slice(page * pageSize, (page + 1) * pageSize) : matching;
    const rows = onPage.map((row) => bodyRow(row, columns));
    redraw(table, html("thead", {}, html("tr", {}, columns.map(headerCell))), html("tbody", {}, rows));

    count.textContent = countText(isPaged);
    previous.hidden = lastPage === 0;
    next.hidden = lastPage === 0;
    // aria-disabled, since a button that becomes disabled drops the keyboard's focus.
    previous.setAttribute("aria-disabled", page === 0);
    next.setAttribute("aria-disabled", page === lastPage);
  }

  function turnTo(wantedPage) {
    page = wantedPage;
    matching = matchingRows();
    drawPage();
  }

  /** Clear the search and the filters that would hide this row, and leave the others. */
  function letThrough(row) {
    if (!hasWords(searchText(row), searchWords(search.value))) search.value = "";
    for (const column of shown.columns) {
      const select = filters.get(column.key);
      if (select && select.value !== cellValue(column, row)) select.value = "";
    }
  }

  /** Turn to the picked row's page, or stay on this page if no row is picked. */
  function showPicked() {
    const row = shown.rows.find((other) => other.key === shown.picked);
    if (row) letThrough(row);
    matching = matchingRows();
    if (row) page = Math.floor(matching.indexOf(row) / pageSize);
    drawPage();
  }

  /** Give the focus to the row with this key, or to the table if that row is not on the page. */
  function focusRow(key) {
    const target = table.querySelector(`[data-key="row-${key}"]`) ?? table.parentElement;
    target.focus();
  }

  /** Show these rows. `picked` is a row's key; when it changes, that row is brought onto the page. */
  function show(rows, columns, picked = null) {
    const isNewPick = picked !== shown.picked;
    shown = { rows, columns, picked };
    element.hidden = rows.length === 0;
    for (const column of columns) {
      if (column.filter) drawFilter(column);
    }
    if (isNewPick) showPicked();
    else turnTo(page);
  }

  return { element, show, showPicked, focusRow };
}
