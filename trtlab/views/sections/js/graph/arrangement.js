// What is on show with the modules folded as they are: the boxes, the edges between them, and their places.

import { shownBox } from "./boxes.js";
import { layOut, ROW_GAP } from "./layout/layout.js";

/** With more inputs or outputs than this, as a decoder's cache has, each goes beside the box that uses it. */
const MOST_AT_THE_ENDS = 4;

/** The members and all that is in the open modules among them, each module before its own members. */
function shownAmong(members) {
  return members.flatMap((member) => (member.isOpen ? [member, ...shownAmong(member.members)] : member));
}

/** One edge for each two boxes on show that a tensor joins. Its `writers` are the boxes that really write. */
function joinShownBoxes(links, allBoxes) {
  const shown = allBoxes.map(shownBox);
  const edgesByWriter = new Map(shown.map((box) => [box, new Map()]));
  const edges = [];
  for (const [writer, reader] of links) {
    const from = shown[writer];
    const to = shown[reader];
    if (from === to) continue;
    const edgesByReader = edgesByWriter.get(from);
    if (!edgesByReader.has(to)) {
      const edge = { from, to, writers: new Set() };
      edgesByReader.set(to, edge);
      edges.push(edge);
      from.outgoing.push(edge);
      to.incoming.push(edge);
    }
    edgesByReader.get(to).writers.add(allBoxes[writer]);
  }
  return edges;
}

/**
 * Give each box the `inputs` that it is the first to read and the `outputs` that it is the last to write, to be laid
 * out with it. Returns the members that are left. Without this, a crowd would stand outside every open module.
 */
function attachCrowdedTensors(members, boxes) {
  if (!boxes.some((box) => box.isOpen)) return members;
  const isCrowd = (kind) => members.filter((box) => box.kind === kind).length > MOST_AT_THE_ENDS;
  const attached = new Set();

  function attach(list, tensors) {
    for (const tensor of tensors.filter((box) => box.isTensor && !attached.has(box))) {
      attached.add(tensor);
      list.push(tensor);
    }
  }

  const users = boxes.filter((box) => !box.isTensor);
  if (isCrowd("input")) {
    for (const box of users)
      attach(
        box.inputs,
        box.incoming.map((edge) => edge.from),
      );
  }
  if (isCrowd("output")) {
    for (const box of users.reverse())
      attach(
        box.outputs,
        box.outgoing.map((edge) => edge.to),
      );
  }
  return members.filter((member) => !attached.has(member));
}

function setReach(edge) {
  const { from, to } = edge;
  edge.top = Math.min(from.y, to.y) - ROW_GAP;
  edge.bottom = Math.max(from.y + from.height, to.y + to.height) + ROW_GAP;
  edge.isBack = to.y <= from.y;
}

/** Set the x at which each edge enters a box. They arrive in the order they come from, so that none cross. */
function placeEntries(box) {
  const sourceX = (edge) => edge.lane ?? edge.from.x;
  const sources = [...new Set(box.incoming.map(sourceX))].sort((a, b) => a - b);
  const step = Math.min(28, (box.width - 40) / sources.length);
  let middle = (sources.length - 1) / 2;
  // Among a few edges, the one from directly above stays straight.
  if (sources.length < 4 && sources.includes(box.x)) middle = sources.indexOf(box.x);
  for (const edge of box.incoming) {
    edge.entryX = Math.round(box.x + (sources.indexOf(sourceX(edge)) - middle) * step);
  }
}

function boundsOf(boxes, edges) {
  const bounds = { left: 0, right: 0, top: 0, bottom: 0 };
  for (const box of boxes) {
    bounds.left = Math.min(bounds.left, box.x - box.width / 2);
    bounds.right = Math.max(bounds.right, box.x + box.width / 2);
    bounds.bottom = Math.max(bounds.bottom, box.isOpen ? box.frameBottom : box.y + box.height);
  }
  for (const { lane = 0 } of edges) {
    bounds.left = Math.min(bounds.left, lane);
    bounds.right = Math.max(bounds.right, lane);
  }
  return bounds;
}

/** Lay out the top level's `members`. Among the resulting `boxes`, an open module stands for its header. */
export function arrange(members, allBoxes, links) {
  const boxes = shownAmong(members);
  for (const box of boxes) Object.assign(box, { incoming: [], outgoing: [], inputs: [], outputs: [] });
  const edges = joinShownBoxes(links, allBoxes);
  layOut(attachCrowdedTensors(members, boxes), edges);
  for (const edge of edges) setReach(edge);
  for (const box of boxes) placeEntries(box);
  return { boxes, edges, bounds: boundsOf(boxes, edges) };
}
