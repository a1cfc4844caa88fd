// A layered layout that leans on the order of the boxes, which is already a topological one.
//
// Boxes go in rows. An edge that passes rows runs down a straight lane beside them, which it shares with the other
// edges of its writer. So an attention mask that every block reads is one line, and no edge needs a dummy box in
// each row that it passes, which is what makes general layouts slow on deep networks.
//
// An open module has whole rows to itself, so its frame holds no other layer. A *band* is the boxes between two
// tops or bottoms of frames. A *node* is a box while it is laid out, and is measured in rows and cells.

import { createGrid, GAP } from "./grid.js";
import { bundleLinks, placeLanes } from "./lanes.js";
import { placeMainBoxes, placeSideBoxes } from "./places.js";
import { assignRows } from "./rows.js";

/** In pixels. */
const CELL_WIDTH = 8;
export const BOX_HEIGHT = 42;
export const ROW_GAP = 38;
const HEADER_HEIGHT = 24;
/** What a frame adds between two rows: above its first, with its header, and below its last. */
const FRAME_TOP = HEADER_HEIGHT + 8;
const FRAME_BOTTOM = 10;
/** The room between the header and the first row, for an arrow, and under the last, for a tensor's dims. */
const ARROW_ROOM = 6;
const TENSOR_ROOM = 10;

/** In cells. A box's width is even. */
const BOX_WIDTHS = { layer: 32, module: 32, constant: 16, unlinked: 24, input: 22, output: 22 };
const FRAME_PADDING = 2;
/** A graph with no edges has this many boxes in a row. */
const READING_COLUMNS = 3;

/** The nodes, bands and frames of what is on show. Inner frames come first, and the whole graph's last. */
function readMembers(topMembers, hasLinks) {
  const nodes = [];
  const bands = [];
  const frames = [];

  function addNode(box, frame) {
    const last = nodes.at(-1);
    // With no edges to show it, rows of their own set the inputs and outputs apart.
    const isOtherKind = !hasLinks && last?.box.kind !== box.kind && (box.isTensor || last?.box.isTensor);
    if (last?.frame !== frame || isOtherKind) bands.push([]);
    const node = { box, frame, index: nodes.length, band: bands.length, width: BOX_WIDTHS[box.kind] };
    Object.assign(node, { parents: [], children: [], isLinked: false, isLowered: false, row: 0, centre: null });
    nodes.push(node);
    bands.at(-1).push(node);
    frame.nodes.push(node);
  }

  function addFrame(module, members, parent) {
    const frame = { module, parent, nodes: [], bundles: [], firstIndex: nodes.length };
    for (const member of members) {
      if (member.isOpen) addFrame(member, member.members, frame);
      else for (const box of [...member.inputs, member, ...member.outputs]) addNode(box, frame);
    }
    frame.endIndex = nodes.length;
    frame.holds = (node) => node.index >= frame.firstIndex && node.index < frame.endIndex;
    frames.push(frame);
  }

  addFrame(null, topMembers, null);
  return { nodes, bands, frames };
}

/** Links that lead backwards, as a loop's do, make no parents or children. */
function linkNodes(nodes, edges) {
  const nodeOf = new Map(nodes.map((node) => [node.box, node]));
  return edges.map((edge) => {
    const from = nodeOf.get(edge.from);
    const to = nodeOf.get(edge.to);
    from.isLinked = true;
    to.isLinked = true;
    if (from.index < to.index) {
      from.children.push(to);
      to.parents.push(from);
    }
    return { edge, from, to, lane: null };
  });
}

/** Place a band that has no links from left to right, centred. Returns the first row after it. */
function putInReadingOrder(grid, band, firstRow) {
  const step = BOX_WIDTHS.layer + GAP;
  const halfWidth = ((Math.min(band.length, READING_COLUMNS) - 1) * step) / 2;
  for (const [place, node] of band.entries()) {
    node.row = firstRow + Math.floor(place / READING_COLUMNS);
    grid.put(node, (place % READING_COLUMNS) * step - halfWidth);
  }
  return band.at(-1).row + 1;
}

function placeLinkedBoxes(grid, nodes) {
  const linked = nodes.filter((node) => node.isLinked);
  const makesWay = (node) => node.isLowered || node.box.kind === "constant" || node.box.kind === "output";
  const mainNodes = linked.filter((node) => !makesWay(node));
  placeMainBoxes(grid, mainNodes);
  placeSideBoxes(grid, linked.filter(makesWay));
}

/** Finish each frame before the one around it, whose lanes then pass outside it. */
function placeFrames(grid, frames, nodes) {
  for (const frame of frames) {
    placeLanes(grid, frame.bundles);
    for (const node of frame.nodes) {
      if (node.centre === null) grid.putRightmost(node);
    }
    if (!frame.module) continue;
    frame.rows = { first: Infinity, last: -1 };
    for (const { row } of nodes.slice(frame.firstIndex, frame.endIndex)) {
      frame.rows.first = Math.min(frame.rows.first, row);
      frame.rows.last = Math.max(frame.rows.last, row);
    }
    frame.cells = grid.putFrame(frame.rows, FRAME_PADDING);
  }
}

/** Give each box its place in pixels, with room between the rows for the frames that end and start there. */
function setPixels(nodes, frames, rowCount) {
  const rows = Array.from({ length: rowCount }, () => ({ top: 0, starting: [], ending: [] }));
  for (const frame of frames.filter(({ module }) => module)) {
    rows[frame.rows.first].starting.unshift(frame);
    rows[frame.rows.last].ending.push(frame);
  }
  let y = 0;
  for (const row of rows) {
    for (const { module, cells } of row.starting) {
      const [left, right] = cells.map((cell) => cell * CELL_WIDTH);
      Object.assign(module, { x: (left + right) / 2, y, width: right - left, height: HEADER_HEIGHT });
      y += FRAME_TOP;
    }
    if (row.starting.length > 0) y += ARROW_ROOM;
    row.top = y;
    y += BOX_HEIGHT;
    for (const { module } of row.ending) {
      y += FRAME_BOTTOM;
      module.frameBottom = y + TENSOR_ROOM;
    }
    y += ROW_GAP;
  }
  for (const { box, row, centre, width } of nodes) {
    Object.assign(box, { x: centre * CELL_WIDTH, y: rows[row].top, width: width * CELL_WIDTH, height: BOX_HEIGHT });
  }
}

/**
 * Place `members`, and the members of the open modules among them. Each gets an `x`, which is its middle, a `y`,
 * which is its top, a `width` and a `height`. For an open module those are its header's, and it gets a
 * `frameBottom` too. Each of the `edges` that passes other rows gets a `lane`, which is an x.
 */
export function layOut(members, edges) {
  const { nodes, bands, frames } = readMembers(members, edges.length > 0);
  const links = linkNodes(nodes, edges);
  // There are never more rows than boxes.
  const grid = createGrid(nodes.length);
  let rowCount = 0;
  for (const band of bands) {
    if (links.length > 0) rowCount = assignRows(band, rowCount);
    else rowCount = putInReadingOrder(grid, band, rowCount);
  }
  placeLinkedBoxes(grid, nodes);
  for (const bundle of bundleLinks(links)) bundle.frame.bundles.push(bundle);
  placeFrames(grid, frames, nodes);

  setPixels(nodes, frames, rowCount);
  for (const { edge, lane } of links) {
    if (lane !== null) edge.lane = lane * CELL_WIDTH;
  }
}
