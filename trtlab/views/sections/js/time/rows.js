// The rows that the tree table shows at one shape, with their figures.

import { isKnown } from "../parts/text.js";
import { heaviest, shareOf, totalsOf } from "../parts/totals.js";
import { countAt, stepsAt } from "./tree.js";

/** The source line that most of the steps' time comes from, and how many other lines they have. */
function sourcesOf(steps, run) {
  const pairs = steps.filter((step) => step.source).map((step) => [step.source, run.ms[step.place]]);
  const lines = new Set(pairs.map(([source]) => source));
  return { source_line: heaviest(pairs), otherSources: Math.max(lines.size - 1, 0) };
}

function nodeRow(node, run) {
  const steps = stepsAt(node, run);
  const totals = totalsOf(run, steps);
  if (node.step) totals.flops = run.ownFlops(steps[0]);
  const kernels = node.step ? run.kernelsOf(steps[0]) : [];
  const count = countAt(node, run);
  return {
    ...totals,
    ...sourcesOf(steps, run),
    node,
    steps,
    kernels,
    count,
    level: node.level,
    name: node.name,
    share: shareOf(totals.time_ms, run.totalMs),
    opens: !node.step || kernels.length > 0,
    unfolds: isKnown(node.depth) && count > 1,
  };
}

function kernelRow(kernel, level, run) {
  return { kernel, level, name: kernel.name, time_ms: kernel.ms, share: shareOf(kernel.ms, run.totalMs) };
}

/** The rows below `parent`, depth first. A row has `node`, or `kernel`, or is the `rest` of a long list. */
export function rowsBelow(parent, drill, run) {
  const children = drill.childrenAt(parent, run);
  const shown = children.slice(0, drill.limitOf(parent));
  const rows = [];
  for (const node of shown) {
    const row = nodeRow(node, run);
    rows.push(row);
    if (!drill.isOpen(node)) continue;
    for (const kernel of row.kernels) rows.push(kernelRow(kernel, node.level + 1, run));
    for (const below of rowsBelow(node, drill, run)) rows.push(below);
  }
  const hidden = children.slice(shown.length);
  if (hidden.length > 0) {
    const steps = hidden.flatMap((node) => stepsAt(node, run));
    const totals = totalsOf(run, steps);
    const share = shareOf(totals.time_ms, run.totalMs);
    rows.push({ ...totals, rest: parent, steps, share, level: parent.level + 1, name: `${hidden.length} more` });
  }
  return rows;
}
