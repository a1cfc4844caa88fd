// The lanes of the links that do not lead to the next row. layout.js describes nodes and links.

import { nearest } from "./grid.js";
import { meanCentre } from "./places.js";

/** Links share a lane if they come from one writer, or from one reader's own sources. */
function bundleKey({ from, to }) {
  if (to.row <= from.row) return `back from ${from.index}`;
  if (from.parents.length === 0 && from.children.length === 1) return `to ${to.index}`;
  return `from ${from.index}`;
}

function bundleOf(links) {
  const rows = { first: Infinity, last: -1 };
  let { frame } = links[0].from;
  for (const { from, to } of links) {
    // A link leaves below its writer, and arrives above its reader.
    rows.first = Math.min(rows.first, from.row + 1, to.row);
    rows.last = Math.max(rows.last, from.row, to.row - 1);
    while (!frame.holds(from) || !frame.holds(to)) frame = frame.parent;
  }
  return { links, rows, frame };
}

/** The links that share each lane, with the `rows` that it runs beside and the innermost `frame` around it. */
export function bundleLinks(links) {
  const linksByKey = new Map();
  for (const link of links) {
    if (link.to.row === link.from.row + 1) continue;
    const key = bundleKey(link);
    if (!linksByKey.has(key)) linksByKey.set(key, []);
    linksByKey.get(key).push(link);
  }
  return [...linksByKey.values()].map(bundleOf);
}

export function placeLanes(grid, bundles) {
  const length = ({ rows }) => rows.last - rows.first;
  // Short lanes go first, so that longer ones pass outside them.
  for (const { links, rows } of [...bundles].sort((a, b) => length(a) - length(b))) {
    const lane = grid.putLane(rows, nearest(meanCentre([links[0].from, links[0].to])));
    for (const link of links) link.lane = lane;
  }
}
