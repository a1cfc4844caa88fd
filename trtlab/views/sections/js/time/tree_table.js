// The tree as a table. A row's name opens it, and the arrow keys move through it.

import { swatch } from "../parts/bars.js";
import { breakable, button, html, redraw, svg } from "../parts/dom.js";
import { launchText } from "../parts/notes.js";
import { counted, isKnown, MISSING, number, percent, prefixed, whole } from "../parts/text.js";
import { colourOf, msAt } from "./tree.js";

const SPARK = { width: 64, height: 14 };
/** Below this, a floor leaves out enough of a row's time to say so. */
const FULLY_COUNTED = 0.995;

/** A bar for the node's share at each shape, on the scale of its largest. */
function sparkline(node, shapeRuns, pickedRun) {
  const shares = shapeRuns.map(({ run }) => msAt(node, run) / run.totalMs || 0);
  const most = Math.max(...shares);
  const pitch = Math.min(SPARK.width / shares.length, 8);
  const bars = shares.map((share, place) => {
    const height = (SPARK.height * share) / (most || 1);
    const area = { x: place * pitch, y: SPARK.height - height, width: 0.75 * pitch, height };
    return svg("rect", { ...area, class: shapeRuns[place].run === pickedRun && "tl-spark-picked" });
  });
  const range = `${percent(Math.min(...shares))} to ${percent(most)}`;
  return svg("svg", { ...SPARK, class: "tl-spark", role: "img", "aria-label": range }, svg("title", {}, range), bars);
}

function shareCell(row) {
  const meter = html("span", { class: "tl-meter" }, html("span", { style: { width: `${100 * row.share}%` } }));
  return [meter, percent(row.share)];
}

function floorCell(row) {
  if (!isKnown(row.counted_share) || row.counted_share >= FULLY_COUNTED) return number(row.floor_ms);
  return html(
    "span",
    { title: `It covers ${percent(row.counted_share)} of this row's time.` },
    `≥ ${number(row.floor_ms)}`,
  );
}

function sourceCell(row) {
  if (!row.source_line) return MISSING;
  return [row.source_line, row.otherSources > 0 && html("span", { class: "tl-aside" }, ` +${row.otherSources}`)];
}

/** The columns after the name. One in which no row has a value at `key` is left out. */
function figureColumns(rows, { view, shapeRuns, by }) {
  const columns = [
    { key: "time_ms", heading: view.isTraced ? "kernel ms" : "profiler ms", cell: (row) => number(row.time_ms) },
    { key: "share", heading: "share", cell: shareCell },
    shapeRuns.length > 1 && {
      key: "node",
      heading: "by shape",
      isText: true,
      cell: (row) => row.node && sparkline(row.node, shapeRuns, view.run),
    },
    { key: "flops", heading: "FLOPs", cell: (row) => prefixed(row.flops, "") },
    { key: "floor_ms", heading: "floor ms", cell: floorCell },
    { key: "efficiency", heading: "efficiency", cell: (row) => percent(row.efficiency) },
    { key: "bound", heading: "bound by", isText: true, cell: (row) => row.bound ?? MISSING },
    by !== "source" && { key: "source_line", heading: "source", isText: true, cell: sourceCell },
  ];
  return columns.filter((column) => column && rows.some((row) => isKnown(row[column.key])));
}

const cellClass = (column) => (column.isText ? "tl-clipped" : "tl-number");

/** `actions` has `toggle(row)`, `close(node)`, `unfold(node)` and `showMore(node)`. */
export function createTreeTable(drill, actions) {
  const table = html("table", { onkeydown: onKey });
  const attributes = { class: "tl-scroll", role: "region", "aria-label": "breakdown table", tabindex: 0 };
  const element = html("div", { class: "tl-table tl-tree", "data-table": "time" }, html("div", attributes, table));
  /** The row of each name's button, in the order of the page. */
  let rowsByButton = new Map();

  function focus(node) {
    const [found] = [...rowsByButton].find(([, row]) => row.node === node) ?? [];
    found?.focus();
  }

  function onKey(event) {
    const row = rowsByButton.get(event.target);
    if (!row || event.altKey || event.ctrlKey || event.metaKey) return;
    const buttons = [...rowsByButton.keys()];
    const place = buttons.indexOf(event.target);
    const isOpen = row.opens && drill.isOpen(row.node);
    const moves = {
      ArrowDown: () => buttons[place + 1]?.focus(),
      ArrowUp: () => buttons[place - 1]?.focus(),
      Home: () => buttons[0].focus(),
      End: () => buttons.at(-1).focus(),
      ArrowRight: () => row.opens && !isOpen && actions.toggle(row),
      ArrowLeft: () => (isOpen ? actions.close(row.node) : focus(row.rest ?? row.node.parent)),
    };
    if (!moves[event.key]) return;
    event.preventDefault();
    moves[event.key]();
  }

  /** The button is gone once all rows are shown, so the focus goes to the first of the new rows. */
  function showMore(row) {
    const place = [...rowsByButton.values()].indexOf(row);
    actions.showMore(row.rest);
    [...rowsByButton.keys()][place]?.focus();
  }

  function foldButton(row) {
    const unfold = (event) => {
      event.stopPropagation();
      actions.unfold(row.node);
    };
    return button(`×${whole(row.count)}`, unfold, {
      class: "tl-repeat",
      "data-key": `fold-${row.node.key}`,
      "aria-pressed": String(drill.isUnfolded(row.node)),
      "aria-label": `Unfold the ${row.count} repeats of ${row.name}`,
      title: drill.isUnfolded(row.node) ? "Fold the repeats" : "Show each repeat",
    });
  }

  /** Its button needs no listener, since its click reaches the row's. */
  function nameContent(row) {
    if (row.kernel) return html("span", { class: "tl-mono tl-kernel-name", title: row.name }, row.name);
    const { node } = row;
    const name = button([row.level === 1 && node && swatch({ colour: colourOf(node) }), breakable(row.name)], null, {
      class: row.rest ? "tl-link tl-jump" : "tl-link",
      "data-key": node?.key ?? `rest-${row.rest.key}`,
      "aria-expanded": row.opens && String(drill.isOpen(node)),
      title: node?.step?.name ?? node?.title,
    });
    rowsByButton.set(name, row);
    if (row.unfolds) return [name, foldButton(row)];
    const countsLayers = node && !node.step && !isKnown(node.depth);
    return [name, countsLayers && html("span", { class: "tl-aside tl-layer-count" }, counted(row.count, "layer"))];
  }

  function figureCells(row, columns) {
    const cell = (column) => html("td", { class: cellClass(column) }, column.cell(row));
    if (!row.kernel) return columns.map(cell);
    // A kernel has a time and a share, and its launch takes the room of the other figures.
    const launch = html("td", { class: "tl-aside", colspan: columns.length - 2 }, launchText(row.kernel));
    return [columns.slice(0, 2).map(cell), columns.length > 2 && launch];
  }

  function bodyRow(row, columns, { view, current }) {
    const name = html("td", { class: "tl-wide", style: { paddingLeft: `${4 + 16 * row.level}px` } }, nameContent(row));
    const holdsPick = row.steps?.some(view.isPicked);
    const classes = {
      "tl-pickable": !row.kernel,
      "tl-picked": holdsPick && row.node?.step,
      "tl-holds-pick": holdsPick,
      "tl-current": row.node === current,
    };
    const className = Object.keys(classes).filter((key) => classes[key]);
    const onclick = () => {
      if (row.node) actions.toggle(row);
      if (row.rest) showMore(row);
    };
    return html(
      "tr",
      { class: className.join(" "), "data-level": row.level, onclick },
      name,
      figureCells(row, columns),
    );
  }

  /** `shown` has the view, the tree's `current` node, the profile's `shapeRuns`, and what it divides `by`. */
  function draw(rows, shown) {
    rowsByButton = new Map();
    const columns = figureColumns(rows, shown);
    const headings = columns.map((column) => html("th", { scope: "col", class: cellClass(column) }, column.heading));
    const head = html("tr", {}, html("th", { scope: "col" }, shown.by), headings);
    const body = rows.map((row) => bodyRow(row, columns, shown));
    redraw(table, html("thead", {}, head), html("tbody", {}, body));
  }

  return { element, draw, focus };
}
