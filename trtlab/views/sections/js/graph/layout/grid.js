// The cells that boxes, lanes and frames take, and the search for free ones.

/** Boxes stay this many cells apart. A lane takes one cell. */
export const GAP = 2;

/** The nearest whole number. A tie goes to the even one, so that a drawing leans to neither side. */
export function nearest(value) {
  if (Math.abs(value % 1) === 0.5) return 2 * Math.round(value / 2);
  return Math.round(value);
}

const bitLength = (bits) => (bits ? bits.toString(2).length : 0);

/** Set bits `low` to `high` in these rows. Negative ones are skipped, as the other side has them. */
function setBits(bitsByRow, { first, last }, low, high) {
  if (high < 0) return;
  const bits = (2n << BigInt(high)) - (1n << BigInt(Math.max(low, 0)));
  for (let row = first; row <= last; row += 1) bitsByRow[row] |= bits;
}

function mergedBits(bitsByRow, { first, last }) {
  let bits = 0n;
  for (let row = first; row <= last; row += 1) bits |= bitsByRow[row];
  return bits;
}

/**
 * A row is the bits of two integers, so that many rows merge with a quick OR. Bit n of the right one is cell n,
 * and bit n of the left one is cell -1 - n. `rows` is always `{first, last}`.
 */
export function createGrid(rowCount) {
  const right = new Array(rowCount).fill(0n);
  const left = new Array(rowCount).fill(0n);
  const rowOf = (node) => ({ first: node.row, last: node.row });

  function take(rows, firstCell, lastCell) {
    setBits(right, rows, firstCell, lastCell);
    setBits(left, rows, -1 - lastCell, -1 - firstCell);
  }

  /** The cell nearest to `target` with `clearance` free cells on both sides, in all of these rows. */
  function nearestFree(rows, target, clearance, prefersLeft) {
    // Write the cells from left to right as a string, with "0" for a free one, and search that.
    // The margins make sure that the target is inside it, and that there is room on either side.
    const room = "0".repeat(2 * clearance + 1);
    const margin = "0".repeat(Math.abs(target)) + room;
    const leftCells = margin + mergedBits(left, rows).toString(2);
    const rightCells = [...mergedBits(right, rows).toString(2)].reverse().join("") + margin;
    const cells = leftCells + rightCells;
    const start = leftCells.length + target - clearance;
    const toTheRight = cells.indexOf(room, start) - start;
    const toTheLeft = start - cells.lastIndexOf(room, start);
    if (toTheLeft < toTheRight || (toTheLeft === toTheRight && prefersLeft)) return target - toTheLeft;
    return target + toTheRight;
  }

  function put(node, centre) {
    node.centre = centre;
    take(rowOf(node), centre - node.width / 2, centre + node.width / 2);
  }

  return {
    put,

    /** Put a box in the free place of its row that is nearest to `target`. */
    putNear(node, target) {
      put(node, nearestFree(rowOf(node), target, node.width / 2 + GAP - 1, false));
    },

    /** Put a box to the right of everything else in its row. */
    putRightmost(node) {
      put(node, bitLength(right[node.row]) + 2 * GAP + node.width / 2);
    },

    /** Take the cell nearest to `target` that is free in all of these rows, and return it. */
    putLane(rows, target) {
      const cell = nearestFree(rows, target, 1, true);
      take(rows, cell, cell);
      return cell;
    },

    /** Take the whole width of all that these rows hold, and `padding` more. Returns the outermost cells. */
    putFrame(rows, padding) {
      const firstCell = -bitLength(mergedBits(left, rows)) - padding;
      const lastCell = bitLength(mergedBits(right, rows)) - 1 + padding;
      take(rows, firstCell, lastCell);
      return [firstCell, lastCell];
    },
  };
}
