// Which row each box is in. layout.js describes nodes and bands.

/** A box has this many sources, such as constants, in the row above it, and the rest in the rows above that. */
const SOURCES_IN_ROW = 6;
const UNLINKED_IN_ROW = 2;

const highestRow = (nodes) => nodes.reduce((row, node) => Math.min(row, node.row), Infinity);
const lowestRow = (nodes) => nodes.reduce((row, node) => Math.max(row, node.row), -1);
const inBandOf = (node, others) => others.filter((other) => other.band === node.band);

/** Move each box to just above its first reader. For readers in later bands, that is the band's last row. */
function lowerToReaders(band) {
  const laterBands = { row: lowestRow(band) + 1 };
  const sourceCounts = new Map();
  for (const node of [...band].reverse()) {
    if (node.children.length === 0) continue;
    let reader = laterBands;
    for (const child of inBandOf(node, node.children)) {
      if (child.row < reader.row) reader = child;
    }
    let row = reader.row - 1;
    if (node.parents.length === 0) {
      const count = sourceCounts.get(reader) ?? 0;
      row -= Math.floor(count / SOURCES_IN_ROW);
      sourceCounts.set(reader, count + 1);
    }
    node.isLowered = row !== node.row;
    node.row = row;
  }
}

/** Move each unlinked box to the row of the box that runs before it. A crowd spills downwards. */
function levelUnlinked(band, topRow) {
  let currentRow = topRow;
  let count = 0;
  for (const node of band) {
    if (!node.isLinked) {
      node.row = currentRow + Math.floor(count / UNLINKED_IN_ROW);
      count += 1;
    } else if (!node.isLowered) {
      // A lowered box says little about where the run has got to.
      currentRow = node.row;
      count = 0;
    }
  }
}

/** Put a band's boxes below their parents, from `firstRow` down. Returns the first row after the band. */
export function assignRows(band, firstRow) {
  for (const node of band) node.row = lowestRow(inBandOf(node, node.parents)) + 1;
  lowerToReaders(band);
  // A crowd of sources can reach above row 0.
  const topRow = highestRow(band);
  levelUnlinked(band, topRow);
  for (const node of band) node.row += firstRow - topRow;
  return lowestRow(band) + 1;
}
