// A profile's steps as a tree, which is the same at every shape. Its top rows are those of study.breakdown().
//
// A node has a `key` that outlives the tree, a `name`, its `steps` and its `parent`. A node of modules has
// `depth`, the number of levels in its path. A leaf has `step`.

import { BLUE, GREEN, GREY, OLIVE, ORANGE, PINK, RED, SKY, VIOLET } from "../parts/colours.js";
import { isKnown } from "../parts/text.js";
import { groupedBy } from "../viewer/steps.js";

export const UNPLACED = "(unplaced)";
const TOP_LEVEL = "(top level)";
export const COLOURS = [BLUE, ORANGE, GREEN, PINK, SKY, RED, VIOLET, OLIVE];

function levels(path) {
  return path ? path.split("/") : [];
}

function createNode(parent, id, fields) {
  return { parent, key: `${parent.key}\n${id}`, level: parent.level + 1, sums: new Map(), ...fields };
}

/** A step has more than one row in the profile's table if what is known of it differs between shapes. */
function leaves(parent, steps) {
  const byKey = groupedBy(steps, (step) => step.key);
  return [...byKey].map(([key, same]) =>
    createNode(parent, `#${key}`, { name: same[0].label, steps: same, step: same[0] }),
  );
}

/** The steps that are in a module and in none of its submodules. Where they are mixed, each kind gets a row. */
function ownSteps(parent, steps) {
  const byKind = groupedBy(steps, (step) => step.kind);
  const isSingle = (same) => same.every((step) => step.key === same[0].key);
  const repeatedKinds = [...byKind.values()].filter((same) => !isSingle(same));
  if (repeatedKinds.length < 2 && steps.length === parent.steps.length) return leaves(parent, steps);
  const children = [];
  for (const [kind, same] of byKind) {
    if (isSingle(same)) children.push(leaves(parent, same));
    else children.push(createNode(parent, `(${kind})`, { name: `(${kind})`, steps: same, holdsLeaves: true }));
  }
  return children.flat();
}

/** How many levels of their modules all these steps share. */
function sharedDepth(steps) {
  const paths = [...new Set(steps.map((step) => step.folded_module))].map(levels);
  let depth = 0;
  while (depth < paths[0].length && paths.every((path) => path[depth] === paths[0][depth])) depth += 1;
  return depth;
}

/** A module's submodules and own steps. A submodule that only wraps another is one row with it. */
function moduleChildren(node) {
  const bySubmodule = groupedBy(node.steps, (step) => levels(step.folded_module)[node.depth]);
  const children = [];
  for (const [submodule, steps] of bySubmodule) {
    if (submodule === undefined) {
      children.push(ownSteps(node, steps));
      continue;
    }
    const depth = sharedDepth(steps);
    const name = levels(steps[0].folded_module).slice(node.depth, depth).join("/");
    children.push(createNode(node, submodule, { name, steps, depth }));
  }
  return children.flat();
}

/** The modules of a kind or a source line, each by its whole path. */
function modulesWithin(node) {
  const byModule = groupedBy(node.steps, (step) => step.folded_module || null);
  const children = [];
  for (const [path, steps] of byModule) {
    if (path === null) children.push(leaves(node, steps));
    else children.push(createNode(node, path, { name: path, steps, depth: levels(path).length }));
  }
  return children.flat();
}

function instancePath(node, step) {
  return levels(step.module).slice(0, node.depth).join("/");
}

/** Each of the repeated modules that a node stands for, named from the first level at which they differ. */
function instances(node) {
  const byPath = groupedBy(node.steps, (step) => instancePath(node, step));
  const paths = [...byPath.keys()].map(levels);
  const start = Math.max(
    paths[0].findIndex((name, level) => paths.some((path) => path[level] !== name)),
    0,
  );
  return [...byPath].map(([path, steps]) => {
    const name = levels(path).slice(start).join("/");
    return createNode(node, `=${path}`, { name, steps, depth: node.depth, isInstance: true });
  });
}

function topRows(root, by) {
  if (by !== "module") {
    const groups = groupedBy(root.steps, (step) => step[by] || UNPLACED);
    return [...groups].map(([name, steps]) => createNode(root, name, { name, steps }));
  }
  const groups = groupedBy(root.steps, (step) => step.row);
  groups.delete(null);
  return [...groups].map(([name, steps]) => {
    const path = steps[0].row_path;
    const depth = isKnown(path) ? levels(path).length : undefined;
    return createNode(root, name, { name, steps, depth, title: path });
  });
}

/** The time of a node's steps in one run. */
export function msAt(node, run) {
  if (node.step) return node.steps.reduce((sum, step) => sum + run.ms[step.place], 0);
  if (!node.sums.has(run)) {
    const ms = node.steps.reduce((sum, step) => sum + run.ms[step.place], 0);
    node.sums.set(run, ms);
  }
  return node.sums.get(run);
}

/** The node's steps that run at this shape. */
export function stepsAt(node, run) {
  return node.steps.filter((step) => run.ms[step.place] !== null);
}

/** How many repeated modules a node stands for. For a kind or a source line, how many steps take time. */
export function countAt(node, run) {
  if (node.step || node.name === TOP_LEVEL) return 1;
  const steps = stepsAt(node, run);
  if (!isKnown(node.depth)) return steps.filter((step) => run.ms[step.place] > 0).length;
  const oneOfEach = new Map(steps.map((step) => [step.module, step]));
  return new Set([...oneOfEach.values()].map((step) => instancePath(node, step))).size;
}

/** Nodes by their shares summed over all runs, the largest first, so that no shape changes their order. */
export function byOverallShare(nodes, runs) {
  const shareSum = (node) => runs.reduce((sum, run) => sum + (msAt(node, run) / run.totalMs || 0), 0);
  const sums = new Map(nodes.map((node) => [node, shareSum(node)]));
  return [...nodes].sort((a, b) => sums.get(b) - sums.get(a));
}

/** The root of the tree that divides `steps` by "module", "kind" or "source". Its top rows have a `colour`. */
export function createTree(steps, by, runs) {
  const root = { key: by, level: 0, name: "the whole run", steps, sums: new Map() };
  root.children = topRows(root, by);
  const placed = root.children.filter((node) => node.name !== UNPLACED);
  for (const [rank, node] of byOverallShare(placed, runs).entries()) node.colour = COLOURS[rank];
  return root;
}

export function colourOf(node) {
  if (node.level > 1) return colourOf(node.parent);
  return node.colour ?? GREY;
}

/** A node's children at any shape. Those of an unfolded node are its repeated modules. */
export function childrenOf(node, isUnfolded) {
  if (node.step) return [];
  if (isUnfolded) {
    node.instances ??= instances(node);
    return node.instances;
  }
  if (node.holdsLeaves) node.children ??= leaves(node, node.steps);
  node.children ??= isKnown(node.depth) ? moduleChildren(node) : modulesWithin(node);
  return node.children;
}

/** The children that take time in `run`: the slowest first and the unplaced last, but repeats in their order. */
export function childrenAt(node, isUnfolded, run) {
  const hasTime = (child) => msAt(child, run) > 0 || (!(run.totalMs > 0) && stepsAt(child, run).length > 0);
  const children = childrenOf(node, isUnfolded).filter(hasTime);
  if (isUnfolded) return children;
  return children.sort((a, b) => (a.name === UNPLACED) - (b.name === UNPLACED) || msAt(b, run) - msAt(a, run));
}
