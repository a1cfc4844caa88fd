// Where in its row each box is. layout.js describes nodes.

import { GAP, nearest } from "./grid.js";

/** The mean centre of those of the boxes that are placed, or 0 if none is. */
export function meanCentre(nodes) {
  const placed = nodes.filter((node) => node.centre !== null);
  if (placed.length === 0) return 0;
  return placed.reduce((sum, node) => sum + node.centre, 0) / placed.length;
}

/**
 * The centres nearest to the sorted targets at which boxes do not touch.
 *
 * The boxes are packed side by side, and each then wants a shift to its target. Where a box wants less of a
 * shift than the one on its left, the two would overlap, so they are pooled and share their mean shift.
 */
function spread(wishes) {
  const packedCentres = [];
  const pools = [];
  let leftEdge = 0;
  for (const { node, target } of wishes) {
    const centre = leftEdge + node.width / 2;
    packedCentres.push(centre);
    leftEdge += node.width + GAP;
    const pool = { totalShift: target - centre, count: 1 };
    while (pools.length > 0 && pools.at(-1).totalShift / pools.at(-1).count > pool.totalShift / pool.count) {
      const onLeft = pools.pop();
      pool.totalShift += onLeft.totalShift;
      pool.count += onLeft.count;
    }
    pools.push(pool);
  }
  const shifts = pools.flatMap(({ totalShift, count }) => new Array(count).fill(nearest(totalShift / count)));
  return packedCentres.map((centre, place) => centre + shifts[place]);
}

/** Row by row, put a lone box in the middle, and several as near below their parents as they fit. */
export function placeMainBoxes(grid, nodes) {
  const nodesByRow = [];
  for (const node of nodes) {
    nodesByRow[node.row] ??= [];
    nodesByRow[node.row].push(node);
  }
  for (const row of nodesByRow.filter(Boolean)) {
    if (row.length === 1) {
      grid.put(row[0], 0);
      continue;
    }
    const wishes = row.map((node) => ({ node, target: meanCentre(node.parents) }));
    wishes.sort((a, b) => a.target - b.target);
    for (const [place, centre] of spread(wishes).entries()) grid.put(wishes[place].node, centre);
  }
}

function firstReaders(node) {
  const firstRow = node.children.reduce((row, child) => Math.min(row, child.row), Infinity);
  return node.children.filter((child) => child.row === firstRow);
}

/** Put each box in the free place nearest to its first readers, or if it has none, to its parents. */
export function placeSideBoxes(grid, nodes) {
  // Boxes with readers go from the bottom up, and then the rest from the top down.
  const turn = (node) => (node.children.length > 0 ? -node.row : node.row);
  for (const node of [...nodes].sort((a, b) => turn(a) - turn(b))) {
    const neighbours = node.children.length > 0 ? firstReaders(node) : node.parents;
    grid.putNear(node, nearest(meanCentre(neighbours)));
  }
}
